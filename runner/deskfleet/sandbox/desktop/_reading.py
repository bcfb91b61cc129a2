"""The client of the agent's reading queries, which give a page as text for a model."""

from typing import Literal, TypeVar

from deskfleet.actions import Locator, Point, Region
from deskfleet.sandbox.desktop._channel import GuestChannel, GuestRequest
from deskfleet.sandbox.desktop._replies import (
    ControlsReply,
    ErrorsReply,
    LinesReply,
    RefReply,
    ValueReply,
)
from deskfleet.sandbox.desktop._survey_reply import SurveyReply
from deskfleet.screen import Control, PageSurvey
from deskfleet.settings import Timeouts
from deskfleet.util.captured import Table

T = TypeVar("T")


class PageReader:
    """Reads the active tab. Each call raises ActionFailed if the page cannot be read."""

    def __init__(self, channel: GuestChannel, timeouts: Timeouts) -> None:
        self._channel = channel
        self._timeouts = timeouts

    async def outline(self, filter: str, depth: int, ref: str | None = None) -> str:
        return await self._lines("outline", filter=filter, depth=depth, ref=ref)

    async def find(self, query: str) -> str:
        """The elements that best fit a description, one a line."""
        return await self._lines("find", query=query)

    async def text(self) -> str:
        return await self._lines("text")

    async def value(self, ref: str, *, partial: bool) -> str | Table:
        """An element's text or value, or a table's rows. Without `partial`, all of them."""
        return (await self._call("value", ValueReply, ref=ref, partial=partial)).root

    async def controls(self) -> tuple[Control, ...]:
        """The uncovered controls in view, in document order."""
        controls = (await self._call("controls", ControlsReply)).root
        return tuple(
            Control(c.ref, c.role, c.name, Region(*c.box), c.detail, c.label, c.within, c.column)
            for c in controls
        )

    async def errors(self) -> list[str]:
        return (await self._call("errors", ErrorsReply)).root

    async def resolve_locator(
        self,
        locator: Locator,
        *,
        field: bool = False,
        value: bool = False,
        timeout: float | None = None,
    ) -> str:
        """The reference of the one match, which is given `timeout` or `timeouts.settle` to appear.

        With `field`, fields are preferred to all else of that name, such as a column's header.
        With `value`, a label may also name plain text, and a column names its cell.
        """
        if locator.ref:
            return locator.ref
        timeout = self._timeouts.settle if timeout is None else timeout
        wanted = locator.model_dump(exclude_none=True) | {"field": field, "timeout": timeout}
        wanted |= {"value": True} if value else {}
        return (await self._call("identify", RefReply, timeout, **wanted)).root

    async def survey(self, target: str | Point | Literal["focus"] | None) -> PageSurvey:
        """The page, and the element with this reference, at this point on the screen, or in focus.

        It changes nothing. There is no element for the toolbar, a blank spot or a canvas.
        """
        focus = target == "focus"
        ref = target if isinstance(target, str) and not focus else None
        point = None if target is None or isinstance(target, str) else list(target)
        return (
            await self._call("survey", SurveyReply, ref=ref, point=point, focus=focus)
        ).convert()

    async def _lines(self, what: str, **arguments: object) -> str:
        return (await self._call(what, LinesReply, **arguments)).root

    async def _call(self, what: str, expect: type[T], wait: float = 0, /, **arguments: object) -> T:
        seconds = 2 * self._timeouts.settle + max(wait, self._timeouts.settle)
        query = {"what": what, "seconds": seconds, "arguments": arguments}
        request = GuestRequest("read", query, seconds, may_fail=True)
        return (await self._channel.call(request, expect)).value
