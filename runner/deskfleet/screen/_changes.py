"""How two frames of one screen differ."""

from PIL import ImageChops

from deskfleet.actions import Region
from deskfleet.screen._frame import Frame

_CARET_WIDTH, _CARET_HEIGHT = 3, 100


def changed_region(before: Frame, after: Frame) -> Region | None:
    if before.rgb == after.rgb:
        return None
    box = ImageChops.difference(before.image(), after.image()).getbbox()
    return Region(*box) if box else None


def is_caret(change: Region) -> bool:
    return change.size.width <= _CARET_WIDTH and change.size.height <= _CARET_HEIGHT


def looks_same(before: Frame, after: Frame) -> bool:
    """A blinking caret makes no difference."""
    change = changed_region(before, after)
    return change is None or is_caret(change)
