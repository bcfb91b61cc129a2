"""The `run_next_task` activity: a free slot, in which this worker claims one task and runs it."""

import asyncio
from collections.abc import Callable

from deskfleet.fleet.submitted_batch import FINISHED, SubmittedBatch, load_progress, open_batches
from deskfleet.fleet.temporal import BatchProgress, RetryLater, SubmissionId
from deskfleet.fleet.worker._dispatcher import UnpackError, WorkerDispatcher
from deskfleet.fleet.worker._lease import WorkerLease
from deskfleet.fleet.worker._preflight import WorkerPreflight
from deskfleet.sandbox.keeper_client import kill_sandbox
from deskfleet.scheduler.batch_runner import BatchRunner
from deskfleet.scheduler.dispatcher import RATE_LIMITED, Assignment, find_blocker
from deskfleet.scheduler.pool_filler import PoolFiller, Shard
from deskfleet.scheduler.preflight import BatchPlan
from deskfleet.scheduler.resources import SharedResources
from deskfleet.store import DatabaseWait, Run


class TaskActivity:
    """Runs tasks in this worker's slots, with one `BatchRunner` for each batch."""

    def __init__(
        self,
        resources: SharedResources,
        lease: WorkerLease,
        preflight: WorkerPreflight,
        notify: Callable[[str], None],
    ) -> None:
        self._resources = resources
        self._store = resources.store
        self._settings = resources.settings
        self._lease = lease
        self._preflight = preflight
        self._notify = notify
        self._dispatcher = WorkerDispatcher(self._store, self._settings, resources.admission, lease)
        self._pool_filler = PoolFiller(resources)
        self._runners: dict[SubmissionId, BatchRunner] = {}
        self._busy_slots: set[asyncio.Task[Assignment | None]] = set()
        self._claiming = asyncio.Lock()
        """Held to claim a task, to open or close a runner, and to refill the pool."""
        self._was_rate_limited = False

    @property
    def is_idle(self) -> bool:
        """No slot has a run, or is about to claim one."""
        return not self._busy_slots

    def has_capacity(self) -> bool:
        rate_limited = self._resources.rate_limited
        if rate_limited and not self._was_rate_limited:
            self._notify(f"Waiting for {RATE_LIMITED.what}.")
        self._was_rate_limited = rate_limited
        return not rate_limited and self._dispatcher.has_capacity()

    async def run_next_task(self, submission: SubmissionId) -> BatchProgress:
        """Raises RetryLater if a task could start, but not on this worker."""
        store, settings = self._store, self._settings
        submitted = await SubmittedBatch.current(store, settings, submission)
        if not submitted or submitted.stop_reason:
            return FINISHED
        if await asyncio.to_thread(find_blocker, store, submission.batch):
            return await asyncio.to_thread(submitted.progress)
        plan = await self._preflight.plan(submitted)
        has_run = plan is not None and await self._use_slot(submitted, plan)
        progress = await load_progress(store, settings, submission)
        if progress.demand and not has_run:
            raise RetryLater
        return progress

    async def apply_stop_orders(self) -> None:
        """Applies kills, and the stopping of a batch, from whichever host they came."""
        for id_, runner in list(self._runners.items()):
            if runner.running:
                await runner.apply_kills()
                stored = await asyncio.to_thread(self._store.submissions.get, id_.batch)
                if stored and stored.stopped:
                    runner.stop(stored.stopped)

    async def close_ended_batches(self) -> None:
        for id_, runner in list(self._runners.items()):
            if not await SubmittedBatch.current(self._store, self._settings, id_):
                async with self._claiming:
                    if not runner.running and self._runners.get(id_) is runner:
                        del self._runners[id_]
                        await runner.close()

    async def refill_pool(self) -> None:
        """The pool grows only while every slot is busy. Until then, a task is just claimed."""
        worker, plans = self._lease.accepting, self._preflight.plans
        running = sum(runner.running for runner in self._runners.values())
        limit = worker.slots if worker and running >= worker.slots else len(self._resources.pool)
        if worker and plans and limit:
            shard = await asyncio.to_thread(self._shard, worker.name)
            async with self._claiming:
                await self._pool_filler.refill(plans, limit, shard)
        if not (plans and self._lease.accepting):
            await self._pool_filler.clear()

    async def stop_all(self, reason: str) -> None:
        """Hands every run over to other workers, and returns when every sandbox is gone.

        The keepers are told directly, since an attempt may be waiting for the database.
        """
        keepers = [keeper for runner in self._runners.values() for keeper in runner.keepers]
        for runner in self._runners.values():
            runner.stop(reason, hand_over=True)
        await self._pool_filler.clear()
        timeout = self._settings.timeouts.teardown
        kills = (asyncio.to_thread(kill_sandbox, keeper, timeout) for keeper in keepers)
        await asyncio.gather(*kills, return_exceptions=True)
        if self._busy_slots:
            await asyncio.wait(self._busy_slots)
        await self._resources.pool.drain()
        while self._runners:
            await self._runners.popitem()[1].close()

    async def _use_slot(self, submitted: SubmittedBatch, plan: BatchPlan) -> bool:
        """Runs one task, or one after another as a one-session account. False if it ran none."""
        store, settings, id_ = self._store, self._settings, submitted.id
        has_run = False
        while ran := await self._run_shielded(submitted, plan):
            has_run = True
            if not ran.task.login or id_ in self._preflight.refused:
                break
            current = await SubmittedBatch.current(store, settings, id_)
            if current is None or not await asyncio.to_thread(self._keeps_slot, current, ran):
                break
            submitted = current
        return has_run

    def _keeps_slot(self, submitted: SubmittedBatch, ran: Assignment) -> bool:
        """Temporal would offer the slot to workers that cannot sign in, one after another.

        So the account's holder keeps it, unless a batch that is as urgent wants one.
        """
        account = ran.run.account
        if not account or submitted.stop_reason or not self.has_capacity():
            return False
        return self._store.accounts.uses([account])[account].one_session and not any(
            other.id != submitted.id
            and other.spec.priority >= submitted.spec.priority
            and other.progress().demand
            for other in open_batches(self._store, self._settings)
        )

    async def _run_shielded(self, submitted: SubmittedBatch, plan: BatchPlan) -> Assignment | None:
        """A run outlives its activity, which is cancelled when the workflow continues as new."""
        slot = asyncio.create_task(self._claim_and_run(submitted, plan))
        self._busy_slots.add(slot)
        slot.add_done_callback(self._busy_slots.discard)
        try:
            return await asyncio.shield(slot)
        except asyncio.CancelledError:
            await asyncio.wait([slot])
            raise

    async def _claim_and_run(self, submitted: SubmittedBatch, plan: BatchPlan) -> Assignment | None:
        """Returns the task that was run, if one was."""
        batch = submitted.batch
        try:
            async with self._claiming:
                runner = await self._runner_for(submitted, plan)
                runner.context.budget.sync_totals(batch.tokens, batch.usd)
                if spent := runner.context.budget.exhausted_reason:
                    await asyncio.to_thread(_stop_once_idle, submitted, spent)
                    return None
                claimed = await asyncio.to_thread(self._dispatcher.claim_next_task, batch.id)
        except UnpackError as error:
            await self._preflight.refuse(submitted, error.cause)
            return None
        if not isinstance(claimed, Assignment):
            return None
        try:
            if not self._lease.covers(claimed.run):
                runner.stop("its worker was leaving", hand_over=True)
            with DatabaseWait(self._settings.fleet.lease):
                fatal = await runner.run(claimed)
        except Exception:
            self._lease.give_up("it could not record how a run ended")
            raise
        finally:
            await asyncio.to_thread(self._dispatcher.release, claimed)
        if fatal:
            await self._preflight.refuse(submitted, " ".join(str(fatal).splitlines()))
        return claimed

    async def _runner_for(self, submitted: SubmittedBatch, plan: BatchPlan) -> BatchRunner:
        if not (runner := self._runners.get(submitted.id)):
            elapsed = await asyncio.to_thread(self._store.now) - submitted.submission.since
            runner = BatchRunner(
                submitted.batch,
                plan,
                self._resources,
                self._report,
                elapsed=elapsed,
                notify=lambda line: self._notify(f"{submitted.batch.id}: {line}"),
            )
            await runner.open()
            self._runners[submitted.id] = runner
        return runner

    def _shard(self, name: str) -> Shard:
        others = [
            worker.name
            for worker in self._store.workers.list_all()
            if worker.alive and not worker.draining and worker.name != name
        ]
        return Shard(index=sum(other < name for other in others), count=len(others) + 1)

    def _report(self, run: Run) -> None:
        if run.ended:
            outcome = "is queued again" if run.status == "queued" else f"ended {run.status}"
            self._notify(f"Run {run.id} of {run.batch} {outcome}.")


def _stop_once_idle(submitted: SubmittedBatch, reason: str) -> None:
    """Ends a batch whose budget is spent by this worker's count, but not by the database's.

    The difference is the estimated cost of unanswered requests, which is never stored.
    """
    if not submitted.count("running"):
        submitted.stop(reason)
