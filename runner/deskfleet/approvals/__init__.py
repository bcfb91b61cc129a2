"""Asking a person, and telling whether what they saw is still so."""

from deskfleet.approvals._desk import Desk, Ticket
from deskfleet.approvals._proposal import Proposal
from deskfleet.approvals._question import TAKEOVER, Exhibit, Question, read_exhibit
from deskfleet.approvals._sameness import ScreenWatch, context_change
from deskfleet.approvals._visible import visible
from deskfleet.approvals._webhook import Announcer, signing_key

__all__ = [
    "TAKEOVER",
    "Announcer",
    "Desk",
    "Exhibit",
    "Proposal",
    "Question",
    "ScreenWatch",
    "Ticket",
    "context_change",
    "read_exhibit",
    "signing_key",
    "visible",
]
