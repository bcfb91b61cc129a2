"""From a task to its provider. An SDK takes seconds to import, so only a task using it pays."""

from deskfleet.manifest import Task
from deskfleet.providers._base import Conversation
from deskfleet.providers._script import ScriptConversation


def check_ready(task: Task) -> None:
    """Refuse a task whose model cannot be driven from this host, before anything boots.

    It sends no request. It also imports the SDK, which would stall the event loop later.
    """
    if task.model.provider == "anthropic":
        from deskfleet.providers import anthropic

        anthropic.check_ready(task)


def open_conversation(task: Task) -> Conversation:
    match task.model.provider:
        case "script":
            return ScriptConversation(task.model.turns)
        case "anthropic":
            from deskfleet.providers import anthropic

            return anthropic.AnthropicConversation(task)
