"""One batch on this host: each run starts as an asyncio task once the queue lets it."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import replace

from deskfleet.agent import Budget
from deskfleet.approvals import Announcer
from deskfleet.errors import DeskfleetError
from deskfleet.fleet._attempts import Attempts
from deskfleet.fleet._breaker import Breaker
from deskfleet.fleet._herald import Herald
from deskfleet.fleet._queue import Held, Queue, Start, Wait
from deskfleet.fleet._room import Room
from deskfleet.fleet._stock import Stock
from deskfleet.fleet._threads import provide_threads
from deskfleet.fleet.preflight import Plan
from deskfleet.fleet.results import BatchResult
from deskfleet.fleet.resumption import budget_of, result_of, sole_runner
from deskfleet.fleet.retention import tidy
from deskfleet.monitoring import Monitor, Observer
from deskfleet.sandbox.pool import Pool
from deskfleet.settings import Settings
from deskfleet.store import Run, Store


class LocalScheduler:
    def __init__(
        self,
        plan: Plan,
        store: Store,
        settings: Settings,
        on_change: Callable[[Run], None],
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.batch = plan.resumes.batch.id if plan.resumes else store.batches.new_id()
        self._plan = plan
        self._spec = spec = plan.manifest.batch
        self._store = store
        self._settings = settings
        self._tell = tell
        announcer = Announcer.of(settings)
        self._pool = Pool(plan.backend, settings)
        self._attempts = Attempts(plan, self._pool, store, settings, on_change, announcer)
        self._herald = Herald(self.batch, spec.name, announcer, tell)
        self._breaker = Breaker(spec.breaker) if spec.breaker else None
        self._room = Room(settings, self.batch, spec.priority)
        self._queue = Queue(store, settings, self.batch, self._room)
        self._interrupted = False
        self._failure: DeskfleetError | None = None

    async def run(
        self, parallel: int, *, attended: bool = False, metrics: str | None = None
    ) -> BatchResult:
        """Returns when every sandbox is gone and every result is stored."""
        store, settings = self._store, self._settings
        parallel = min(parallel, self._spec.max_parallel or parallel)
        provide_threads(parallel)
        tidy(store, settings)
        with (
            sole_runner(settings.home, self.batch, self._spec.name),
            Monitor(settings, store, self.batch, metrics) as monitor,
        ):
            self._open(parallel)
            try:
                patience = math.inf if attended else settings.timeouts.held
                reason = await self._work(parallel, patience, monitor)
                result = self._close(reason)
            except DeskfleetError as error:
                await self._herald.ended(error.cause, {}, exit_code=2)
                raise
        await self._herald.ended(reason, result.counts, result.exit_code)
        tidy(store, settings)
        return result

    def interrupt(self, reason: str) -> None:
        """Start nothing more, and cut short what is running."""
        self._interrupted = True
        self._attempts.stop(reason)

    def _open(self, parallel: int) -> None:
        plan, batches = self._plan, self._store.batches
        if plan.resumes:
            batches.requeue(self.batch, plan.resumes.runs)
            self._store.holds.lift(self.batch)  # left by a runner that died
        else:
            batches.create(
                self.batch,
                plan.manifest,
                plan.backend.name,
                dry_run=plan.dry_run,
                submitter=plan.submitter,
            )
        count = len(plan.manifest.tasks)
        tasks = f"{count} task{'s' * (count != 1)}{' again' * bool(plan.resumes)}"
        self._tell(f"Batch {self.batch}: {tasks} on {plan.backend.name}, {parallel} at a time.")

    def _close(self, reason: str | None) -> BatchResult:
        self._store.batches.close(self.batch, reason)
        self._store.holds.lift(self.batch)
        result = result_of(self._store, self._settings.home, self.batch)
        return replace(result, interrupted=self._interrupted, fatal=self._attempts.fatal)

    async def _work(self, parallel: int, patience: float, monitor: Monitor) -> str | None:
        """Why the batch ended early, if it did."""
        going: set[asyncio.Task[None]] = set()
        reason = None
        with self._room:
            guards = [asyncio.create_task(each) for each in (self._watch(), self._keep_deadline())]
            stock = Stock(self._pool, self._store, self._room, monitor)
            try:
                reason = await self._dispatch(going, parallel, patience, stock)
            except DeskfleetError as error:
                self._fail(error)
            await stock.clear()
            await asyncio.to_thread(self._room.leave_line)
            await asyncio.gather(*going)
            await self._pool.empty()
            for guard in guards:
                guard.cancel()
        if self._failure:
            raise self._failure
        return self._attempts.stopped.reason if self._attempts.stopped else reason

    async def _dispatch(
        self, going: set[asyncio.Task[None]], parallel: int, patience: float, stock: Stock
    ) -> str | None:
        budget = budget_of(self._store.batches.find(self.batch))
        while True:
            if self._attempts.stopped or budget.exhausted:
                return budget.exhausted
            if self._attempts.throttled and await self._has_queued():
                await stock.refill({self.batch: self._plan}, len(self._pool))
                await _some_end(going, self._settings.timeouts.poll)
                continue
            step = await asyncio.to_thread(self._queue.next) if len(going) < parallel else None
            if isinstance(step, Held):
                if self._herald.held(step) >= patience and not going:
                    return step.reason
            elif step:
                self._herald.not_held()
            if isinstance(step, Start):
                going.add(asyncio.create_task(self._attempt(step, budget, stock.monitor)))
                continue
            if isinstance(step, Wait):
                self._herald.waiting(step)
            if not (step or going):
                return None
            await stock.refill({self.batch: self._plan}, parallel)
            await _some_end(going, self._settings.timeouts.poll)

    async def _has_queued(self) -> bool:
        return bool(await asyncio.to_thread(self._store.batches.first_queued, self.batch))

    async def _attempt(self, start: Start, budget: Budget, monitor: Observer) -> None:
        try:
            run = await self._attempts.make(start.run, start.task, budget, monitor)
            if run and self._breaker and (why := self._breaker.trips(run.status)):
                await asyncio.to_thread(self._store.holds.put, self.batch, "the breaker", why)
        except DeskfleetError as error:
            self._fail(error)
        finally:
            wants_more = not (self._attempts.stopped or budget.exhausted)
            await asyncio.to_thread(self._queue.done, start, wants_more=wants_more)

    async def _watch(self) -> None:
        """A kill must also reach a run that is booting, or checking, and so has no keeper."""
        try:
            while True:
                await asyncio.sleep(self._settings.timeouts.poll)
                await asyncio.to_thread(self._room.renew)
                for run in await asyncio.to_thread(self._store.runs.running, self.batch):
                    self._attempts.heed(run)
        except DeskfleetError as error:
            self._fail(error)

    async def _keep_deadline(self) -> None:
        if seconds := self._spec.deadline:
            await asyncio.sleep(seconds)
            self._attempts.stop(f"out of time (batch.deadline is {seconds:g})")

    def _fail(self, error: DeskfleetError) -> None:
        """Without its store a batch can be neither watched nor killed, so it does not go on."""
        self._failure = self._failure or error
        self._attempts.stop(error.cause)


async def _some_end(going: set[asyncio.Task[None]], poll: float) -> None:
    """Waits for one poll at most. Only this drops a task, so a retry is never overlooked."""
    if not going:
        await asyncio.sleep(poll)
        return
    ended, _ = await asyncio.wait(going, timeout=poll, return_when=asyncio.FIRST_COMPLETED)
    going.difference_update(ended)
    for each in ended:
        each.result()
