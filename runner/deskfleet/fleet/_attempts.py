"""The attempts that one runner has going: starting them, stopping them, and trying again."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from deskfleet.agent import Budget, Ending, Job, Progress, run_attempt
from deskfleet.approvals import Announcer
from deskfleet.errors import DeskfleetError
from deskfleet.fleet._supervisor import StoreSupervisor
from deskfleet.fleet.preflight import Plan
from deskfleet.manifest import Task
from deskfleet.monitoring import Monitor
from deskfleet.providers import Throttle
from deskfleet.settings import Settings
from deskfleet.store import Run, Store


@dataclass
class Attempts:
    plan: Plan
    store: Store
    settings: Settings
    on_change: Callable[[Run], None]
    announcer: Announcer
    stopped: Ending | None = None
    fatal: DeskfleetError | None = None
    """A fault that every task would meet."""
    _live: dict[str, StoreSupervisor] = field(default_factory=dict)
    _throttles: defaultdict[str, Throttle] = field(default_factory=lambda: defaultdict(Throttle))
    _tries: Counter[str] = field(default_factory=Counter)

    def stop(self, reason: str) -> None:
        """The first reason stands."""
        self.stopped = self.stopped or Ending("interrupted", reason)
        for supervisor in self._live.values():
            supervisor.stop(self.stopped)

    def heed(self, run: Run) -> None:
        if supervisor := self._live.get(run.id):
            supervisor.heed(run)

    @property
    def throttled(self) -> bool:
        return any(throttle.congested for throttle in self._throttles.values())

    async def make(self, run: Run, task: Task, budget: Budget, monitor: Monitor) -> Run | None:
        """The task's result, or None if it has been queued for another try."""
        supervisor = self._live[run.id] = StoreSupervisor(self.store, run, self._changed)
        if self.stopped:
            supervisor.stop(self.stopped)
        job = Job(
            batch=run.batch,
            run=run.id,
            task=task,
            image=self.plan.images[task.image.name],
            backend=self.plan.backend,
            settings=self.settings,
            store=self.store,
            supervisor=supervisor,
            progress=Progress(),
            batch_budget=budget,
            throttle=self._throttles[task.model.provider],
            announcer=self.announcer,
            dry_run=self.plan.dry_run,
            watch=monitor.watcher(),
        )
        try:
            ending = await run_attempt(job)
            if ending.fatal and not self.stopped:
                self.fatal = ending.fatal
                self.stop("the batch was stopped by a fault in the model's account")
            run = await supervisor.finish(ending, job.progress)
        finally:
            del self._live[run.id]
        self._tries[task.id] += 1
        again = run.status in task.retry.on and self._tries[task.id] <= task.retry.times
        if self.stopped or run.killed_by or budget.exhausted or not again:
            return run
        await asyncio.to_thread(self.store.batches.requeue, run.batch, [run])
        return None

    def _changed(self, run: Run) -> None:
        if self.fatal is None:  # it is told once, and not for each run that met it
            self.on_change(run)
