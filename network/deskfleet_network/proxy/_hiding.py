"""Replacing byte strings in a stream that arrives in any pieces."""

import re
from collections.abc import Mapping


class Hider:
    """The leftmost, then the longest match wins, and what was put in is not searched again."""

    def __init__(self, hidden: Mapping[bytes, bytes]) -> None:
        self._hidden = {text: stand_in for text, stand_in in hidden.items() if text}
        texts = sorted(self._hidden, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, texts)) or b"(?!)")
        self._longest = max(map(len, texts), default=0)
        self._held = b""

    @property
    def hides_anything(self) -> bool:
        return bool(self._hidden)

    def whole(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda match: self._hidden[match[0]], data)

    def feed(self, piece: bytes) -> bytes:
        """Only an ending that may yet grow into a match is held back, so live streams flow."""
        if not self._hidden:
            return piece
        data = self._held + piece
        undecided = self._first_undecided(data, 0)
        for match in self._pattern.finditer(data):
            if match.start() >= undecided:
                break
            if match.end() > undecided:
                undecided = self._first_undecided(data, match.end())
        self._held = data[undecided:]
        return self.whole(data[:undecided])

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return self.whole(held)

    def _first_undecided(self, data: bytes, start: int) -> int:
        for position in range(max(start, len(data) - self._longest + 1), len(data)):
            ending = data[position:]
            if any(text != ending and text.startswith(ending) for text in self._hidden):
                return position
        return len(data)
