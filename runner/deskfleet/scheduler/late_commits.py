"""Finds records that arrived after their runs had ended, and queues those tasks again.

The new run finds the record and ends `verified`, without sending anything. A batch looks before it
ends, and while the breaker has paused it for unknown writes. One that was killed, or that a person
has paused, does not look. Each task is queued again at most once in each `run` or `resume`.
"""

import asyncio
import time

from deskfleet.agent import standalone_checks
from deskfleet.checks import CheckContext, gather_lookups, look_up_record, uses_session
from deskfleet.errors import InputError
from deskfleet.settings import Settings
from deskfleet.store import BY_BREAKER, PAUSE_ALL, Run, Store
from deskfleet.util.aio import finish_in_thread
from deskfleet.writes import needs_session, recheck_write

_CAUSES = ("write_unknown", "maybe_done", "check_unavailable", "check_failed")
"""The causes that a late commit could overturn."""
_POLL_SECONDS = 2


class LateCommits:
    """Looks for one batch's late commits."""

    def __init__(self, store: Store, settings: Settings, batch: str) -> None:
        self._store = store
        self._settings = settings
        self._batch = batch
        self._interval = settings.outage.first_pause
        self._next_poll: float | None = None

    async def requeue(self) -> bool:
        """Queues the tasks whose records have arrived, and returns whether there were any."""
        store, batch = self._store, self._batch
        for target in (PAUSE_ALL, batch):
            pause = await asyncio.to_thread(store.pauses.on, target)
            if pause and pause.by != BY_BREAKER:  # the new runs could not start
                return False
        if not await asyncio.to_thread(store.history.has_failures, batch):
            return False
        found = await find_late_commits(store, self._settings, batch)
        runs = [run.id for run in found if not run.killed_by]
        return await finish_in_thread(store.breakers.requeue_late, batch, runs)

    async def poll_while_paused(self) -> None:
        """Calls `requeue` at doubling intervals, if the batch is paused for unknown writes."""
        self._next_poll = self._next_poll or time.monotonic() + self._interval
        if time.monotonic() < self._next_poll:
            return
        self._next_poll = None
        self._interval = min(2 * self._interval, self._settings.outage.longest_pause)
        state = await asyncio.to_thread(self._store.breakers.state, self._batch)
        if state.held_for_unknown:
            await self.requeue()


async def find_late_commits(store: Store, settings: Settings, batch: str) -> list[Run]:
    """The batch's latest runs whose result may be out of date.

    The receipt of an unknown write is polled until `timeouts.late_commit` after its run's end.
    """

    async def is_outdated(run: Run) -> bool:
        check = _writes_have_settled if run.unsettled else _checks_now_pass
        return await check(run, store, settings)

    runs = await asyncio.to_thread(store.history.ended_with, _CAUSES, batch)
    answers = await gather_lookups(is_outdated, runs)
    return [run for run, outdated in zip(runs, answers, strict=True) if outdated]


async def _writes_have_settled(run: Run, store: Store, settings: Settings) -> bool:
    by, until = f"batch {run.batch}", (run.ended or 0) + settings.timeouts.late_commit
    for write in run.unsettled or ():
        entry = await asyncio.to_thread(store.writes.find, write)
        if entry.state == "unknown" and needs_session(entry):
            return run.cause == "write_unknown"  # only a new run has a session to read it with
        while entry.state == "unknown":
            remaining = until - await asyncio.to_thread(store.now)
            entry = (await recheck_write(entry, store, settings, by, wait=False)).entry
            if entry.state == "unknown":
                if remaining <= 0 or run.cause == "maybe_done" or entry.lookup is None:
                    return False
                await asyncio.sleep(min(_POLL_SECONDS, remaining))
    return True


async def _checks_now_pass(run: Run, store: Store, settings: Settings) -> bool:
    try:
        task = await asyncio.to_thread(store.batches.task_of, run)
    except InputError:  # it has expired
        return False
    if task.writes and run.cause == "check_unavailable":
        return True
    checks = standalone_checks(task)
    # A new run would do a repeatable task again, and `setup` may undo what was done.
    if task.repeatable or task.setup or not checks or len(checks) < len(task.verify):
        return False
    if any(map(uses_session, task.verify)):  # which a run that could read them has waited for
        return run.cause == "check_unavailable"
    context = CheckContext.from_settings(task, settings)
    for check in checks.values():
        if (await look_up_record(check, context, wait=False)).answer != "present":
            return False
    return True
