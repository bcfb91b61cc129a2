"""A cell's value as a spreadsheet shows it, for the formats that leave no doubt."""

import re
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal

from deskfleet.manifest._rows._table import Cell, Unclear

_NUMBER = re.compile(r"(?P<groups>#,##)?(?P<whole>0+)(\.(?P<places>0+))?(?P<percent>%)?")
_DATE_PARTS = re.compile(r"y+|m+|d+|h+|s+|.")
_FIELDS = {"y": "year", "m": "month", "d": "day", "h": "hour", "s": "second"}
# Excel shows these two in the reader's own locale, so the file does not say what was seen.
_LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}


def display(value: object, code: str) -> Cell:
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n").strip()
    if isinstance(value, bool):
        return str(value).upper()
    shown = None
    if isinstance(value, int | float):
        shown = _number(Decimal(f"{value:.15g}" if isinstance(value, float) else value), code)
    elif isinstance(value, datetime | date | time):
        shown = _moment(value, _LOCAL_DATES.get(code, code))
    return shown or Unclear(
        f"has the format `{code}`, so its text is not certain",
        "Format the column as text, or save the sheet as CSV.",
    )


def _number(value: Decimal, code: str) -> str | None:
    if code.lower() in ("general", "@"):
        return f"{value:f}"
    if not (form := _NUMBER.fullmatch(code)):
        return None
    places = len(form["places"] or "")
    value = value * 100 if form["percent"] else value
    rounded = abs(value).quantize(Decimal(10) ** -places, ROUND_HALF_UP, Context(prec=400))
    width = len(form["whole"]) + (places and places + 1)
    digits = f"{rounded:0{width}{',' if form['groups'] else ''}f}"
    return f"{'-' if value < 0 and rounded else ''}{digits}{form['percent'] or ''}"


def _moment(value: date | time, code: str) -> str | None:
    """Digits and separators only: the names of months and days depend on the language."""
    code = code.lower().removesuffix(";@").replace("\\", "")
    text = ""
    for match in _DATE_PARTS.finditer(code):
        part = match[0]
        if part in "-/.:, t":
            text += part.upper()
            continue
        by_colon = ":" in code[max(match.start() - 1, 0) : match.end() + 1]
        field = "minute" if part[0] == "m" and by_colon else _FIELDS.get(part[0], "")
        if not hasattr(value, field) or (len(part) > 2 and part != "yyyy"):
            return None
        number = getattr(value, field)
        text += f"{number % 100 if part == 'yy' else number:0{len(part)}}"
    return text
