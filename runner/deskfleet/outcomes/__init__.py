"""What the target system shows, which is the only proof that a task was done."""

from deskfleet.outcomes._checks import look_up, needs_run, run_check, session_hosts
from deskfleet.outcomes._cookies import SessionCookies
from deskfleet.outcomes._findings import CheckResult, Receipt
from deskfleet.outcomes._rejection import is_rejection
from deskfleet.outcomes._surroundings import Surroundings

__all__ = [
    "CheckResult",
    "Receipt",
    "SessionCookies",
    "Surroundings",
    "is_rejection",
    "look_up",
    "needs_run",
    "run_check",
    "session_hosts",
]
