"""Reads CSV rows, separated by commas, semicolons, tabs or bars."""

import csv
import re
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path

from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.errors import Location, ManifestError
from deskfleet.manifest.rows._header import LINES_ABOVE_HEADER, find_header, rows_under
from deskfleet.manifest.rows._table import AmbiguousCell, Cell, Line, Row

_DELIMITERS = ",;\t|"
_LINE = re.compile(r".*\n|.+")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')
"""How an export keeps a spreadsheet from dropping zeros. It shows `="007"` as `007`."""
_ERROR = re.compile(
    r"#(N/A|NV|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|ERROR|WERT|BEZUG|ZAHL|VALEUR)!|(NAME|NOM)\?)"
)
"""What a spreadsheet saves for a formula that failed."""
_REPORT_COLUMNS = {"vm_seconds", "refusals"}
"""Of a report's CSV. It has `'007` for `007`, so a row that is done would get a new key."""


def csv_rows(path: Path, text: str, columns: Set[str]) -> Iterator[Row]:
    """Reads the rows, using the delimiter under which a line names the task's columns."""
    if text.count("\n") > bounds.MAX_CSV_LINES:
        cause = f"has more than {bounds.MAX_CSV_LINES:,} lines"
        raise ManifestError(Location(path), cause, "Remove its empty rows, or split it.")
    order = "\t" + _DELIMITERS if path.suffix.lower() == ".tsv" else _DELIMITERS
    headers = {
        delimiter: found
        for delimiter in order
        if (found := find_header(_sample(path, text, delimiter), columns))
    }
    delimiter = max(headers, key=lambda delimiter: headers[delimiter][:-1], default=order[0])
    _check_size(path, text, delimiter)
    if not headers:
        return iter(())
    header = headers[delimiter].line
    if _REPORT_COLUMNS.issubset(header.cells):
        cause = "is a report's results.csv, whose cells are altered for spreadsheets"
        raise ManifestError(Location(path), cause, "Correct and run results.xlsx instead.")
    lines = (_check_width(line, header) for line in _lines(path, text, delimiter, strict=True))
    return rows_under(header, lines, columns)


def _sample(path: Path, text: str, delimiter: str) -> Iterator[Line]:
    """The first lines. A wrong delimiter may fail, so errors are left to the full read."""
    with suppress(ManifestError):
        yield from _lines(path, text[: bounds.MAX_CSV_ROW], delimiter, strict=False)


def _check_size(path: Path, text: str, delimiter: str) -> None:
    """Counts the filled lines and their cells, before memory is spent on them."""
    rows = cells = 0
    for _, record in _records(path, text, delimiter, strict=True):
        if any(record):
            rows, cells = rows + 1, cells + len(record)
        if rows > bounds.MAX_TASKS + LINES_ABOVE_HEADER:
            cause = f"has more than {bounds.MAX_TASKS:,} rows"
            raise ManifestError(Location(path), cause, "Split it.")
        if cells > bounds.MAX_CSV_CELLS:
            cause = f"has more than {bounds.MAX_CSV_CELLS:,} cells"
            raise ManifestError(Location(path), cause, "Remove its unused columns, or split it.")


def _lines(path: Path, text: str, delimiter: str, *, strict: bool) -> Iterator[Line]:
    follows_gap = False
    for number, cells in _records(path, text, delimiter, strict=strict):
        if any(cells):
            yield Line(
                Location(path, number), [cell and _cell(cell) for cell in cells], follows_gap
            )
        follows_gap = not any(cells)


def _records(
    path: Path, text: str, delimiter: str, *, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    """The cells of each record, with the number of its first line."""
    number, start, end = 1, 0, 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text):
            end = line.end()
            if end - start > bounds.MAX_CSV_ROW:
                cause = f"this row is longer than {bounds.MAX_CSV_ROW:,} characters"
                raise ManifestError(Location(path, number), cause, "Put each row on its own line.")
            yield line[0]

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield number, cells
            number, start = reader.line_num + 1, end
    except csv.Error as error:
        raise ManifestError(
            Location(path, number),
            f"a quote is out of place or never closed, or a cell is too long ({error})",
            'Put a value that holds quotes in quotes, and double its own: "a ""b"" c".',
        ) from None


def _cell(text: str) -> Cell:
    text = text.strip()
    if text.startswith("#") and _ERROR.fullmatch(text):
        cure = f'Mend the formula that gave it or, if this text is meant, write ="{text}".'
        return AmbiguousCell(f"holds the error {text}", cure, text)
    formula = text.startswith("=") and _TEXT_FORMULA.fullmatch(text)
    return formula[1].strip() if formula else text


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
