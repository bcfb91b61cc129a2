"""The gate: whether an action may run, judged by what it would do."""

from deskfleet.policy._effect import Effect
from deskfleet.policy._effects import aims_at_pointer, pieces_of, points_touched
from deskfleet.policy._gate import Finding, Gate, Verdict

__all__ = ["Effect", "Finding", "Gate", "Verdict", "aims_at_pointer", "pieces_of", "points_touched"]
