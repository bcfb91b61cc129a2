"""The queue's SQL: finding a batch's next run, claiming it, and fencing a lost worker's runs.

`scheduler.dispatcher` decides which tasks are eligible. The claim checks the same conditions again
inside its transaction, since another host may have changed them in between. A task is named by its
position, which stays the same from one of its runs to the next.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    case,
    distinct,
    false,
    func,
    select,
    update,
)

from deskfleet.store._accounts import AccountClaim, has_room, hold
from deskfleet.store._breakers import BY_BREAKER, is_backing_off
from deskfleet.store._database import Database, retrying
from deskfleet.store._pauses import PAUSE_ALL, pause_on
from deskfleet.store._rows import Run
from deskfleet.store._run_sql import (
    ALIVE,
    BATCH_MAY_RUN,
    LEASED,
    QUEUED,
    RUNNING,
    UNFINISHED,
    mark_running,
    select_runs,
)
from deskfleet.store._sql import advisory_lock
from deskfleet.store._submissions import NOT_STOPPED
from deskfleet.store._tables import batches, breakers, runs, tasks, workers
from deskfleet.store._workers import WorkerRow

_HELD_LOCKS = select(runs.c.lock).where(RUNNING, runs.c.lock.is_not(None)).correlate(None)
"""A run holds its named lock for as long as it is running, on whatever host."""
_LOCK_IS_FREE = runs.c.lock.is_(None) | runs.c.lock.not_in(_HELD_LOCKS)
_IS_A_TASK = runs.c.login.is_(None)
"""A login's own run takes the place of the run that waits for it."""


@dataclass(frozen=True)
class QueueFilter:
    """Which of a batch's queued tasks may start, and in what order. By default all, in order."""

    tries: Mapping[int, int] = field(default_factory=dict)
    """How often an outage has sent each task back. The task with the fewest tries goes first."""
    only: Collection[int] = ()
    """If any, these alone may start, although the breaker has paused the batch."""
    is_probe: bool = False
    """One task may start, to find out whether an outage is over."""
    logins: Collection[str | None] | None = None
    """If given, only tasks of these logins may start, each by its digest. None is for no login."""
    busy_accounts: Collection[str] = ()
    """A task that must run as one of these may not start."""


@retrying
class Queue:
    """The queued runs of all batches."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def first(self, batch: str, eligible: QueueFilter | None = None) -> Run | None:
        """The first eligible run, whether or not its lock is free."""
        return self._first(_queued(batch, eligible))

    def first_startable(self, batch: str, eligible: QueueFilter | None = None) -> Run | None:
        """The first eligible run whose lock is free."""
        return self._first(_queued(batch, eligible).where(_LOCK_IS_FREE))

    def count_startable(self, batch: str, eligible: QueueFilter, limit: int) -> int:
        """How many of the first `limit` runs with free locks could run at once: one a lock."""
        lock = func.coalesce(runs.c.lock, runs.c.id).label("lock")
        startable = _queued(batch, eligible).where(_LOCK_IS_FREE).with_only_columns(lock)
        query = select(func.count(distinct(startable.limit(limit).subquery().c.lock)))
        with self._database.read() as connection:
            return connection.execute(query).scalar_one()

    def count_unfinished(self, batch: str, *statuses: str, limit: int) -> int:
        """Counts up to `limit`, which keeps a large batch as cheap as a small one."""
        found = select(runs.c.id).where(runs.c.batch == batch, runs.c.status.in_(statuses))
        query = select(func.count()).select_from(
            found.where(UNFINISHED, _IS_A_TASK).limit(limit).subquery()
        )
        with self._database.read() as connection:
            return connection.execute(query).scalar_one()

    def claim(
        self,
        batch: str,
        position: int,
        worker: WorkerRow | None = None,
        *,
        past_breaker: bool = False,
        account: AccountClaim | None = None,
    ) -> Run | None:
        """Marks a task's queued run as running, under a worker's lease if one is given.

        None if it may not start. Of all who ask at once, on whatever hosts, one gets the run.
        """
        queued = select(runs).where(runs.c.batch == batch, runs.c.position == position, QUEUED)
        owner = {"worker": worker.name, "lease": worker.lease} if worker else {}
        with self._database.write() as connection:
            run = next(iter(select_runs(connection, queued)), None)
            if not (
                run
                and (worker is None or _worker_may_claim(connection, worker, batch))
                and _batch_may_start_one(connection, batch, past_breaker)
                and _lock_is_free(connection, run)
                and (account is None or has_room(connection, account))
            ):
                return None
            if account is None:
                return mark_running(connection, run.id, **owner)
            if claimed := mark_running(connection, run.id, account=account.account, **owner):
                hold(connection, account)
            return claimed

    def orphans(self) -> list[Run]:
        """The running runs of workers whose leases have lapsed."""
        with self._database.read() as connection:
            return select_runs(connection, select(runs).where(RUNNING, ~LEASED))

    def fence(self, run: Run) -> Run | None:
        """Returns the run's current row if it is an orphan, which can then begin no more writes.

        The lease is cut short as well, or a renewal that set out in time could still revive it.
        """
        lapsed = update(workers).where(workers.c.lease == run.lease, ~ALIVE)
        row = select(runs).where(runs.c.id == run.id, RUNNING)
        not_cut = select(workers.c.name).where(
            workers.c.lease == run.lease, workers.c.expires > workers.c.joined
        )
        with self._database.write(repeatable=True) as connection:
            connection.execute(lapsed.values(expires=workers.c.joined))
            connection.execute(row.with_for_update())
            if not run.lease or connection.scalar(not_cut):
                return None
            return next(iter(select_runs(connection, row)), None)

    def _first(self, query: Select[Any]) -> Run | None:
        with self._database.read() as connection:
            return next(iter(select_runs(connection, query.limit(1))), None)


def _queued(batch: str, eligible: QueueFilter | None) -> Select[Any]:
    """The batch's eligible runs, in the order in which they start."""
    query = select(runs).where(runs.c.batch == batch, QUEUED, BATCH_MAY_RUN)
    if eligible and eligible.only:
        query = query.where(runs.c.position.in_(eligible.only))
    if eligible and eligible.logins is not None and not eligible.logins:
        return query.where(false())
    if eligible and (eligible.logins is not None or eligible.busy_accounts):
        # A run that waits for an account stays ahead of the later ones that share its lock.
        waiting = runs.alias()
        ahead = select(waiting.c.id).where(
            waiting.c.batch == batch,
            waiting.c.status == "queued",
            waiting.c.ended.is_(None),
            waiting.c.lock == runs.c.lock,
            waiting.c.position < runs.c.position,
            ~_has_an_account(waiting, eligible),
        )
        query = query.where(_has_an_account(runs, eligible), ~ahead.exists())
    if eligible and eligible.tries:
        # A run that an outage sent back stays ahead of the later ones that share its lock.
        deferred = runs.alias()
        ahead = select(deferred.c.id).where(
            deferred.c.batch == batch,
            deferred.c.position.in_(list(eligible.tries)),
            deferred.c.ended.is_(None),
            deferred.c.lock == runs.c.lock,
            deferred.c.position < runs.c.position,
        )
        query = query.where(~ahead.exists())
        query = query.order_by(case(dict(eligible.tries), value=runs.c.position, else_=0))
    return query.order_by(runs.c.position)


