"""The browser process, and the queries that settling and observation make of it."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from deskfleet_guest.agent._loop import AgentTimeouts, Deadline, EventLoop
from deskfleet_guest.agent._process import ChildProcess
from deskfleet_guest.agent.browser._pages import PageController
from deskfleet_guest.agent.browser.cdp import CdpTarget, QueryFailed
from deskfleet_guest.agent.browser.elements import Element, ElementFinder
from deskfleet_guest.agent.browser.reading import read_page_text
from deskfleet_guest.agent.browser.storage import EMPTY_PATH, BrowserStorage
from deskfleet_guest.agent.browser.tabs import (
    NEXT_FRAME,
    ActiveTab,
    Notice,
    Prompt,
    TabTracker,
    tab_in_window,
    timer_is_pending,
)
from deskfleet_guest.agent.x11 import Box, Window, WindowList
from deskfleet_guest.protocol import MAX_PAGE_TEXT, MAX_TEXT

BLANK_URL = "data:text/html,"
"""The page of a browser that waits for a task. On about:blank, the address bar has the focus."""

_REMAP_PIPE_FDS = ("sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh")
"""Chromium wants its pipe on descriptors 3 and 4. The script is fixed; the rest are arguments."""


@dataclass(frozen=True)
class Page:
    """The active tab's address, whether it is loading, and an open dialog's text."""

    url: str
    loading: bool
    dialog: str | None


@dataclass(frozen=True)
class PageText:
    """The active tab's rendered text, for a `page` check."""

    url: str
    text: str
    truncated: bool


@dataclass(frozen=True)
class PageContext:
    """The active page, and the element in focus or at each point. None stands for unknown.

    A page chooses its own labels, so this guards against a model's mistakes, not against a page.
    """

    page: Page | None = None
    focus: Element | None = None
    targets: list[Element | None] = field(default_factory=list)
    prompt: Prompt | None = None
    notices: list[Notice] = field(default_factory=list)


