"""The client of a guest's desktop: its keyboard, mouse, screen, files and web pages."""

import asyncio
import secrets
import socket
import time
from collections.abc import Sequence
from dataclasses import replace
from types import NoneType
from typing import Self

from deskfleet.actions import Input, Point, Size
from deskfleet.errors import SandboxError
from deskfleet.manifest import RegionalSettings
from deskfleet.sandbox.desktop import _replies
from deskfleet.sandbox.desktop._browser_state import BrowserState
from deskfleet.sandbox.desktop._channel import (
    ActionFailed,
    GuestChannel,
    GuestRequest,
    has_too_many_values,
)
from deskfleet.sandbox.desktop._fields import FieldClient
from deskfleet.sandbox.desktop._files import FileClient
from deskfleet.sandbox.desktop._input_requests import requests_for
from deskfleet.sandbox.desktop._pages import PageClient
from deskfleet.sandbox.desktop._reading import PageReader
from deskfleet.sandbox.desktop._screen_buffer import ScreenBuffer
from deskfleet.screen import Frame, Observation, PageText, ScreenContext
from deskfleet.settings import Timeouts
from deskfleet_guest.protocol import CHUNK_BYTES, MAX_STATE_BYTES, VERSION, ProtocolError

_DEFAULT_REGIONAL = RegionalSettings()
_MAX_STATE_VALUES = 100_000
"""Room for MAX_STATE_KEYS, and for the 3,300 cookies that Chromium keeps."""


