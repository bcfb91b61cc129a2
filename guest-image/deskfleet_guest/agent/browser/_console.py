"""A tab's latest console messages and uncaught errors."""

from collections import deque

from deskfleet_guest.agent.browser._pipe import Json

EVENTS = ("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")
KEPT = 500
_LINE_LENGTH = 2000


class Console:
    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=KEPT)
        self._count = 0

    def take(self) -> tuple[list[str], int]:
        """The lines since the last call, and how many more were dropped."""
        lines, count = list(self._lines), self._count
        self._lines.clear()
        self._count = 0
        return lines, count - len(lines)

    def note(self, method: str, params: Json) -> None:
        if method == "Runtime.consoleAPICalled":
            level, text = params["type"], " ".join(map(shown, params["args"]))
        elif method == "Runtime.exceptionThrown":
            level, text = "error", f"Uncaught {thrown(params['exceptionDetails'])}"
        else:
            entry = params["entry"]
            level, text = entry["level"], f"{entry['text']} {entry.get('url', '')}"
        self._lines.append(f"[{level}] {' '.join(text[:_LINE_LENGTH].split())}")
        self._count += 1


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
