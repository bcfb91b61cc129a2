"""Number formats, given by an example such as `1.234,5`: reading a cell by one, and writing in one.

Only digits are moved, and nothing is calculated, so no value is ever rounded.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Self

import regex

from deskfleet.manifest.spec.base import FieldError
from deskfleet.util.quoting import quoted

PLAIN = "1234.5"
TWO_READINGS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
"""A number such as `1.234`, whose mark may set off thousands or decimals."""
MAX_DIGITS = 40

_EXAMPLE = re.compile(
    r"(?P<prefix>[^0-9()-]*?)"
    r"(?:1(?P<group>[.,'’\s]?)234|1(?P<lakh>,)23,456)"
    r"(?:(?P<mark>[.,])(?P<decimals>[0-9]{1,12}))?"
    r"(?P<suffix>[^0-9()-]*)"
)
_ODD_SPACE = re.compile(r"[^\S ]|[\u200b-\u200f\u2060\ufeff]")
_EXPONENT = re.compile(r"[0-9.,]+[eE][-+]?[0-9]+")
_MINUS = ("-", "−")


def plain(number: Decimal) -> str:
    """The one form of a number: a decimal point, no grouping and no trailing zero."""
    text = f"{number:f}"
    return "0" if not number else text.rstrip("0").rstrip(".") if "." in text else text


def grouped(digits: str, separator: str, *, in_lakhs: bool = False) -> str:
    """A whole number with its groups of three set off, or as in India, `12,34,567`."""
    if not separator or len(digits) <= 3:
        return digits
    groups = "(?:[0-9]{2})*[0-9]{3}" if in_lakhs else "(?:[0-9]{3})+"
    return re.sub(f"(?<=[0-9])(?={groups}$)", separator, digits)


@dataclass(frozen=True)
class NumberFormat:
    """A number format: how its example writes 1234.5."""

    example: str
    prefix: str
    group: str
    in_lakhs: bool
    mark: str
    """The decimal mark. It is empty if there are only whole numbers."""
    places: int | None
    """The number of decimals. None, after a lone `5`, is as many as the value has."""
    suffix: str

    @classmethod
    @lru_cache(maxsize=256)
    def parse(cls, example: str) -> Self:
        found = _EXAMPLE.fullmatch(example)
        if not found or (group := found["group"] or found["lakh"] or "") == found["mark"]:
            cure = "Show how 1234.5 is written, like `1.234,5`, `1,234.50` or `1234,50 €`."
            raise FieldError(f"`{example}` is not a number format", cure)
        places = None if found["decimals"] == "5" else len(found["decimals"] or "")
        mark, in_lakhs = found["mark"] or "", bool(found["lakh"])
        return cls(example, found["prefix"], group, in_lakhs, mark, places, found["suffix"])

    @property
    def bare(self) -> str:
        """The example without its prefix and suffix."""
        return self.example.removeprefix(self.prefix).removesuffix(self.suffix)

    def write(self, number: Decimal) -> str:
        whole, _, decimals = plain(number).removeprefix("-").partition(".")
        if self.places is not None and len(decimals) > self.places:
            cure = "Round it in the row, or give the format more decimals."
            raise FieldError(f"`{self.example}` would round {plain(number)}", cure)
        return self._spell(whole, decimals, self.group, self.places or 0, is_negative=number < 0)

    def write_each_way(self, number: Decimal) -> tuple[str, ...]:
        """A number with and without grouping, and with its own decimals, two, or this format's."""
        whole, _, decimals = plain(number).removeprefix("-").partition(".")
        return tuple(
            self._spell(whole, decimals, group, places, is_negative=number < 0)
            for group in (self.group, "")
            for places in (0, 2, self.places or 0)
        )

    def _spell(self, whole: str, decimals: str, group: str, places: int, is_negative: bool) -> str:
        digits = grouped(whole, group, in_lakhs=self.in_lakhs)
        if decimals := decimals.ljust(places, "0"):
            digits += (self.mark or ("," if self.group == "." else ".")) + decimals
        return "-" * is_negative + self.prefix + digits + self.suffix

    def read(self, cell: str) -> Decimal:
        """The number in a cell. It may leave out the grouping, the prefix and the suffix."""
        text = cell.removesuffix(self.suffix.strip()).rstrip()
        if not text.startswith(("+", *_MINUS)):
            text = text.removeprefix(self.prefix.strip()).lstrip()
        sign = "-" * text.startswith(_MINUS)
        if text.startswith(("+", *_MINUS)):
            text = text[1:].removeprefix(self.prefix.strip()).lstrip()
        if self.group.isspace():
            text = re.sub(r"\s", self.group, text)
        elif self.group in ("'", "’"):
            text = re.sub("['’]", self.group, text)
        whole, mark, decimals = text.partition(self.mark) if self.mark else (text, "", "")
        whole = whole or "0" * bool(mark)
        digits = whole.replace(self.group, "")
        if not (
            re.fullmatch("0|[1-9][0-9]*", digits)
            and (not mark or re.fullmatch("[0-9]+", decimals))
            and len(digits + decimals) <= MAX_DIGITS
            and whole in (digits, grouped(digits, self.group, in_lakhs=self.in_lakhs))
        ):
            cause, cure = self._fault(text)
            raise FieldError(f"{quoted(cell)} {cause}", cure)
        return Decimal(f"{sign}{digits}.{decimals or 0}")

    def _fault(self, text: str) -> tuple[str, str]:
        """The cause and cure for a text that this format does not read."""
        usual = f"Write it like {self.example}, or correct the column's `number`."
        if text.startswith("(") and text.endswith(")"):
            return "is in brackets", "Write a negative number with a minus sign before it."
        if text.endswith(_MINUS) and text[:1].isdecimal():
            return (
                "ends with a dash",
                "Write a minus sign before the number, and decimals as digits.",
            )
        if sign := regex.search(r"[\p{Sc}%]", text):
            example = f"{self.bare} {sign[0]}" if text[:1].isdecimal() else sign[0] + self.bare
            cure = f"Remove it, or put it into the column's `number`, like `{example}`."
            return f"has the sign {sign[0]}", cure
        if not self.group.isspace() and (space := _ODD_SPACE.search(text)):
            return f"holds U+{ord(space[0]):04X}, a non-breaking or invisible space", usual
        if _EXPONENT.fullmatch(text):
            return "has an exponent, and may have lost digits", "Export it with all its digits."
        if sum(map(str.isdecimal, text)) > MAX_DIGITS:
            return f"has more than {MAX_DIGITS} digits", "Leave the column untyped."
        if re.fullmatch("0[0-9]+", text):
            return "starts with 0, as a reference may", "Remove the 0, or leave the column untyped."
        if re.fullmatch(r"[0-9][0-9.,'’\s]*[0-9]", text):
            return f"does not set off thousands and decimals as `{self.example}` does", usual
        return f"is not a number like `{self.example}`", usual
