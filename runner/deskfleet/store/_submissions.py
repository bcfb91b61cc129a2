"""Batches that were handed to the fleet, and how each stands."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from deskfleet.store._database import Database, retrying
from deskfleet.store._run_rows import QUEUED, UNFINISHED
from deskfleet.store._sql import NOW
from deskfleet.store._tables import batches, refusals, runs, submissions, tasks


@dataclass(frozen=True)
class Submission:
    batch: str
    round: int
    """1 at first, and one more for each `resume`."""
    since: float
    stopped: str | None
    """Why its runs must stop."""
    announced: bool
    """Whether its end has been told."""


@retrying
class Submissions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, batch: str) -> Submission:
        """Comes before the batch is stored or reopened, so no open batch is without one."""
        which = submissions.c.batch == batch
        with self._database.write() as connection:
            last = connection.execute(
                delete(submissions).where(which).returning(submissions.c.round)
            )
            fresh = {"round": (last.scalar() or 0) + 1, "since": NOW, "announced": False}
            connection.execute(delete(refusals).where(refusals.c.batch == batch))
            added = insert(submissions).values(batch=batch, **fresh).returning(submissions)
            return Submission(**connection.execute(added).mappings().one())

    def get(self, batch: str) -> Submission | None:
        return next(iter(self._select(submissions.c.batch == batch)), None)

    def open(self) -> list[Submission]:
        unfinished = select(batches.c.id).where(batches.c.ended.is_(None))
        return self._select(submissions.c.batch.in_(unfinished))

    def latest_version(self) -> str | None:
        """That of the deskfleet which submitted last."""
        query = select(batches.c.version).join(submissions, submissions.c.batch == batches.c.id)
        with self._database.read() as connection:
            return connection.execute(query.order_by(submissions.c.since.desc()).limit(1)).scalar()

    def stop(self, submission: Submission, reason: str) -> None:
        """The first reason stands."""
        self._change(submission, submissions.c.stopped.is_(None), stopped=reason)

    def announce(self, submission: Submission) -> bool:
        """True for the first caller alone."""
        return self._change(submission, ~submissions.c.announced, announced=True)

    def count(self, batch: str, *statuses: str, most: int) -> int:
        """Of unfinished runs. The bound keeps a large batch as cheap as a small one."""
        found = select(runs.c.id).where(runs.c.batch == batch, runs.c.status.in_(statuses))
        query = select(func.count()).select_from(found.where(UNFINISHED).limit(most).subquery())
        with self._database.read() as connection:
            return connection.execute(query).scalar_one()

    def queue_depth(self) -> int:
        query = select(func.count()).where(QUEUED)
        with self._database.read() as connection:
            submitted = runs.c.batch.in_(select(submissions.c.batch))
            return connection.execute(query.where(submitted)).scalar_one()

    def refuse(self, batch: str, worker: str, why: str) -> None:
        with self._database.write() as connection:
            mine = refusals.c.batch == batch, refusals.c.worker == worker
            connection.execute(delete(refusals).where(*mine))
            connection.execute(insert(refusals).values(batch=batch, worker=worker, why=why))

    def refusals(self, batch: str) -> dict[str, str]:
        """Why, by worker."""
        query = select(refusals.c.worker, refusals.c.why).where(refusals.c.batch == batch)
        with self._database.read() as connection:
            return {row.worker: row.why for row in connection.execute(query)}

    def forget_refusals(self, worker: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(refusals).where(refusals.c.worker == worker))

    def last_results(self, batch: str, since: float, most: int) -> list[str]:
        """The statuses that tasks ended with, oldest first, but none that was cut short."""
        final = select(runs.c.status).join(tasks, tasks.c.current_run == runs.c.id)
        final = final.where(tasks.c.batch == batch, runs.c.batch == batch, runs.c.ended >= since)
        final = final.where(runs.c.status.not_in(("killed", "interrupted")))
        with self._database.read() as connection:
            newest = connection.execute(final.order_by(runs.c.ended.desc()).limit(most))
            return list(newest.scalars())[::-1]

    def _select(self, which: ColumnElement[bool]) -> list[Submission]:
        with self._database.read() as connection:
            rows = connection.execute(select(submissions).where(which))
            return [Submission(**row) for row in rows.mappings()]

    def _change(self, of: Submission, only_if: ColumnElement[bool], **values: object) -> bool:
        which = submissions.c.batch == of.batch, submissions.c.round == of.round, only_if
        with self._database.write() as connection:
            return bool(
                connection.execute(update(submissions).where(*which).values(values)).rowcount
            )
