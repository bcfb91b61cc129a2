"""Finds the number formats that show a value as a given text, where a file names none."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import islice, product

from deskfleet.workbook._cells import number_cell
from deskfleet.workbook._format_dates import EPOCH

_DATE_PARTS = ("yyyy", "yy", "dd", "d", "mm", "m", "mmm", "mmmm", "ddd", "dddd")
_NUMBER = re.compile(r'-?([^\d"-]*)(\d[\d,]*)(?:\.(\d+))?(%?)([^\d"]*)')
_TIME = re.compile(r"(\d\d?):\d\d(:\d\d)?( [AP]M)?$")
_GENERAL_WIDTH = 11
"""Excel rounds a longer number in the format General."""
_MAX_TEXT = 60
_MAX_TRIES = 200


@lru_cache(maxsize=65536)
def formats_showing(text: str, value: Decimal | datetime) -> tuple[str, ...]:
    """Each is tried with the readers' own formatter, so a cell that has it reads as this text."""
    if len(text) > _MAX_TEXT:
        return ()
    if isinstance(value, datetime):
        codes = _date_formats(text, _as_number(value))
    else:
        codes = _number_formats(text)
    return tuple(code for code in islice(codes, _MAX_TRIES) if shown_in(value, code) == text)


def shown_in(value: Decimal | datetime, code: str) -> str | None:
    """The text of a value under a number format. None if that is not certain."""
    return _shown(_as_number(value), code)


def _as_number(value: Decimal | datetime) -> float:
    return (value - EPOCH) / timedelta(days=1) if isinstance(value, datetime) else float(value)


def _number_formats(text: str) -> Iterator[str]:
    if len(text) <= _GENERAL_WIDTH:
        yield "General"  # which does not round a number that is typed over it
    if parts := _NUMBER.fullmatch(text):
        before, whole, decimals, percent, after = parts.groups("")
        digits = "#,##0" if "," in whole else "0" * len(whole) if whole[0] == "0" else "0"
        fraction = decimals and f".{'0' * len(decimals)}"
        yield f"{_literal(before)}{digits}{fraction}{percent}{_literal(after)}"


def _date_formats(text: str, number: float) -> Iterator[str]:
    """In `02/02/2027`, either number may be the day."""
    clock = ""
    if time := _TIME.search(text):
        hours, seconds, half_day = time.groups("")
        clock = f"{'h' * len(hours)}:mm{seconds and ':ss'}{half_day and ' AM/PM'}"
        text = text[: time.start()]
    options = [
        [code for code in _DATE_PARTS if _shown(number, code) == piece] or [_literal(piece)]
        for piece in re.findall(r"\d+|[^\W\d]+|\W+", text)
    ]
    for pieces in islice(product(*options), _MAX_TRIES):
        fields = [piece[0] for piece in pieces if piece in _DATE_PARTS and "ddd" not in piece]
        if sorted(fields) == ["d", "m", "y"]:
            yield "".join(pieces) + clock


def _literal(text: str) -> str:
    return text and f'"{text}"'


def _shown(number: float, code: str) -> str | None:
    cell = number_cell(number, code)
    return cell[0] if cell[1:2] in (("number",), ("date",)) else None
