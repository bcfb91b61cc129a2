"""Models, behind one interface. A provider turns its wire format into Actions and back."""

from deskfleet.providers._base import (
    MAX_OUTPUT_TOKENS,
    Brief,
    Conversation,
    Feedback,
    Invalid,
    Outcome,
    SafetyCheck,
    Turn,
    Usage,
)
from deskfleet.providers._choose import check_ready, check_task, open_conversation
from deskfleet.providers._prices import Tariff, tariff_of
from deskfleet.providers._retry import RateLimited, Retrier, Transient
from deskfleet.providers._throttle import Throttle

__all__ = [
    "MAX_OUTPUT_TOKENS",
    "Brief",
    "Conversation",
    "Feedback",
    "Invalid",
    "Outcome",
    "RateLimited",
    "Retrier",
    "SafetyCheck",
    "Tariff",
    "Throttle",
    "Transient",
    "Turn",
    "Usage",
    "check_ready",
    "check_task",
    "open_conversation",
    "tariff_of",
]
