"""What the members' inputs have in common."""

import re
from abc import abstractmethod
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from deskfleet.actions import Action, InvalidAction, Locator, Point
from deskfleet.providers._viewport import Viewport

Seconds = Annotated[float, Field(ge=0, le=30)]


class Fields(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        if not isinstance(given, dict):
            raise ValueError("it must be an object")
        return {name: value for name, value in given.items() if value is not None}


class Coordinate(Fields):
    type: Literal["coordinate"]
    x: int
    y: int

    def on(self, viewport: Viewport) -> Point:
        return viewport.point_on_screen(Point(self.x, self.y))


class Ref(Fields):
    type: Literal["ref"]
    ref: str


def element_of(ref: str) -> Locator:
    if not re.fullmatch("ref_[0-9]{1,9}", ref):
        raise InvalidAction("a ref looks like ref_7, and comes from read_page or find")
    return Locator(ref=ref)


class Arguments(Fields):
    """Shapes are checked here, and most ranges by the Actions."""

    @abstractmethod
    def actions(self, viewport: Viewport) -> list[Action]: ...


class OnTab(Arguments):
    tab_id: str | None = None
