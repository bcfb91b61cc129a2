"""Members that use the mouse."""

from typing import Annotated, Literal

from pydantic import Field

from deskfleet import actions
from deskfleet.actions import Action
from deskfleet.providers._browser_inputs._fields import Coordinate, OnTab, Ref, element_of
from deskfleet.providers._viewport import Viewport

_DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}


class Hover(OnTab):
    target: Annotated[Coordinate | Ref, Field(discriminator="type")]

    def actions(self, viewport: Viewport) -> list[Action]:
        if isinstance(self.target, Ref):
            return [actions.Move(element=element_of(self.target.ref))]
        return [actions.Move(to=self.target.on(viewport))]


class LeftClick(Hover):
    modifiers: str = ""

    def actions(self, viewport: Viewport) -> list[Action]:
        return self._click(viewport)

    def _click(self, viewport: Viewport, **how: object) -> list[Action]:
        if isinstance(self.target, Ref):
            how["element"] = element_of(self.target.ref)
        else:
            how["at"] = self.target.on(viewport)
        return [actions.Click.model_validate(how | {"modifiers": self.modifiers})]


class RightClick(LeftClick):
    def actions(self, viewport: Viewport) -> list[Action]:
        return self._click(viewport, button="right")


class MiddleClick(LeftClick):
    def actions(self, viewport: Viewport) -> list[Action]:
        return self._click(viewport, button="middle")


class DoubleClick(LeftClick):
    def actions(self, viewport: Viewport) -> list[Action]:
        return self._click(viewport, count=2)


class TripleClick(LeftClick):
    def actions(self, viewport: Viewport) -> list[Action]:
        return self._click(viewport, count=3)


class MouseMove(OnTab):
    target: Coordinate

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Move(to=self.target.on(viewport))]


class MouseDown(MouseMove):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [*super().actions(viewport), actions.ButtonDown()]


class MouseUp(MouseMove):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [*super().actions(viewport), actions.ButtonUp()]


class Drag(OnTab):
    start: Coordinate = Field(alias="from")
    target: Coordinate

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Drag(path=(self.start.on(viewport), self.target.on(viewport)))]


class Scroll(OnTab):
    target: Coordinate
    scroll_direction: Literal["up", "down", "left", "right"]
    scroll_amount: Annotated[int, Field(ge=1, le=10)] = 3

    def actions(self, viewport: Viewport) -> list[Action]:
        dx, dy = (self.scroll_amount * way for way in _DIRECTIONS[self.scroll_direction])
        return [actions.Scroll(at=self.target.on(viewport), dx=dx, dy=dy)]
