"""Keeping in step with the desktop, by asking it rather than by sleeping."""

import time

from deskfleet_guest.agent._loop import Deadline, Loop, Timeouts
from deskfleet_guest.agent._system import others_are_asleep
from deskfleet_guest.agent._windows import Windows
from deskfleet_guest.agent._xserver import XServer
from deskfleet_guest.agent.browser import Browser

_BUSY_GRACE = 10
"""How many quiet periods a program may compute for without drawing, before it counts as done."""


class Pace:
    def __init__(self, x: XServer, windows: Windows, loop: Loop, timeouts: Timeouts) -> None:
        self._x = x
        self._windows = windows
        self._loop = loop
        self.timeouts = timeouts
        self.browser: Browser | None = None

    def pause(self, seconds: float) -> None:
        self._x.sync()
        self._loop.pause(Deadline(seconds))

    def consumed(self, deadline: Deadline) -> bool:
        """Wait until the active program has read all input. False if it says nothing in time."""
        self._x.sync_window_manager(deadline)
        answered = self._windows.ping(deadline)
        if answered is None:
            self.idle(deadline.within(self.timeouts.settle))
        return answered is not False

    def handled(self, deadline: Deadline) -> bool:
        """Like `consumed`, and a web page has also had a frame in which to run its handlers.

        The browser acts on a shortcut only after the page has passed on it, so it is asked again.
        """
        if not self.consumed(deadline):
            return False
        if not self.browser:
            return True
        return self.browser.next_frame(self._windows.active(), deadline) and self.consumed(deadline)

    def knows_keymap(self, deadline: Deadline) -> bool:
        """Wait until the active program has heard of a new keymap. False if it says nothing.

        The browser gets keys and pings on one X connection, but looks keys up through GTK's, which
        it may read later. A page's frame takes several turns of the loop that reads them both.
        """
        self._x.sync()
        if self._windows.ping(deadline) is False:
            return False
        if self.browser:
            self.browser.next_frame(self._windows.active(), deadline.within(self.timeouts.settle))
        return True

    def idle(self, deadline: Deadline) -> None:
        """Work moves between processes while they are looked at, so they are looked at twice."""
        self._loop.poll(lambda: others_are_asleep() and others_are_asleep(), deadline)

    def settle(self) -> bool:
        deadline, quiet = Deadline(self.timeouts.settle), self.timeouts.quiet
        while deadline.left:
            if not self._loop.until(lambda: not self._fetching(), deadline.within(quiet)):
                continue
            since = time.monotonic()
            self._loop.pause(deadline.within(quiet))
            if self._stirred(since) or not self.handled(deadline):
                continue
            self.idle(deadline.within(_BUSY_GRACE * quiet))
            self.pause(0)
            if not self._stirred(since):
                return time.monotonic() - since >= quiet
        return False

    def _fetching(self) -> bool:
        return self.browser is not None and self.browser.fetching

    def _stirred(self, since: float) -> bool:
        return self._x.drawn_at > since or self._fetching()
