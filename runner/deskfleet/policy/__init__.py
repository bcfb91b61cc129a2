"""The gate: whether an action may run, judged by what it would do."""

from deskfleet.policy._effects import aims_at_pointer, pieces_of, points_touched
from deskfleet.policy._gate import Gate, Verdict

__all__ = ["Gate", "Verdict", "aims_at_pointer", "pieces_of", "points_touched"]
