"""Whether a page has only laid a value out in its own way. In doubt, it has changed it."""

import re
from itertools import accumulate

_SPACES = re.compile("[ \xa0\u2009\u202f]+")
_BRACKETED = re.compile(r"\((\d+)\)[ -]?(?=\d)")
_CODE = re.compile(r"\+?[^\W_]+(?:(?: ?- |[ /-])[^\W_]+)*")
"""Groups with a break between each two, so a minus sign, a point or a comma is never one."""
_GROUP = re.compile(r"[^\W_]+")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:(?:,\d{3}){2,}|(?:,\d{3})+\.\d+)")
"""Not `1,500`, which is one and a half in much of the world."""
_LONGER_THAN_A_DATE = 9


def means_the_same(given: str, kept: str) -> bool:
    given, kept = (_SPACES.sub(" ", text).strip() for text in (given, kept))
    if given == kept or (_THOUSANDS.fullmatch(kept) and kept.replace(",", "") == given):
        return True
    before, after = _groups(given), _groups(kept)
    digits = sum(map(str.isdigit, given))
    if not (digits and before and "".join(before) == "".join(after)):
        return False
    if given.startswith("+") != kept.startswith("+"):
        return False
    if digits >= _LONGER_THAN_A_DATE:
        return True
    return _breaks(before) <= _breaks(after) and min(map(len, after)) > 1


def _groups(text: str) -> list[str]:
    text = _SPACES.sub(" ", _BRACKETED.sub(r" \1 ", text)).strip()
    return _GROUP.findall(text) if _CODE.fullmatch(text) else []


def _breaks(groups: list[str]) -> set[int]:
    return set(accumulate(map(len, groups)))
