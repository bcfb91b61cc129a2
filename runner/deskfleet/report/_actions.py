"""Shows a logged action to people: as a phrase, and as a shape to draw on its frame.

The log holds no typed text, element name, query or script, so neither does the phrase.
"""

from deskfleet.actions import Point, Region
from deskfleet.evidence.events import ABSENT, AbsentType, HashedText, LoggedAction
from deskfleet.report._formatting import format_count
from deskfleet.report._replay_types import ReplayMark

_ARROW_PIXELS = 70
_CLICK_PREFIXES = {2: "double-", 3: "triple-"}
_HISTORY_PHRASES = {"back": "go back", "forward": "go forward", "reload": "reload"}
_FIXED_PHRASES = {
    "new_tab": "open a tab",
    "list_tabs": "list the tabs",
    "read_text": "read the page's text",
    "read_console": "read the console",
    "read_network": "read the network log",
    "find": "search the page",
    "invalid": "an invalid action",
}


def mark_action(
    action: LoggedAction, *, pointer: Point | None = None, box: Region | AbsentType = ABSENT
) -> ReplayMark | None:
    """The shape that shows where an action happens, if it has a place on the screen.

    One that names neither a point nor an element happens at the `pointer`. `box` is its element's.
    """
    point = action.at or action.to or (None if action.element else pointer)
    match action.action:
        case "drag" if action.path:
            return ReplayMark("path", action.path)
        case "zoom" if action.region:
            return _mark_region(action.region)
        case "fill" | "upload" if box:
            return _mark_region(box)
        case "scroll" if point:
            tip = Point(point.x + _arrow_length(action.dx), point.y + _arrow_length(action.dy))
            return ReplayMark("scroll", (point, tip))
        case "click" | "move" | "button_down" | "button_up" if point:
            return ReplayMark("point", (point,))
    return None


def describe_action(action: LoggedAction, mark: ReplayMark | None) -> str:
    """Such as `double-click at 80, 50` or `type 7 characters`."""
    return (
        _FIXED_PHRASES.get(action.action)
        or _describe_page_action(action)
        or _describe_desktop_action(action, mark)
    )


def _describe_page_action(action: LoggedAction) -> str | None:
    element = _describe_element(action)
    match action:
        case LoggedAction(action="navigate", url=str(url)):
            return _HISTORY_PHRASES.get(url, f"go to {url}")
        case LoggedAction(action="fill", value=bool(checked)):
            return f"{'check' if checked else 'uncheck'} {element}"
        case LoggedAction(action="fill", value=HashedText(length=length)):
            return f"fill {element} with {format_count(length, 'character')}"
        case LoggedAction(action="scroll_to"):
            return f"scroll to {element}"
        case LoggedAction(action="switch_tab", tab=str(tab)):
            return f"switch to {tab}"
        case LoggedAction(action="close_tab", tab=str(tab)):
            return f"close {tab}"
        case LoggedAction(action="upload", files=tuple(files)):
            names = (file if isinstance(file, str) else "an unknown file" for file in files)
            return f"upload {', '.join(names)} to {element}"
        case LoggedAction(action="run_script", code=HashedText(length=length)):
            return f"run a script of {format_count(length, 'character')}"
        case LoggedAction(action="read_page" | "read"):
            return f"read {element or 'the page'}"
    return None


def _describe_desktop_action(action: LoggedAction, mark: ReplayMark | None) -> str:
    points = [f"{x}, {y}" for x, y in mark.points] if mark else []
    where = f" at {points[0]}" if points else ""
    if element := _describe_element(action):
        where = f" on {element}{where}"
    match action:
        case LoggedAction(action="click", button=str(button), count=int(count)):
            which = "" if button == "left" else f"{button} "
            held = f" with {_describe_keys(action.modifiers)}" if action.modifiers else ""
            return f"{which}{_CLICK_PREFIXES.get(count, '')}click{where}{held}"
        case LoggedAction(action="type", text=HashedText(length=length)):
            return f"type {format_count(length, 'character')}"
        case LoggedAction(action="key", repeat=int(repeat)):
            times = f", {repeat} times" if repeat > 1 else ""
            return f"press {_describe_keys(action.keys)}{times}"
        case LoggedAction(action="hold"):
            return f"hold {_describe_keys(action.keys)} for {action.seconds or 0:g} s"
        case LoggedAction(action="wait"):
            return f"wait {action.seconds or 0:g} s"
        case LoggedAction(action="scroll", dx=int(dx), dy=int(dy)):
            notches = {"up": -dy, "down": dy, "left": -dx, "right": dx}
            moves = (f"{direction} {count}" for direction, count in notches.items() if count > 0)
            return f"scroll {' and '.join(moves)}{where}"
        case LoggedAction(action="drag" | "zoom") if points:
            return f"{action.action} from {points[0]} to {points[-1]}"
        case LoggedAction(action="move") if element:
            return f"hover{where}"
        case LoggedAction(action="move") if points:
            return f"move to {points[0]}"
    return action.action.replace("_", " ") + where


def _describe_element(action: LoggedAction) -> str:
    """Empty if the action names none."""
    if not (element := action.element):
        return ""
    return " ".join(part for part in (element.role, element.ref) if part) or "an element"


def _describe_keys(keys: tuple[str, ...] | HashedText | AbsentType) -> str:
    return "+".join(keys) if isinstance(keys, tuple) else "a character key"


def _mark_region(region: Region) -> ReplayMark:
    left, top, right, bottom = region
    return ReplayMark("region", (Point(left, top), Point(right, bottom)))


def _arrow_length(notches: int | AbsentType) -> int:
    if not notches:
        return 0
    return _ARROW_PIXELS if notches > 0 else -_ARROW_PIXELS
