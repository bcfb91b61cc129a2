"""Writes a date, a time or a duration as a section of a format shows it."""

import locale
import re
from datetime import date, datetime, timedelta
from functools import lru_cache

from deskfleet.workbook._format_codes import Section, UnknownFormat

EPOCH = datetime(1899, 12, 30)
"""Day 0 of serial numbers."""

# Before a locale's four digits, two give the calendar and two more the numerals. 1 is the usual.
_OTHER_CALENDAR = re.compile(r"(?!(0?[01])?0?[01][0-9a-f]{4}$)[0-9a-f]{5,}|.*,.*")
_ENGLISH = re.compile(r"|[0-9a-f]*[048c]09|0*9|en-.*")
_SECONDS = {"h": 3600, "m": 60, "s": 1}


def format_date(
    days: float, section: Section, *, minus: bool, offset: int
) -> tuple[str, datetime | None]:
    """The text of a serial number, and its moment if the text shows a date."""
    symbols = _with_minutes([token.symbol for token in section.tokens])
    has_date = any(symbol[:1] in ("y", "m", "d") for symbol in symbols)
    is_duration = any(symbol.startswith("[") for symbol in symbols)
    days += offset if has_date else 0
    if (has_date and days < 1) or (days < 0 and not is_duration):
        raise UnknownFormat  # Excel shows `####`, or a day 0
    if _OTHER_CALENDAR.fullmatch(section.language):
        raise UnknownFormat
    scale = 10 ** min(symbols.count("0"), 3)
    milliseconds = round(abs(days) * 86_400_000)
    seconds, part = divmod((milliseconds * scale + 500) // 1000, scale)
    moment = EPOCH + timedelta(seconds=seconds)
    decimals = iter(str(scale + part)[1:])
    has_half_days = "am/pm" in symbols or "a/p" in symbols
    text = "-" if minus else ""
    for symbol, token in zip(symbols, section.tokens, strict=True):
        size = len(symbol)
        match symbol[:1]:
            case "y":
                text += f"{moment.year:04}" if size > 2 else f"{moment.year % 100:02}"
            case "m" | "d" if size > 2:
                has_day = "d" in symbols or "dd" in symbols
                text += _name(moment.date(), symbol, section.language, has_day)
            case "m":
                text += f"{moment.month:0{size}}"
            case "d":
                text += f"{moment.day:0{size}}"
            case "h":
                text += f"{(moment.hour % 12 or 12) if has_half_days else moment.hour:0{size}}"
            case "n":
                text += f"{moment.minute:0{size}}"
            case "s":
                text += f"{moment.second:0{size}}"
            case "[":
                text += f"{seconds // _SECONDS[symbol[1]]:0{size - 2}}"
            case "a":
                text += (symbol.upper() if size > 3 else token.text).split("/")[moment.hour >= 12]
            case "0":
                text += next(decimals, "0")
            case "#" | "?" | "e" | "g" | "%":
                raise UnknownFormat
            case _:
                text += token.text
    return text.strip(), EPOCH + timedelta(milliseconds=milliseconds) if has_date else None


def _with_minutes(symbols: list[str]) -> list[str]:
    """Renames each `m` that follows hours or precedes seconds to `n`."""
    fields = [(n, s.lstrip("[")[0]) for n, s in enumerate(symbols) if s and s[0] in "ymdhs["]
    letters = ["", *(letter for _, letter in fields), ""]
    for (position, _), before, after in zip(fields, letters, letters[2:], strict=False):
        if symbols[position] in ("m", "mm") and (before == "h" or after == "s"):
            symbols[position] = "n" * len(symbols[position])
    return symbols


@lru_cache(maxsize=16384)
def _name(day: date, symbol: str, language: str, has_day: bool) -> str:
    """The name of a month or weekday, in the format's language or else in English."""
    if _ENGLISH.fullmatch(language):
        name = day.strftime("%B" if symbol[0] == "m" else "%A")
        return name[: {3: 3, 5: 1}.get(len(symbol))] if symbol != "ddddd" else name
    from babel import Locale, UnknownLocaleError, dates

    letter = "E" if symbol[0] == "d" else "M" if has_day else "L"
    try:
        tag = locale.windows_locale[int(language[-4:], 16)] if "-" not in language else language
        where = Locale.parse(tag.replace("-", "_"))
    except (KeyError, ValueError, UnknownLocaleError):
        raise UnknownFormat from None
    return dates.format_date(day, letter * min(len(symbol), 5), where)
