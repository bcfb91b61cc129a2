"""Claude, through the Messages API and its computer toolset."""

from deskfleet.providers.anthropic._conversation import AnthropicConversation, check_ready

__all__ = ["AnthropicConversation", "check_ready"]
