"""Makes the cell that a person sees from a stored value and its number format."""

from decimal import Decimal
from functools import lru_cache

from deskfleet.workbook._format_codes import UnknownFormat, parse, section_for
from deskfleet.workbook._format_dates import format_date
from deskfleet.workbook._format_numbers import format_number
from deskfleet.workbook._sheet import Cell


def clean(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").strip()


def text_cell(text: str, code: str) -> Cell:
    text = clean(text)
    if not text or ("@" not in code and code.count(";") < 3):
        return text
    try:
        sections = parse(code)
    except UnknownFormat:
        return text
    if len(sections) < 4 and not sections[-1].is_text:
        return text
    shown = "".join(
        text if t.symbol == "@" or t.symbol == "general" else t.text for t in sections[-1].tokens
    )
    return shown.strip() or (text, "invisible", "", "")


@lru_cache(maxsize=65536)
def number_cell(number: float, code: str, days_after_1900: int = 0) -> Cell:
    """`days_after_1900` is 1,462 in a workbook whose dates count from 1904."""
    stored = Decimal(f"{number + 0.0:.15g}")  # a spreadsheet keeps 15 digits, and has no -0
    plain = f"{stored:f}"
    if not stored.is_finite():
        return "#NUM!", "error", "", ""
    if abs(number) >= 1e15:
        return f"{number:.0f}", "long", "", ""
    if code == "General":
        return plain, "number", plain, code
    try:
        section, minus = section_for(number, code)
        if section.is_date:
            text, moment = format_date(number, section, minus=minus, offset=days_after_1900)
            return (text, "date", moment.isoformat(), code) if moment else text
        text = format_number(abs(stored), section.tokens, minus=minus)
    except (UnknownFormat, ArithmeticError):
        return plain, "format", "", code
    if text:
        return text, "number", plain, code
    hides_only_zero = not number and number_cell(1, code)[1:2] != ("invisible",)
    return "" if hides_only_zero else (plain, "invisible", "", "")
