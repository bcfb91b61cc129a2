"""Keeping in step with the desktop, by asking it rather than by sleeping."""

import time

from deskfleet_guest.agent._loop import Deadline, Loop, Timeouts
from deskfleet_guest.agent._motion import Motion
from deskfleet_guest.agent._system import others_are_asleep
from deskfleet_guest.agent._windows import Windows
from deskfleet_guest.agent._xserver import XServer
from deskfleet_guest.agent.browser import Browser

_ASK_AFTER = 1 / 2
"""Of the quiet period. The questions, and the two frames that a page takes, fill the rest of it."""


class Pace:
    def __init__(self, x: XServer, windows: Windows, loop: Loop, timeouts: Timeouts) -> None:
        self._x = x
        self._windows = windows
        self._loop = loop
        self._motion = Motion(x.framebuffer.pixels, x.width, timeouts)
        self._head_start: float | None = None
        """Stillness from this moment on counts for the next look, though that begins later."""
        self._rested_since: float | None = None
        """The start of the last stillness that the desktop was asked about, and confirmed."""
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

    def before_input(self) -> None:
        """Note what is going on already, which the next looks will not wait for."""
        self._loop.pause(Deadline(0))
        self._head_start = None
        self._motion.before_input()
        if self.browser:
            self.browser.before_input()

    def after_input(self) -> None:
        """The quiet period runs from when the program has acted, while the host does its part."""
        if self.handled(Deadline(self.timeouts.settle)):
            self._head_start = time.monotonic()

    def settle(self, *, look_follows: bool = False) -> bool:
        """Wait until the screen is final. False if it is not, or if there is no telling.

        With `look_follows`, the stillness that is seen now counts for the next call too.
        """
        self._motion.before_look()
        still_since = self._await_rest(Deadline(self.timeouts.settle))
        self._head_start = still_since if look_follows else None
        if self.browser:
            self.browser.after_look()
        if still_since is None:
            self._motion.after_giving_up(self._x.drawn_at)
            return False
        final = self._motion.after_rest(still_since, self._x.drawn_at)
        return final and not (self.browser and self.browser.expects_answer)

    def _await_rest(self, deadline: Deadline) -> float | None:
        """Since when the screen has been at rest. None if time ran out first.

        Stillness alone proves nothing on a starved host, so the desktop is then asked as well.
        """
        quiet, since = self.timeouts.quiet, self._head_start or time.monotonic()
        while deadline.left:
            since = max(since, self._stirred_at())
            if (missing := since + _ASK_AFTER * quiet - time.monotonic()) > 0:
                self._loop.pause(deadline.within(min(missing, quiet / 2)))
            elif since != self._rested_since and not self._confirms_rest(deadline):
                since = time.monotonic()
            else:
                self._loop.pause(Deadline(since + quiet - time.monotonic()))
                self.idle(deadline.within(self.timeouts.lasting))
                self.pause(0)
                if self._stirred_at() <= since:
                    self._rested_since = since
                    return since
        return None

    def _confirms_rest(self, deadline: Deadline) -> bool:
        if self.browser and self.browser.timer_is_pending(self._windows.active(), deadline):
            return False
        return self.handled(deadline)

    def _stirred_at(self) -> float:
        """When something last happened that may be the last input's effect."""
        changed_at = self._motion.stirred_at(self._x.drawn_at)
        if not self.browser:
            return changed_at
        if self.browser.fetching:
            return time.monotonic()
        return max(changed_at, self.browser.answered_at)
