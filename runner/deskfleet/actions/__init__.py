"""The one vocabulary of things a model can do. The gate judges the object that is then executed."""

from deskfleet.actions._geometry import Point, Region, Size
from deskfleet.actions._keys import MODIFIERS, canonical_key, keysym, parse_chord
from deskfleet.actions._parse import InvalidAction, check_on_screen, parse_action
from deskfleet.actions._types import (
    Action,
    Button,
    ButtonDown,
    ButtonUp,
    Click,
    CursorPosition,
    Drag,
    Hold,
    Input,
    Key,
    Move,
    Screenshot,
    Scroll,
    Type,
    Wait,
    Zoom,
    points_of,
)

__all__ = [
    "MODIFIERS",
    "Action",
    "Button",
    "ButtonDown",
    "ButtonUp",
    "Click",
    "CursorPosition",
    "Drag",
    "Hold",
    "Input",
    "InvalidAction",
    "Key",
    "Move",
    "Point",
    "Region",
    "Screenshot",
    "Scroll",
    "Size",
    "Type",
    "Wait",
    "Zoom",
    "canonical_key",
    "check_on_screen",
    "keysym",
    "parse_action",
    "parse_chord",
    "points_of",
]
