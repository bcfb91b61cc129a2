"""Temporal's slot supplier: a worker asks for a task only while its host has room for one."""

import asyncio
from collections.abc import Callable

from temporalio.worker import (
    CustomSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
)

_POLL_SECONDS = 0.2


class Slots(CustomSlotSupplier):
    def __init__(self, most: int, has_room: Callable[[], bool]) -> None:
        """`has_room` blocks."""
        self._free = asyncio.Semaphore(most)
        self._has_room = has_room
        self._loop = asyncio.get_running_loop()

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        await self._free.acquire()
        try:
            while not await asyncio.to_thread(self._has_room):  # noqa: ASYNC110 - memory is polled
                await asyncio.sleep(_POLL_SECONDS)
        except BaseException:
            self._free.release()
            raise
        return SlotPermit()

    def try_reserve_slot(self, ctx: SlotReserveContext) -> None:
        """A task that was taken eagerly would jump the queue."""

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        """The room is reserved once the task, and so its shape, is known."""

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._free.release)
