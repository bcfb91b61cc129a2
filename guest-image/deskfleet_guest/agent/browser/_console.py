"""A tab's latest console messages and uncaught errors."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from deskfleet_guest.agent.browser._pipe import Json

EVENTS = ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")
KEPT = 500
_LINE_LENGTH = 2000
_MOST_PARTS = 20


class _Part(NamedTuple):
    text: str
    session: str = ""
    handle: str = ""
    """Of an object that was logged before anyone listened, and so came without its contents."""


class Console:
    def __init__(self) -> None:
        self._entries: deque[list[_Part]] = deque(maxlen=KEPT)
        self._count = 0

    def take(self, preview: Callable[[str, str], Json | None]) -> tuple[list[str], int]:
        """The lines since the last call, and how many more were dropped."""
        entries, count = list(self._entries), self._count
        self._entries.clear()
        self._count = 0

        def text(part: _Part) -> str:
            value = preview(part.session, part.handle) if part.handle else None
            return shown(value) if value else part.text

        lines = [" ".join(" ".join(map(text, parts))[:_LINE_LENGTH].split()) for parts in entries]
        return lines, count - len(lines)

    def note(self, session: str, method: str, params: Json) -> None:
        if method == "Runtime.consoleAPICalled":
            level = params["type"]
            parts = [_Part(shown(v), session, _handle(v)) for v in params["args"][:_MOST_PARTS]]
        elif method == "Runtime.exceptionThrown":
            level, parts = "error", [_Part(f"Uncaught {thrown(params['exceptionDetails'])}")]
        else:
            entry = params["entry"]
            level, parts = entry["level"], [_Part(entry["text"]), _Part(entry.get("url", ""))]
        cut = [part._replace(text=part.text[:_LINE_LENGTH]) for part in parts]
        self._entries.append([_Part(f"[{level}]"), *cut])
        self._count += 1


def _handle(value: Json) -> str:
    lacks_contents = value["type"] == "object" and "preview" not in value
    return str(value.get("objectId", "")) if lacks_contents else ""


def thrown(details: Json) -> str:
    return shown(details["exception"]) if "exception" in details else str(details["text"])


def shown(value: Json) -> str:
    """One of the protocol's remote objects, much as a console shows it."""
    kind, preview = value.get("subtype"), value.get("preview")
    if preview and kind in (None, "array"):
        items = [
            ("" if kind else f"{item['name']}: ") + item.get("value", item["type"])
            for item in preview["properties"]
        ]
        inside = ", ".join(items + ["…"] * preview["overflow"])
        return f"[{inside}]" if kind else f"{{{inside}}}"
    if value["type"] == "boolean":
        return str(value["value"]).lower()
    if value["type"] == "string":
        return str(value["value"])
    return str(value.get("description") or kind or value["type"])
