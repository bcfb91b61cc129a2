"""What the next request must carry. Items are only added, apart from clearing old screenshots."""

from collections.abc import Iterable
from typing import Any

from deskfleet.actions import Size
from deskfleet.providers.openai._inputs import data_url
from deskfleet.providers.openai._reply import Item, Reply
from deskfleet.screen import Frame

MOST_IMAGES = 40
MOST_IMAGE_BYTES = 16_000_000
KEPT_IMAGES = 5
"""A clearing costs a rewrite of the prompt cache, so it is rare and takes much at once."""

_BLANK = data_url(Frame(Size(32, 32), b"\x80" * 32 * 32 * 3))
"""A call's output must hold an image, so a cleared one is a grey square."""


class History:
    def __init__(self, *, stored: bool) -> None:
        self._stored = stored
        self._items: list[Item] = []
        self._images: list[Item] = []
        """The parts of the items that still hold a screenshot, oldest first."""
        self._state: dict[str, Any] = {"store": stored, "service_tier": "default"}
        if not stored:
            self._state["include"] = ["reasoning.encrypted_content"]

    def request(self) -> dict[str, Any]:
        return self._state | {"input": list(self._items)}

    def add_input(self, items: Iterable[Item]) -> None:
        for item in items:
            self._items.append(item)
            parts = item.get("content") or [item["output"]]
            self._images += [part for part in parts if "image_url" in part]
        if self._exceeds(MOST_IMAGES, MOST_IMAGE_BYTES):
            while len(self._images) > 1 and self._exceeds(KEPT_IMAGES, MOST_IMAGE_BYTES // 2):
                self._images.pop(0)["image_url"] = _BLANK

    def add_reply(self, reply: Reply) -> None:
        """A reply that cannot be used is left out, since its calls will never be answered."""
        if reply.id is None:
            return
        if self._stored:
            self._state["previous_response_id"] = reply.id
            self._items, self._images = [], []
            return
        self._items += map(_replayed, reply.output)
        if reply.compression in ("enabled", "disabled"):  # the cache is kept for one or the other
            self._state["image"] = {"context_compression": reply.compression}

    def _exceeds(self, count: int, size: int) -> bool:
        weight = sum(len(image["image_url"]) for image in self._images)
        return len(self._images) > count or weight > size


def _replayed(item: Item) -> Item:
    """The API sends these fields, but does not take them back."""
    return {
        name: value
        for name, value in item.items()
        if value is not None
        and name != "created_by"
        and (name, value) != ("pending_safety_checks", [])
    }
