"""Regular expressions with a time limit, for text that a page or a model chose."""

import time
from typing import Any

import regex


class TimedPattern:
    """A regular expression whose uses share one allowance of CPU time, counted from its creation.

    Each method raises TimeoutError once the allowance is spent. The caller decides what that
    means, and fails closed. Make one for each decision, and use it in the thread that made it.
    """

    def __init__(self, pattern: str, seconds: float, flags: int = 0) -> None:
        self._pattern = regex.compile(pattern, flags)
        self._deadline = time.thread_time() + seconds

    def search(self, text: str) -> "regex.Match[str] | None":
        return self._pattern.search(text, **self._limits())

    def match(self, text: str, position: int = 0) -> "regex.Match[str] | None":
        return self._pattern.match(text, position, **self._limits())

    def fullmatch(self, text: str) -> "regex.Match[str] | None":
        return self._pattern.fullmatch(text, **self._limits())

    def findall(self, text: str) -> list[str]:
        """Each match, or its group. The pattern may have only one."""
        return self._pattern.findall(text, **self._limits())

    def could_match(self, text: str) -> bool:
        """Whether the text, or a longer one that starts with it, may match as a whole."""
        return self._pattern.fullmatch(text, partial=True, **self._limits()) is not None

    def _limits(self) -> dict[str, Any]:
        """Keeps the GIL: `regex` counts the whole process's CPU time, other threads' included."""
        if (left := self._deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return {"timeout": left, "concurrent": False}