class Browser:
    """Starts Chromium, and gives the rest of the agent its state."""

    def __init__(
        self,
        loop: EventLoop,
        windows: WindowList,
        url: str,
        size: tuple[int, int],
        timeouts: AgentTimeouts,
    ) -> None:
        """The pipe is a socket pair, because /proc/PID/fd can reopen a pipe but not a socket."""
        flags = [
            "--remote-debugging-pipe",
            "--allow-pre-commit-input",  # or a new page drops all input until it has painted
            f"--window-size={size[0]},{size[1]}",
        ]
        ours, theirs = socket.socketpair()
        with theirs:
            argv = [*_REMAP_PIPE_FDS, "deskfleet-browser", *flags, url]
            self.process = ChildProcess(loop, "the browser", argv, stdio=theirs.fileno())
        self._tabs = TabTracker(loop, ours, timeouts)
        self._query_timeout = timeouts.settle / 2
        self._active = ActiveTab(self._tabs, windows, timeouts)
        self.pages = PageController(loop, self._active, size)
        self.storage = BrowserStorage(self._active)

    @property
    def painted(self) -> bool:
        return any(tab.painted or tab.dialog is not None for tab in self._tabs.all())

    @property
    def is_fetching(self) -> bool:
        return self._tabs.is_fetching

    @property
    def has_open_request(self) -> bool:
        """Whether a request that the last input may have made is open, even if overdue."""
        return self._tabs.has_open_request

    @property
    def answered_at(self) -> float:
        return self._tabs.requests.answered_at

    @property
    def is_saving(self) -> bool:
        return self._tabs.downloads.is_downloading or self._tabs.downloads.is_printing

    @property
    def has_chooser(self) -> bool:
        """Whether a file chooser is open in the active tab."""
        choosers = self._tabs.choosers
        return any(map(choosers.open_in, self._tabs.all())) and bool(
            choosers.open_in(self._active.get())
        )

    def cancel_chooser(self) -> None:
        self._tabs.choosers.cancel()

    def intercept_choosers(self, *, enabled: bool) -> None:
        self._tabs.intercept_choosers(enabled=enabled)

    def before_input(self) -> None:
        self._tabs.before_input()

    def after_settle(self) -> None:
        self._tabs.requests.after_settle()

    def wait_next_frame(self, window: Window | None, deadline: Deadline) -> bool:
        """Wait for the page in this window to draw a frame. False if it is hung."""
        if not window or not (tab := self._tab_in(window, deadline)):
            return True
        with suppress(QueryFailed):
            tab.evaluate(deadline, NEXT_FRAME)
        return tab.blocked or not tab.pending_queries

    def timer_is_pending(self, window: Window | None, deadline: Deadline) -> bool:
        """Whether the page in this window has a short timer pending in response to an input."""
        tab = self._tab_in(window, deadline) if window else None
        return tab is not None and timer_is_pending(tab, deadline)

    def leave_blank_page(self, url: str, deadline: Deadline) -> None:
        for tab in self._tabs.all()[:1]:
            _leave_blank_page(tab, url, deadline)

    def start_page(self) -> dict[str, object] | None:
        """How the request for the first tab's page ended. None if it was not seen."""
        tab = next(iter(self._tabs.all()), None)
        if not tab or not (document := tab.document):
            return None
        error = document.error[:MAX_TEXT] if tab.unreachable else ""
        return {"url": document.url, "status": document.status or 0, "error": error}

    def context(self, window: Window, points: Sequence[tuple[int, int] | None]) -> PageContext:
        """Describe this window's page, and the element at each point or else in focus."""
        deadline = Deadline(self._query_timeout)
        tab = self._tab_in(window, deadline)
        prompt = self._active.prompts.find(window, tab, deadline)
        notices = [] if points else self._tabs.notices.all()
        if not tab:
            return PageContext(None, None, [None] * len(points), prompt, notices)
        finder = ElementFinder(self._tabs, tab, window.box, deadline)
        targets = [point and _or_none(partial(finder.at, *point)) for point in points]
        focus = None if points else _or_none(finder.in_focus)  # slow, and no use to a click
        finder.release()
        dialog = tab.dialog and tab.dialog[:MAX_TEXT]
        page = Page(tab.url[:MAX_TEXT], tab.loading, dialog)
        return PageContext(page, focus, targets, prompt, notices)

    def passwords(self, window: Window) -> list[Box] | None:
        """The boxes of the password fields in this window's page. None if unknown."""
        deadline = Deadline(self._query_timeout)
        if not (tab := self._tab_in(window, deadline)):
            return None
        finder = ElementFinder(self._tabs, tab, window.box, deadline)
        try:
            return finder.passwords()
        except QueryFailed:
            return None
        finally:
            finder.release()

    def page_text(self, window: Window, deadline: Deadline) -> PageText | None:
        """The rendered text of this window's page. None if a frame does not answer."""
        if not (tab := self._tab_in(window, deadline)):
            return None
        try:
            text = read_page_text(self._tabs, tab, deadline)
        except QueryFailed:
            return None
        return PageText(tab.url[:MAX_TEXT], text[:MAX_PAGE_TEXT], len(text) > MAX_PAGE_TEXT)

    def _tab_in(self, window: Window, deadline: Deadline) -> CdpTarget | None:
        return tab_in_window(self._tabs, window, deadline)


def _or_none(find: Callable[[], Element]) -> Element | None:
    with suppress(QueryFailed):
        return find()
    return None


def _is_blank(url: str) -> bool:
    return url == BLANK_URL or url.endswith(EMPTY_PATH)


def _leave_blank_page(tab: CdpTarget, url: str, deadline: Deadline) -> None:
    """Open the task's page, and remove the blank one from the history.

    The browser navigates, and not the page, so the site sees no referrer and no initiator. A script
    that runs as the page arrives can still count the blank one in `history.length`.
    """
    tab.painted = False
    tab.command(deadline, "Page.navigate", url=url, transitionType="auto_toplevel")
    while deadline.remaining and not tab.connection.closed:
        history = tab.command(deadline, "Page.getNavigationHistory").get("entries", [])
        if history and not any(_is_blank(entry["url"]) for entry in history):
            return
        if len(history) > 1:
            tab.command(deadline, "Page.resetNavigationHistory")
        else:  # the page has not arrived yet
            tab.connection.wait(lambda: False, deadline.at_most(0.01))
