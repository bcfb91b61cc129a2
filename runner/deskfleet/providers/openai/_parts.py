"""The words and pictures that input items are made of."""

import base64
from collections.abc import Iterable

from deskfleet.providers.openai._reply import Item
from deskfleet.screen import Frame


class Reading(Item):
    """A part with what a page showed. Unlike the task and the notes, it is cleared when old."""

    @property
    def weight(self) -> int:
        """Bytes follow tokens more closely than characters do, whatever the script."""
        return len(self["text"].encode())


def texts(*words: str) -> list[Item]:
    """Words from a guest may hold half a surrogate pair, which no request can carry."""
    whole = (text.encode(errors="replace").decode() for text in words if text.strip())
    return [{"type": "input_text", "text": text} for text in whole]


def readings(*words: str) -> list[Reading]:
    return list(map(Reading, texts(*words)))


def picture(frame: Frame, kind: str = "input_image") -> Item:
    """At any other `detail` the API may shrink the image, and the model's points with it."""
    return {"type": kind, "image_url": data_url(frame), "detail": "original"}


def data_url(frame: Frame) -> str:
    return f"data:image/png;base64,{base64.b64encode(frame.png).decode()}"


def after(outputs: list[Item], parts: Iterable[Item]) -> list[Item]:
    """The outputs, then a message if there is more to say. A request cannot add nothing."""
    content = list(parts) or ([] if outputs else texts("Continue."))
    return [*outputs, {"role": "user", "content": content}] if content else outputs


def one_line(reason: str) -> str:
    return " ".join(reason.split()) or "no reason is known"
