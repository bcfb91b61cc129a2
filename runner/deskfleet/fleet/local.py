"""One batch on this host, from a plain pool of asyncio tasks."""

import asyncio
from collections import defaultdict
from collections.abc import Callable

from deskfleet.agent import Budget, Ending, Job, Progress, first_of, run_attempt
from deskfleet.approvals import Announcer
from deskfleet.errors import DeskfleetError
from deskfleet.fleet._supervisor import StoreSupervisor
from deskfleet.fleet.ownership import owning
from deskfleet.fleet.preflight import Plan
from deskfleet.fleet.results import BatchResult, RunResult
from deskfleet.fleet.retention import tidy
from deskfleet.providers import Throttle
from deskfleet.settings import Settings
from deskfleet.store import Run, Store

_POLL_SECONDS = 0.2


class LocalScheduler:
    def __init__(
        self, plan: Plan, store: Store, settings: Settings, on_change: Callable[[Run], None]
    ) -> None:
        self.batch = store.batches.new_id()
        self._plan = plan
        self._store = store
        self._settings = settings
        self._on_change = on_change
        self._live: dict[str, StoreSupervisor] = {}
        self._stopped: Ending | None = None
        self._stopping = asyncio.Event()
        self._failure: DeskfleetError | None = None
        self._fatal: DeskfleetError | None = None
        self._budget = Budget(plan.manifest.batch.limits, "batch.limits")
        self._throttles: defaultdict[str, Throttle] = defaultdict(Throttle)
        self._retried: list[RunResult] = []
        self._announcer = Announcer(settings.webhook)

    async def run(self, parallel: int) -> BatchResult:
        """Returns when every sandbox is gone and every result is stored."""
        plan, store, home = self._plan, self._store, self._settings.home
        tidy(store, self._settings)
        with owning(home, self.batch):
            store.batches.create(self.batch, plan.manifest, plan.backend.name)
            watcher = asyncio.create_task(self._watch())
            workers = min(parallel, len(plan.manifest.tasks))
            await asyncio.gather(*(self._work() for _ in range(workers)))
            watcher.cancel()
            await self._announcer.close()
            if self._failure:
                raise self._failure
            reason = self._stopped.reason if self._stopped else self._budget.exhausted
            store.batches.close(self.batch, reason)
            runs = tuple(RunResult.of(run, home) for run in store.runs.latest(self.batch))
        tidy(store, self._settings)
        stopped = self._stopped is not None
        return BatchResult(self.batch, runs, stopped, self._fatal, tuple(self._retried))

    def interrupt(self, reason: str) -> None:
        """Start nothing more, and cut short what is running."""
        self._stopped = self._stopped or Ending("interrupted", reason)
        self._stopping.set()
        for supervisor in self._live.values():
            supervisor.stop(self._stopped)

    async def _work(self) -> None:
        try:
            while await self._may_start() and (
                run := await asyncio.to_thread(self._store.runs.claim, self.batch)
            ):
                await self._attempt(run)
        except DeskfleetError as error:
            self._fail(error)

    async def _may_start(self) -> bool:
        for throttle in list(self._throttles.values()):
            await first_of(throttle.room(), self._stopping.wait())
        return not (self._stopped or self._budget.exhausted)

    async def _attempt(self, run: Run) -> None:
        task = await asyncio.to_thread(self._store.batches.task_of, run)
        supervisor = self._live[run.id] = StoreSupervisor(self._store, run, self._changed)
        if self._stopped:
            supervisor.stop(self._stopped)
        job = Job(
            batch=self.batch,
            run=run.id,
            task=task,
            image=self._plan.images[task.image.name],
            backend=self._plan.backend,
            settings=self._settings,
            store=self._store,
            supervisor=supervisor,
            progress=Progress(),
            batch_budget=self._budget,
            throttle=self._throttles[task.model.provider],
            announcer=self._announcer,
            dry_run=self._plan.dry_run,
        )
        try:
            ending = await run_attempt(job)
            if ending.fatal and not self._stopped:
                self._fatal = ending.fatal
                self.interrupt("the batch was stopped by a fault in the model's account")
            run = await supervisor.finish(ending, job.progress)
        finally:
            del self._live[run.id]
        if (
            self._stopped
            or run.killed_by
            or not task.retry.times
            or run.status not in task.retry.on
        ):
            return
        if await asyncio.to_thread(self._store.batches.retry, run, 1 + task.retry.times):
            self._retried.append(RunResult.of(run, self._settings.home))

    def _changed(self, run: Run) -> None:
        if self._fatal is None:  # it is told once, and not for each run that met it
            self._on_change(run)

    async def _watch(self) -> None:
        """A kill must also reach a run that is booting, or checking, and so has no keeper."""
        try:
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                for run in await asyncio.to_thread(self._store.runs.running, self.batch):
                    if supervisor := self._live.get(run.id):
                        supervisor.heed(run)
        except DeskfleetError as error:
            self._fail(error)

    def _fail(self, error: DeskfleetError) -> None:
        """Without its store a batch can be neither watched nor killed, so it does not go on."""
        self._failure = self._failure or error
        self.interrupt(error.cause)
