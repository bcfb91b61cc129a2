"""The activities that look after a batch as a whole. They need no slot, and no backend."""

import asyncio
from collections.abc import Callable

from temporalio import activity

from deskfleet.approvals import Announcer
from deskfleet.fleet._queue import Held
from deskfleet.fleet.temporal._activity import Later, discreet
from deskfleet.fleet.temporal._orders import CLOSE, STOP, WAIT_OUT, Round
from deskfleet.fleet.temporal._standing import Standing
from deskfleet.settings import Settings
from deskfleet.store import EVERYTHING, Store

_POLL_SECONDS = 0.25


class Steward:
    def __init__(
        self, store: Store, settings: Settings, announcer: Announcer, tell: Callable[[str], None]
    ) -> None:
        self._store = store
        self._settings = settings
        self._announcer = announcer
        self._tell = tell

    @activity.defn(name=WAIT_OUT)
    @discreet
    async def wait_out(self, round_: Round) -> int:
        """Returns how many tasks are left, once the hold is lifted or has lasted too long."""
        herald = None
        while standing := await Standing.in_round(self._store, self._settings, round_):
            hold = await asyncio.to_thread(self._store.holds.on, EVERYTHING, round_.batch)
            left = await asyncio.to_thread(standing.left)
            if not (hold and left):
                return left
            herald = herald or standing.herald(self._announcer, self._tell)
            overdue = herald.held(Held.by(hold)) >= self._settings.timeouts.held
            if overdue and not await asyncio.to_thread(standing.count, "running"):
                await asyncio.to_thread(standing.stop, str(hold))
            await _pause()
        return 0

    @activity.defn(name=STOP)
    @discreet
    async def stop(self, round_: Round) -> None:
        if standing := await Standing.in_round(self._store, self._settings, round_):
            await asyncio.to_thread(standing.stop, "its workflow was canceled in Temporal")

    @activity.defn(name=CLOSE)
    @discreet
    async def close(self, round_: Round) -> None:
        while standing := await Standing.in_round(self._store, self._settings, round_):
            if await standing.close():
                return
            await _pause()


async def _pause() -> None:
    """A worker that is leaving passes the waiting on to another."""
    if activity.is_worker_shutdown():
        raise Later
    await asyncio.sleep(_POLL_SECONDS)
