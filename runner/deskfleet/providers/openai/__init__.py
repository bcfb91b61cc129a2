"""OpenAI's models, through the Responses API with its `computer` tool or functions."""

from deskfleet.providers.openai._conversation import check_ready, open_conversation

__all__ = ["check_ready", "open_conversation"]
