"""What each request of the host's does."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from Xlib.error import ConnectionClosedError

from deskfleet_guest.agent import _system, _trust
from deskfleet_guest.agent._desktop import Desktop
from deskfleet_guest.agent._errors import Broken
from deskfleet_guest.agent._loop import Loop, Timeouts
from deskfleet_guest.agent._page_requests import PageRequests
from deskfleet_guest.agent._process import desk_user
from deskfleet_guest.agent._warm import warm
from deskfleet_guest.agent.files import Files
from deskfleet_guest.protocol import VERSION


@dataclass(frozen=True)
class Reply:
    value: object = None
    pixels: bytes | memoryview = b""


class Session:
    def __init__(self, loop: Loop, *, owns_kernel: bool) -> None:
        self._loop = loop
        self._owns_kernel = owns_kernel
        self._desktop: Desktop | None = None
        self._files = Files(loop, desk_user())

    def handle(self, op: str, arguments: dict[str, Any]) -> Reply:
        if op == "hello":
            return Reply(VERSION)
        if op == "warm":
            warm()
            return Reply()
        if op == "configure":
            self._configure(**arguments)
            return Reply()
        if not (desktop := self._desktop):
            raise Broken(f"`{op}` came before `configure`")
        try:
            desktop.check()
            return _dispatch(desktop, self._files, op, arguments)
        except ConnectionClosedError:
            raise desktop.lost_display() from None

    def release(self) -> None:
        if self._desktop:
            with suppress(ConnectionClosedError):
                self._desktop.release()

    def _configure(
        self,
        now: float,
        entropy: str,
        screen: list[int],
        timeouts: dict[str, float],
        authority: str | None = None,
    ) -> None:
        if self._desktop:
            raise Broken("the desktop is already configured")
        if self._owns_kernel:
            _system.set_clock(now)
            _system.reseed(bytes.fromhex(entropy))
        _trust.install(authority)
        self._desktop = Desktop(self._loop, screen[0], screen[1], Timeouts(**timeouts))


def _dispatch(desktop: Desktop, files: Files, op: str, arguments: dict[str, Any]) -> Reply:
    inputs: dict[str, Callable[..., None]] = {
        "move": desktop.mouse.move,
        "click": desktop.mouse.click,
        "button_down": desktop.mouse.button_down,
        "button_up": desktop.mouse.button_up,
        "drag": desktop.mouse.drag,
        "scroll": desktop.mouse.scroll,
        "type": desktop.keyboard.type,
        "key": desktop.keyboard.key,
        "hold": desktop.keyboard.hold,
    }
    others: dict[str, Callable[..., object]] = {
        "open_browser": desktop.open_browser,
        "browse": desktop.browse,
        "start_page": desktop.start_page,
        "launch": desktop.launch,
        "context": desktop.context,
        "settle": desktop.pace.settle,
        "release": desktop.release,
        "page_text": desktop.page_text,
        "write_file": files.write,
        "find_files": files.find,
    }
    if op in inputs:
        if (browser := desktop.pace.browser) and op not in ("move", "scroll"):
            browser.pages.forget_last_fill()
        with desktop.delivering():
            inputs[op](**arguments)
        return Reply()
    if op == "observe":
        return _observe(desktop, **arguments)
    if op == "capture":
        changes = desktop.capture()
        return Reply({"patches": changes.patches}, changes.pixels)
    if op == "read_file":
        return Reply(pixels=files.read(**arguments))
    handler = others.get(op) or PageRequests(desktop, files).handler(op)
    return Reply(handler(**arguments))


def _observe(desktop: Desktop, passwords: bool = False) -> Reply:
    """Password fields are reported only if they stood still while the pixels were copied."""
    settled = desktop.pace.settle()
    desktop.check()
    boxes = desktop.passwords() if passwords and settled else None
    changes = desktop.capture()
    if boxes is not None and boxes != desktop.passwords():
        boxes = None
    value = {"settled": settled, "patches": changes.patches, "context": desktop.context([])}
    return Reply(value | {"passwords": boxes}, changes.pixels)
