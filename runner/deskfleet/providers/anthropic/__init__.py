"""Claude, through the Messages API with its browser toolset or any version of its computer tool."""

from deskfleet.providers.anthropic._conversation import check_ready, open_conversation
from deskfleet.providers.anthropic._models import model_of

__all__ = ["check_ready", "model_of", "open_conversation"]
