"""The messages so far. A thinking block signs all that precedes it, so they only grow.

The server's clearing saves tokens, but every result is still uploaded. So when a request would
pass a cap, and only then, the old images and long texts are cleared here, all at once.
"""

import json
from collections.abc import Iterator
from typing import Any, Literal

from deskfleet.providers.anthropic._models import Model
from deskfleet.providers.anthropic._results import Block, text

Message = dict[str, Any]

CLEARED = "[An earlier screenshot was removed to save space.]"
CLEARED_TEXT = "[An earlier reading of the page was removed to save space.]"

_MARKED_TURNS = 3
"""A request may hold four cache markers, and the system prompt has one. A marker looks only 20
blocks back, so the earlier turns keep theirs in case the latest batch is a long one."""
_KEPT = 10
"""Of the images, and of the long texts."""
_LONG_TEXT = 1000
_HEADROOM = 1_000_000
"""Bytes left for the system prompt, the tools and the replies of a paused turn."""


class History:
    def __init__(self, model: Model, most_bytes: int) -> None:
        self._model = model
        self._room = most_bytes - _HEADROOM
        self._messages: list[Message] = []
        self._bytes = 0

    def append(self, role: Literal["user", "assistant"], content: list[Block]) -> None:
        if content:
            self._messages.append({"role": role, "content": content})
            self._bytes += _weight(self._messages[-1])

    def make_room(self) -> None:
        images = [part for part in self._parts() if part["type"] == "image"]
        if len(images) <= self._model.most_images and self._bytes <= self._room:
            return
        texts = [
            part for part in self._parts(loose=False) if len(part.get("text", "")) > _LONG_TEXT
        ]
        _clear_oldest(images, self._room // 2, CLEARED)
        _clear_oldest(texts, self._room // 4, CLEARED_TEXT)
        messages, self._messages, self._bytes = self._messages, [], 0
        for message in messages:
            self.append(message["role"], list(filter(self._outlives_clearing, message["content"])))

    def messages(self) -> list[Message]:
        """What to send. The cache markers go on copies."""
        messages = list(self._messages)
        ours = [at for at, message in enumerate(messages) if message["role"] == "user"]
        for at in ours[-_MARKED_TURNS:]:
            messages[at] = {"role": "user", "content": marked(messages[at]["content"])}
        return messages

    def _parts(self, loose: bool = True) -> Iterator[Block]:
        """What the results hold. The loose blocks beside them include the task and the notes."""
        for message in self._messages:
            for block in message["content"] if message["role"] == "user" else ():
                if block["type"] == "tool_result":
                    yield from block["content"]
                elif loose:
                    yield block

    def _outlives_clearing(self, block: Block) -> bool:
        """Bound thinking would be refused after the edit, but it may be left out oldest first."""
        return not (self._model.bound and block.get("type") in ("thinking", "redacted_thinking"))


def _clear_oldest(parts: list[Block], room: int, notice: str) -> None:
    kept = parts[-_KEPT:]
    while len(kept) > 1 and sum(map(_weight, kept)) > room:
        del kept[0]
    for part in parts[: -len(kept)]:
        part.clear()
        part.update(text(notice))


def marked(blocks: list[Block]) -> list[Block]:
    return [*blocks[:-1], blocks[-1] | {"cache_control": {"type": "ephemeral"}}]


def _weight(part: Message | Block) -> int:
    return len(json.dumps(part))
