"""Claude, through the Messages API and any version of its computer tool."""

from deskfleet.providers.anthropic._conversation import check_ready, open_conversation

__all__ = ["check_ready", "open_conversation"]
