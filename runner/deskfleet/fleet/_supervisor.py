"""What ties one attempt to its row in the store."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Literal

from deskfleet.agent import Budget, Ending, Progress
from deskfleet.store import Run, Store

Sequel = Literal["retry", "hand-over"]
"""Why a task is queued again. Only the first uses up one of its tries."""


class StoreSupervisor:
    def __init__(
        self, store: Store, run: Run, budget: Budget, on_change: Callable[[Run], None]
    ) -> None:
        self._store = store
        self._run = run.id
        self._budget = budget
        self.progress = Progress()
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
        if run.worker and (self._budget.limits.usd or self._budget.limits.tokens):
            batch = await asyncio.to_thread(self._store.batches.find, run.batch)
            self._budget.catch_up(batch.tokens, batch.usd)
        self.heed(run)
        self._on_change(run)

    async def finish(self, ending: Ending, sequel: Sequel | None) -> Run:
        result: dict[str, Any] = _columns(self.progress) | {
            "status": ending.status,
            "reason": ending.explanation,
            "answer": ending.answer,
        }
        runs = self._store.runs
        if sequel:
            result["retry"] = sequel == "retry"
        finish: Callable[..., Run] = runs.finish_and_requeue if sequel else runs.finish
        run = await asyncio.to_thread(finish, self._run, **result)
        self._on_change(run)
        return run


def _columns(progress: Progress) -> dict[str, object]:
    facts = asdict(progress)
    if progress.driver:
        facts["doing"] = f"taken over by {progress.driver}"
    return {name: value for name, value in facts.items() if name in Run.__match_args__}
