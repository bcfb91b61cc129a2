"""The input of each browser member, and the actions that it stands for, in screen pixels."""

import re
from decimal import Decimal
from itertools import groupby
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from deskfleet import actions
from deskfleet.actions import Action, InvalidAction, Locator, Point, Region
from deskfleet.providers._viewport import Viewport

_MOST_PRESSES = 100
_DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?![0-9]+([/?#]|$))", re.IGNORECASE)
"""A colon before a port does not end a scheme."""
_LOOSE_PLUS = re.compile(r"\b(ctrl|control|alt|shift|cmd|meta|super) +\+ *(?=\S)", re.IGNORECASE)

Seconds = Annotated[float, Field(ge=0, le=30)]


class _Fields(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: object) -> object:
        if not isinstance(given, dict):
            raise ValueError("it must be an object")
        return {name: value for name, value in given.items() if value is not None}


class _Coordinate(_Fields):
    type: Literal["coordinate"]
    x: int
    y: int

    def on(self, viewport: Viewport) -> Point:
        return viewport.point_on_screen(Point(self.x, self.y))


class _Ref(_Fields):
    type: Literal["ref"]
    ref: str


def _element(ref: str) -> Locator:
    if not re.fullmatch("ref_[0-9]{1,9}", ref):
        raise InvalidAction("a ref looks like ref_7, and comes from read_page or find")
    return Locator(ref=ref)


class Arguments(_Fields):
    """Shapes are checked here, and most ranges by the Actions."""

    def actions(self, viewport: Viewport) -> list[Action]:
        raise NotImplementedError


class OnTab(Arguments):
    tab_id: str | None = None


class Navigate(OnTab):
    url: str

    def actions(self, viewport: Viewport) -> list[Action]:
        url = self.url.strip()
        if url.lower() in ("back", "forward", "reload"):
            url = url.lower()
        elif url and not _SCHEME.match(url):
            url = f"https://{url.removeprefix('//')}"
        return [actions.Navigate(url=url)]


class Screenshot(OnTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Screenshot()]


class Zoom(OnTab):
    region: Annotated[list[int], Field(min_length=4, max_length=4)]

    def actions(self, viewport: Viewport) -> list[Action]:
        return [viewport.zoom_on_screen(actions.Zoom(region=Region(*self.region)))]


class Hover(OnTab):
    target: Annotated[_Coordinate | _Ref, Field(discriminator="type")]

    def actions(self, viewport: Viewport) -> list[Action]:
        if isinstance(self.target, _Ref):
            return [actions.Move(element=_element(self.target.ref))]
        return [actions.Move(to=self.target.on(viewport))]


class LeftClick(Hover):
    modifiers: str = ""

    def actions(self, viewport: Viewport) -> list[Action]:
        return self._click(viewport)

    def _click(self, viewport: Viewport, **how: object) -> list[Action]:
        if isinstance(self.target, _Ref):
            how["element"] = _element(self.target.ref)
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
    target: _Coordinate

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Move(to=self.target.on(viewport))]


class MouseDown(MouseMove):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [*super().actions(viewport), actions.ButtonDown()]


class MouseUp(MouseMove):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [*super().actions(viewport), actions.ButtonUp()]


class Drag(OnTab):
    start: _Coordinate = Field(alias="from")
    target: _Coordinate

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Drag(path=(self.start.on(viewport), self.target.on(viewport)))]


class Scroll(OnTab):
    target: _Coordinate
    scroll_direction: Literal["up", "down", "left", "right"]
    scroll_amount: Annotated[int, Field(ge=1, le=10)] = 3

    def actions(self, viewport: Viewport) -> list[Action]:
        dx, dy = (self.scroll_amount * way for way in _DIRECTIONS[self.scroll_direction])
        return [actions.Scroll(at=self.target.on(viewport), dx=dx, dy=dy)]


class ScrollTo(OnTab):
    target: _Ref

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ScrollTo(element=_element(self.target.ref))]


class Type(OnTab):
    text: str

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Type(text=self.text)]


class Key(OnTab):
    text: Annotated[str, Field(max_length=4000)]
    repeat: Annotated[int, Field(ge=1, le=_MOST_PRESSES)] = 1

    def actions(self, viewport: Viewport) -> list[Action]:
        names = _LOOSE_PLUS.sub(r"\1+", self.text).split() or [self.text]
        if len(names) * self.repeat > _MOST_PRESSES:
            raise InvalidAction(f"one call makes at most {_MOST_PRESSES} presses")
        chords = [actions.Key.model_validate({"keys": name}).keys for name in names] * self.repeat
        return [actions.Key(keys=keys, repeat=len(list(run))) for keys, run in groupby(chords)]


class HoldKey(OnTab):
    text: str
    duration: Seconds

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Hold.model_validate({"keys": self.text, "seconds": self.duration})]


class Wait(OnTab):
    duration: Seconds

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Wait(seconds=self.duration)]


class FormInput(OnTab):
    target: _Ref
    value: str | bool | int | float

    def actions(self, viewport: Viewport) -> list[Action]:
        value = self.value
        if not isinstance(value, str | bool):
            value = f"{Decimal(str(value)):f}".removesuffix(".0")
        return [actions.Fill(element=_element(self.target.ref), value=value)]


class ReadPage(OnTab):
    filter: Literal["all", "interactive"] | None = None
    depth: int = 15
    ref: str | None = None

    def actions(self, viewport: Viewport) -> list[Action]:
        root = None if self.ref is None else _element(self.ref)
        depth = min(self.depth, 100)
        return [actions.ReadPage(filter=self.filter or "visible", depth=depth, element=root)]


class Find(OnTab):
    query: str

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Find(query=self.query)]


class PageText(OnTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ReadText()]


class NewTab(Arguments):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.NewTab()]


class ListTabs(Arguments):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ListTabs()]


class SwitchTab(Arguments):
    tab_id: str

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.SwitchTab(tab=self.tab_id)]


class CloseTab(SwitchTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.CloseTab(tab=self.tab_id)]


class FileUpload(OnTab):
    target: _Ref
    paths: list[str] = []
    document_ids: list[str] = []

    @model_validator(mode="after")
    def _names_a_file(self) -> Self:
        if not (self.paths or self.document_ids):
            raise ValueError("give the names of input files in paths")
        return self

    def actions(self, viewport: Viewport) -> list[Action]:
        files = (*self.paths, *self.document_ids)
        return [actions.Upload(element=_element(self.target.ref), files=files)]


class Script(OnTab):
    text: str

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.RunScript(code=self.text)]


class ReadConsole(OnTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ReadConsole()]


class ReadNetwork(OnTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ReadNetwork()]
