"""Parses a number format, such as `#,##0.00;(#,##0.00)`, into its sections."""

import operator
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

BUILT_IN = {
    0: "General",
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    5: "$#,##0;($#,##0)",
    6: "$#,##0;($#,##0)",
    7: "$#,##0.00;($#,##0.00)",
    8: "$#,##0.00;($#,##0.00)",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    14: "mm-dd-yy",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    22: "m/d/yy h:mm",
    37: "#,##0;(#,##0)",
    38: "#,##0;(#,##0)",
    39: "#,##0.00;(#,##0.00)",
    40: "#,##0.00;(#,##0.00)",
    41: "#,##0;(#,##0);-",
    42: "$#,##0;$(#,##0);$-",
    43: "#,##0.00;(#,##0.00);-",
    44: "$#,##0.00;$(#,##0.00);$-",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
    49: "@",
    **dict.fromkeys((27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58), "mm-dd-yy"),  # East Asian dates
}
"""The formats that a file names by number alone."""

# Excel shows these in the reader's own locale, so the file does not say what was seen.
_LOCAL = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_SYSTEM = {"f800": "yyyy-mm-dd", "x-sysdate": "yyyy-mm-dd"}
_SYSTEM |= {"f400": "hh:mm:ss", "x-systime": "hh:mm:ss"}

_TOKEN = re.compile(r'(?is)"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.')
_SYMBOL = re.compile(r"general|am/pm|a/p|e[+-]|[ymdhs]+|\[(h+|m+|s+)\]|[0#?.,%/@]")
_COLOUR = re.compile(r"\[(black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]")
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d*\.?\d+(?:e[+-]?\d+)?)\]")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARE |= {"=": operator.eq, "<>": operator.ne}


class UnknownFormat(Exception):
    """A format whose text is not certain, such as one of another calendar."""


class Token(NamedTuple):
    """A placeholder or a literal text of a format."""

    symbol: str
    """In lower case. Empty for literal text."""
    text: str


@dataclass
class Section:
    """The part of a format for one range of numbers, or for text."""

    tokens: list[Token] = field(default_factory=list)
    condition: tuple[str, float] | None = None
    language: str = ""
    """A Windows locale's number in hexadecimal, or a tag such as `de-de`."""
    is_date: bool = False
    """Of a date, a time or a duration."""
    is_text: bool = False


@lru_cache(maxsize=4096)
def parse(code: str) -> list[Section]:
    if len(code) > 1000:  # Excel allows 255
        raise UnknownFormat
    sections = [Section()]
    for text in _TOKEN.findall(_LOCAL.get(code, code) or "General"):
        section, lower = sections[-1], text.lower()
        if text == ";":
            sections.append(Section())
        elif _SYMBOL.fullmatch(lower):
            section.tokens.append(Token(lower, text))
            section.is_date |= lower.lstrip("[")[0] in "ymdhsa"
            section.is_text |= text == "@"
        elif lower.startswith("[$"):
            currency, _, language = text[2:-1].partition("-")
            section.language = language.lower()
            if section.language in _SYSTEM:
                return parse(_SYSTEM[section.language])
            section.tokens.append(Token("", currency))
        elif condition := _CONDITION.fullmatch(lower):
            section.condition = condition[1], float(condition[2])
        elif lower[0] in "[beg":  # other digits, calendars and eras
            if not _COLOUR.fullmatch(lower):
                raise UnknownFormat
        else:
            literal = {'"': text[1:-1], "\\": text[1:], "_": " ", "*": ""}.get(text[0], text)
            section.tokens.append(Token("", literal))
    return sections


def section_for(number: float, code: str) -> tuple[Section, bool]:
    """The section that shows this number, and whether a minus sign goes before it."""
    sections = [section for section in parse(code)[:3] if not section.is_text] or parse("General")
    usual = [[], [(">=", 0.0)], [(">", 0.0), ("<", 0.0)]][len(sections) - 1]
    if len(sections) == 2 and sections[0].condition:
        usual = []
    for position, section in enumerate(sections):
        test = section.condition or (usual[position] if position < len(usual) else None)
        if test is None:
            other = sections[0].condition or (">=", 0)
            only_negative = len(sections) == 2 and other[0] in (">", ">=") and other[1] == 0
            return section, number < 0 and not only_negative
        if _COMPARE[test[0]](number, test[1]):
            return section, number < 0 and not (test[0] in ("<", "<=") and test[1] <= 0)
    raise UnknownFormat
