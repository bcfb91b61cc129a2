"""The client of the agent's page operations: acting on elements, pages and tabs."""

from collections.abc import Callable
from types import NoneType
from typing import TypeVar

from pydantic import RootModel

from deskfleet.actions import (
    Fill,
    Locator,
    Navigate,
    PageInput,
    Point,
    RunScript,
    Size,
    next_click_of,
)
from deskfleet.sandbox.desktop import _replies
from deskfleet.sandbox.desktop._channel import GuestChannel, GuestRequest
from deskfleet.sandbox.desktop._replies import OfferedOption, PageChanges
from deskfleet.screen import BrowserState, Element, ElementPosition
from deskfleet.settings import Timeouts
from deskfleet_guest.protocol import ProtocolError, UploadRoute

T = TypeVar("T")


class PageClient:
    """Acts on the active tab. Each call but `state` raises ActionFailed if that is not possible."""

    def __init__(
        self, channel: GuestChannel, timeouts: Timeouts, screen_size: Callable[[], Size]
    ) -> None:
        self._channel = channel
        self._timeouts = timeouts
        self._screen_size = screen_size

    async def wait_actionable(self, ref: str, seconds: float | None = None) -> ElementPosition:
        """Wait until the element is visible, still, enabled and uncovered. Nothing is changed."""
        reply = await self._call("reach", _replies.PositionReply, ref=ref, seconds=seconds)
        position = reply.convert()
        with self._channel.closing_on_error():
            if position.point and not self._screen_size().holds(position.point):
                raise ProtocolError("an element's point outside the screen")
        return position

    async def describe(self, ref: str) -> Element:
        """The element as it is now, shown or not."""
        return (await self._call("describe", _replies.ElementReply, ref=ref)).convert()

    async def option(self, ref: str, value: str | bool) -> Element | None:
        """The option that filling this list with the value would choose. None if it is no list."""
        reply = await self._call("option", _replies.OptionReply, ref=ref, value=value)
        return reply.root.convert() if reply.root else None

    async def takes_plain_value(self, ref: str) -> bool:
        """Whether the element is a native date or number input."""
        return (await self._call("takes_plain_value", RootModel[bool], ref=ref)).root

    async def hover(self, ref: str, at: Point) -> None:
        """Do all of a click on the element except the press, with the same checks."""
        await self._call("hover_on", NoneType, ref=ref, at=at)

    async def check_fill(self, ref: str, value: str | bool) -> None:
        """Fails as a fill would if the value does not fit, or the last fill has been undone."""
        await self._call("check_fill", NoneType, ref=ref, value=value)

    async def confirm_last_fill(self, ref: str) -> None:
        """Fails as input on this element would if the page has undone the last fill."""
        await self._call("confirm_last_fill", NoneType, ref=ref)

    async def upload_route(self, ref: str, *, clicked: bool) -> UploadRoute:
        """How files would get to the element. Nothing is changed."""
        reply = await self._call(
            "upload_route", _replies.UploadRouteReply, ref=ref, clicked=clicked
        )
        return reply.root

    async def intercept_choosers(self, *, enabled: bool) -> None:
        """While this is off, a page that asks for a file opens the browser's own dialog."""
        await self._call("intercept_choosers", NoneType, enabled=enabled)

    async def perform(self, action: PageInput) -> str:
        """Run a page action, whose element must have its `ref`. Returns a report for the model."""
        arguments = action.model_dump(exclude={"element", "wait", "plain"})
        if isinstance(action, Fill):
            arguments |= {"choose": action.choose, "next_click": next_click_of(action)}
        if isinstance(element := getattr(action, "element", None), Locator):
            if element.ref is None:
                raise ValueError(f"the element of `{action.action}` has not been identified")
            arguments["ref"] = element.ref
        slow = isinstance(action, Navigate | RunScript)
        seconds = 4 * self._timeouts.settle + (self._timeouts.action if slow else 0)
        if isinstance(action, Fill):  # which may search a list, and then close it
            seconds += 8 * self._timeouts.settle
        request = GuestRequest("page_input", arguments, seconds, may_fail=True)
        return (await self._channel.call(request, _replies.ReportReply)).value.root

    async def offered_option(self) -> OfferedOption | None:
        """After a fill: the option to click. `confirm_choice` or `withdraw_choice` must follow."""
        return (await self._call("offered_option", _replies.OfferedOptionReply)).root

    async def confirm_choice(self) -> str:
        """Fails unless the field shows the option that was clicked. Returns a report."""
        return (await self._call("confirm_choice", _replies.ReportReply)).root

    async def withdraw_choice(self) -> None:
        """Close the list of an option that was not clicked, and take back the fill's text."""
        await self._call("withdraw_choice", NoneType)

    async def changes(self) -> PageChanges:
        return await self._call("changes", PageChanges)

    async def state(self) -> BrowserState:
        """The browser's tabs, downloads and dialog. Without a browser there are no tabs."""
        request = GuestRequest("browser_state", seconds=2 * self._timeouts.settle)
        state = (await self._channel.call(request, _replies.BrowserStateReply)).value.convert()
        with self._channel.closing_on_error():
            if state.viewport:
                (left, top, right, bottom), (width, height) = state.viewport, self._screen_size()
                if not (left < right <= width and top < bottom <= height):
                    raise ProtocolError("a viewport that is empty or leaves the screen")
        return state

    async def console(self) -> str:
        """What the active tab has logged since the last call."""
        return (await self._call("console", _replies.ReportReply)).root

    async def network(self) -> str:
        """What the active tab has requested since the last call."""
        return (await self._call("network", _replies.ReportReply)).root

    async def _call(self, op: str, expect: type[T], **arguments: object) -> T:
        request = GuestRequest(op, arguments, 3 * self._timeouts.settle, may_fail=True)
        return (await self._channel.call(request, expect)).value
