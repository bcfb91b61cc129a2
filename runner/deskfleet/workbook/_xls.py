"""Reads the xls files of Excel 2003 and earlier, with xlrd."""

import io
from typing import Any

import xlrd

from deskfleet.workbook._cells import number_cell, text_cell
from deskfleet.workbook._format_codes import BUILT_IN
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

_WHITE = (255, 255, 255)
_DAYS_TO_1904 = 1462


def read_xls(data: bytes, request: Request) -> Workbook:
    try:
        book = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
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
    return Style(code, bool(font.struck_out), ink is not None and ink == paper)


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
        for column in range(len(cells)):
            runs = source.rich_text_runlist_map.get((row, column), ())
            if any(book.font_list[font].struck_out for _, font in runs):
                used[column] = Style(is_struck=True)
        builder.add(row, shown, used)
    sheet.hidden_rows = [n for n, row in source.rowinfo_map.items() if row.hidden]
    columns = source.colinfo_map.items()
    sheet.hidden_columns = [n for n, column in columns if column.hidden or not column.width]
    sheet.merged = [
        Area(top, left, below - 1, beyond - 1) for top, below, left, beyond in source.merged_cells
    ]
    return sheet


def _cell(book: Any, cell: Any, code: str) -> Cell:
    match cell.ctype:
        case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE:
            return number_cell(cell.value, code, _DAYS_TO_1904 * book.datemode)
        case xlrd.XL_CELL_BOOLEAN:
            return "TRUE" if cell.value else "FALSE"
        case xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#N/A"), "error", "", ""
    return text_cell(cell.value, code)
