"""Opening, switching, closing and listing tabs. A pop-up window counts as a tab."""

from contextlib import suppress
from dataclasses import asdict
from weakref import WeakKeyDictionary

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._loop import Deadline, Loop
from deskfleet_guest.agent._windows import Box
from deskfleet_guest.agent.browser._front import Front
from deskfleet_guest.agent.browser._navigate import EMPTY_TAB
from deskfleet_guest.agent.browser._pipe import CannotTell, Json
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._views import top_view
from deskfleet_guest.agent.browser._words import dialog_advice
from deskfleet_guest.protocol import MAX_TABS, MAX_TEXT

NO_TABS: Json = {"tabs": [], "downloads": [], "dialog": None, "viewport": None}

_TITLE_LENGTH, _URL_LENGTH = 300, 2048
"""So that the longest list fits in one message."""


class TabStrip:
    def __init__(self, loop: Loop, front: Front, screen: tuple[int, int]) -> None:
        self._loop = loop
        self._front = front
        self._tabs = front.tabs
        self._screen = screen
        self._viewports: WeakKeyDictionary[Target, Box] = WeakKeyDictionary()

    def new(self) -> str:
        self._front.free_tab()
        return f"Opened {self._open().name}."

    def switch(self, tab: str) -> str:
        wanted = self._named(tab)
        if wanted is not self._front.tab():
            self._front.free_tab()
            self._show(wanted)
        return f"Switched to {tab}."

    def close(self, tab: str) -> str:
        """The page may ask first. The browser would end with its last tab, so that is replaced."""
        closing, front = self._named(tab), self._front.free_tab()
        spare = self._open() if self._tabs.all() == [closing] else None

        def is_closed() -> bool:
            return closing not in self._tabs.all()

        if not closing.unanswered and not closing.blocked:
            closing.pipe.send(closing.session, "Page.close")
            self._loop.until(lambda: is_closed() or closing.dialog is not None, self._deadline())
            if not is_closed() and closing.dialog is not None:
                self._front.last = closing
                return f"{tab} is not closed yet. {dialog_advice(closing.dialog)}"
        if not is_closed():
            closing.pipe.send(None, "Target.closeTarget", targetId=closing.id)
            if not self._loop.until(is_closed, self._deadline()):
                raise Failed(f"{tab} did not close.")
        if front is closing:
            self._loop.poll(self._front.shown, self._deadline())
        self._show(self._front.tab() if front is closing else front)
        return f"Closed {tab}." + (f" It was the last, so {spare.name} is open." if spare else "")

    def state(self) -> Json:
        self._tabs.refresh(self._deadline())
        if not self._tabs.all():
            return NO_TABS
        front = self._front.tab()
        others = [tab for tab in self._tabs.all() if tab is not front][1 - MAX_TABS :]
        tabs = [
            {
                "id": tab.name,
                "title": tab.title[:_TITLE_LENGTH],
                "url": tab.url[:_URL_LENGTH],
                "active": tab is front,
            }
            for tab in sorted([front, *others], key=lambda tab: tab.number)
        ]
        return {
            "tabs": tabs,
            "downloads": [asdict(download) for download in self._tabs.downloads.all()],
            "viewport": self._viewport(front),
            "dialog": front.dialog and front.dialog[:MAX_TEXT],
        }

    def _viewport(self, tab: Target) -> Box | None:
        """A page that cannot answer, as behind a dialog, is taken to be where it last was."""
        window = self._front.windows.active()
        if window and window.is_browser:
            with suppress(CannotTell):
                patience = Deadline(self._front.timeouts.settle / 2)
                left, top, right, bottom = top_view(tab, window.box, patience).visible
                box = Box(left, top, min(right, self._screen[0]), min(bottom, self._screen[1]))
                if box.left < box.right and box.top < box.bottom:
                    self._viewports[tab] = box
        return self._viewports.get(tab)

    def _open(self) -> Target:
        deadline = self._deadline()
        made = self._tabs.command(deadline, "Target.createTarget", url=EMPTY_TAB).get("targetId")
        self._loop.until(lambda: self._tabs.find(made), deadline)
        if not (tab := self._tabs.find(made)):
            raise Failed("The browser did not open a tab.")
        self._show(tab)
        return tab

    def _show(self, tab: Target) -> None:
        deadline = self._deadline()
        tab.bring_to_front(deadline)
        self._front.last = tab
        self._loop.poll(lambda: tab.blocked or self._front.shown() is tab, deadline)
        if self._front.tab() is not tab:
            raise Failed(f"{tab.name} did not come to the front.")

    def _named(self, name: str) -> Target:
        tabs = self._tabs.all()
        if not (tab := next((tab for tab in tabs if tab.name == name), None)):
            names = ", ".join(tab.name for tab in tabs[-MAX_TABS:])
            raise Failed(f"There is no {name}. The tabs are {names}.")
        return tab

    def _deadline(self) -> Deadline:
        return Deadline(self._front.timeouts.settle)
