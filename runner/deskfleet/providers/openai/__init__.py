"""OpenAI's models, through the Responses API and its `computer` tool."""

from deskfleet.providers.openai._conversation import check_ready, open_conversation

__all__ = ["check_ready", "open_conversation"]
