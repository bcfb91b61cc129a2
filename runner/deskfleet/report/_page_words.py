"""A logged action on a page, in words. The log holds no name, value, query or script."""

from deskfleet.evidence import Record
from deskfleet.report._fields import text
from deskfleet.report._words import counted

_PLAIN = {
    "new_tab": "open a tab",
    "list_tabs": "list the tabs",
    "read_text": "read the page's text",
    "read_console": "read the console",
    "read_network": "read the network log",
    "find": "search the page",
}
_MOVES = {"back": "go back", "forward": "go forward", "reload": "reload"}


def element_of(action: Record) -> str:
    """Empty if the action names none."""
    if not isinstance(element := action.get("element"), dict):
        return ""
    return " ".join(filter(None, (text(element, "role"), text(element, "ref")))) or "an element"


def page_words(action: Record) -> str | None:
    element = element_of(action)
    match action:
        case {"action": "navigate", "url": str(url)}:
            return _MOVES.get(url, f"go to {url}")
        case {"action": "fill", "value": bool(on)}:
            return f"{'check' if on else 'uncheck'} {element}"
        case {"action": "fill", "value": {"length": int(length)}}:
            return f"fill {element} with {counted(length, 'character')}"
        case {"action": "scroll_to"}:
            return f"scroll to {element}"
        case {"action": "switch_tab", "tab": str(tab)}:
            return f"switch to {tab}"
        case {"action": "close_tab", "tab": str(tab)}:
            return f"close {tab}"
        case {"action": "upload", "files": list(files)}:
            names = (file if isinstance(file, str) else "an unknown file" for file in files)
            return f"upload {', '.join(names)} to {element}"
        case {"action": "run_script", "code": {"length": int(length)}}:
            return f"run a script of {counted(length, 'character')}"
        case {"action": "read_page"}:
            return f"read {element or 'the page'}"
    return _PLAIN.get(text(action, "action") or "")
