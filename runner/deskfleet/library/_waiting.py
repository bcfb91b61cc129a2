"""Waiting, on the program's event loop, for what a runner's thread does."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from typing import Any


class Bell:
    """Wakes the waiters of one loop. Unlike `asyncio.wrap_future`, it carries nothing across."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._rung = asyncio.Event()

    def ring_after(self, future: Future[Any]) -> None:
        future.add_done_callback(self._ring)

    async def until(self, *futures: Future[Any]) -> None:
        """Returns once any is done. Each must have been given to `ring_after`."""
        while not any(future.done() for future in futures):
            self._rung.clear()
            await self._rung.wait()

    def _ring(self, _: object) -> None:
        with suppress(RuntimeError):  # the program has closed its loop
            self._loop.call_soon_threadsafe(self._rung.set)


async def until_done(future: Future[Any]) -> None:
    bell = Bell()
    bell.ring_after(future)
    await bell.until(future)
