"""From untrusted data to an Action, or to a sentence that tells the model what was wrong."""

from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from deskfleet.actions._geometry import Size
from deskfleet.actions._types import ACTION_NAMES, Action, Zoom, points_of

_ADAPTER: TypeAdapter[Action] = TypeAdapter(Annotated[Action, Field(discriminator="action")])
_NAMES = ", ".join(ACTION_NAMES)


class InvalidAction(ValueError):
    """What was asked for is not an action. The message is written for the model."""


def parse_action(data: object) -> Action:
    try:
        return _ADAPTER.validate_python(data)
    except ValidationError as error:
        raise InvalidAction("; ".join(map(_describe, error.errors()[:3]))) from None


def check_on_screen(action: Action, screen: Size) -> None:
    """X would move such a point to the nearest edge, and click whatever is there."""
    for point in points_of(action):
        if not screen.holds(point):
            raise InvalidAction(f"({point.x}, {point.y}) is outside the {screen} screen")
    if isinstance(action, Zoom):
        left, top, right, bottom = action.region
        if min(left, top) < 0 or right > screen.width or bottom > screen.height:
            raise InvalidAction(f"{list(action.region)} reaches outside the {screen} screen")


def _describe(error: ErrorDetails) -> str:
    if error["type"].startswith("union_tag"):
        return f"`action` must be one of {_NAMES}"
    field = ".".join(str(part)[:40] for part in error["loc"][1:])
    if error["type"] == "extra_forbidden":
        return f"unknown field `{field}`"
    message = error["msg"].removeprefix("Value error, ")
    return f"{field}: {message}" if field else message
