"""Finds the headers of each cell's column.

A header belongs to the cells that lie under it on the screen. So spans, ARIA grids, virtualised
columns and a header in a table of its own all need no rule of their own.
"""

import re
from collections.abc import Iterator, Sequence

from deskfleet_guest.agent.browser.reading._item import (
    CELL_ROLES,
    FIELD_ROLES,
    TABLE_ROLES,
    SnapshotItem,
    collapse_spaces,
    has_words,
)
from deskfleet_guest.agent.browser.reading._record_text import fold

_MAX_HEADER_GAP = 30


def assign_columns(root: SnapshotItem) -> None:
    """Set the `headers` of every cell and of all that is in one."""
    headers: dict[SnapshotItem | None, list[SnapshotItem]] = {}
    with_data: set[SnapshotItem | None] = set()
    last: SnapshotItem | None = None
    in_header = False
    for row in (item for item in root.walk() if item.role == "row"):
        table, cells = row.closest(TABLE_ROLES), list(cells_of(row))
        if is_header_row(row):
            if len(cells) > 1 or table not in with_data:  # or else it heads a group of rows
                earlier = headers.get(table, []) if in_header or table not in with_data else []
                headers[table], last, in_header = earlier + cells, table, True
            continue
        if table not in headers and last not in with_data and lies_just_above(last, table):
            headers[table] = headers[last]
        with_data.add(table)
        in_header = False
        for cell in cells:
            if found := headers_above(cell, headers.get(table, ())):
                for item in cell.walk():
                    item.headers = found


def cells_of(row: SnapshotItem) -> Iterator[SnapshotItem]:
    """A row's own cells, through any wrappers."""
    for child in row.children:
        if child.role in CELL_ROLES:
            yield child
        elif child.role != "row":
            yield from cells_of(child)


def is_header_row(row: SnapshotItem) -> bool:
    """Whether it heads columns. A `th` beside one other cell, even an empty one, heads its row."""
    cells = list(cells_of(row))
    worded = [cell for cell in cells if has_words(cell.text)]
    if not worded or (row.parent and row.parent.tag == "thead"):
        return bool(worded)
    others = [cell for cell in cells if cell.role != "columnheader"]
    inside = (item for cell in others for item in cell.walk())
    if any(has_words(item.text) or item.role in FIELD_ROLES for item in inside):
        return False
    if others and _is_among_data_rows(row, cells):
        return False
    return len(worded) > len(others) or cells[-1].role == "columnheader"


def _is_among_data_rows(row: SnapshotItem, cells: Sequence[SnapshotItem]) -> bool:
    """Whether its table has a header elsewhere, or the next row or the last has the same cells."""
    table, roles = row.closest(TABLE_ROLES), [cell.role for cell in cells]
    if table and any(child.tag == "thead" for child in table.children[:6]):
        return True
    near = row.parent.children[max(0, row.position - 2) : row.position + 3] if row.parent else []
    rows = (other for other in near if other is not row and other.role == "row")
    return any([cell.role for cell in cells_of(other)] == roles for other in rows)


def headers_above(item: SnapshotItem, headers: Sequence[SnapshotItem]) -> tuple[str, ...]:
    """The texts of those headers whose width takes in the item's middle."""
    if not (rect := item.rect):
        return ()
    middle = (rect.left + rect.right) / 2
    above = (one for one in headers if (box := one.rect) and box.left <= middle < box.right)
    return tuple(filter(has_words, (collapse_spaces(one.text) for one in above)))


def is_in_column(item: SnapshotItem, column: str) -> bool:
    """Whether it is one of the item's headers, or all of them in a row. Sort marks are ignored."""
    headers = list(map(without_sort_marks, item.headers))
    return fold(column) in map(fold, (*headers, " ".join(headers), *item.headers))


def without_sort_marks(header: str) -> str:
    return re.sub(r"[\s←-⇿▲-◅]+$|^[\s←-⇿▲-◅]+", "", header)


def lies_just_above(one: SnapshotItem | None, other: SnapshotItem | None) -> bool:
    if not (one and other and one.rect and other.rect):
        return False
    return other.rect.top - one.rect.bottom < _MAX_HEADER_GAP and one.rect.left == other.rect.left
