"""Suggestions for a word that was not understood."""

import difflib
from collections.abc import Iterable

_SHOWN = 20


def choose_from(word: str, choices: Iterable[str]) -> str:
    """The nearest choice if there is a near one, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(word[:80].casefold(), by_folded, n=1):
        return f"Did you mean `{by_folded[close[0]]}`?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:_SHOWN])}{', ...' if names[_SHOWN:] else '.'}"
