"""What the target system shows, which is the only proof that a task was done."""

from deskfleet.outcomes._checks import look_up, needs_run, run_check, session_hosts
from deskfleet.outcomes._cookies import SessionCookies
from deskfleet.outcomes._findings import Answer, CheckResult, Receipt
from deskfleet.outcomes._messages import asks_to_sign_in, reports_error, site_message
from deskfleet.outcomes._rejection import is_rejection
from deskfleet.outcomes._surroundings import Surroundings
from deskfleet.outcomes._words import one_line, shows

__all__ = [
    "Answer",
    "CheckResult",
    "Receipt",
    "SessionCookies",
    "Surroundings",
    "asks_to_sign_in",
    "is_rejection",
    "look_up",
    "needs_run",
    "one_line",
    "reports_error",
    "run_check",
    "session_hosts",
    "shows",
    "site_message",
]
