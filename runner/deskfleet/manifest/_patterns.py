"""Regular expressions and CSS selectors, compiled here so that a wrong one stops no run."""

from functools import lru_cache
from typing import Annotated

import regex
from pydantic import AfterValidator

from deskfleet.manifest._section import Mistake, Text


def _pattern(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise Mistake(
            f"is not a regular expression: {error}",
            "Put a backslash before punctuation that is meant literally.",
        ) from None
    return pattern


@lru_cache(maxsize=256)
def _selector(selector: str) -> str:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        LexborHTMLParser("").css(selector)
    except (SelectolaxError, ValueError):
        cure = 'Write it like `.errorlist` or `"#results td"`.'
        raise Mistake(f"{selector!r} is not a CSS selector", cure) from None
    return selector


Pattern = Annotated[Text, AfterValidator(_pattern)]
Selector = Annotated[Text, AfterValidator(_selector)]
