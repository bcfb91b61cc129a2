"""The browser as the rest of the agent sees it."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from deskfleet_guest.agent._loop import Deadline, Loop, Timeouts
from deskfleet_guest.agent._process import Process
from deskfleet_guest.agent._windows import Box, Window, Windows
from deskfleet_guest.agent.browser._blank import leave_blank
from deskfleet_guest.agent.browser._describe import Element
from deskfleet_guest.agent.browser._front import NEXT_FRAME, Front, tab_in
from deskfleet_guest.agent.browser._locate import Locator
from deskfleet_guest.agent.browser._pages import Pages
from deskfleet_guest.agent.browser._pipe import CannotTell
from deskfleet_guest.agent.browser._tabs import Tabs
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._text import text_of
from deskfleet_guest.agent.browser._timers import timer_is_pending
from deskfleet_guest.protocol import MAX_PAGE_TEXT, MAX_TEXT

_MOVE_PIPE = ("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh")
"""Chromium wants its pipe on descriptors 3 and 4. The script is fixed; the rest are arguments."""


@dataclass(frozen=True)
class Page:
    url: str
    loading: bool
    dialog: str | None


@dataclass(frozen=True)
class PageText:
    url: str
    text: str
    truncated: bool


@dataclass(frozen=True)
class Sight:
    page: Page | None = None
    focus: Element | None = None
    targets: list[Element | None] = field(default_factory=list)


class Browser:
    def __init__(
        self, loop: Loop, windows: Windows, url: str, size: tuple[int, int], timeouts: Timeouts
    ) -> None:
        """The pipe is a socket, because /proc/PID/fd can reopen a pipe and not a socket."""
        flags = [
            "--remote-debugging-pipe",
            "--allow-pre-commit-input",  # or a new page drops all input until it has painted
            f"--window-size={size[0]},{size[1]}",
        ]
        ours, theirs = socket.socketpair()
        with theirs:
            argv = [*_MOVE_PIPE, "deskfleet-browser", *flags, url]
            self.process = Process(loop, "the browser", argv, stdio=theirs.fileno())
        self._tabs = Tabs(loop, ours, timeouts)
        self._patience = timeouts.settle / 2
        self.pages = Pages(loop, Front(self._tabs, windows, timeouts), size)

    @property
    def painted(self) -> bool:
        return any(tab.painted or tab.dialog is not None for tab in self._tabs.all())

    @property
    def fetching(self) -> bool:
        return self._tabs.fetching

    @property
    def expects_answer(self) -> bool:
        """True also of a request that has taken too long to be waited for."""
        return self._tabs.expects_answer

    @property
    def answered_at(self) -> float:
        return self._tabs.requests.answered_at

    def before_input(self) -> None:
        self._tabs.before_input()

    def after_look(self) -> None:
        self._tabs.requests.after_look()

    def next_frame(self, window: Window | None, deadline: Deadline) -> bool:
        """Wait for the page in this window to draw a frame. False if it is hung."""
        if not window or not (tab := self._tab_in(window, deadline)):
            return True
        with suppress(CannotTell):
            tab.evaluate(deadline, NEXT_FRAME)
        return tab.blocked or not tab.unanswered

    def timer_is_pending(self, window: Window | None, deadline: Deadline) -> bool:
        """Whether the page in this window has put off its answer to an input for a moment."""
        tab = self._tab_in(window, deadline) if window else None
        return tab is not None and timer_is_pending(tab, deadline)

    def leave_blank(self, url: str, deadline: Deadline) -> None:
        for tab in self._tabs.all()[:1]:
            leave_blank(tab, url, deadline)

    def first_document(self) -> dict[str, object] | None:
        """How the request for the first tab's page ended. None if it was not seen."""
        tab = next(iter(self._tabs.all()), None)
        if not tab or not (document := tab.document):
            return None
        error = document.error[:MAX_TEXT] if tab.unreachable else ""
        return {"url": document.url, "status": document.status or 0, "error": error}

    def look(self, window: Window, points: Sequence[tuple[int, int] | None]) -> Sight:
        deadline = Deadline(self._patience)
        if not (tab := self._tab_in(window, deadline)):
            return Sight(targets=[None] * len(points))
        locator = Locator(self._tabs, tab, window.box, deadline)
        targets = [point and _or_none(partial(locator.at, *point)) for point in points]
        focus = None if points else _or_none(locator.in_focus)  # no use to the pointer, and slow
        locator.release()
        dialog = tab.dialog and tab.dialog[:MAX_TEXT]
        return Sight(Page(tab.url[:MAX_TEXT], tab.loading, dialog), focus, targets)

    def passwords(self, window: Window) -> list[Box] | None:
        """Where the password fields of this window's page are. None if it cannot tell."""
        deadline = Deadline(self._patience)
        if not (tab := self._tab_in(window, deadline)):
            return None
        locator = Locator(self._tabs, tab, window.box, deadline)
        try:
            return locator.passwords()
        except CannotTell:
            return None
        finally:
            locator.release()

    def page_text(self, window: Window, deadline: Deadline) -> PageText | None:
        """None if it cannot tell."""
        if not (tab := self._tab_in(window, deadline)):
            return None
        try:
            text = text_of(self._tabs, tab, deadline)
        except CannotTell:
            return None
        return PageText(tab.url[:MAX_TEXT], text[:MAX_PAGE_TEXT], len(text) > MAX_PAGE_TEXT)

    def _tab_in(self, window: Window, deadline: Deadline) -> Target | None:
        return tab_in(self._tabs, window, deadline)


def _or_none(find: Callable[[], Element]) -> Element | None:
    with suppress(CannotTell):
        return find()
    return None
