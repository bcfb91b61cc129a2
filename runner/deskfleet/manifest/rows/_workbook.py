"""Reads the rows of an xlsx, xls or ods file: chooses its sheet, and finds the table there."""

from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from deskfleet.manifest.parse.errors import Location, ManifestError
from deskfleet.manifest.parse.row_source import RowOptions
from deskfleet.manifest.rows._header import LINES_ABOVE_HEADER, find_header, rows_under
from deskfleet.manifest.rows._sheet_layout import SheetLayout, sheet_lines
from deskfleet.manifest.rows._table import RESULTS_SHEET, Row, normalise_column
from deskfleet.workbook import Sheet, Workbook, WorkbookError, read_workbook


def workbook_rows(path: Path, data: bytes, columns: Set[str], options: RowOptions) -> Iterator[Row]:
    sheet = _choose_sheet(path, data, columns, options.sheet)
    if sheet and not sheet.is_whole:
        sheet = _read(path, data, [sheet.name]).sheets[0]
    if sheet is None:
        return iter(())
    table = SheetLayout(path, sheet, columns, options.hidden_rows).table()
    return rows_under(*table, columns) if table else iter(())


def _choose_sheet(path: Path, data: bytes, columns: Set[str], name: str | None) -> Sheet | None:
    """The named sheet, or the one visible sheet with the columns.

    A results file has only its own sheet, which stands in for the named one.
    """
    book = _read(path, data, None if name is None else [name, RESULTS_SHEET])
    results = next((sheet for sheet in book.sheets if sheet.name == RESULTS_SHEET), None)
    if name is not None:
        if not book.sheets:
            cure = f"Set `sheet` to one of {_listed(list(book.names))}."
            raise ManifestError(Location(path), f"has no sheet `{name}`", cure)
        named = [sheet for sheet in book.sheets if sheet is not results or name == RESULTS_SHEET]
        return next((sheet for sheet in named if sheet.name == name), [*named, results][0])
    if results and not columns:
        return results
    wanted = len(set(map(normalise_column, columns)))
    matches = _matches(path, book.sheets, columns)
    fitting = [name for name, count in matches.items() if count == wanted]
    if len(fitting) > 1:
        cause = f"the sheets `{fitting[0]}` and `{fitting[1]}` both have the task's columns"
        cure = "Name one with `sheet` under `for_each`, or hide or remove the others."
        raise ManifestError(Location(path), cause, cure)
    if not fitting and (hidden := [name for name, visible in book.names.items() if not visible]):
        for title, count in _matches(path, _read(path, data, hidden).sheets, columns).items():
            if count == wanted:
                cause = f"only the hidden sheet `{title}` has the task's columns"
                cure = "Show it, or name it with `sheet` under `for_each`."
                raise ManifestError(Location(path), cause, cure)
    return max(book.sheets, key=lambda sheet: matches.get(sheet.name, -1), default=None)


def _matches(path: Path, sheets: Sequence[Sheet], columns: Set[str]) -> dict[str, int]:
    """How many of the columns each sheet's header names. An empty sheet is left out."""
    headers = ((sheet.name, find_header(sheet_lines(path, sheet), columns)) for sheet in sheets)
    return {name: header.matches for name, header in headers if header}


def _read(path: Path, data: bytes, names: Sequence[str] | None) -> Workbook:
    try:
        return read_workbook(data, names, first_rows=4 * LINES_ABOVE_HEADER)
    except WorkbookError as error:
        raise ManifestError(Location(path), error.cause, error.cure) from None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names[:20])
