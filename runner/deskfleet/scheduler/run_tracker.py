"""Connects a running attempt to its row in the database: progress out, orders to stop in."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from deskfleet.agent import AttemptResult, Budget, RunProgress
from deskfleet.errors import HostError
from deskfleet.operations import kill_file
from deskfleet.sandbox.pool import Spare
from deskfleet.store import KillOrder, Run, Store

RequeueReason = Literal["retry", "wait", "hand-over"]
"""Why a task is queued again: `wait` is for an outage or a session. Only `retry` uses one up."""

_KILL_FILE_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Interruption:
    """The scheduler's order to cut an attempt short."""

    reason: str
    hand_over: bool = False
    """Queue the task again, for another worker."""


class RunTracker:
    """The `Supervisor` of one attempt."""

    def __init__(
        self, store: Store, run: Run, budget: Budget, on_progress: Callable[[Run], None], home: Path
    ) -> None:
        self.run = run
        """The row as it was claimed."""
        self.progress = RunProgress()
        self.interruption: Interruption | None = None
        self.spare: Spare | None = None
        """The sandbox that the warm pool had for it."""
        self._store = store
        self._budget = budget
        self._on_progress = on_progress
        self._home = home
        self._saving = threading.Lock()
        self._sent_input_is_saved = False
        self._stop: asyncio.Future[AttemptResult] = asyncio.get_running_loop().create_future()

    def interrupt(self, interruption: Interruption) -> None:
        self.interruption = self.interruption or interruption
        self._stop_with(AttemptResult("interrupted", "interrupted", interruption.reason))

    def apply_kill(self, order: KillOrder | None) -> None:
        if order:
            self._stop_with(AttemptResult("killed", "killed", str(order)))

    async def wait_for_stop(self) -> AttemptResult:
        while not (await asyncio.wait([self._stop], timeout=_KILL_FILE_POLL_SECONDS))[0]:
            self.apply_kill(await asyncio.to_thread(kill_file.pending, self._home))
        return self._stop.result()

    async def pending_stop(self) -> AttemptResult | None:
        self.apply_kill(await asyncio.to_thread(kill_file.pending, self._home))
        if not self._stop.done():
            run = await asyncio.to_thread(self._store.runs.find, self.run.id)
            self.apply_kill(run.kill_order)
        return self._stop.result() if self._stop.done() else None

    async def report(self, progress: RunProgress) -> None:
        """Stores the progress. A failure is ignored, unless the run's first input waits for it."""
        try:
            run = await asyncio.to_thread(self._save, progress)
        except HostError:
            if progress.sent_input and not self._sent_input_is_saved:
                raise
            return
        if run.worker and (self._budget.limits.usd or self._budget.limits.tokens):
            batch = await asyncio.to_thread(self._store.batches.find, run.batch)
            self._budget.sync_totals(batch.tokens, batch.usd)  # other workers spend it too
        self.apply_kill(run.kill_order)
        self._on_progress(run)

    @asynccontextmanager
    async def waiting_for_session(self, activity: str) -> AsyncIterator[None]:
        """Shows the wait in `ps`, and gives up an unused spare, whose room a sign-in needs."""
        progress, before = self.progress, self.progress.doing
        if self.spare and not progress.keeper:
            self.spare.discard()
        progress.doing = activity
        await self.report(progress)
        try:
            yield
        finally:
            progress.doing = before
        await self.report(progress)

    async def final_columns(self, result: AttemptResult) -> dict[str, Any]:
        """The columns of the ended row. A kill that is only in the kill file is stored first."""
        await asyncio.to_thread(kill_file.record_pending, self._store, self._home)
        return _progress_columns(self.progress) | result.columns()

    async def finish(self, result: AttemptResult, requeue: RequeueReason | None) -> Run:
        """Stores the result, and returns the ended row."""
        runs, columns = self._store.runs, await self.final_columns(result)
        if requeue:
            return await asyncio.to_thread(
                runs.finish_and_requeue, self.run.id, retry=requeue == "retry", **columns
            )
        return await asyncio.to_thread(runs.finish, self.run.id, **columns)

    def _stop_with(self, result: AttemptResult) -> None:
        """The first order to stop stands."""
        if not self._stop.done():
            self._stop.set_result(result)

    def _save(self, progress: RunProgress) -> Run:
        """Reads the progress under the lock, so that a save which waited undoes no later one."""
        with self._saving:
            run = self._store.runs.update(self.run.id, **_progress_columns(progress))
            self._sent_input_is_saved = run.sent_input
        return run


def _progress_columns(progress: RunProgress) -> dict[str, Any]:
    operator = progress.operator
    return {
        "steps": progress.steps,
        "refusals": progress.refusals,
        "tokens": progress.tokens,
        "cost_usd": progress.cost_usd,
        "unreported_requests": progress.unreported_requests,
        "doing": f"taken over by {operator}" if operator else progress.doing,
        "waiting_on": progress.waiting_on,
        "operator": operator,
        "driven_by": progress.driver,
        "keeper": progress.keeper,
        "audit_head": progress.audit_head,
        "sent_input": progress.sent_input,
    }
