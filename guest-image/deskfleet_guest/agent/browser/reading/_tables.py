"""Reads a table's rows by header, whole, or fails with what shows that it has more."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from deskfleet_guest.agent._errors import ActionFailed
from deskfleet_guest.agent.browser.reading._columns import (
    cells_of,
    headers_above,
    is_header_row,
    lies_just_above,
    without_sort_marks,
)
from deskfleet_guest.agent.browser.reading._item import TABLE_ROLES, SnapshotItem, collapse_spaces
from deskfleet_guest.agent.browser.reading._values import shown_value
from deskfleet_guest.protocol import MAX_COLUMNS, MAX_ROWS, MAX_TABLE_BYTES, MAX_TEXT

_PAGER = re.compile(
    r"\W*((go to )?(next|previous|prev)( page)?|(load|show) more|older|newer)\W*|[‹›«»<>]+",
    re.IGNORECASE,
)
_RANGE = re.compile(r"(\d[\d,]*) ?(?:[-–]|\.\.|to) ?(\d[\d,]*) (?:out )?of (\d[\d,]*)")
_PAGE_OF = re.compile(r"\bpage \d+ (?:of|/) (\d+)", re.IGNORECASE)
_MAX_PAGER_DISTANCE, _MAX_SLACK = 120, 150


def read_table(table: SnapshotItem, *, partial: bool) -> list[dict[str, str]]:
    """Each row's cells by header. A cell that spans rows is in each of them."""
    parts = _parts(table)
    rows = [row for part in parts for row in _rows(part)]
    header_rows = list(takewhile(is_header_row, rows))
    columns = _columns([cell for row in header_rows for cell in cells_of(row)])
    if not columns:
        raise ActionFailed("The table has no row of headers. Read its cells one by one.")
    head = {row.text for row in header_rows}
    data = [row for row in rows[len(header_rows) :] if row.text not in head and any(cells_of(row))]
    found = list(_records(data, columns))
    if len(data) == 1 and len(list(cells_of(data[0]))) == 1 < len(columns):  # "No records"
        found = []
    if not partial and (sign := _sign_of_more(parts, rows, len(columns), len(found))):
        cure = "Have the page show them all, or add `partial: true` to read these."
        raise ActionFailed(f"The table is not whole, with {len(found)} rows shown: {sign}. {cure}")
    too_wide = len(columns) > MAX_COLUMNS or max(map(len, columns)) > MAX_TEXT
    if too_wide or len(found) > MAX_ROWS or len(json.dumps(found)) > MAX_TABLE_BYTES:
        raise ActionFailed("The table is too large to be read whole. Show less of it.")
    return found


def _rows(table: SnapshotItem) -> list[SnapshotItem]:
    return [i for i in table.walk() if i.role == "row" and i.closest(TABLE_ROLES) is table]


def _parts(table: SnapshotItem) -> list[SnapshotItem]:
    """The table, or the two of which one has its headers and the other its rows."""
    *_, root = table, *table.ancestors()
    tables = [item for item in root.walk() if item.role in TABLE_ROLES]
    at = tables.index(table)
    for head, body in zip(
        tables[max(0, at - 1) : at + 1], tables[max(1, at) : at + 2], strict=False
    ):
        is_split = all(map(is_header_row, _rows(head))) and not any(map(is_header_row, _rows(body)))
        if is_split and not head.holds(body) and lies_just_above(head, body):
            return [head, body]
    return [table]


def _columns(headers: Sequence[SnapshotItem]) -> dict[str, SnapshotItem]:
    """The lowest header of each column, by a name that no other column has."""
    lowest = [
        one
        for index, one in enumerate(headers)
        if one.rect and not any(_covers(one, other) for other in headers[index + 1 :])
    ]
    columns: dict[str, SnapshotItem] = {}
    for number, header in enumerate(sorted(lowest, key=_middle), 1):
        name = " ".join(map(without_sort_marks, headers_above(header, headers)))
        name = name or collapse_spaces(header.text) or f"column {number}"
        while name in columns:
            name += f" ({number})"
        columns[name] = header
    return columns


def _records(
    rows: Sequence[SnapshotItem], columns: dict[str, SnapshotItem]
) -> Iterator[dict[str, str]]:
    above: dict[str, SnapshotItem] = {}
    for row in rows:
        cells = list(cells_of(row))
        if len(cells) == len(columns):
            own = dict(zip(columns, cells, strict=True))
        else:
            own = {_first_column(cell, columns): cell for cell in cells}
            if len(own) < len(cells):
                raise ActionFailed("The table's cells do not line up with its headers.")
        middle = (row.rect.top + row.rect.bottom) / 2 if row.rect else None
        spanning = {n: c for n, c in above.items() if c.rect and middle and c.rect.bottom > middle}
        above = spanning | own
        record = {name: shown_value(above[name]) if name in above else "" for name in columns}
        if any(record.values()):
            yield record


