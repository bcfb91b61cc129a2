"""Waiting for a condition while every source of events keeps being read."""

import select
import time
from collections.abc import Callable
from dataclasses import dataclass

_GLANCE, _LONGEST_GLANCE = 0.02, 1.0
"""How often to look again at a condition that no event announces."""


@dataclass(frozen=True)
class Timeouts:
    """The host's settings of the same names, in seconds."""

    boot: float
    start: float
    action: float
    settle: float
    quiet: float

    @property
    def lasting(self) -> float:
        """Work that goes on for this long, and draws nothing, is probably not about to."""
        return 10 * self.quiet


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def within(self, seconds: float) -> "Deadline":
        """This deadline, or one that many seconds from now if that is sooner."""
        return Deadline(min(seconds, self.left))


class Loop:
    def __init__(self) -> None:
        self._readers: dict[int, Callable[[], None]] = {}
        self._buffered: set[int] = set()

    def watch(self, fd: int, read: Callable[[], None], *, buffered: bool = False) -> None:
        """A buffered source may hold events that its descriptor no longer shows."""
        self._readers[fd] = read
        if buffered:
            self._buffered.add(fd)

    def forget(self, fd: int) -> None:
        del self._readers[fd]
        self._buffered.discard(fd)

    def until(self, done: Callable[[], object], deadline: Deadline) -> bool:
        """Whether the condition came true in time. Only an event may change it."""
        self._read_ready(0)
        while True:
            for fd in list(self._buffered):
                self._readers[fd]()
            if done():
                return True
            if not deadline.left:
                return False
            self._read_ready(deadline.left)

    def poll(self, done: Callable[[], object], deadline: Deadline) -> bool:
        """Like `until`, for a condition that has to be asked about.

        The longer it takes the less often it is asked, so as not to starve what is awaited.
        """
        began = time.monotonic()
        while not done():
            if not deadline.left:
                return False
            glance = (time.monotonic() - began) / 20
            self.pause(deadline.within(min(max(glance, _GLANCE), _LONGEST_GLANCE)))
        return True

    def pause(self, deadline: Deadline) -> None:
        self.until(lambda: False, deadline)

    def _read_ready(self, seconds: float) -> None:
        ready, _, _ = select.select(list(self._readers), [], [], seconds)
        for fd in ready:
            self._readers[fd]()
