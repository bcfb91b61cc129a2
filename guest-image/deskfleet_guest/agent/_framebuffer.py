"""The screen's pixels, straight from the file that the X server draws into."""

import os
import struct
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from deskfleet_guest.protocol import PIXEL_BYTES

_XWD_SIZES = struct.Struct("!I72xI")
"""The length of the file's header, and the number of colours that follow it."""
_XWD_COLOUR_BYTES = 12


@dataclass(frozen=True)
class Changes:
    bands: list[dict[str, int]]
    pixels: bytes


class Framebuffer:
    """It is read, not mapped: the desktop's user could cut a mapped file short under the agent."""

    def __init__(self, path: Path, width: int, height: int) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
        header, colours = _XWD_SIZES.unpack(os.pread(self._fd, _XWD_SIZES.size, 0))
        self._offset = header + colours * _XWD_COLOUR_BYTES
        self._stride = width * PIXEL_BYTES
        self._height = height
        self._sent = bytes(self._stride * height)

    def changes(self) -> Changes:
        """The rows that differ from the last call. Both sides start from a black screen."""
        before, stride = self._sent, self._stride
        now = self._sent = os.pread(self._fd, len(before), self._offset)
        view = memoryview(now)

        def same(row: int) -> bool:
            return before.startswith(view[row * stride : (row + 1) * stride], row * stride)

        runs = [list(rows) for kept, rows in groupby(range(self._height), same) if not kept]
        return Changes(
            bands=[{"top": rows[0], "rows": len(rows)} for rows in runs],
            pixels=b"".join(view[rows[0] * stride : (rows[-1] + 1) * stride] for rows in runs),
        )
