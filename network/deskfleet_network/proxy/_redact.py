"""Replaces secrets in a byte stream that arrives in arbitrary chunks."""

from collections.abc import AsyncIterator, Iterator, Mapping

_PREFIX_LENGTH = 4


class StreamRedactor:
    """A streaming search and replace.

    The leftmost, then the longest match wins, and replacements are not searched again. It uses
    `bytes.find`, which is many times quicker than a pattern with an alternative for each text.
    """

    def __init__(self, hidden: Mapping[bytes, bytes]) -> None:
        self._held = b""
        self.search_for(hidden)

    def search_for(self, hidden: Mapping[bytes, bytes]) -> None:
        """Changes the texts, which may be done in the middle of a stream."""
        self._hidden = {text: stand_in for text, stand_in in hidden.items() if text}
        self.longest = max(map(len, self._hidden), default=0)

    @property
    def is_active(self) -> bool:
        return bool(self._hidden)

    def keeping_lengths(self) -> "StreamRedactor":
        """A redactor that puts as many stars in the place of each text."""
        return StreamRedactor({text: b"*" * len(text) for text in self._hidden})

    async def stream(self, parts: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for part in parts:
            if shown := self.feed(part):
                yield shown
        if rest := self.finish():
            yield rest

    def whole(self, data: bytes) -> bytes:
        pieces, position = [], 0
        for start, text in self._matches(data):
            pieces += [data[position:start], self._hidden[text]]
            position = start + len(text)
        return b"".join([*pieces, data[position:]])

    def feed(self, piece: bytes) -> bytes:
        """Redacts a chunk. Only an ending that may grow into a match is held back."""
        if not self._hidden:
            return piece
        data = self._held + piece
        undecided = self._first_undecided(data, 0)
        pieces, position = [], 0
        for start, text in self._matches(data):
            if start >= undecided:
                break
            pieces += [data[position:start], self._hidden[text]]
            position = start + len(text)
            if position > undecided:
                undecided = self._first_undecided(data, position)
        self._held = data[undecided:]
        return b"".join([*pieces, data[position:undecided]])

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return self.whole(held)

    def _matches(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Each match's position and text, from left to right."""
        starts = {text: data.find(text) for text in self._hidden}
        while starts := {text: start for text, start in starts.items() if start >= 0}:
            found = min(starts, key=lambda text: (starts[text], -len(text)))
            yield starts[found], found
            end = starts[found] + len(found)
            starts |= {text: data.find(text, end) for text, start in starts.items() if start < end}

    def _first_undecided(self, data: bytes, start: int) -> int:
        """Where the longest ending begins that more bytes could turn into one of the texts."""
        return min(
            (_start_of_prefix(text, data, start) for text in self._hidden), default=len(data)
        )


def _start_of_prefix(text: bytes, data: bytes, start: int) -> int:
    """The first position from `start` where the rest of the data is a proper prefix of `text`."""
    first = position = max(start, len(data) - len(text) + 1)
    while (position := data.find(text[:_PREFIX_LENGTH], position)) >= 0:
        if text.startswith(data[position:]):
            return position
        position += 1
    shorter = range(max(first, len(data) - _PREFIX_LENGTH + 1), len(data))
    return next((each for each in shorter if text.startswith(data[each:])), len(data))
