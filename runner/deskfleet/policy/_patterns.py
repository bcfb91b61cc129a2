"""A rule's regular expressions, run on text that a page or a model chose."""

import time
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any

import regex

from deskfleet.policy._readings import Readings

SECONDS = 0.25
"""Of processor time, for one expression on one subject in all its readings."""


class Match(IntEnum):
    NO = 0
    CANNOT_TELL = 1
    YES = 2


class Search:
    """One bounded use of an expression. When its time is up, the answer is CANNOT_TELL."""

    def __init__(self, pattern: str, flags: int = 0) -> None:
        self._pattern = regex.compile(pattern, flags)
        self._deadline = time.thread_time() + SECONDS

    def in_any(self, readings: Readings) -> Match:
        found = _answer(lambda: any(map(self._finds, (*readings.plain, *readings.others))))
        return found if readings.whole else max(found, Match.CANNOT_TELL)

    def in_plain(self, readings: Readings) -> Match:
        found = _answer(lambda: all(map(self._finds, readings.plain)))
        return found if readings.whole else Match.CANNOT_TELL

    def is_all_of(self, text: str) -> Match:
        return _answer(lambda: bool(self._pattern.fullmatch(text, **self._limits)))

    def completed_by(self, text: str, tails: Iterable[str]) -> Match:
        """Whether `text` holds a match, or finishes one that began in what was typed before."""
        return _answer(lambda: self._finds(text) or any(self._spans(tail, text) for tail in tails))

    def _spans(self, tail: str, text: str) -> bool:
        """Any character may have been a field's first, so each is tried as the start, for `^`."""
        for start in range(len(tail)):
            for subject, at in ((tail, start), (tail[start:], 0)):
                if now := self._pattern.match(subject + text, at, **self._limits):
                    before = self._pattern.match(subject, at, **self._limits)
                    if not before or before.end() != now.end():
                        return True
        return False

    def _finds(self, text: str) -> bool:
        return bool(self._pattern.search(text, **self._limits))

    @property
    def _limits(self) -> dict[str, Any]:
        """A search keeps the interpreter's lock, or other threads' work would use up its time."""
        if (left := self._deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return {"timeout": left, "concurrent": False}


def _answer(question: Callable[[], bool]) -> Match:
    try:
        return Match.YES if question() else Match.NO
    except TimeoutError:
        return Match.CANNOT_TELL
