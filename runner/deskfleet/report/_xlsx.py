"""The results as a workbook: the user's own rows exactly, each beside its outcome.

It is a row file too. The readers know its sheet by name, and drop the columns with the prefix.
"""

import io
import re
import secrets
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, BinaryIO

from deskfleet.manifest.rows import RESULT_PREFIX, RESULTS_SHEET, StoredCell
from deskfleet.report._formatting import format_value
from deskfleet.report._row_types import RowResult
from deskfleet.report._rows import FileRow
from deskfleet.report._table import OwnColumns, ValueColumns
from deskfleet.workbook import formats_showing

_MAX_CELL_LENGTH = 32_767
_MAX_COLUMNS = 16_384
_BUILT_IN = {"mm-dd-yy": 14, "m/d/yy h:mm": 22}
"""Only by their numbers are these shown in the reader's own order of day and month."""
_WIDTHS = 8, 50
_FIRST_SAFE_DATE = datetime(1900, 3, 1)
"""Spreadsheets disagree on the days before it."""
_SURROGATE = re.compile("[\ud800-\udfff]")
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{1,4}[_\0-\x1f\ufffe\uffff])")
_TEXT = "@"
"""The number format under which a `007` that is typed later stays text too."""
_STYLES: dict[str, dict[str, object]] = {
    "own header": {"bold": True, "bottom": 1, "bg_color": "#EDEDED"},
    "result header": {"bold": True, "bottom": 1, "bg_color": "#DCE6F8"},
    "plain": {},
    "to fix": {"bg_color": "#FDE3E0"},
    "unknown": {"bg_color": "#FFF0C7"},
}


def write_xlsx(rows: Sequence[FileRow], file: BinaryIO, *, dry_run: bool) -> None:
    """One line for each row. Those to fix are red, and those that may have been entered amber."""
    import xlsxwriter  # slow to import

    own = OwnColumns(row.source for row in rows)
    own_cells = [own.cells(row.source) for row in rows]
    results = _ResultColumns([row.result for row in rows], dry_run)
    # In memory, since temporary files would leave copies of the rows outside the home.
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "use_zip64": True}) as workbook:
        sheet = _Sheet(workbook, own_cells)
        sheet.write(0, 0, own.names, "own header")
        sheet.write(0, len(own.names), results.names, "result header")
        for line, (_, result) in enumerate(rows, 1):
            style = (
                "plain" if result.done else "unknown" if result.status == "unknown" else "to fix"
            )
            sheet.write(line, 0, own_cells[line - 1], style)
            sheet.write(line, len(own.names), [*map(_shortened, results.cells(result))], style)
        sheet.finish(len(rows))
    if sheet.has_markers:
        _with_escapes(content, sheet.marker, file)
    else:
        file.write(content.getbuffer())


class _ResultColumns:
    """deskfleet's own columns. The last three say which row a corrected line stands for."""

    def __init__(self, results: Sequence[RowResult], dry_run: bool) -> None:
        self._dry_run = dry_run
        self._values = ValueColumns(results)
        self._answers = any(each.answer is not None for each in results)
        names = ["status", "cause", "site's message", *self._values.names, "files", "reason"]
        names += ["answer"] * self._answers + ["driver", "task", "line", "run"]
        self.names = [RESULT_PREFIX + name for name in names]

    def cells(self, result: RowResult) -> list[str]:
        # A row that has only been tried must not pass for done when the file is run.
        status = "dry run" if self._dry_run and result.done else result.status
        problems = [f"{n}: {v['problem']}" for n, v in result.values.items() if v["problem"]]
        return [
            *(status, result.cause or "", result.message or ""),
            *self._values.cells(result),
            "\n".join(result.files),
            "; ".join(filter(None, (result.reason, *problems))),
            *[format_value(result.answer)] * self._answers,
            result.driver or "",
            *(result.task, str(result.line or ""), result.run),
        ]


class _Sheet:
    """Writes cells so that a spreadsheet neither runs nor changes them."""

    def __init__(self, workbook: Any, rows: Sequence[Sequence[str]]) -> None:
        self._uses = Counter(
            (column, code)
            for cells in rows
            for column, cell in enumerate(cells)
            for code in _formats(cell)
        )
        """Where several formats fit a cell, it gets the one that fits most of its column."""
        self._sheet = workbook.add_worksheet(RESULTS_SHEET)
        self._widths: dict[int, int] = {}
        self.marker = secrets.token_hex(8)
        """Stands for an underscore that would be read as an escape. xlsxwriter misses some."""
        self.has_markers = False

        @cache
        def format_of(style: str, code: str, wrap: bool) -> object:
            properties = {
                "num_format": _BUILT_IN.get(code, code),
                "text_wrap": wrap,
                "valign": "top",
            }
            return workbook.add_format(_STYLES[style] | properties)

        self._format: Callable[[str, str, bool], object] = format_of

    def write(self, line: int, first: int, cells: Sequence[str], style: str) -> None:
        for column, cell in enumerate(cells[: max(0, _MAX_COLUMNS - first)], first):
            self._write_cell(line, column, cell, style)
            width = max(map(len, cell.split("\n"))) + (2 if line else 4)  # a filter's button
            self._widths[column] = max(width, self._widths.get(column, 0))

    def finish(self, rows: int) -> None:
        for column, width in self._widths.items():
            self._sheet.set_column(column, column, min(max(width, _WIDTHS[0]), _WIDTHS[1]))
        self._sheet.freeze_panes(1, 0)
        self._sheet.autofilter(0, 0, rows, len(self._widths) - 1)
        self._sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})

    def _write_cell(self, line: int, column: int, cell: str, style: str) -> None:
        if isinstance(cell, StoredCell) and (codes := _formats(cell)):
            code = max(codes, key=lambda each: self._uses[column, each])
            as_stored = self._format(style, code, False)
            if isinstance(cell.value, datetime):
                self._sheet.write_datetime(line, column, cell.value, as_stored)
            else:
                self._sheet.write_number(line, column, float(cell.value), as_stored)
            return
        text, marked = _LIKE_AN_ESCAPE.subn(self.marker, _SURROGATE.sub("\ufffd", cell))
        self.has_markers |= bool(marked)
        as_text = self._format(style, _TEXT, "\n" in cell or len(cell) > _WIDTHS[1])
        if not text:
            self._sheet.write_blank(line, column, None, as_text)
        elif len(text.encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH:
            # An error, which the readers refuse. A cut text would be entered as if it were whole.
            self._sheet.write_formula(
                line, column, "=NA()", self._format(style, "General", False), "#N/A"
            )
        else:
            self._sheet.write_string(line, column, text, as_text)


def _formats(cell: str) -> Sequence[str]:
    """The number formats under which it can be stored as a value. With none, it is text."""
    if not isinstance(cell, StoredCell):
        return ()
    if isinstance(cell.value, datetime) and cell.value < _FIRST_SAFE_DATE:
        return ()
    if cell.code and cell.code != "General":
        return (cell.code,)
    return formats_showing(cell, cell.value)


def _with_escapes(workbook: io.BytesIO, marker: str, file: BinaryIO) -> None:
    """Copies the workbook, with the escape of an underscore in place of each marker."""
    with zipfile.ZipFile(workbook) as source, zipfile.ZipFile(file, "w") as target:
        for member in source.infolist():
            target.writestr(member, source.read(member).replace(marker.encode(), b"_x005F_"))


def _shortened(text: str) -> str:
    limit = _MAX_CELL_LENGTH // 2 - 1
    return text if len(text) <= limit else f"{text[:limit]}… (report.json has it whole)"
