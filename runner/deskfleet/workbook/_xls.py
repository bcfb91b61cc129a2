"""Reads the xls files of Excel 2003 and earlier, with xlrd."""

import io
from collections.abc import Iterator
from typing import Any

import xlrd

from deskfleet.workbook._cells import number_cell, text_cell
from deskfleet.workbook._format_codes import BUILT_IN
from deskfleet.workbook._marks import Run, font_mark, runs_mark
from deskfleet.workbook._sheet import (
    Area,
    Cell,
    Request,
    Sheet,
    SheetBuilder,
    Style,
    Workbook,
    WorkbookError,
)
from deskfleet.workbook._xls_records import record_marks

_WHITE = (255, 255, 255)
_DAYS_TO_1904 = 1462


def read_xls(data: bytes, request: Request) -> Workbook:
    try:
        book = xlrd.open_workbook(
            file_contents=data,
            formatting_info=True,
            ragged_rows=True,
            on_demand=True,  # which keeps the records, for `record_marks`
            logfile=io.StringIO(),
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error) or "EncryptedPackage".encode("utf-16-le") in data:
            raise WorkbookError("is protected by a password", "Save it with none.") from None
        raise
    names = {sheet.name: not sheet.visibility for sheet in book.sheets()}
    chosen, first_rows = request.choose(names)
    styles = [_style(book, entry) for entry in book.xf_list]
    return Workbook(names, [_sheet(book, name, first_rows, styles) for name in chosen])


def _style(book: Any, entry: Any) -> Style:
    font, fill, number = book.font_list[entry.font_index], entry.background, entry.format_key
    code = book.format_map[number].format_str if number in book.format_map else "General"
    if code is None or code == xlrd.formatting.std_format_strings.get(number):
        code = BUILT_IN.get(number, f"[built-in {number}]")
    ink = book.colour_map.get(font.colour_index)
    ink = _WHITE if code.lower().startswith("[white]") else ink
    paper = book.colour_map.get(fill.pattern_colour_index) if fill.fill_pattern else _WHITE
    is_invisible = ink is not None and ink == paper
    return Style(code, font_mark(is_struck=font.struck_out, is_invisible=is_invisible))


def _sheet(book: Any, name: str, first_rows: int | None, styles: list[Style]) -> Sheet:
    source, builder = book.sheet_by_name(name), SheetBuilder(name, first_rows)
    sheet = builder.sheet
    for row in range(source.nrows):
        cells = source.row(row)
        while cells and cells[-1].value == "":
            cells.pop()
        if cells and not builder.admit(len(sheet.rows) + 1, row, len(cells)):
            break
        used = [styles[cell.xf_index] for cell in cells]
        shown = [_cell(book, cell, style.code) for cell, style in zip(cells, used, strict=True)]
        for column, cell in enumerate(cells):
            starts = source.rich_text_runlist_map.get((row, column))
            if starts and (mark := runs_mark(_runs(book, cell.value, starts))):
                builder.mark(mark, row, column)
        builder.add(row, shown, used)
    sheet.hidden_rows = [n for n, row in source.rowinfo_map.items() if row.hidden]
    columns = source.colinfo_map.items()
    sheet.hidden_columns = [n for n, column in columns if column.hidden or not column.width]
    sheet.merged = [
        Area(top, left, below - 1, beyond - 1) for top, below, left, beyond in source.merged_cells
    ]
    if book.biff_version >= 80:
        sheet.marks += record_marks(book.mem, book._sh_abs_posn[source.number])
    return sheet


def _runs(book: Any, text: str, starts: list[tuple[int, int]]) -> Iterator[Run]:
    ends = [start for start, _ in starts] + [len(text)]
    yield text[: ends[0]], None
    for (start, number), end in zip(starts, ends[1:], strict=True):
        font = book.font_list[number]
        yield text[start:end], font_mark(is_struck=font.struck_out, is_raised=font.escapement)


def _cell(book: Any, cell: Any, code: str) -> Cell:
    match cell.ctype:
        case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE:
            return number_cell(cell.value, code, _DAYS_TO_1904 * book.datemode)
        case xlrd.XL_CELL_BOOLEAN:
            return "TRUE" if cell.value else "FALSE"
        case xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#N/A"), "error", "", ""
    return text_cell(cell.value, code)
