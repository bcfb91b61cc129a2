"""Request dispatch: maps each of the protocol's operations to the code that runs it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from Xlib.error import ConnectionClosedError

from deskfleet_guest.agent import _regional, _system, _trust
from deskfleet_guest.agent._desktop import GuestDesktop
from deskfleet_guest.agent._errors import ActionFailed, AgentError
from deskfleet_guest.agent._files import HomeFiles
from deskfleet_guest.agent._loop import AgentTimeouts, EventLoop
from deskfleet_guest.agent._page_cache import warm_page_cache
from deskfleet_guest.agent._page_requests import PageRequestHandler
from deskfleet_guest.agent._process import desk_user
from deskfleet_guest.protocol import VERSION


@dataclass(frozen=True)
class HandlerResult:
    """A successful reply: its JSON value, and the pixels or file chunk that follow it."""

    value: object = None
    pixels: bytes | memoryview = b""


class AgentSession:
    """The agent's state, which outlives a connection. The desktop starts at `configure`.

    With `owns_kernel`, as in a microVM, `configure` first sets the clock and reseeds the random
    generator, since all clones of a snapshot wake with the same state.
    """

    def __init__(self, loop: EventLoop, *, owns_kernel: bool) -> None:
        self._loop = loop
        self._owns_kernel = owns_kernel
        self._desktop: GuestDesktop | None = None
        self._files = HomeFiles(loop, desk_user())

    def handle(self, op: str, arguments: dict[str, Any]) -> HandlerResult:
        if op == "hello":
            return HandlerResult(VERSION)
        if op == "warm":
            warm_page_cache()
            return HandlerResult()
        if op == "configure":
            self._configure(**arguments)
            return HandlerResult()
        if not (desktop := self._desktop):
            raise AgentError(f"`{op}` came before `configure`")
        try:
            desktop.check()
            return _dispatch(desktop, self._files, op, arguments)
        except ConnectionClosedError:
            raise desktop.display_error() from None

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
        timezone: str,
        languages: list[str],
        authority: str | None = None,
    ) -> None:
        if self._desktop:
            raise AgentError("the desktop is already configured")
        if self._owns_kernel:
            _system.set_clock(now)
            _system.reseed(bytes.fromhex(entropy))
        _trust.install(authority)
        _regional.install(timezone, languages)
        self._desktop = GuestDesktop(self._loop, screen[0], screen[1], AgentTimeouts(**timeouts))


def _dispatch(
    desktop: GuestDesktop, files: HomeFiles, op: str, arguments: dict[str, Any]
) -> HandlerResult:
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
        "settle": desktop.settle,
        "release": desktop.release,
        "page_text": desktop.page_text,
        "write_file": files.write,
        "find_files": partial(files.find, is_saving=desktop.is_saving),
        "intercept_choosers": desktop.intercept_choosers,
    }
    if desktop.take_input_for_chooser(op, arguments):
        return HandlerResult()
    if op in inputs:
        if op not in ("move", "scroll"):  # any other input may rightly change the field
            desktop.forget_last_fill()
        with desktop.sending_input():
            inputs[op](**arguments)
        return HandlerResult()
    if op == "observe":
        return _observe(desktop, **arguments)
    if op == "capture":
        changes = desktop.capture()
        return HandlerResult({"patches": changes.patches}, changes.pixels)
    if op == "read_file":
        return HandlerResult(pixels=files.read(**arguments))
    if op in ("read_state", "restore_state"):
        return _use_storage(desktop, op, arguments)
    handler = others.get(op) or PageRequestHandler(desktop, files).handler(op)
    return HandlerResult(handler(**arguments))


def _use_storage(desktop: GuestDesktop, op: str, arguments: dict[str, Any]) -> HandlerResult:
    if not desktop.browser:
        raise ActionFailed("There is no browser, whose cookies and storage a login needs.")
    if op == "read_state":
        return HandlerResult(pixels=desktop.browser.storage.read())
    desktop.browser.storage.restore(**arguments)
    return HandlerResult()


def _observe(desktop: GuestDesktop, passwords: bool = False) -> HandlerResult:
    """Settle, capture and describe the screen.

    Password fields are reported only if they did not move while the pixels were copied.
    """
    settled = desktop.settle()
    desktop.check()
    late = settled and desktop.browser is not None and desktop.browser.pages.expects_change()
    boxes = desktop.passwords() if passwords and settled else None
    changes = desktop.capture()
    if boxes is not None and boxes != desktop.passwords():
        boxes = None
    final = settled and not late
    value = {"settled": final, "patches": changes.patches, "context": desktop.context([])}
    return HandlerResult(value | {"passwords": boxes}, changes.pixels)
