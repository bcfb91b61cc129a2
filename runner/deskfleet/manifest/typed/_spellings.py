"""The spellings in which a site may show or send a typed value, as a regular expression.

A spelling that has a second reading, as `03/02/2027` and `1.234` do, counts only if the value's
format says which is meant.
"""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal
from unicodedata import normalize

import regex

from deskfleet.manifest.typed._dates import MIDNIGHT, DateFormat
from deskfleet.manifest.typed._numbers import NumberFormat, grouped
from deskfleet.manifest.typed._text import Parts, TypedText, TypedValue

Source = Literal["cell", "words", "data", "any"]
"""Where a text is from: one `cell` of a page, or running `words`, where a space may part two
numbers. In `data`, such as JSON or a form, a number without a format has a decimal point. `any`
accepts every reading, and so can only show that a value is not there.
"""

_ONE_READING = r"(?![1-9][0-9]{0,2}[.,][0-9]{3}(?![.,]?[0-9]))"
_CURRENCY_NAME = r"[A-Z]{3}|zł|Kč|kr\.?|Ft|Fr\.|lei|лв\.|Rs\.?|円|元"
_CURRENCY = regex.compile(
    rf" ?(?<!\p{{L}})(?P<sign>[A-Z]{{0,2}}\p{{Sc}}|(?:{_CURRENCY_NAME})(?!\p{{L}})) ?"
)


def is_spelling(text: str, typed: TypedText, source: Source) -> bool:
    """Whether the whole of a text is the typed one, by value."""
    text = " ".join(normalize("NFC", text).split())
    return _compiled(typed.parts, source).fullmatch(without_currency(text, typed)) is not None


def spellings(typed: TypedText, source: Source) -> str:
    """A regular expression for text that has single spaces, and went through `without_currency`."""
    return _spellings(typed.parts, source)


def without_currency(text: str, typed: TypedText) -> str:
    """A text without currency signs. If the typed one names a currency, other signs stay.

    All stay if the manifest's own words around the value have one.
    """
    if not _CURRENCY.search(text) or not any(value.kind == "number" for value in typed.values):
        return text
    if any(_currencies_in(part) for part in typed.parts if isinstance(part, str)):
        return text
    named = _currencies_in(typed)

    def remove(found: regex.Match[str]) -> str:
        if not (found["sign"] in named if named else _is_currency(found["sign"])):
            return found[0]
        before, after = text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1]
        return "" if before in "-−(" or after in ")" else " "

    return _CURRENCY.sub(remove, text)


def wrapped_text(members: Mapping[str, object]) -> str | None:
    """The number or date in a JSON object, as Tryton and MongoDB wrap them. None for any other."""
    match members:
        case {"__class__": "Decimal", "decimal": str(text)} | {"$numberDecimal": str(text)}:
            return text
        case {"$date": str(text)}:
            return text
        case {"__class__": "date" | "datetime", "year": year, "month": month, "day": day}:
            time = (members.get(unit, 0) for unit in ("hour", "minute", "second", "microsecond"))
            if all(each in (0, "0") for each in time):
                return f"{year!s:0>4}-{month!s:0>2}-{day!s:0>2}"
    return None


def _currencies_in(text: str) -> set[str]:
    return set(filter(_is_currency, (found["sign"] for found in _CURRENCY.finditer(text))))


@lru_cache(maxsize=256)
def _is_currency(sign: str) -> bool:
    """Three capitals must be a currency's code, since `DOZ` changes what a number means."""
    if not regex.fullmatch("[A-Z]{3}", sign):
        return True
    from babel.numbers import is_currency

    return is_currency(sign)


@lru_cache(maxsize=4096)
def _compiled(parts: Parts, source: Source) -> regex.Pattern[str]:
    return regex.compile(_spellings(parts, source), cache_pattern=False)


@lru_cache(maxsize=4096)
def _spellings(parts: Parts, source: Source) -> str:
    def of(part: str | TypedValue) -> str:
        if isinstance(part, str) or part.is_part_of_date:
            return _literal(part if isinstance(part, str) else part.text)
        if part.kind == "date":
            return f"(?i:{'|'.join(_dates(part, source))})(?:{MIDNIGHT})?"
        return _number(part, source)

    pattern = "".join(map(of, parts))
    return pattern.removeprefix(" ").removesuffix(" ")


def _literal(text: str) -> str:
    return regex.escape(regex.sub(r"\s+", " ", normalize("NFC", text)), literal_spaces=True)


def _dates(value: TypedValue, source: Source) -> Iterator[str]:
    year, month, day = map(int, value.value.split("-"))
    fields = {"Y": str(year), "M": f"0?{month}", "D": f"0?{day}"}
    form = DateFormat.parse(value.format) if value.format else None
    yield _literal(value.text)
    for separator in "-/.":
        # The format settles the order for its own separator. Otherwise dots put the day first.
        own = form and form.pieces[2].strip() == separator and "MMM" not in value.format
        is_dotted = separator == "." and not (form and form.order == "MDY")
        orders = {form.order} if form and own else {"DMY"} if is_dotted else set()
        if source == "any" or (not own and (day > 12 or day == month)):
            orders |= {"DMY", "MDY"}
        for order in sorted(orders if "YDM" in orders else orders | {"YMD"}):
            yield f"[{separator}] ?".join(fields[each] for each in order) + r"\.??"
    name, gap = rf"(?:{'|'.join(map(_literal, value.months))})\.?", "(?:[-/ ]|[.,] ?| de | of )?"
    ordinal = f"{fields['D']}(?:st|nd|rd|th|er)?"
    yield f"(?:{ordinal}{gap}{name}{gap}|{name}{gap}{ordinal}(?:,? |[-/])){year}"
    yield f"{year}[年년] ?{fields['M']}[月월] ?{fields['D']}[日일]"


def _number(value: TypedValue, source: Source) -> str:
    whole, _, decimals = value.value.removeprefix("-").partition(".")

    def digits(mark: str, *groupings: str) -> str:
        tail = f"[{mark}]{decimals}0*" if decimals else f"(?:[{mark}]0+)?" if mark else ""
        return f"(?:{'|'.join(map(_literal, dict.fromkeys(groupings)))}){tail}"

    separators = ("", "'", "’") if source == "words" else ("", "'", "’", " ")
    marks = [grouped(whole, separator) for separator in separators]
    commas = grouped(whole, ","), grouped(whole, ",", in_lakhs=True)
    common = f"{digits('.', *marks, *commas)}|{digits(',', *marks, grouped(whole, '.'))}"
    choices = [common if source == "any" else f"{_ONE_READING}(?:{common})"]
    prefix = suffix = ""
    if value.format:
        form = NumberFormat.parse(value.format)
        choices.append(digits(form.mark, whole, grouped(whole, form.group, in_lakhs=form.in_lakhs)))
        prefix, suffix = (_literal(each.strip()) for each in (form.prefix, form.suffix))
    elif source == "data":
        choices.append(digits(".", whole))
    number = (
        f"{prefix and f'(?:{prefix} ?)?'}(?:{'|'.join(choices)}){suffix and f'(?: ?{suffix})?'}"
    )
    if source == "words" and value.format and form.group.isspace():
        number = rf"(?!(?<=[0-9] )[0-9]{{3}}){number}(?!(?<![.,][0-9]+) [0-9]{{3}})"
    if value.value.startswith("-"):
        return rf"(?:[-−] ?{number}|\({number}\)|{number}[-−](?!\w))"
    return rf"\+?{number}"
