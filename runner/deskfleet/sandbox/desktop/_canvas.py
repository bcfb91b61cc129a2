"""The host's copy of the screen, which the guest's changed rows are painted onto."""

from collections.abc import Sequence

from PIL import Image

from deskfleet.actions import Size
from deskfleet.sandbox.desktop._replies import Band
from deskfleet.screen import Frame
from deskfleet_guest.protocol import PIXEL_BYTES, ProtocolError


class Canvas:
    def __init__(self, size: Size) -> None:
        self.size = size
        self.raw_bytes = size.width * size.height * PIXEL_BYTES
        self._frame = Frame(size, bytes(size.width * size.height * 3))

    def paint(self, bands: Sequence[Band], pixels: bytes) -> Frame:
        """With no change this is the same Frame as before, so its PNG is not encoded again."""
        self._check(bands, pixels)
        if not bands:
            return self._frame
        width = self.size.width
        strip = Size(width, sum(band.rows for band in bands))
        fresh = memoryview(Image.frombytes("RGB", strip, pixels, "raw", "BGRX").tobytes())
        rgb = bytearray(self._frame.rgb)
        for band in bands:
            start, length = band.top * width * 3, band.rows * width * 3
            rgb[start : start + length], fresh = fresh[:length], fresh[length:]
        self._frame = Frame(self.size, bytes(rgb))
        return self._frame

    def _check(self, bands: Sequence[Band], pixels: bytes) -> None:
        reached = 0
        for band in bands:
            if band.top < reached or band.top + band.rows > self.size.height:
                raise ProtocolError("rows that overlap or lie outside the screen")
            reached = band.top + band.rows
        if len(pixels) != sum(band.rows for band in bands) * self.size.width * PIXEL_BYTES:
            raise ProtocolError("pixels that do not fill their rows")
