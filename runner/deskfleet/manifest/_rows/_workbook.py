"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator, Set
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from deskfleet.manifest import _bounds
from deskfleet.manifest._problems import Place, Problem
from deskfleet.manifest._rows._display import display
from deskfleet.manifest._rows._table import (
    Cell,
    Line,
    MissingColumns,
    Row,
    Unclear,
    find_header,
    fold,
    rows_under,
)

_LAST_ROW = 1_048_576
_CSV = "Save the sheet as CSV."


def workbook_rows(path: Path, data: bytes, columns: Set[str]) -> Iterator[Row]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about features that only editing needs
            _check_size(path, data)
            return iter(list(islice(_rows(path, data, columns), _bounds.TASKS + 1)))
    except (Problem, MissingColumns):
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise Problem(Place(path), f"cannot be read as an xlsx file: {error}", _CSV) from None


def _check_size(path: Path, data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _bounds.WORKBOOK_BYTES:
            limit = _bounds.WORKBOOK_BYTES // _bounds.MIB
            raise Problem(Place(path), f"unpacks to more than {limit} MiB", _CSV)


def _rows(path: Path, data: bytes, columns: Set[str]) -> Iterator[Row]:
    """The book is opened twice: only its formulas tell a missing result from an empty cell."""
    results, formulas = (
        openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=only, keep_links=False)
        for only in (True, False)
    )
    headers = {
        sheet.title: header
        for sheet in results.worksheets
        if sheet.sheet_state == "visible"
        and (header := find_header(_lines(path, sheet, formulas[sheet.title]), columns))
    }
    wanted = len(set(map(fold, columns)))
    fitting = [title for title, header in headers.items() if header.matches == wanted]
    if len(fitting) > 1:
        cause = f"the sheets `{fitting[0]}` and `{fitting[1]}` both have the task's columns"
        raise Problem(Place(path), cause, "Hide or remove all but one.")
    if headers:
        title = max(headers, key=lambda title: headers[title].matches)
        lines = _lines(path, results[title], formulas[title])
        yield from rows_under(headers[title].line, lines, columns)


def _lines(path: Path, results: Any, formulas: Any) -> Iterator[Line]:
    for sheet in (results, formulas):
        sheet.reset_dimensions()  # some programs write wrong ones, which would drop rows
    pairs = islice(zip(results.rows, formulas.rows, strict=True), _LAST_ROW)
    for number, (cells, sources) in enumerate(pairs, 1):
        yield Line(Place(path, number), list(map(_cell, cells, sources)))


def _cell(cell: Any, source: Any) -> Cell:
    if cell.data_type == "e":
        return Unclear(f"holds the error {cell.value}", "Mend the formula.")
    if cell.value is not None:
        return display(cell.value, cell.number_format)
    if source.data_type == "f" and cell.data_type != "str":
        return Unclear("is a formula with no saved result", "Open the file in Excel and save it.")
    return ""
