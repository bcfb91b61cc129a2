"""Members that change nothing."""

from typing import Annotated, Literal

from pydantic import Field

from deskfleet import actions
from deskfleet.actions import Action, Region
from deskfleet.providers._browser_inputs._fields import OnTab, Seconds, element_of
from deskfleet.providers._viewport import Viewport


class Screenshot(OnTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Screenshot()]


class Zoom(OnTab):
    region: Annotated[list[int], Field(min_length=4, max_length=4)]

    def actions(self, viewport: Viewport) -> list[Action]:
        return [viewport.zoom_on_screen(actions.Zoom(region=Region(*self.region)))]


class Wait(OnTab):
    duration: Seconds

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Wait(seconds=self.duration)]


class ReadPage(OnTab):
    filter: Literal["all", "interactive"] | None = None
    depth: int = 15
    ref: str | None = None

    def actions(self, viewport: Viewport) -> list[Action]:
        root = None if self.ref is None else element_of(self.ref)
        depth = min(self.depth, 100)
        return [actions.ReadPage(filter=self.filter or "visible", depth=depth, element=root)]


class Find(OnTab):
    query: str

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Find(query=self.query)]


class PageText(OnTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ReadText()]


class ReadConsole(OnTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ReadConsole()]


class ReadNetwork(OnTab):
    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ReadNetwork()]
