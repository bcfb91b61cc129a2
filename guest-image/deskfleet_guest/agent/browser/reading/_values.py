"""Reads an element's value for a result, and finds the plain text that a label names."""

from collections.abc import Iterator, Sequence

from deskfleet_guest.agent._errors import ActionFailed
from deskfleet_guest.agent.browser.reading._item import (
    CELL_ROLES,
    FIELD_ROLES,
    TOGGLE_ROLES,
    SnapshotItem,
    collapse_spaces,
)
from deskfleet_guest.agent.browser.reading._matching import innermost
from deskfleet_guest.agent.browser.reading._record_text import fold
from deskfleet_guest.protocol import MAX_READING

_CUT_AT = 2000
"""A snapshot keeps no more of a field's value, or of a text that its box clips."""
_LABEL_TAGS = ("dt", "th", "label")


def shown_value(item: SnapshotItem) -> str:
    """A field's value, a checkbox's `true` or `false`, or else all the text in the element."""
    if item.role in TOGGLE_ROLES:
        return _state(item)
    if item.prop("type") == "password":
        raise ActionFailed("A password field is never read.")
    if item.tag in ("input", "textarea"):
        return _whole(item.prop("value") or item.prop("caption"))
    text = collapse_spaces("".join(_pieces(item)))
    if len(text) > MAX_READING:
        raise ActionFailed(f"It has more than {MAX_READING:,} characters. Name a part of it.")
    toggles = [] if text else [inner for inner in item.walk() if inner.role in TOGGLE_ROLES]
    return _state(toggles[0]) if len(toggles) == 1 else text


def _pieces(item: SnapshotItem) -> Iterator[str]:
    if item.props.get("deeper") or "unreadable" in item.props.get("states", ()):
        raise ActionFailed("A part of it could not be read.")
    if not item.address:
        yield _whole(item.prop("uncut")) or item.text
    elif own := item.prop("value") or item.prop("caption"):
        yield f" {_whole(own)} "
    elif item.role != "option" or "selected" in item.props.get("states", ()):
        edge = " " * bool(item.props.get("block") or item.tag == "br" or item.role in CELL_ROLES)
        yield edge
        for child in item.children:
            yield from _pieces(child)
        yield edge


def _whole(text: str) -> str:
    if len(text.encode("utf-16-le")) >= 2 * _CUT_AT:
        raise ActionFailed(
            f"A field or clipped text of {_CUT_AT:,} characters cannot be read whole."
        )
    return text


def _state(toggle: SnapshotItem) -> str:
    return "true" if "checked" in toggle.props.get("states", ()) else "false"


def labelled_texts(items: Sequence[SnapshotItem], label: str) -> list[SnapshotItem]:
    """The elements that follow this label, as a `dd` follows its `dt`, and that hold no field."""
    wanted = fold(label)
    named = [i for i in items if not i.is_control and not i.labelled and fold(i.text) == wanted]
    values = filter(None, map(_value_after, innermost(named)))
    return [v for v in values if not any(inner.role in FIELD_ROLES for inner in v.walk())]


def _value_after(label: SnapshotItem) -> SnapshotItem | None:
    """The next element. Unless the markup pairs the two, they must be alone in their parent."""
    while label.parent and label.role not in CELL_ROLES and label.parent.address:
        if fold(label.parent.text) != fold(label.text) or label.tag in _LABEL_TAGS:
            break
        label = label.parent
    siblings = [
        i for i in (label.parent.children if label.parent else []) if i.address or i.text.strip()
    ]
    value = next((i for i in siblings if i.position > label.position), None)
    if value is None or not value.address or value.tag in _LABEL_TAGS or label.headers:
        return None
    is_marked = label.tag in _LABEL_TAGS or label.text.rstrip().endswith(":")
    return value if is_marked or len(siblings) == 2 else None
