"""Comparing numbers as numbers, without taking an identifier such as `007` or `1e3` for one."""

import re
from decimal import Decimal

_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+\.[0-9]+")
_AMBIGUOUS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def decimal_of(text: str) -> Decimal | None:
    """The value of a plain decimal: a point, no grouping, no exponent and no leading zero."""
    return Decimal(text) if _DECIMAL.fullmatch(text) else None


def displays_number(shown: str, expected: str) -> bool:
    """Whether a page shows this number. `1.500` and `1,500` depend on its locale, so never do."""
    if _AMBIGUOUS.fullmatch(shown):
        return False
    number = decimal_of(shown.replace(",", "") if _GROUPED.fullmatch(shown) else shown)
    return number is not None and number == decimal_of(expected)
