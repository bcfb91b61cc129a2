"""Runs one batch on this host, as `deskfleet run` does: each claimed task is an asyncio task."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any

from deskfleet.approvals import WebhookSender
from deskfleet.errors import DeskfleetError
from deskfleet.monitoring import BatchMonitor
from deskfleet.operations.retention import sweep
from deskfleet.routines import open_routines
from deskfleet.sandbox.pool import Pool
from deskfleet.scheduler.admission import AdmissionControl
from deskfleet.scheduler.batch_runner import BatchRunner
from deskfleet.scheduler.dispatcher import RATE_LIMITED, Assignment, Dispatcher, Paused, Waiting
from deskfleet.scheduler.late_commits import LateCommits
from deskfleet.scheduler.limits import PauseTimeout
from deskfleet.scheduler.locks import batch_lock
from deskfleet.scheduler.notifier import BatchNotifier
from deskfleet.scheduler.pool_filler import PoolFiller
from deskfleet.scheduler.preflight import BatchPlan, unattended_approval_warning
from deskfleet.scheduler.resources import SharedResources, size_thread_pool
from deskfleet.scheduler.results import BatchOutcome, load_batch_outcome
from deskfleet.settings import Settings
from deskfleet.status import ExitCode
from deskfleet.store import DatabaseWait, Run, Store
from deskfleet.util.aio import entered_in_thread, finish_in_thread, first_of


class LocalScheduler:
    """Stores a batch, runs it to its end on this host, and closes it."""

    def __init__(
        self,
        plan: BatchPlan,
        store: Store,
        settings: Settings,
        on_change: Callable[[Run], None] = lambda _: None,
        notify: Callable[[str], None] = lambda _: None,
        on_stored: Callable[[str], None] = lambda _: None,
        has_turn: Callable[[], bool] = lambda: True,
    ) -> None:
        """`on_change` gets each run's row as it changes, and `notify` lines for the operator.

        `on_stored` gets the batch's id once the batch is in the database. No task starts until
        `has_turn` is true.
        """
        self.batch = plan.resumes.batch.id if plan.resumes else plan.batch or store.batches.new_id()
        self._plan = plan
        self._spec = plan.manifest.batch
        self._store = store
        self._settings = settings
        self._on_change = on_change
        self._notify = notify
        self._on_stored = on_stored
        self._has_turn = has_turn
        self._webhooks = WebhookSender.from_settings(settings)
        self._notifier = BatchNotifier(self.batch, self._spec.name, self._webhooks, notify)
        self._database_wait = DatabaseWait(settings.timeouts.held)
        self._runner: BatchRunner | None = None
        self._interrupt_reason: str | None = None

    async def run(
        self, parallel: int, *, attended: bool = False, metrics: str | None = None
    ) -> BatchOutcome:
        """Returns when every sandbox is gone and every result is stored.

        An `attended` batch has a person at its terminal, so a pause never times out.
        """
        store, settings = self._store, self._settings
        parallel = min(parallel, self._spec.max_parallel or parallel)
        size_thread_pool(parallel)
        with self._database_wait:
            await finish_in_thread(sweep, store, settings)
            async with (
                entered_in_thread(batch_lock(settings.home, self.batch, self._spec.name)),
                entered_in_thread(
                    await asyncio.to_thread(BatchMonitor, settings, store, self.batch, metrics)
                ) as monitor,
            ):
                await finish_in_thread(self._store_batch)
                self._on_stored(self.batch)
                await self._announce_start(parallel, attended)
                try:
                    await self._wait_for_turn()
                    reason = await self._run_tasks(parallel, attended, monitor)
                    outcome = await finish_in_thread(self._close_batch, reason)
                except DeskfleetError as error:
                    await self._notifier.ended(error.cause, {}, ExitCode.ERROR)
                    raise
            await self._notifier.ended(reason, outcome.counts, outcome.exit_code)
            await finish_in_thread(sweep, store, settings)
        return outcome

    def interrupt(self, reason: str) -> None:
        """Starts nothing more, and cuts short what is running."""
        self._interrupt_reason = self._interrupt_reason or reason
        self._database_wait.end()
        if self._runner:
            self._runner.stop(reason)

    def _store_batch(self) -> None:
        plan, store = self._plan, self._store
        if plan.resumes:
            store.batches.requeue(self.batch, plan.resumes.runs, again=plan.resumes.again)
            store.pauses.lift(self.batch)  # left by a runner that died
            store.breakers.reset(self.batch)
        else:
            open_routines(store, self.batch, plan.routines)
            store.batches.create(
                self.batch,
                plan.manifest,
                plan.backend.name,
                dry_run=plan.dry_run,
                submitter=plan.submitter,
            )

    async def _announce_start(self, parallel: int, attended: bool) -> None:
        plan = self._plan
        count = len(plan.manifest.tasks)
        tasks = f"{count} task{'s' * (count != 1)}{' again' * bool(plan.resumes)}"
        self._notify(f"Batch {self.batch}: {tasks} on {plan.backend.name}, {parallel} at a time.")
        asking = () if attended else plan.manifest.tasks
        if warning := await asyncio.to_thread(unattended_approval_warning, asking, self._settings):
            self._notify(warning)

    async def _wait_for_turn(self) -> None:
        """Also returns when the batch is interrupted, or a kill has left nothing queued."""
        while not (self._has_turn() or self._interrupt_reason):
            await asyncio.sleep(self._settings.timeouts.poll)
            if not await asyncio.to_thread(self._store.queue.first, self.batch):
                return

    async def _run_tasks(self, parallel: int, attended: bool, monitor: BatchMonitor) -> str | None:
        """Returns why the batch ended early, if it did."""
        plan, store, settings = self._plan, self._store, self._settings
        admission = AdmissionControl(settings, self.batch, self._spec.priority)
        pool = Pool(plan.backend, settings)
        resources = SharedResources(store, settings, pool, admission, monitor, self._webhooks)
        batch = await asyncio.to_thread(store.batches.find, self.batch)
        runner = BatchRunner(batch, plan, resources, self._on_change, notify=self._notify)
        self._runner = runner
        if self._interrupt_reason:
            runner.stop(self._interrupt_reason)
        timeout = math.inf if attended else settings.timeouts.held
        loop = _DispatchLoop(self.batch, plan, runner, resources, self._notifier, parallel, timeout)
        async with entered_in_thread(admission), runner:
            return await loop.run()

    def _close_batch(self, reason: str | None) -> BatchOutcome:
        self._store.batches.close(self.batch, reason)
        self._store.pauses.lift(self.batch)
        return replace(
            load_batch_outcome(self._store, self._settings.home, self.batch),
            interrupted=self._interrupt_reason is not None,
            fatal=self._runner.fatal if self._runner else None,
        )


class _DispatchLoop:
    """Keeps up to `parallel` tasks running until the queue is empty or the batch must stop."""

    def __init__(
        self,
        batch: str,
        plan: BatchPlan,
        runner: BatchRunner,
        resources: SharedResources,
        notifier: BatchNotifier,
        parallel: int,
        pause_timeout: float,
    ) -> None:
        store, settings = resources.store, resources.settings
        self._batch = batch
        self._plans = {batch: plan}
        self._runner = runner
        self._resources = resources
        self._notifier = notifier
        self._parallel = parallel
        self._timeouts = settings.timeouts
        self._dispatcher = Dispatcher(store, settings, resources.admission)
        self._pool_filler = PoolFiller(resources)
        self._late_commits = LateCommits(store, settings, batch)
        self._pause_timeout = PauseTimeout(pause_timeout, notifier)
        self._attempts: set[asyncio.Task[None]] = set()
        self._failure: DeskfleetError | None = None

    async def run(self) -> str | None:
        """Returns why the batch ended early, if it did, once every sandbox is gone."""
        watchers = [
            asyncio.create_task(each) for each in (self._poll_kills(), self._renew_reservations())
        ]
        reason = None
        try:
            reason = await self._dispatch()
        except DeskfleetError as error:
            self._fail(error)
        await self._pool_filler.clear()
        await asyncio.to_thread(self._resources.admission.stop_waiting)
        await asyncio.gather(*self._attempts)
        await self._resources.pool.drain()
        for watcher in watchers:
            watcher.cancel()
        if self._failure:
            raise self._failure
        return self._runner.stop_reason if self._runner.interruption else reason

    async def _dispatch(self) -> str | None:
        while not (reason := self._runner.stop_reason):
            step, idle = await self._next_step(), not self._attempts
            match step:
                case Assignment():
                    self._pause_timeout.observe(None)
                    self._attempts.add(asyncio.create_task(self._run_attempt(step)))
                    continue
                case Paused():
                    self._pause_timeout.observe(step)
                    timed_out = self._pause_timeout.should_end(self._late_commits, idle=idle)
                    if await self._unless_interrupted(timed_out):
                        return step.reason
                case Waiting() if step == RATE_LIMITED:  # which says nothing of a pause
                    self._notifier.waiting(step)
                case Waiting():
                    self._pause_timeout.observe(step)
                case None if idle:
                    if not await self._unless_interrupted(self._late_commits.requeue()):
                        return None
            # The pool does not grow for tasks that a rate limit keeps from starting.
            spares = len(self._resources.pool) if step == RATE_LIMITED else self._parallel
            await self._pool_filler.refill(self._plans, spares)
            await self._wait_for_an_attempt()
        return reason

    async def _next_step(self) -> Assignment | Waiting | Paused | None:
        """None if nothing is queued, or every slot is taken."""
        if self._resources.rate_limited:
            queued = await asyncio.to_thread(self._resources.store.queue.first, self._batch)
            if queued:
                return RATE_LIMITED
        if len(self._attempts) >= self._parallel:
            return None
        return await asyncio.to_thread(self._dispatcher.claim_next_task, self._batch)

    async def _run_attempt(self, assignment: Assignment) -> None:
        try:
            await self._runner.run(assignment)
        except DeskfleetError as error:
            self._fail(error)
        finally:
            wants_more = not self._runner.stop_reason
            await asyncio.to_thread(self._dispatcher.release, assignment, wants_more=wants_more)

    async def _wait_for_an_attempt(self) -> None:
        """Waits for one poll at most. Only this forgets an attempt, so no retry is overlooked."""
        if not self._attempts:
            await asyncio.sleep(self._timeouts.poll)
            return
        ended, self._attempts = await asyncio.wait(
            self._attempts, timeout=self._timeouts.poll, return_when=asyncio.FIRST_COMPLETED
        )
        for attempt in ended:
            attempt.result()

    async def _unless_interrupted(self, check: Coroutine[Any, Any, bool]) -> bool:
        """The result of a slow check, or False as soon as the batch is interrupted."""

        async def interrupted() -> bool:
            while not self._runner.interruption:  # noqa: ASYNC110
                await asyncio.sleep(self._timeouts.poll)
            return False

        return await first_of(check, interrupted())

    async def _poll_kills(self) -> None:
        try:
            while True:
                await asyncio.sleep(self._timeouts.poll)
                await self._runner.apply_kills()
        except DeskfleetError as error:
            self._fail(error)

    async def _renew_reservations(self) -> None:
        """Apart from `_poll_kills`, so the batch keeps its room while the database stalls."""
        while True:
            await asyncio.sleep(self._timeouts.lease / 8)
            await asyncio.to_thread(self._resources.admission.renew)

    def _fail(self, error: DeskfleetError) -> None:
        """Without its database a batch can be neither watched nor killed, so it stops."""
        self._failure = self._failure or error
        self._runner.stop(error.cause)
