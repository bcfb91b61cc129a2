"""CSV, with commas, semicolons, tabs or bars."""

import csv
import io
from collections.abc import Iterator, Set
from pathlib import Path

from deskfleet.manifest._problems import Place, Problem
from deskfleet.manifest._rows._table import Line, Row, find_header, rows_under

_DELIMITERS = ",;\t|"
_SAMPLE = 1024**2


def delimited_rows(path: Path, text: str, columns: Set[str]) -> Iterator[Row]:
    """The delimiter is the one under which a line names the task's columns."""
    order = "\t" + _DELIMITERS if path.suffix.lower() == ".tsv" else _DELIMITERS
    headers = {
        delimiter: found
        for delimiter in order
        if (found := find_header(_sample(path, text[:_SAMPLE], delimiter), columns))
    }
    if not headers:
        return iter(())
    delimiter = max(headers, key=lambda delimiter: headers[delimiter][:-1])
    header = headers[delimiter].line
    lines = (_fitted(line, header) for line in _lines(path, text, delimiter, strict=True))
    return rows_under(header, lines, columns)


def _sample(path: Path, text: str, delimiter: str) -> Iterator[Line]:
    """A wrong delimiter may fail; if the right one does, the full reading says so."""
    try:
        yield from _lines(path, text, delimiter, strict=False)
    except Problem:
        return


def _lines(path: Path, text: str, delimiter: str, *, strict: bool) -> Iterator[Line]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    number = 1
    try:
        for cells in reader:
            yield Line(Place(path, number), [cell.strip() for cell in cells])
            number = reader.line_num + 1
    except csv.Error as error:
        raise Problem(
            Place(path, number),
            f"a quote is out of place or never closed, or a cell is too long ({error})",
            'Put a value that holds quotes in quotes, and double its own: "a ""b"" c".',
        ) from None


def _fitted(line: Line, header: Line) -> Line:
    """With a cell too many or too few, values may stand in the wrong columns."""
    if line.place <= header.place or not any(line.cells):
        return line
    cells, width = len(line.cells), len(header.cells)
    if any(line.cells[width:]) or any(header.cells[cells:]):
        raise Problem(
            line.place,
            f"the header on line {header.place.line} has {width} cells, but this row has {cells}",
            "Put quotes around a value that holds the separator, keep the separators of empty "
            "cells, and remove notes below the rows.",
        )
    return line
