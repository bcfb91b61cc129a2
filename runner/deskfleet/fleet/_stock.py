"""Which spares a pool should hold: those of the next queued tasks that there is room for."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from deskfleet.agent import kind_of
from deskfleet.fleet._queue import choice_for
from deskfleet.fleet._room import Room
from deskfleet.fleet.capacity import measure
from deskfleet.fleet.preflight import Plan
from deskfleet.monitoring import Observer
from deskfleet.sandbox.pool import Kind, Pool
from deskfleet.store import QueueChoice, Run, Store


@dataclass(frozen=True)
class Share:
    """Workers deal the queue among them, so that no task gets a spare on two hosts."""

    place: int = 0
    among: int = 1


@dataclass
class Stock:
    """No run may be claimed during `refill`, or it would miss its spare or leave one over."""

    pool: Pool
    store: Store
    room: Room
    monitor: Observer
    _kinds: dict[str, Kind] = field(default_factory=dict)
    """By queued run, so that a task is not read again at each look."""

    async def refill(
        self, plans: Mapping[str, Plan], most: int, share: Share | None = None
    ) -> None:
        """`plans` is by batch."""
        if most := min(most, self.pool.settings.pool.size):
            self.pool.stock(await asyncio.to_thread(self._wanted, plans, most, share or Share()))
            self.monitor.count_spares(len(self.pool))
        else:
            await self.clear()

    async def clear(self) -> None:
        self.pool.stock([])
        self.monitor.count_spares(0)
        await asyncio.to_thread(self.room.drop_spares)

    def _wanted(self, plans: Mapping[str, Plan], most: int, share: Share) -> list[Kind]:
        runs: list[Run] = []
        for batch in plans:
            queued = self.store.batches.queued(batch, most * share.among)
            if queued and choice_for(self.store, batch) == QueueChoice():
                runs += queued[share.place :: share.among]
        self._kinds = {run.id: self._kind(run, plans[run.batch]) for run in runs[:most]}
        if not (kinds := list(self._kinds.values())):
            self.room.drop_spares()
            return []
        host = measure(self.pool.settings.home)
        return kinds[: self.room.keep_spares([kind.shape for kind in kinds], host)]

    def _kind(self, run: Run, plan: Plan) -> Kind:
        if known := self._kinds.get(run.id):
            return known
        task = self.store.batches.task_of(run)
        return kind_of(task, plan.images[task.image.name])
