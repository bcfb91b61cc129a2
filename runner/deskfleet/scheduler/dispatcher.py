"""Chooses a batch's next task and claims it, or says why no task may start.

The next task is the first queued one, in the manifest's order, whose named lock is free and
whose login has an account for this process. In an outage, the tasks that have met it least often go
first. No task starts while the batch is paused or is backing off from an outage, or while the host
lacks room. Everything here blocks.
"""

from dataclasses import dataclass, replace
from typing import Self

from deskfleet.manifest import Task
from deskfleet.operations.recovery import close_dead_runners_batches
from deskfleet.scheduler.accounts import BatchAccounts
from deskfleet.scheduler.admission import AdmissionControl, HostCapacity, measure_host
from deskfleet.settings import Settings
from deskfleet.store import (
    BY_BREAKER,
    PAUSE_ALL,
    AccountClaim,
    Batch,
    Holder,
    Pause,
    QueueFilter,
    Run,
    Store,
)

_MAX_CLAIM_TRIES = 8
_MAX_PASSED_OVER = 200
"""How many tasks that wait for one account of a pool are found in one try."""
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
    message: str | None = None
    """The reason with what a site said. It is shown and never stored, since that must expire."""

    @classmethod
    def by(cls, pause: Pause) -> Self:
        which = "--all" if pause.target == PAUSE_ALL else f"--batch {pause.target}"
        reason = str(replace(pause, why=pause.headline or pause.why))
        return cls(reason, f"`deskfleet unpause {which}` lets it go on.", str(pause))


Blocker = Waiting | Paused

LOCK_HELD = Waiting("a lock that another task holds")
ACCOUNT_IN_USE = Waiting("an account that another task, worker or batch is using")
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
            accounts = BatchAccounts(store, batch)
            choice = self._choose(batch, eligible, accounts)
            first = store.queue.first(batch, eligible)
            is_blocked = first is not None and (choice is None or choice.run.id != first.id)
            if is_blocked and close_dead_runners_batches(store, home):  # and frees what they held
                continue
            if choice:
                if claimed := self._reserve_and_claim(choice, eligible, host):
                    return claimed
                continue  # another worker, a kill or a pause came first
            self._admission.stop_waiting()
            if is_blocked:
                accounts.pause_if_none_is_left()
                return ACCOUNT_IN_USE if store.queue.first_startable(batch, eligible) else LOCK_HELD
            if not eligible.only:
                return None
        return _CLAIMS_LOST

    def release(self, assignment: Assignment, *, wants_more: bool = False) -> None:
        """Gives back the room of a run that has ended. Its lock ended with it."""
        self._admission.release(assignment.reservation, wants_more=wants_more)

    def load_task(self, run: Run) -> Task:
        """The task of a queued run, ready to run on this host."""
        return self._store.batches.task_of(run)

    def claim(self, run: Run, account: AccountClaim | None, *, past_breaker: bool) -> Run | None:
        """Marks the queued run as running for this process, if it still may start."""
        queue = self._store.queue
        return queue.claim(run.batch, run.position, past_breaker=past_breaker, account=account)

    def holder(self, batch: str) -> Holder:
        """This process, as the holder of the batch's accounts."""
        return Holder.of(batch, None)

    def count_workers(self) -> int:
        """How many processes share a pool of accounts."""
        return 1

    def _choose(
        self, batch: str, eligible: QueueFilter, accounts: BatchAccounts
    ) -> Assignment | None:
        """The first task that this process could start, not yet claimed."""
        holder = self.holder(batch)
        eligible = accounts.open_to(holder, eligible)
        for _ in range(_MAX_PASSED_OVER):
            if not (run := self._store.queue.first_startable(batch, eligible)):
                break
            task = self.load_task(run)
            if (account := accounts.choose(run, task, holder, self.count_workers)) is not None:
                return Assignment(run, task, run.id, account)
        return None

    def _eligible_here(self, batch: str, host: HostCapacity) -> QueueFilter | Blocker:
        eligible, limits = eligible_tasks(self._store, batch), self._settings.admission
        if host.is_disk_full(limits) and not isinstance(eligible, Paused):
            cure = f"It goes on when {self._settings.home} has {limits.spare_disk_mib:,} MiB free."
            return Paused("paused because the disk is full", cure)
        return eligible

    def _reserve_and_claim(
        self, choice: Assignment, eligible: QueueFilter, host: HostCapacity
    ) -> Assignment | Waiting | None:
        run, login, account = choice.run, choice.task.login, None
        if shortage := self._admission.reserve(run.id, choice.task.sandbox, host):
            return Waiting(shortage)
        if login:
            holder, seconds = self.holder(run.batch), self._settings.fleet.lease
            account = AccountClaim.of(login, login.accounts[choice.account], holder, seconds)
        if claimed := self.claim(run, account, past_breaker=bool(eligible.only)):
            return replace(choice, run=claimed)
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
    count = BatchAccounts(store, batch.id).count_startable(
        eligible, 1 if eligible.is_probe else limit
    )
    return min(count, max(0, batch.max_parallel - running)) if batch.max_parallel else count


def find_blocker(store: Store, batch: str) -> Blocker | None:
    """What keeps every queued task of the batch from starting on any host, if anything does."""
    eligible = eligible_tasks(store, batch)
    if not store.queue.first(batch):
        return None
    if not isinstance(eligible, QueueFilter):
        return eligible
    if store.queue.first_startable(batch, BatchAccounts(store, batch).open_to_any(eligible)):
        return None
    return ACCOUNT_IN_USE if store.queue.first_startable(batch, eligible) else LOCK_HELD
