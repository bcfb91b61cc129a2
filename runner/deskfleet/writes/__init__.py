"""The write ledger: each change that a task declares leaves at most once, until proved absent."""

from deskfleet.writes._clerk import Approve, Barred, Stopped
from deskfleet.writes._guard import WriteGuard
from deskfleet.writes._operator import Looked, decide, look_again, needs_session
from deskfleet.writes._standing import (
    Fault,
    Standing,
    standing_of,
    unknown_writes,
    unmet_precondition,
    unsafe_update,
)
from deskfleet.writes._words import doubt, last_seen, what_is_known

__all__ = [
    "Approve",
    "Barred",
    "Fault",
    "Looked",
    "Standing",
    "Stopped",
    "WriteGuard",
    "decide",
    "doubt",
    "last_seen",
    "look_again",
    "needs_session",
    "standing_of",
    "unknown_writes",
    "unmet_precondition",
    "unsafe_update",
    "what_is_known",
]
