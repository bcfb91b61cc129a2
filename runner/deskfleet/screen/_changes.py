"""How two frames of one screen differ."""

from PIL import ImageChops

from deskfleet.actions import Region, Size
from deskfleet.screen._frame import Frame

_CARET_WIDTH, _CARET_HEIGHT = 3, 100


def is_caret(change: Region) -> bool:
    return change.size.width <= _CARET_WIDTH and change.size.height <= _CARET_HEIGHT


def looks_same(before: Frame, after: Frame) -> bool:
    """A blinking caret makes no difference. Every step asks, so few rows are ever decoded."""
    (width, height), new = before.size, memoryview(after.rgb)
    stride = width * 3
    starts = range(0, height * stride, stride)
    changed = [at for at in starts if not before.rgb.startswith(new[at : at + stride], at)]
    if not changed:
        return True
    first, end = changed[0], changed[-1] + stride
    band = Size(width, (end - first) // stride)
    if band.height > _CARET_HEIGHT:
        return False
    images = (Frame(band, frame.rgb[first:end]).image() for frame in (before, after))
    box = ImageChops.difference(*images).getbbox()
    return box is None or is_caret(Region(*box))