def _first_column(cell: SnapshotItem, columns: dict[str, SnapshotItem]) -> str:
    if name := next((name for name, header in columns.items() if _covers(cell, header)), None):
        return name
    raise ActionFailed("The table has a cell under no header.")


def _middle(item: SnapshotItem) -> float:
    return (item.rect.left + item.rect.right) / 2 if item.rect else 0


def _covers(item: SnapshotItem, other: SnapshotItem) -> bool:
    """Whether its width takes in the other's middle."""
    return bool(item.rect and other.rect and item.rect.left <= _middle(other) < item.rect.right)


def _sign_of_more(
    parts: Sequence[SnapshotItem], rows: Sequence[SnapshotItem], columns: int, records: int
) -> str | None:
    """What shows that the table has other pages, or draws only the rows that are in view."""
    table = parts[-1]
    row_count, column_count = table.props.get("counts") or (0, 0)
    if row_count < 0 or row_count > len(rows):
        return f"it says that it has {'more' if row_count < 0 else row_count}"
    if column_count > columns:
        return f"it says that it has {column_count} columns, and shows {columns}"
    if _has_room_for_more(table, rows):
        return "it draws its rows only as it is scrolled"
    for item in _surroundings(parts):
        name = next(filter(_PAGER.fullmatch, (item.name, item.prop("hiddenLabel"))), None)
        text = collapse_spaces(item.text)
        if name and item.is_control and not _is_disabled(item):
            return f'it has a "{name}" control'
        found = _RANGE.search(text) if len(text) < 100 else None
        if found and int(found[3].replace(",", "")) > records:
            return f'the page says "{found[0]}"'
        if len(text) < 100 and (found := _PAGE_OF.search(text)) and int(found[1]) > 1:
            return f'the page says "{found[0]}"'
    return None


def _has_room_for_more(table: SnapshotItem, rows: Sequence[SnapshotItem]) -> bool:
    """Whether it scrolls over much more than its rows fill."""
    boxes = [row.rect for row in rows if row.rect and row.text.strip()]
    if len(boxes) < 2:
        return False
    scrollers = (a for a in rows[-1].ancestors() if {"above", "below"} & {*a.props.get("more", ())})
    scroller = next((a for a in scrollers if a.address), None)
    if scroller and (table.holds(scroller) or scroller.text.split() == table.text.split()):
        inside, slack = list(scroller.walk())[1:], _MAX_SLACK
    else:
        inside, slack = list(table.walk()), 10 * _MAX_SLACK
    edges = [edge for item in inside if item.rect for edge in (item.rect.top, item.rect.bottom)]
    filled = max(box.bottom for box in boxes[1:]) - min(box.top for box in boxes[1:])
    return max(edges) - min(edges) - filled > slack + boxes[0].bottom - boxes[0].top


def _surroundings(parts: Sequence[SnapshotItem]) -> Iterator[SnapshotItem]:
    """What lies just above or below the table, or in it but outside its rows of data."""
    table = parts[-1]
    outer = list(takewhile(lambda item: item.tag != "iframe", table.ancestors()))
    if not (parts[0].rect and table.rect and outer):
        return
    top, bottom = parts[0].rect.top - _MAX_PAGER_DISTANCE, table.rect.bottom + _MAX_PAGER_DISTANCE
    for item in outer[-1].walk():
        is_near = item.rect and top < item.rect.bottom and item.rect.top < bottom
        is_whole = item.holds(table) or item.tag in ("tbody", "thead")
        if is_near and not is_whole and not _is_in_data(item):
            yield item


def _is_in_data(item: SnapshotItem) -> bool:
    row = item.closest({"row"})
    if not row or (row.parent and row.parent.tag == "tfoot"):
        return False
    cells = [cell for cell in cells_of(row) if cell.headers and cell.role != "columnheader"]
    return len(cells) > 1


def _is_disabled(item: SnapshotItem) -> bool:
    near = (item, *list(item.ancestors())[:1])
    return any(
        "disabled" in (*i.props.get("states", ()), *re.split(r"[\s-]", i.prop("classes")))
        for i in near
    )