class DesktopClient:
    """Drives one guest's desktop. `files`, `pages`, `fields` and `reader` share its connection.

    Every call raises SandboxError when the guest is dead, silent or breaks the protocol. After
    that, or after a cancelled call, every later call raises it too. Nothing is sent twice.
    """

    def __init__(self, channel: GuestChannel, timeouts: Timeouts) -> None:
        self._channel = channel
        self._timeouts = timeouts
        self._screen = ScreenBuffer(Size(0, 0))
        self._capture_lock = asyncio.Lock()
        self._find_passwords = False
        self.files = FileClient(channel, timeouts)
        self.pages = PageClient(channel, timeouts, lambda: self._screen.size)
        self.fields = FieldClient(channel, timeouts)
        self.reader = PageReader(channel, timeouts)
        self.last_observation: Observation | None = None

    @classmethod
    async def connect(cls, sock: socket.socket, timeouts: Timeouts) -> Self:
        """Take ownership of a connected stream socket, and check the agent's version."""
        channel = GuestChannel(sock, timeout=timeouts.action)
        with channel.closing_on_error():
            hello = await channel.call(GuestRequest("hello"), int, timeout=timeouts.boot)
            if hello.value != VERSION:
                raise SandboxError(
                    f"The guest's agent does not speak version {VERSION} of the protocol.",
                    "Run `deskfleet image build`.",
                )
        return cls(channel, timeouts)

    async def warm_page_cache(self) -> None:
        """Have the guest read the desktop's files into its memory, before a snapshot."""
        await self._channel.call(GuestRequest("warm", seconds=self._timeouts.boot), NoneType)

    async def configure(
        self,
        screen: Size,
        authority: str | None = None,
        regional: RegionalSettings = _DEFAULT_REGIONAL,
    ) -> None:
        """Give the guest the time and fresh entropy, then start X and the window manager.

        `authority` is certificates in PEM, which the browser and other programs then trust.
        """
        arguments = {
            "now": time.time(),
            "entropy": secrets.token_hex(32),
            "screen": screen,
            "timezone": regional.timezone,
            "languages": regional.languages,
            "timeouts": self._timeouts.model_dump(
                include={"boot", "start", "action", "settle", "quiet"}
            ),
        }
        if authority:
            arguments["authority"] = authority
        await self._channel.call(
            GuestRequest("configure", arguments, self._timeouts.boot), NoneType
        )
        self._screen = ScreenBuffer(screen)

    async def open_browser(self) -> None:
        """Show a blank page, so that `start` has only to navigate."""
        seconds = self._timeouts.start + self._timeouts.settle
        await self._channel.call(GuestRequest("open_browser", {}, seconds), NoneType)

    async def read_browser_state(self) -> BrowserState:
        """The cookies, and the storage of each origin visited. sessionStorage is the active tab's.

        Raises ActionFailed if there is no browser, or a dialog or a hang blocks its page.
        """
        seconds = self._timeouts.start
        request = GuestRequest("read_state", {}, seconds, may_fail=True, max_pixels=MAX_STATE_BYTES)
        text = (await self._channel.call(request, NoneType)).pixels
        with self._channel.closing_on_error():
            return await asyncio.to_thread(_parse_state, text)

    async def restore_browser_state(self, state: BrowserState) -> None:
        """Give the browser this state, between `open_browser` and `start`. No site is asked."""
        text = await asyncio.to_thread(state.to_json)
        for offset in range(0, len(text), CHUNK_BYTES):
            end = offset + CHUNK_BYTES
            arguments = {"chunk": text[offset:end], "last": end >= len(text)}
            request = GuestRequest("restore_state", arguments, self._timeouts.start)
            await self._channel.call(request, NoneType)

    async def start(
        self,
        *,
        url: str | None = None,
        launch: Sequence[str] | None = None,
        find_passwords: bool = False,
    ) -> bool:
        """Open a page or run a program. False if it has not painted within `timeouts.start`."""
        self._find_passwords = find_passwords
        if url is not None and launch is None:
            op, arguments = "browse", dict[str, object](url=url)
        elif launch and url is None:
            op, arguments = "launch", {"argv": list(launch)}
        else:
            raise ValueError("give exactly one of url and launch")
        seconds = self._timeouts.start + self._timeouts.settle
        return (await self._channel.call(GuestRequest(op, arguments, seconds), bool)).value

    async def start_page(self) -> _replies.StartPage | None:
        """How the start page loaded. None if unknown, as without an earlier `open_browser`."""
        return (
            await self._channel.call(GuestRequest("start_page"), _replies.StartPageReply)
        ).value.root

    async def perform(self, action: Input) -> None:
        """Send keyboard or mouse input. Raises ActionFailed if the guest could not do it."""
        handling_seconds = 2 * self._timeouts.settle  # the window manager, then the program
        for request in requests_for(action):
            seconds = request.seconds + handling_seconds
            await self._channel.call(replace(request, seconds=seconds), NoneType)

    async def release(self) -> None:
        """Release every key and button."""
        await self._channel.call(GuestRequest("release"), NoneType)

    async def context(self, points: Sequence[Point] = ()) -> ScreenContext:
        """The active window and page, and the element at each point or, without any, in focus."""
        request = GuestRequest("context", {"points": list(points)}, self._timeouts.settle)
        reply = await self._channel.call(request, _replies.ContextReply)
        with self._channel.closing_on_error():
            return self._validated_context(reply.value, len(points))

    async def settle(self) -> bool:
        """Wait for the screen to settle. False if it had not within `timeouts.settle`."""
        request = GuestRequest("settle", seconds=self._timeouts.settle)
        return (await self._channel.call(request, bool)).value

    async def observe(self) -> Observation:
        """Wait for the screen to settle, then capture it with its context."""
        seconds = (3 if self._find_passwords else 2) * self._timeouts.settle
        arguments = {"passwords": self._find_passwords}
        request = GuestRequest("observe", arguments, seconds, max_pixels=self._screen.raw_bytes)
        async with self._capture_lock:
            reply = await self._channel.call(request, _replies.ObservationReply)
            capture = reply.value
            with self._channel.closing_on_error():
                frame = await self._apply_changes(capture, reply.pixels)
                context = self._validated_context(capture.context, 0)
                passwords = capture.password_regions()
                self.last_observation = Observation(frame, capture.settled, context, passwords)
                return self.last_observation

    async def capture(self) -> Frame:
        """Capture the screen at once, settled or not."""
        request = GuestRequest("capture", max_pixels=self._screen.raw_bytes)
        async with self._capture_lock:
            reply = await self._channel.call(request, _replies.ChangesReply)
            with self._channel.closing_on_error():
                return await self._apply_changes(reply.value, reply.pixels)

    async def page_text(self) -> PageText | None:
        """The active tab's text. None if no tab is active, or a dialog or a hang blocks it."""
        request = GuestRequest("page_text", seconds=self._timeouts.settle)
        reply = await self._channel.call(request, _replies.PageTextReply)
        return reply.value.root.convert() if reply.value.root else None

    async def page_text_with_pdfs(self) -> PageText | None:
        """That text, and then the text of the PDFs that the tab shows."""
        if not (page := await self.page_text()):
            return None
        seconds = 3 * self._timeouts.settle
        query = {"what": "pdf_text", "seconds": seconds, "arguments": {}}
        request = GuestRequest("read", query, seconds, may_fail=True)
        try:
            pdfs = (await self._channel.call(request, _replies.PageTextReply)).value.root
        except ActionFailed:
            pdfs = None
        if not pdfs:
            return replace(page, truncated=True)
        text = "\n".join(filter(None, (page.text, pdfs.text)))
        return replace(page, text=text, truncated=page.truncated or pdfs.truncated)

    async def page_errors(self) -> list[str]:
        """The validation and error messages that the active tab shows, if there is one."""
        try:
            return await self.reader.errors()
        except ActionFailed:
            return []

    def close(self) -> None:
        self._channel.close("The desktop is closed.")

    async def _apply_changes(self, changes: _replies.ChangesReply, pixels: bytearray) -> Frame:
        return await asyncio.to_thread(self._screen.paint, changes.regions(), pixels)

    def _validated_context(self, reply: _replies.ContextReply, points: int) -> ScreenContext:
        context = reply.convert()
        if len(context.targets) != points:
            raise ProtocolError(f"{len(context.targets)} elements for {points} points")
        if not self._screen.size.holds(context.pointer):
            raise ProtocolError("a pointer position outside the screen")
        return context


def _parse_state(text: bytearray) -> BrowserState:
    if has_too_many_values(text, _MAX_STATE_VALUES):
        raise ProtocolError("too many values in a browser state")
    try:
        return BrowserState.from_json(text)
    except ValueError as error:
        raise ProtocolError(str(error)) from None
