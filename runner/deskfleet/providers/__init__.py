"""Models, behind one interface. A provider turns its wire format into Actions and back."""

from deskfleet.providers._base import Conversation, Feedback, Invalid, Outcome, Turn, Usage
from deskfleet.providers._choose import check_ready, open_conversation

__all__ = [
    "Conversation",
    "Feedback",
    "Invalid",
    "Outcome",
    "Turn",
    "Usage",
    "check_ready",
    "open_conversation",
]
