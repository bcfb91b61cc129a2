"""Lines of cells under a header, which is recognised by the columns that the task uses."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, zip_longest
from typing import NamedTuple

from deskfleet.manifest._origin import Cells
from deskfleet.manifest._problems import Place, Problem

_LINES_ABOVE_HEADER = 50
_TOTALS = {"total", "total:", "totals", "subtotal", "grandtotal"}


class Row(NamedTuple):
    place: Place
    values: dict[str, str]
    """By the column's name as the manifest spells it."""
    cells: Cells = ()
    """All of it, the columns that no task uses included."""


class Unclear(NamedTuple):
    """A cell with no certain text. That matters only if its column is used."""

    cause: str
    cure: str


Cell = str | Unclear


class Line(NamedTuple):
    place: Place
    cells: Sequence[Cell]


@dataclass
class MissingColumns(Exception):
    place: Place
    columns: Set[str]
    header: Sequence[str]


class Header(NamedTuple):
    """Ordered by how likely the line is to be the header."""

    matches: int
    is_split: bool
    height: int
    width: int
    line: Line


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """`Customer Name`, `customer_name` and `CustomerName` are one column."""
    return re.sub(r"[\s_\u200b\ufeff-]", "", unicodedata.normalize("NFKC", name)).casefold()


def find_header(lines: Iterable[Line], columns: Set[str]) -> Header | None:
    wanted = set(map(fold, columns))
    candidates = []
    for line in islice((line for line in lines if any(line.cells)), _LINES_ABOVE_HEADER):
        names = [fold(cell) for cell in line.cells if cell and isinstance(cell, str)]
        matches = len(wanted.intersection(names))
        is_split = len(names) > 1 and matches < max(len(wanted), 1)
        candidates.append(Header(matches, is_split, -(line.place.line or 0), len(names), line))
    return max(candidates, key=lambda header: header[:-1], default=None)


def positions(header: Line, columns: Set[str]) -> dict[str, int]:
    names = [cell if isinstance(cell, str) else "" for cell in header.cells]
    found: dict[str, int] = {}
    for position, name in enumerate(names):
        if fold(name) and found.setdefault(fold(name), position) != position:
            raise Problem(header.place, f"duplicate column `{name}`", "Rename one of the two.")
    if missing := {column for column in columns if fold(column) not in found}:
        raise MissingColumns(header.place, missing, list(filter(None, names)))
    return {column: found[fold(column)] for column in columns}


def pick(header: Line, line: Line, at: dict[str, int]) -> Row:
    values = {}
    for column, position in at.items():
        cell = line.cells[position] if position < len(line.cells) else ""
        if isinstance(cell, Unclear):
            raise Problem(line.place, cell.cause, cell.cure, key=column)
        values[column] = cell
    return Row(line.place, values, _cells(header, line))


def _cells(header: Line, line: Line) -> Cells:
    pairs = enumerate(zip_longest(header.cells, line.cells, fillvalue=""), 1)
    return tuple(
        (_text(name) or f"column {n}", _text(cell)) for n, (name, cell) in pairs if name or cell
    )


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else ""


def rows_under(header: Line, lines: Iterable[Line], columns: Set[str]) -> Iterator[Row]:
    at = positions(header, columns)
    for line in lines:
        if line.place <= header.place or not any(line.cells):
            continue
        if line.cells == header.cells:
            raise Problem(line.place, "the header is repeated here", "Remove this line.")
        if fold(str(next(filter(None, line.cells)))) in _TOTALS and not all(line.cells):
            raise Problem(line.place, "this looks like a total, not a row", "Remove this line.")
        yield pick(header, line, at)
