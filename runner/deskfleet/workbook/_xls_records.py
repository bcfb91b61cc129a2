"""Reads the records of an xls sheet that xlrd passes over: conditional formats and formulas."""

import re
from collections.abc import Iterator
from struct import iter_unpack, unpack_from

from deskfleet.workbook._sheet import Area, Mark

# The numbers and offsets are those of the specification [MS-XLS].
_BOF, _EOF, _FORMULA, _CONDFMT, _CF = 0x809, 0x0A, 0x06, 0x1B0, 0x1B1
_HAS_NUMBER_FORMAT, _HAS_FONT, _STRIKE = 1 << 25, 1 << 26, 0x80
_TOTAL = re.compile(
    rb"(?s)(?:\x1e..)?"  # SUBTOTAL's first argument
    rb"[\x25\x45\x65]....(?P<column>.).(?P=column)."  # a range in one column
    rb"(?:\x19\x10..|[\x22\x42].(?:\x04\x00|\x05\x00|\x58\x01))"  # SUM, AVERAGE or SUBTOTAL
)
_ADDITION = re.compile(rb"(?s)[\x24\x44\x64]..(?P<column>.).(?:[\x24\x44\x64]..(?P=column).\x03)+")


def record_marks(stream: bytes, start: int) -> Iterator[tuple[Mark, Area]]:
    """The totals and the rules of the sheet that starts there."""
    ranges = b""
    for kind, data in _records(stream, start):
        if kind == _FORMULA:
            row, column, size = unpack_from("<HH16xH", data)
            formula = data[22 : 22 + size]
            total = _TOTAL.fullmatch(formula) or _ADDITION.fullmatch(formula)
            if total and ord(total["column"]) == column:
                yield "total", Area(row, column, row, column)
        elif kind == _CONDFMT:
            ranges = data[14:]
        elif kind == _CF and (mark := _rule_mark(data)):
            for top, bottom, left, right in iter_unpack("<4H", ranges):
                yield mark, Area(top, left, bottom, right)


def _records(stream: bytes, position: int) -> Iterator[tuple[int, bytes]]:
    depth = 0  # a chart in the sheet has a start and an end of its own
    while True:
        kind, size = unpack_from("<HH", stream, position)
        depth += (kind == _BOF) - (kind == _EOF)
        if depth <= 0:
            return
        yield kind, stream[position + 4 : position + 4 + size]
        position += 4 + size


def _rule_mark(rule: bytes) -> Mark | None:
    flags, more = unpack_from("<IH", rule, 6)
    font = 12
    if flags & _HAS_NUMBER_FORMAT:
        font += unpack_from("<H", rule, font)[0] if more & 1 else 2
    if flags & _HAS_FONT and rule[font + 68] & _STRIKE and not rule[font + 88] & _STRIKE:
        return "struck_by_rule"
    return "formatted_by_rule" if flags & _HAS_NUMBER_FORMAT else None
