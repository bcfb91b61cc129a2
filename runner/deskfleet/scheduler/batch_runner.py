"""Runs a batch's claimed tasks in this process: starts attempts, stops them, and retries."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Self

from deskfleet.agent import AttemptContext, AttemptResult, BatchContext, pool_key, run_attempt
from deskfleet.errors import AccountError, DeskfleetError
from deskfleet.logins import Logins, RunLogin
from deskfleet.manifest import Task
from deskfleet.routines import BatchRoutines
from deskfleet.scheduler.breaker import Breaker, FinishedRun
from deskfleet.scheduler.dispatcher import Assignment
from deskfleet.scheduler.limits import batch_budget, deadline_message
from deskfleet.scheduler.preflight import BatchPlan
from deskfleet.scheduler.resources import SharedResources
from deskfleet.scheduler.run_tracker import Interruption, RequeueReason, RunTracker
from deskfleet.scheduler.sign_in import BatchSignIns
from deskfleet.store import Batch, Run

_HAVE_OWN_TRIES = ("login_failed", "session_expired")
"""The causes to which `retry` adds none, since more sign-ins could lock the account."""


class BatchRunner:
    """One batch in one process, under `deskfleet run` and on a worker alike.

    It is opened before the batch's first task in this process and closed after its last. It owns
    the `BatchContext` that every attempt is given, so whatever a batch's attempts share is set up
    in `open`, and torn down by the context's `cleanup`.
    """

    def __init__(
        self,
        batch: Batch,
        plan: BatchPlan,
        resources: SharedResources,
        on_change: Callable[[Run], None],
        *,
        elapsed: float = 0,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`elapsed` is how many seconds of the batch's deadline are already used up."""
        self.context = BatchContext(batch.id, batch_budget(batch), plan.dry_run)
        self.interruption: Interruption | None = None
        self.fatal: DeskfleetError | None = None
        """The fault that stopped the whole batch, since every task would meet it."""
        self.sign_ins = BatchSignIns(batch, self, resources)
        self.logins = Logins(resources.store, resources.settings, self.sign_ins, batch.id)
        self.routines = BatchRoutines(resources.store, batch.id, notify)
        self._batch = batch
        self._plan = plan
        self._resources = resources
        self._on_change = on_change
        self._elapsed = elapsed
        self._breaker = Breaker(plan.manifest.batch, resources.settings.outage)
        self._trackers: dict[str, RunTracker] = {}

    async def open(self) -> None:
        self.context.cleanup.push_async_callback(self.logins.close)
        if deadline := self._batch.deadline:
            loop, why = asyncio.get_running_loop(), deadline_message(deadline)
            timer = loop.call_later(deadline - self._elapsed, self.stop, why)
            self.context.cleanup.callback(timer.cancel)

    async def close(self) -> None:
        await self.context.cleanup.aclose()

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def running(self) -> int:
        """How many tasks are running. A login's run never outlasts the last that waits for it."""
        return sum(not each.run.login for each in self._trackers.values())

    @property
    def keepers(self) -> list[str]:
        """The addresses of the running attempts' keepers."""
        return [each.progress.keeper for each in self._trackers.values() if each.progress.keeper]

    @property
    def stop_reason(self) -> str | None:
        """Why no more tasks may start: the batch was interrupted, or its budget is spent."""
        if self.interruption:
            return self.interruption.reason
        return self.context.budget.exhausted_reason

    def stop(self, reason: str, *, hand_over: bool = False) -> None:
        """Interrupts every attempt, and any that starts later. The first reason stands."""
        self.interruption = self.interruption or Interruption(reason, hand_over)
        for tracker in self._trackers.values():
            tracker.interrupt(self.interruption)

    async def apply_kills(self) -> None:
        """Stops the attempts that have been killed in the database. Call it often.

        A kill must also reach a run that is booting or checking, and so has no keeper to tell.
        """
        if not (trackers := dict(self._trackers)):
            return
        rows = await asyncio.to_thread(self._resources.store.runs.unfinished, list(trackers))
        for run in rows:
            trackers.pop(run.id).apply_kill(run.kill_order)
        for ended in trackers.values():
            if ended.run.worker:
                ended.interrupt(Interruption("the database no longer counts it as this worker's"))

    async def run(self, assignment: Assignment) -> DeskfleetError | None:
        """Runs one attempt, stores its result, and queues the task again if that is due.

        Returns the fault, if the attempt met one that every task would meet here.
        """
        task = assignment.task
        with self.open_attempt(assignment.run, task) as (tracker, context):
            context = await self.routines.prepare(context)
            async with self._login_for(assignment, tracker) as login:
                result = await run_attempt(self._plan.adapt(replace(context, login=login)))
                if login and result.cause_kind != "system":
                    login.note_progress()
            await self.routines.record(context, result)
            if fatal := None if tracker.interruption else result.fatal:
                self._stop_for_fatal(tracker, fatal)
            requeue = await self._requeue_reason(tracker, task, result, login)
            ended = await tracker.finish(result, requeue)
        if requeue == "wait" and not ended.killed_by:
            ended = replace(ended, status="queued")  # to the operator, the task only waits
        if not fatal:
            self.report(ended)
        if self.sign_ins.fault:
            raise self.sign_ins.fault
        return fatal

    @contextmanager
    def open_attempt(self, run: Run, task: Task) -> Iterator[tuple[RunTracker, AttemptContext]]:
        """Makes an attempt's context. For the block, kills and interruptions reach its tracker."""
        resources = self._resources
        home = resources.settings.home
        tracker = RunTracker(resources.store, run, self.context.budget, self.report, home)
        if self.interruption:
            tracker.interrupt(self.interruption)
        context = self._attempt_context(task, tracker)
        self._trackers[run.id], tracker.spare = tracker, context.spare
        try:
            yield tracker, context
        finally:
            del self._trackers[run.id]
            if context.spare:
                context.spare.discard()

    def report(self, run: Run) -> None:
        if not self.fatal:  # which is reported once, and not for each run that it stopped
            self._on_change(run)

    @asynccontextmanager
    async def _login_for(
        self, assignment: Assignment, tracker: RunTracker
    ) -> AsyncIterator[RunLogin | None]:
        if not (login := assignment.task.login):
            yield None
            return
        state = await asyncio.to_thread(self._resources.store.breakers.state, self._batch.id)
        expiries = state.expiries.get(assignment.run.position, 0)
        async with self.logins.source(login, assignment.account, tracker, expiries) as source:
            yield source

    def _attempt_context(self, task: Task, tracker: RunTracker) -> AttemptContext:
        resources, image = self._resources, self._plan.images[task.image.name]
        is_login = bool(tracker.run.login)
        return AttemptContext(
            batch=self.context,
            run=tracker.run.id,
            task=task,
            image=image,
            pool=resources.pool,
            spare=resources.pool.take(pool_key(task, image, signs_in=is_login)),
            settings=resources.settings,
            store=resources.store,
            tracker=tracker,
            progress=tracker.progress,
            throttle=resources.throttles[task.model.provider],
            webhooks=resources.webhooks,
            on_event=resources.monitor.event_listener(is_login=is_login),
            program=self._plan.program,
        )

    def _stop_for_fatal(self, tracker: RunTracker, fatal: DeskfleetError) -> None:
        """A worker only hands the task over, since another may have an account that works."""
        what = "the model's account" if isinstance(fatal, AccountError) else "its login"
        if tracker.run.worker:
            reason = f"the worker was stopped by a fault in {what}"
            tracker.interrupt(Interruption(reason, hand_over=True))
        else:
            self.fatal = fatal
            self.stop(f"the batch was stopped by a fault in {what}")

    async def _requeue_reason(
        self, tracker: RunTracker, task: Task, result: AttemptResult, login: RunLogin | None
    ) -> RequeueReason | None:
        """Decides whether the task runs again, and gives the result to the breaker.

        That is done before the run ends, so that no run starts between its end and a pause.
        """
        run = tracker.run
        if tracker.interruption:
            if self.fatal and not tracker.progress.sent_input:  # so nothing of the task was tried
                return "hand-over" if result.status in ("interrupted", "error") else None
            cut_short = result.status in ("interrupted", "unknown", "error")
            return "hand-over" if tracker.interruption.hand_over and cut_short else None
        may_repeat = result.may_retry and not self.context.budget.exhausted_reason
        will_retry = (
            may_repeat
            and result.status in task.retry.on
            and run.retries < task.retry.times
            and result.cause not in _HAVE_OWN_TRIES
        )
        may_requeue = may_repeat and not self._plan.program
        lacked_session = bool(login and login.was_refused) and not self._plan.program
        finished = FinishedRun(run, task, result, may_requeue, will_retry, lacked_session)
        record = partial(self._breaker.record, finished)
        if await asyncio.to_thread(self._resources.store.breakers.change, run.batch, record):
            return "wait"
        return "retry" if will_retry else None
