"""A task's time limit, which stands still while it waits for a person, a vendor or the store."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from deskfleet.store import stalled_seconds


class Clock:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = math.inf
        self._running = asyncio.Event()
        self._running.set()
        self._pauses = 0
        self._stood_since = 0.0

    async def run_out(self) -> None:
        """The clock starts with this call."""
        self._deadline = time.monotonic() + self._seconds - stalled_seconds()
        while await self._running.wait():
            if (left := self._deadline + stalled_seconds() - time.monotonic()) <= 0:
                return
            await asyncio.sleep(left)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Pauses may overlap: a page's write can wait for approval while its run is held."""
        if not self._pauses:
            self._stood_since = time.monotonic()
            self._running.clear()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._deadline += time.monotonic() - self._stood_since
                self._running.set()
