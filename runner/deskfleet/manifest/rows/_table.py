"""Cells, lines and rows: what every row reader makes, and how a line becomes a row."""

import re
import unicodedata
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple, Self

from deskfleet.manifest._provenance import Cells
from deskfleet.manifest.parse.errors import Location, ManifestError

RESULTS_SHEET = "deskfleet results"
RESULT_PREFIX = "deskfleet: "
"""Of the columns that a results file adds to the user's own."""

_NO_RESULTS: Mapping[str, str] = {}


class Row(NamedTuple):
    """One row of a `for_each`."""

    location: Location
    values: dict[str, str]
    """By the column's name as the manifest spells it."""
    cells: Cells = ()
    """Every cell, unused columns included."""
    ambiguous: tuple[tuple[str, "AmbiguousCell"], ...] = ()
    """Those of them whose text is not certain, by their column's name."""
    results: Mapping[str, str] = _NO_RESULTS
    """The cells that deskfleet added to a results file, by their name without its prefix."""
    parent: int | None = None
    """For a line of a nested JSON object: that object's number in its file."""
    skipped_above: Sequence[tuple[int, Mapping[str, str]]] = ()
    """The line and the values of each hidden row that was left out just above it."""


class StoredCell(str):
    """The text that a workbook shows for a number or date, with the value that the file stores."""

    __slots__ = ("code", "value")

    value: Decimal | datetime
    """Not rounded as the text may be. 12.5% is 0.125, and a date with no time is at midnight."""
    code: str | None
    """The number format that gives this text, if it is known."""

    def __new__(cls, text: str, value: Decimal | datetime, code: str | None = None) -> Self:
        cell = super().__new__(cls, text)
        cell.value, cell.code = value, code
        return cell

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (str(self), self.value, self.code)


class AmbiguousCell(NamedTuple):
    """A cell whose text is uncertain. That is an error only if its column is used."""

    cause: str
    cure: str
    text: str = ""
    """What to give back of it in the results."""


Cell = str | AmbiguousCell


class Line(NamedTuple):
    """One line of a table, before the header is known."""

    location: Location
    cells: Sequence[Cell]
    follows_gap: bool = False
    """The line above it is empty."""
    skipped_above: Sequence["Line"] = ()
    """The hidden lines that were left out between it and the last one."""


@dataclass
class MissingColumns(Exception):
    """The header lacks columns that the task uses."""

    location: Location
    columns: Set[str]
    header: Sequence[str]


@lru_cache(maxsize=4096)
def normalise_column(name: str) -> str:
    """A column's name for matching: `Customer Name` and `customer_name` are the same."""
    return re.sub(r"[\s_\u200b\ufeff-]", "", unicodedata.normalize("NFKC", name)).casefold()


def column_positions(header: Line, columns: Set[str]) -> dict[str, int]:
    names = [cell if isinstance(cell, str) else "" for cell in header.cells]
    found: dict[str, int] = {}
    for position, name in enumerate(names):
        if (
            normalise_column(name)
            and found.setdefault(normalise_column(name), position) != position
        ):
            raise ManifestError(
                header.location, f"duplicate column `{name}`", "Rename one of the two."
            )
    if missing := {column for column in columns if normalise_column(column) not in found}:
        raise MissingColumns(header.location, missing, list(filter(None, names)))
    return {column: found[normalise_column(column)] for column in columns}


def make_row(header: Line, line: Line, at: dict[str, int]) -> Row:
    values = {}
    for column, position in at.items():
        cell = line.cells[position] if position < len(line.cells) else ""
        if isinstance(cell, AmbiguousCell):
            raise ManifestError(line.location, cell.cause, cell.cure, key=column)
        values[column] = cell
    cells, ambiguous, results = [], [], {}
    for n, (heading, cell) in enumerate(zip_longest(header.cells, line.cells, fillvalue=""), 1):
        if not (heading or cell):
            continue
        name = text_of(heading) or f"column {n}"
        if name.startswith(RESULT_PREFIX):
            results[name.removeprefix(RESULT_PREFIX)] = text_of(cell)
        elif isinstance(cell, str):
            cells.append((name, cell))
        else:
            cells.append((name, cell.text))
            ambiguous.append((name, cell))
    row = Row(line.location, values, tuple(cells), tuple(ambiguous), results or _NO_RESULTS)
    if line.skipped_above:
        skipped = [(each.location.line or 0, _texts_at(each, at)) for each in line.skipped_above]
        return row._replace(skipped_above=skipped)
    return row


def _texts_at(line: Line, at: dict[str, int]) -> dict[str, str]:
    return {name: text_of(line.cells[n]) if n < len(line.cells) else "" for name, n in at.items()}


def raise_faults(faults: Sequence[ManifestError]) -> None:
    """Refuses a file for all of its rows' faults at once, if it has any."""
    if of_rows := [replace(fault, row=fault.location, column=fault.key) for fault in faults]:
        raise replace(of_rows[0], others=of_rows[1:])


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text
