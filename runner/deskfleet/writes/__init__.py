"""The write ledger: each change that a task declares leaves at most once, until proved absent."""

from deskfleet.writes._clerk import Approve, Barred, Stopped
from deskfleet.writes._guard import WriteGuard
from deskfleet.writes._operator import Looked, decide, look_again
from deskfleet.writes._standing import Standing, standing_of, unknown_writes
from deskfleet.writes._words import what_is_known

__all__ = [
    "Approve",
    "Barred",
    "Looked",
    "Standing",
    "Stopped",
    "WriteGuard",
    "decide",
    "look_again",
    "standing_of",
    "unknown_writes",
    "what_is_known",
]
