"""The report as CSV: each input row beside its result, escaped so that no spreadsheet alters it."""

import csv
import re
from collections.abc import Container
from typing import TextIO

from deskfleet.manifest import normalise_column
from deskfleet.report._data import ReportData
from deskfleet.report._formatting import format_value
from deskfleet.report._json import result_columns
from deskfleet.report._table import OwnColumns, ValueColumns

_BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel reads UTF-8 as the local code page."""
_MAX_CELL_LENGTH = 32_000
"""In UTF-16 units. Excel spills what a cell cannot hold into the next row, as a new cell."""
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")
_FORMULA_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_FORMULA = re.compile(rf"[\s\ufeff]*{_FORMULA_SIGN}|[\t\r\n]")
_PLAIN_WORDS = r" *[+-][\w °%.,€$£]*(?:[;\t\r\n]|\Z)"
"""Such as `-20 °C` or `- keep dry`. With no bracket, quote or operator, it can call nothing."""
_EMBEDDED_FORMULA = re.compile(rf'(?<=[;\t\r\n])(?=[ "]*{_FORMULA_SIGN})(?!{_PLAIN_WORDS})')
"""Where the separator is not a comma, a spreadsheet ignores our quotes and starts a cell here."""
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,10})(\.[0-9]+)?")
_FRAGILE_NUMBER = re.compile(
    r"\s*(0[0-9]+([.,][0-9]+)?|[0-9]{12,}(\.[0-9]+)?|[0-9.]+[eE][+-]?[0-9]+)\s*"
)
"""One that a spreadsheet would change: with a leading zero, twelve digits or an exponent."""


def write_csv(data: ReportData, file: TextIO) -> None:
    """One line for each row: its own columns, its task's result, and the captured values."""
    results = {task.run.task: result_columns(task) for task in data.tasks}
    own = OwnColumns(row.source for row in data.rows)
    values = ValueColumns([row.result for row in data.rows])
    taken = set(map(normalise_column, own.names))
    names = *next(iter(results.values()), ()), *values.names
    file.write(_BYTE_ORDER_MARK)
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow(map(escape_cell, (*own.names, *(_unique_name(n, taken) for n in names))))
    for source, result in data.rows:
        outcome = map(format_value, results[result.task].values())
        writer.writerow(map(escape_cell, (*own.cells(source), *outcome, *values.cells(result))))


def escape_cell(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run (`=A1`) or change (`007`, `1E5`).

    Control characters are replaced, and a text that is too long for a cell is cut.
    """
    text = _EMBEDDED_FORMULA.sub("'", _UNPRINTABLE.sub("\ufffd", text))
    if len(encoded := text.encode("utf-16-le")) > 2 * _MAX_CELL_LENGTH:
        text = encoded[: 2 * _MAX_CELL_LENGTH].decode("utf-16-le", "ignore") + "…"
    if _PLAIN_NUMBER.fullmatch(text):
        return text
    return f"'{text}" if _FORMULA.match(text) or _FRAGILE_NUMBER.fullmatch(text) else text


def _unique_name(name: str, taken: Container[str]) -> str:
    return _unique_name(f"deskfleet_{name}", taken) if normalise_column(name) in taken else name
