"""Pieces of the sentences that a model is told."""

import json
from collections.abc import Sequence

from deskfleet_guest.agent.browser._describe import Element
from deskfleet_guest.protocol import MAX_REPORT

_ROOM_FOR_A_NOTE = 100


def quoted(text: str, most: int = 200) -> str:
    return json.dumps(text if len(text) <= most else f"{text[:most]}…", ensure_ascii=False)


def named(element: Element) -> str:
    words = f"{element.role} {quoted(element.name)}" if element.name else element.role
    return f"{words} (shown as {quoted(element.shown)})" if element.shown else words


def dialog_advice(text: str) -> str:
    return (
        f"A dialog is open: {quoted(text, 500)}. Press Enter to accept it or Escape to dismiss it. "
        "If it asks for text, type that first."
    )


def latest(lines: Sequence[str], dropped: int) -> str:
    """As many of a log's last lines as fit in a report."""
    room, start = MAX_REPORT - _ROOM_FOR_A_NOTE, len(lines)
    while start and (room := room - len(lines[start - 1]) - 1) >= 0:
        start -= 1
    note = [f"({dropped + start} earlier entries were dropped)"] if dropped + start else []
    return "\n".join([*note, *lines[start:]])
