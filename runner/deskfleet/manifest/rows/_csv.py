"""Reads CSV rows, separated by commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections.abc import Iterator, Set
from pathlib import Path

from deskfleet.manifest.parse.errors import Location, ManifestError
from deskfleet.manifest.rows._table import Line, Row, find_header, rows_under

_DELIMITERS = ",;\t|"
_SAMPLE = 1024**2
_MAX_LINES, _MAX_CELLS = 2_000_000, 20_000_000
"""Empty ones too. A spreadsheet may export its million empty rows."""
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
"""How an export keeps a spreadsheet from dropping zeros. It shows `="007"` as `007`."""


def csv_rows(path: Path, text: str, columns: Set[str]) -> Iterator[Row]:
    """Reads the rows, using the delimiter under which a line names the task's columns."""
    order = "\t" + _DELIMITERS if path.suffix.lower() == ".tsv" else _DELIMITERS
    headers = {
        delimiter: found
        for delimiter in order
        if (found := find_header(_sample(path, text[:_SAMPLE], delimiter), columns))
    }
    if not headers:
        return iter(())
    delimiter = max(headers, key=lambda delimiter: headers[delimiter][:-1])
    if text.count("\n") > _MAX_LINES or text.count(delimiter) > _MAX_CELLS:
        cause = f"has more than {_MAX_LINES:,} lines or {_MAX_CELLS:,} cells"
        raise ManifestError(
            Location(path), cause, "Remove its empty rows and columns, or split it."
        )
    header = headers[delimiter].line
    lines = (_check_width(line, header) for line in _lines(path, text, delimiter, strict=True))
    return rows_under(header, lines, columns)


def _sample(path: Path, text: str, delimiter: str) -> Iterator[Line]:
    """The first lines. A wrong delimiter may fail, so errors are left to the full read."""
    try:
        yield from _lines(path, text, delimiter, strict=False)
    except ManifestError:
        return


def _lines(path: Path, text: str, delimiter: str, *, strict: bool) -> Iterator[Line]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    number, follows_gap = 1, False
    try:
        for cells in reader:
            if any(cells):
                yield Line(
                    Location(path, number), [cell and _shown(cell) for cell in cells], follows_gap
                )
            number, follows_gap = reader.line_num + 1, not any(cells)
    except csv.Error as error:
        raise ManifestError(
            Location(path, number),
            f"a quote is out of place or never closed, or a cell is too long ({error})",
            'Put a value that holds quotes in quotes, and double its own: "a ""b"" c".',
        ) from None


def _shown(cell: str) -> str:
    cell = cell.strip()
    formula = cell.startswith("=") and _TEXT_FORMULA.fullmatch(cell)
    return formula[1].strip() if formula else cell


def _check_width(line: Line, header: Line) -> Line:
    """Refuses a line with too many or too few cells, whose values may be in the wrong columns."""
    if line.location <= header.location or not any(line.cells):
        return line
    cells, width = len(line.cells), len(header.cells)
    if any(line.cells[width:]) or any(header.cells[cells:]):
        raise ManifestError(
            line.location,
            f"the header on line {header.location.line} has {width} cells, "
            f"but this row has {cells}",
            "Put quotes around a value that holds the separator, keep the separators of empty "
            "cells, and remove notes below the rows.",
        )
    return line
