"""The messages so far. A thinking block signs all that precedes it, so nothing is ever edited."""

from typing import Any, Literal

from deskfleet.providers._prompt import SYSTEM_PROMPT
from deskfleet.providers.anthropic._models import TOOLSET
from deskfleet.providers.anthropic._results import Block, text

_MARKED_TURNS = 3
"""A request may hold four cache markers, and the system prompt has one. A marker looks only 20
blocks back, so the earlier turns keep theirs in case the latest batch is a long one."""


class History:
    def __init__(self) -> None:
        self._messages: list[dict[str, Any]] = []

    def append(self, role: Literal["user", "assistant"], content: list[Block]) -> None:
        self._messages.append({"role": role, "content": content})

    def request(self) -> dict[str, Any]:
        """The tools, system prompt and messages to send. The cache markers go on copies."""
        messages = list(self._messages)
        ours = [at for at, message in enumerate(messages) if message["role"] == "user"]
        for at in ours[-_MARKED_TURNS:]:
            messages[at] = {"role": "user", "content": _marked(messages[at]["content"])}
        return {
            "tools": [{"type": TOOLSET}],
            "system": _marked([text(SYSTEM_PROMPT)]),
            "messages": messages,
        }


def _marked(blocks: list[Block]) -> list[Block]:
    return [*blocks[:-1], blocks[-1] | {"cache_control": {"type": "ephemeral"}}]
