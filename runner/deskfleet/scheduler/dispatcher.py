"""Chooses a batch's next task and claims it, or says why no task may start.

The next task is the first queued one, in the manifest's order, whose named lock is free. In an
outage, the tasks that have met it least often go first. No task starts while the batch is paused or
is backing off from an outage, or while the host lacks room. Everything here blocks.
"""

from dataclasses import dataclass
from typing import Self

from deskfleet.manifest import Task
from deskfleet.operations.recovery import close_dead_runners_batches
from deskfleet.scheduler.admission import AdmissionControl, HostCapacity, measure_host
from deskfleet.settings import Settings
from deskfleet.store import BY_BREAKER, PAUSE_ALL, Batch, Pause, QueueFilter, Run, Store

_MAX_CLAIM_TRIES = 8
_MAX_LATE_TASKS = 500
"""How many tasks with late commits one query names."""


@dataclass(frozen=True)
class Assignment:
    """A claimed run. It holds its named lock, and room on this host."""

    run: Run
    task: Task
    reservation: str
    account: int = 0
    """Which of `task.login.accounts` it runs as."""


@dataclass(frozen=True)
class Waiting:
    """No task may start, for a reason that passes without a person."""

    what: str
    since: float = 0
    """When an outage began, so that a second outage is announced too."""


@dataclass(frozen=True)
class Paused:
    """No task may start until a person does something."""

    reason: str
    cure: str

    @classmethod
    def by(cls, pause: Pause) -> Self:
        which = "--all" if pause.target == PAUSE_ALL else f"--batch {pause.target}"
        return cls(str(pause), f"`deskfleet unpause {which}` lets it go on.")


Blocker = Waiting | Paused

LOCK_HELD = Waiting("a lock that another task holds")
RATE_LIMITED = Waiting("the model's vendor, which is limiting the rate")
_CLAIMS_LOST = Waiting("other workers, which are claiming the same tasks")


class Dispatcher:
    """Claims tasks for this process. Only one thread may be claiming at a time."""

    def __init__(self, store: Store, settings: Settings, admission: AdmissionControl) -> None:
        self._store = store
        self._settings = settings
        self._admission = admission

    def claim_next_task(self, batch: str) -> Assignment | Blocker | None:
        """Claims the batch's next task, or returns what blocks it. None if nothing is queued."""
        store, home = self._store, self._settings.home
        host = measure_host(home)
        for _ in range(_MAX_CLAIM_TRIES):
            eligible = self._eligible_here(batch, host)
            if not isinstance(eligible, QueueFilter):
                self._admission.stop_waiting()
                return eligible if store.queue.first(batch) else None
            run = store.queue.first_startable(batch, eligible)
            first = store.queue.first(batch, eligible)
            is_locked = first is not None and (run is None or run.id != first.id)
            if is_locked and close_dead_runners_batches(store, home):  # which frees their locks
                continue
            if run:
                if claimed := self._reserve_and_claim(run, eligible, host):
                    return claimed
                continue  # another worker, a kill or a pause came first
            self._admission.stop_waiting()
            if is_locked:
                return LOCK_HELD
            if not eligible.only:
                return None
        return _CLAIMS_LOST

    def release(self, assignment: Assignment, *, wants_more: bool = False) -> None:
        """Gives back the room of a run that has ended. Its lock ended with it."""
        self._admission.release(assignment.reservation, wants_more=wants_more)

    def load_task(self, run: Run) -> Task:
        """The task of a queued run, ready to run on this host."""
        return self._store.batches.task_of(run)

    def claim(self, run: Run, *, past_breaker: bool) -> Run | None:
        """Marks the queued run as running for this process, if it still may start."""
        return self._store.queue.claim(run.batch, run.position, past_breaker=past_breaker)

    def _eligible_here(self, batch: str, host: HostCapacity) -> QueueFilter | Blocker:
        eligible, limits = eligible_tasks(self._store, batch), self._settings.admission
        if host.is_disk_full(limits) and not isinstance(eligible, Paused):
            cure = f"It goes on when {self._settings.home} has {limits.spare_disk_mib:,} MiB free."
            return Paused("paused because the disk is full", cure)
        return eligible

    def _reserve_and_claim(
        self, run: Run, eligible: QueueFilter, host: HostCapacity
    ) -> Assignment | Waiting | None:
        task = self.load_task(run)
        if shortage := self._admission.reserve(run.id, task.sandbox, host):
            return Waiting(shortage)
        if claimed := self.claim(run, past_breaker=bool(eligible.only)):
            return Assignment(claimed, task, reservation=run.id)
        self._admission.release(run.id)
        return None


def eligible_tasks(store: Store, batch: str) -> QueueFilter | Blocker:
    """Which of the batch's queued tasks may start on any host, or what blocks them all.

    The breaker's pause lets the tasks with late commits through, since they may be what lifts it.
    """
    if pause := store.pauses.on(PAUSE_ALL):
        return Paused.by(pause)
    state = store.breakers.state(batch)
    pause = store.pauses.on(batch)
    backoff = state.backoff
    late = QueueFilter(only=sorted(state.late_queued)[:_MAX_LATE_TASKS], is_probe=bool(backoff))
    if pause and not (pause.by == BY_BREAKER and late.only and store.queue.first(batch, late)):
        return Paused.by(pause)
    if backoff and store.breakers.is_backing_off(batch):
        what = f"an outage to pass: {backoff.why}. One task at a time tries again"
        return Waiting(what, backoff.outage_began)
    return late if pause else QueueFilter(state.tries, is_probe=bool(backoff))


def count_startable(store: Store, batch: Batch, running: int, limit: int) -> int:
    """How many more tasks could start at once on hosts with room, counting up to `limit`."""
    eligible = eligible_tasks(store, batch.id)
    if not isinstance(eligible, QueueFilter):
        return 0
    count = store.queue.count_startable(batch.id, eligible, 1 if eligible.is_probe else limit)
    return min(count, max(0, batch.max_parallel - running)) if batch.max_parallel else count


def find_blocker(store: Store, batch: str) -> Blocker | None:
    """What keeps every queued task of the batch from starting on any host, if anything does."""
    eligible = eligible_tasks(store, batch)
    if not store.queue.first(batch):
        return None
    if not isinstance(eligible, QueueFilter):
        return eligible
    return None if store.queue.first_startable(batch, eligible) else LOCK_HELD
