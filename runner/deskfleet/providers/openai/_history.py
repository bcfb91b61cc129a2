"""What the next request must carry. Items are only added, apart from clearing what is old."""

from collections.abc import Iterable
from typing import Any

from deskfleet.actions import Size
from deskfleet.providers.openai._parts import Reading, data_url, texts
from deskfleet.providers.openai._reply import Item, Reply
from deskfleet.screen import Frame

MOST_IMAGES = 40
MOST_IMAGE_BYTES = 16_000_000
KEPT_IMAGES = 5
"""A clearing costs a rewrite of the prompt cache, so it is rare and takes much at once."""

MOST_TEXT_BYTES = 400_000
KEPT_TEXT_BYTES = 100_000
_SHORT_TEXT = 200
"""Bytes. Clearing a text this short would save nothing."""

CLEARED_IMAGE = "[An earlier screenshot was removed to save space.]"
CLEARED_TEXT = "[An earlier reading of the page was removed to save space.]"

_BLANK = data_url(Frame(Size(32, 32), b"\x80" * 32 * 32 * 3))
"""A computer call's output must hold an image, so a cleared one is a grey square."""


class History:
    def __init__(self, *, stored: bool) -> None:
        self._stored = stored
        self._items: list[Item] = []
        self._images: list[tuple[Item, Item]] = []
        """The parts that still hold a screenshot, oldest first, each with what will replace it."""
        self._readings: list[Reading] = []
        self._state: dict[str, Any] = {"store": stored, "service_tier": "default"}
        if not stored:
            self._state["include"] = ["reasoning.encrypted_content"]

    def request(self) -> dict[str, Any]:
        return self._state | {"input": list(self._items)}

    def add_input(self, items: Iterable[Item]) -> None:
        seen = len(self._readings)
        for item in items:
            self._items.append(item)
            parts = item.get("content") or item["output"]
            for part in parts if isinstance(parts, list) else [parts]:
                if "image_url" in part:
                    self._images.append((part, _without_image(part, item)))
                elif isinstance(part, Reading) and part.weight > _SHORT_TEXT:
                    self._readings.append(part)
        if self._exceeds(MOST_IMAGES, MOST_IMAGE_BYTES) or self._text_bytes() > MOST_TEXT_BYTES:
            self._clear(unseen=len(self._readings) - seen)

    def add_reply(self, reply: Reply) -> None:
        """A reply that cannot be used is left out, since its calls will never be answered."""
        if reply.id is None:
            return
        if self._stored:
            self._state["previous_response_id"] = reply.id
            self._items, self._images, self._readings = [], [], []
            return
        self._items += map(_replayed, reply.output)
        if reply.compression in ("enabled", "disabled"):  # the cache is kept for one or the other
            self._state["image"] = {"context_compression": reply.compression}

    def _clear(self, unseen: int) -> None:
        while len(self._images) > 1 and self._exceeds(KEPT_IMAGES, MOST_IMAGE_BYTES // 2):
            part, replacement = self._images.pop(0)
            part.clear()
            part.update(replacement)
        while len(self._readings) > unseen and self._text_bytes() > KEPT_TEXT_BYTES:
            self._readings.pop(0)["text"] = CLEARED_TEXT

    def _text_bytes(self) -> int:
        return sum(reading.weight for reading in self._readings)

    def _exceeds(self, count: int, size: int) -> bool:
        weight = sum(len(image["image_url"]) for image, _ in self._images)
        return len(self._images) > count or weight > size


def _without_image(part: Item, item: Item) -> Item:
    if item.get("type") == "function_call_output":
        return texts(CLEARED_IMAGE)[0]
    return part | {"image_url": _BLANK}


def _replayed(item: Item) -> Item:
    """The API sends these fields, but does not take them back."""
    return {
        name: value
        for name, value in item.items()
        if value is not None
        and name != "created_by"
        and (name, value) != ("pending_safety_checks", [])
    }
