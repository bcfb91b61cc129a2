"""The rules by which every reader marks a cell: for its font, its runs of text or its formula."""

import re
from collections.abc import Iterable

from deskfleet.workbook._sheet import Mark, cell_name

Run = tuple[str, Mark | None]
"""A part of a cell's text that has a font of its own."""

_TOTAL = re.compile(r"(?:SUM\(|AVERAGE\(|SUBTOTAL\(\d+[,;])([A-Z]+)\d+:\1\d+\)")
_ADDITION = re.compile(r"([A-Z]+)\d+(?:\+\1\d+)+")
_TABLE_TOTAL = re.compile(r"SUBTOTAL\(10\d,\w*\[[^\[\]@]+\]\)")
_DECORATION = str.maketrans("", "", "$[]. ")


def font_mark(
    *, is_struck: bool, is_invisible: bool = False, is_raised: bool = False
) -> Mark | None:
    if is_struck:
        return "struck"
    return "invisible" if is_invisible else "raised" if is_raised else None


def runs_mark(runs: Iterable[Run]) -> Mark | None:
    """Raised text counts only where it would join a number: 10³ is not 103, but m² is m2."""
    before = ""
    for text, mark in runs:
        if mark == "struck" and text.strip():
            return mark
        if mark == "raised" and before[-1:].isdigit() and re.match(r"[-+\u2212]?\d", text):
            return mark
        before = text or before
    return None


def is_total(formula: str, column: int) -> bool:
    """Whether a formula only adds up or averages other rows of its own column."""
    bare = formula.upper().translate(_DECORATION)
    if total := _TOTAL.fullmatch(bare) or _ADDITION.fullmatch(bare):
        return f"{total[1]}1" == cell_name(0, column)
    return bool(_TABLE_TOTAL.fullmatch(formula))
