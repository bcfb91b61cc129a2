"""Taking secrets out of text."""

import json
import re
from collections.abc import Mapping

from deskfleet.secrets._likeness import CUT, FIELD, Likeness

_SHORTEST_START = 4


class Scrubber:
    """Made once for many texts."""

    def __init__(
        self, hidden: Mapping[bytes, bytes], typed: Mapping[str, str], used: Mapping[str, str]
    ) -> None:
        """Each maps what must go to what stands in its place.

        `typed` is what the guest has had, and `used` what has been sent anywhere.
        """
        longest_first = sorted({**used, **typed}.items(), key=lambda each: -len(each[0]))
        self._likenesses = {value: Likeness(value, mark) for value, mark in longest_first}
        self._starts = [self._likenesses[value] for value in typed]
        self._texts = {old.decode(errors="replace"): new.decode() for old, new in hidden.items()}
        self._typed = {
            spelling: mark
            for value, mark in typed.items()
            for text in (value, " ".join(value.split()))  # as a page renders it
            for spelling in (text, json.dumps(text, ensure_ascii=False)[1:-1])
            if spelling
        }
        self._texts |= {old: new for old, new in self._typed.items() if len(old) >= _SHORTEST_START}
        self._any = re.compile("|".join(map(re.escape, sorted(self._texts, key=len, reverse=True))))

    def __call__(self, text: str) -> str:
        if self._texts:
            text = self._any.sub(lambda found: self._texts[found[0]], text)
        for likeness in self._likenesses.values():
            text = likeness.without_whole(text)
        for value, mark in self._typed.items():
            text = _without_cut(_without_field(text, value, mark), value, mark)
        for likeness in self._starts:
            text = likeness.without_start(text)
        return text


def _without_field(text: str, value: str, mark: str) -> str:
    """A field that holds the value, however short, or as much of it as there was room for."""

    def shown(found: re.Match[str]) -> str:
        held = found[0]
        telling = len(held) >= min(_SHORTEST_START, len(value))
        return mark if telling and value.startswith(held) else held

    return FIELD.sub(shown, text)


def _without_cut(text: str, value: str, mark: str) -> str:
    """The start of the value, where a long text was cut off in the middle of it."""
    pieces = CUT.split(text)  # the marks of a cut are at the odd places
    for at in range(0, len(pieces) - 1, 2):
        lengths = range(min(len(value), len(pieces[at])), _SHORTEST_START - 1, -1)
        if length := next((n for n in lengths if pieces[at].endswith(value[:n])), 0):
            pieces[at] = pieces[at][:-length] + mark
    return "".join(pieces)
