"""What the target system shows, which is the only proof that a task was done."""

from deskfleet.outcomes._checks import CheckResult, run_check

__all__ = ["CheckResult", "run_check"]