def _has_an_account(run: FromClause, eligible: QueueFilter) -> ColumnElement[bool]:
    is_free = func.coalesce(run.c.account, "").not_in(eligible.busy_accounts)
    if eligible.logins is None:
        return is_free
    its_task = select(tasks.c.id).where(
        tasks.c.batch == run.c.batch,
        tasks.c.id == run.c.task,
        func.coalesce(tasks.c.uses_login, "").in_([digest or "" for digest in eligible.logins]),
    )
    return is_free & its_task.correlate(run).exists()


def _worker_may_claim(connection: Connection, worker: WorkerRow, batch: str) -> bool:
    """The worker has a lease and is not draining. The batch is of its version, and not stopped."""
    willing = select(workers.c.name).where(
        workers.c.lease == worker.lease, ALIVE, ~workers.c.draining
    )
    runnable = select(batches.c.id).where(
        batches.c.id == batch, batches.c.version == worker.version, NOT_STOPPED
    )
    return bool(connection.execute(willing).first() and connection.execute(runnable).first())


def _batch_may_start_one(connection: Connection, batch: str, past_breaker: bool) -> bool:
    """The batch is not paused, not backing off from an outage, and below its `max_parallel`."""
    pause = pause_on(connection, PAUSE_ALL) or pause_on(connection, batch)
    if pause and not (past_breaker and pause.by == BY_BREAKER):
        return False
    if connection.scalar(select(breakers.c.paused_at).where(breakers.c.batch == batch)):
        advisory_lock(connection, f"parallel:{batch}")
        if is_backing_off(connection, batch):
            return False
    if limit := connection.scalar(select(batches.c.max_parallel).where(batches.c.id == batch)):
        advisory_lock(connection, f"parallel:{batch}")
        running = select(func.count()).where(runs.c.batch == batch, RUNNING, _IS_A_TASK)
        return bool(connection.execute(running).scalar_one() < limit)
    return True


def _lock_is_free(connection: Connection, run: Run) -> bool:
    """A lock that is free stays so until this transaction ends."""
    if run.lock is None:
        return True
    advisory_lock(connection, f"lock:{run.lock}")
    return connection.execute(_HELD_LOCKS.where(runs.c.lock == run.lock).limit(1)).first() is None
