"""Tells a record of a list of data from the rows and items that lay out a form, menu or toolbar."""

from deskfleet_guest.agent.browser.reading._columns import cells_of
from deskfleet_guest.agent.browser.reading._item import (
    CONTROL_ROLES,
    FIELD_ROLES,
    SnapshotItem,
    has_words,
)
from deskfleet_guest.agent.browser.reading._records import Record, repeats_a_control

_NO_DATA_ROLES = {
    *("navigation", "menu", "menubar", "toolbar", "tablist", "listbox", "radiogroup"),
    *("banner", "contentinfo"),
}
_MAX_PEERS = 50


def data_record(item: SnapshotItem) -> Record | None:
    """The innermost record around the item that is one of a list of data, even of one."""
    records = item.record.and_outer() if item.record else ()
    return next(filter(_holds_data, records), None)


def _holds_data(record: Record) -> bool:
    first, peers = record.parts[0], record.group[:_MAX_PEERS]
    if first.closest(_NO_DATA_ROLES):
        return False
    if first.role == "row":
        cells = list(cells_of(first))
        if len({cell.headers for cell in cells if cell.headers}) > 1:
            return True
        if any(cell.headers for cell in cells):  # a pager or a group's title spans the columns
            return all(len(list(cells_of(peer.parts[0]))) <= len(cells) for peer in peers)
    if len(peers) > 1 and repeats_a_control(peers):
        return True
    if any(map(_is_a_labelled_entry, peers)):
        return False
    return _has_own_words(record) and (first.role != "row" or len(list(cells_of(first))) > 1)


def _is_a_labelled_entry(record: Record) -> bool:
    """Whether it is a form's label with its field, or a header with the one fact beside it."""
    if any(item.role in FIELD_ROLES and item.label for item in record.controls):
        return True
    return [cell.role for cell in cells_of(record.parts[0])] == ["columnheader", "cell"]


def _has_own_words(record: Record) -> bool:
    """Whether it says something outside its controls, or is one control with several lines."""
    if record.parts[0].is_control:
        return len(record.lines) > 1
    controls = [item for item in record.controls if item.role in CONTROL_ROLES]
    parts = (part for line in record.lines for part in line.parts if has_words(part.text))
    return any(not any(control.holds(part) for control in controls) for part in parts)
