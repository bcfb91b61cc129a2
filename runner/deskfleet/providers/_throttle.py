"""How a worker shares one vendor's rate limit among its runs."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Throttle:
    """A rate limit holds every run's requests for as long as it asks, and halves how many may be
    in flight. Each success then widens that a little, as TCP does with its window.
    """

    def __init__(self) -> None:
        self._held_until = 0.0
        self._window = math.inf
        self._in_flight = 0
        self._waiting = 0
        self._changed = asyncio.Event()

    def back_off(self, seconds: float) -> None:
        if self._held_for() <= 0:  # requests that were in flight together count as one signal
            self._window = max(1, min(self._window, self._in_flight + 1) / 2)
        self._held_until = max(self._held_until, time.monotonic() + seconds)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        self._waiting += 1
        try:
            while self._held_for() > 0 or self._in_flight + 1 > self._window:
                await self._change()
        finally:
            self._waiting -= 1
        self._in_flight += 1
        try:
            yield
            self._window += 1 / self._window
        finally:
            self._in_flight -= 1
            self._announce()

    @property
    def congested(self) -> bool:
        """While a request has to wait, a new task would only keep a sandbox idle."""
        return self._held_for() > 0 or self._waiting > 0

    def _held_for(self) -> float:
        return self._held_until - time.monotonic()

    async def _change(self) -> None:
        if (seconds := self._held_for()) > 0:
            await asyncio.sleep(seconds)
        else:
            await self._changed.wait()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
