"""Takes one value out of untrusted texts, by an optional regular expression."""

from collections.abc import Iterable

from deskfleet.util.patterns import TimedPattern
from deskfleet.util.quoting import quoted

_PATTERN_SECONDS = 5
_MAX_QUOTED, _MAX_QUOTED_LENGTH = 3, 100


class NoValue(Exception):
    """There is no value, or more than one. The message says why."""


def only_value(texts: Iterable[str], pattern: str | None, subject: str) -> str:
    """The one value of all these texts, or of the pattern's matches in them. Raises NoValue."""
    values = given = list(dict.fromkeys(texts))
    if pattern is not None:
        try:
            found = list(map(TimedPattern(pattern, _PATTERN_SECONDS).findall, given))
        except TimeoutError:
            raise NoValue(f"the pattern took too long on {subject}") from None
        values = list(dict.fromkeys(value for each in found for value in each if value))
        if not values:
            raise NoValue(f"the pattern is not found in {subject}: {_listed(given)}")
    if len(values) > 1:
        raise NoValue(f"{subject} is ambiguous, with {len(values)} values: {_listed(values)}")
    return values[0]


def _listed(texts: list[str]) -> str:
    shown = [quoted(text[:_MAX_QUOTED_LENGTH]) for text in texts[:_MAX_QUOTED]]
    return ", ".join(shown + ["…"] * (len(texts) > _MAX_QUOTED))
