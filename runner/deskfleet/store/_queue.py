"""Handing a submitted batch's tasks to workers. A task's position outlives each of its runs."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, func, select, update

from deskfleet.store._database import Database, retrying
from deskfleet.store._holds import EVERYTHING, Hold, hold_on
from deskfleet.store._leases import ALIVE, LEASED
from deskfleet.store._records import Run
from deskfleet.store._run_rows import RUNNING, UNFINISHED, lock_is_free, select_runs, start
from deskfleet.store._sql import serialise
from deskfleet.store._tables import batches, runs, tasks, workers
from deskfleet.store._workers import Worker

Why = Literal["over", "running", "orphaned", "unfit", "version", "held", "full", "locked"]


@dataclass(frozen=True)
class Denied:
    why: Why
    run: Run
    """The task's current one."""
    hold: Hold | None = None


@retrying
class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def positions(self, batch: str, after: int = -1, limit: int | None = None) -> list[int]:
        """Of the tasks that have no result yet."""
        query = select(runs.c.position).where(runs.c.batch == batch, runs.c.position > after)
        query = query.where(UNFINISHED).order_by(runs.c.position).limit(limit)
        with self._database.read() as connection:
            return list(connection.execute(query).scalars())

    def current(self, batch: str, position: int) -> Run:
        with self._database.read() as connection:
            return _current(connection, batch, position)

    def claim(self, batch: str, position: int, worker: Worker) -> Run | Denied:
        """Of all who ask at once, on whatever hosts, one gets the run."""
        with self._database.write() as connection:
            while True:
                run = _current(connection, batch, position)
                if denied := _not_queued(connection, run) or _must_wait(connection, run, worker):
                    return denied
                if started := start(connection, run.id, worker=worker.name, lease=worker.lease):
                    return started

    def orphans(self) -> list[Run]:
        """The runs of workers whose leases have lapsed."""
        with self._database.read() as connection:
            return select_runs(connection, select(runs).where(RUNNING, ~LEASED))

    def fence(self, run: Run) -> Run | None:
        """The run as it stands, if it is an orphan. From now on its ledger gains no intent.

        The lease is cut short as well, or a renewal that set out in time could still revive it.
        """
        lapsed = update(workers).where(workers.c.lease == run.lease, ~ALIVE)
        row = select(runs).where(runs.c.id == run.id, RUNNING)
        with self._database.write(repeatable=True) as connection:
            connection.execute(lapsed.values(expires=workers.c.joined))
            connection.execute(row.with_for_update())
            cut = select(workers.c.name).where(workers.c.lease == run.lease)
            if not run.lease or connection.scalar(cut.where(workers.c.expires > workers.c.joined)):
                return None
            return next(iter(select_runs(connection, row)), None)


def _current(connection: Connection, batch: str, position: int) -> Run:
    current = select(runs).join(tasks, tasks.c.current_run == runs.c.id)
    current = current.where(tasks.c.batch == batch, tasks.c.position == position)
    return Run(**connection.execute(current).mappings().one())


def _not_queued(connection: Connection, run: Run) -> Denied | None:
    if run.ended:
        return Denied("over", run)
    if run.status == "queued":
        return None
    leased = connection.scalar(select(LEASED).select_from(runs).where(runs.c.id == run.id))
    return Denied("running" if leased else "orphaned", run)


def _must_wait(connection: Connection, run: Run, worker: Worker) -> Denied | None:
    willing = select(workers.c.name).where(workers.c.lease == worker.lease, ALIVE)
    if not connection.execute(willing.where(~workers.c.draining)).first():
        return Denied("unfit", run)
    terms = select(batches.c.version, batches.c.max_parallel).where(batches.c.id == run.batch)
    batch = connection.execute(terms).one()
    if batch.version != worker.version:
        return Denied("version", run)
    if hold := hold_on(connection, EVERYTHING, run.batch):
        return Denied("held", run, hold)
    if batch.max_parallel:
        serialise(connection, f"parallel:{run.batch}")
        others = select(func.count()).where(runs.c.batch == run.batch, RUNNING, runs.c.id != run.id)
        if connection.execute(others).scalar_one() >= batch.max_parallel:
            return Denied("full", run)
    return None if lock_is_free(connection, run) else Denied("locked", run)
