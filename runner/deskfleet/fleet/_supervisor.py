"""What ties one attempt to its row in the store."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict

from deskfleet.agent import Ending, Progress
from deskfleet.store import Run, Store


class StoreSupervisor:
    def __init__(self, store: Store, run: Run, on_change: Callable[[Run], None]) -> None:
        self._store = store
        self._run = run.id
        self._on_change = on_change
        self._stop: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()

    def stop(self, ending: Ending) -> None:
        """The first order stands."""
        if not self._stop.done():
            self._stop.set_result(ending)

    def heed(self, run: Run) -> None:
        if order := run.kill_order:
            self.stop(Ending("killed", str(order)))

    async def stopped(self) -> Ending:
        return await asyncio.shield(self._stop)

    async def stop_order(self) -> Ending | None:
        self.heed(await asyncio.to_thread(self._store.runs.find, self._run))
        return self._stop.result() if self._stop.done() else None

    async def report(self, progress: Progress) -> None:
        run = await asyncio.to_thread(self._store.runs.note, self._run, **_columns(progress))
        self.heed(run)
        self._on_change(run)

    async def finish(self, ending: Ending, progress: Progress) -> Run:
        result = _columns(progress) | {
            "status": ending.status,
            "reason": ending.explanation,
            "answer": ending.answer,
        }
        run = await asyncio.to_thread(self._store.runs.finish, self._run, **result)
        self._on_change(run)
        return run


def _columns(progress: Progress) -> dict[str, object]:
    return {name: value for name, value in asdict(progress).items() if name in Run.__match_args__}
