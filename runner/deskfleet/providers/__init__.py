"""Providers: the models, scripts and programs that choose a run's actions, behind one interface.

`_base.py` has that interface, `registry.py` says how to add a provider, and `tools/` has what
providers share. Each vendor's package translates between its wire format and Actions.
"""

from deskfleet.providers._base import (
    ActionResult,
    Conversation,
    ConversationConfig,
    InvalidRequest,
    Provider,
    SafetyCheck,
    Turn,
    TurnInput,
    Usage,
)
from deskfleet.providers._errors import ContentRefused, RateLimitError, TransientError
from deskfleet.providers._handover import HandoverConversation
from deskfleet.providers._pricing import Pricing, pricing_for
from deskfleet.providers._retry import Retrier
from deskfleet.providers._script import ScriptConversation, element_name, leaving_suggestions_to
from deskfleet.providers._throttle import Throttle
from deskfleet.providers._wrapper import WrapperConversation
from deskfleet.providers.registry import (
    check_ready,
    check_task,
    guess_provider,
    import_sdks,
    open_conversation,
    provider_of,
)

__all__ = [
    "ActionResult",
    "ContentRefused",
    "Conversation",
    "ConversationConfig",
    "HandoverConversation",
    "InvalidRequest",
    "Pricing",
    "Provider",
    "RateLimitError",
    "Retrier",
    "SafetyCheck",
    "ScriptConversation",
    "Throttle",
    "TransientError",
    "Turn",
    "TurnInput",
    "Usage",
    "WrapperConversation",
    "check_ready",
    "check_task",
    "element_name",
    "guess_provider",
    "import_sdks",
    "leaving_suggestions_to",
    "open_conversation",
    "pricing_for",
    "provider_of",
]
