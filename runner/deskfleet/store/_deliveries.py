"""Which tasks' results are still owed to their job's webhook.

Nothing is queued. A result is owed if it differs from the last that was delivered, so none is lost
whichever process ended the run, and whether or not `serve` was up.
"""

from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, insert, select, update

from deskfleet.store._database import Database, retrying
from deskfleet.store._run_sql import OWN_TASK
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import batches, deliveries, job_batches, runs, tasks

_ITS_DELIVERY = (deliveries.c.batch == tasks.c.batch) & (deliveries.c.task == tasks.c.id)
_IS_NEW = deliveries.c.run.is_distinct_from(runs.c.id)

_TO_BE_RESUMED = job_batches.c.running_since.is_not(None) & runs.c.status.in_(
    ("queued", "interrupted")
)
_IS_RESULT = runs.c.ended.is_not(None) & runs.c.corrected_by.is_(None) & ~_TO_BE_RESUMED


@dataclass(frozen=True)
class Delivery:
    """How a task's result stands with the webhook."""

    batch: str
    task: str
    run: str
    sent: str | None
    """A digest of the last outcome that the receiver took."""
    failures: int
    """Tries that have failed since."""


@retrying
class Deliveries:
    """The table of deliveries."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def unfinished_batches(self) -> dict[str, list[str]]:
        """The batches that may owe results, by their job, oldest first."""
        changed = job_batches.c.announced.is_distinct_from(batches.c.ended)
        query = select(job_batches.c.job, batches.c.id).where(
            job_batches.c.batch == batches.c.id,
            job_batches.c.announces,
            batches.c.storing.is_(None),
            batches.c.ended.is_(None) | changed,
        )
        by_job: dict[str, list[str]] = {}
        with self._database.read() as connection:
            for job, batch in connection.execute(query.order_by(batches.c.created)):
                by_job.setdefault(job, []).append(batch)
        return by_job

    def due(self, batch: str, limit: int) -> list[Delivery]:
        """New results first, and then those that have waited longest for another try."""
        query = _owed(batch, deliveries.c.due <= NOW)
        query = query.order_by(~_IS_NEW, deliveries.c.due, tasks.c.position).limit(limit)
        with self._database.read() as connection:
            return [Delivery(batch, **row) for row in connection.execute(query).mappings()]

    def record(self, delivery: Delivery, again_in: float | None) -> None:
        """Notes a try, and in how many seconds the task is due again, if it is."""
        same = deliveries.c.batch == delivery.batch, deliveries.c.task == delivery.task
        due = None if again_in is None else NOW + again_in
        with self._database.write(repeatable=True) as connection:
            advisory_lock(connection, f"deliveries:{delivery.batch}")
            connection.execute(delete(deliveries).where(*same))
            connection.execute(insert(deliveries).values(**asdict(delivery), due=due))

    def finish(self, batch: str) -> None:
        """Stops looking at an ended batch that owes nothing, until it is resumed."""
        its = job_batches.c.batch == batch
        over = select(batches.c.ended).where(
            batches.c.id == job_batches.c.batch, its, job_batches.c.running_since.is_(None)
        )
        with self._database.read() as connection:
            ended = connection.scalar(over)
            if not ended or connection.scalar(_owed(batch, deliveries.c.due.is_not(None)).limit(1)):
                return
        with self._database.write(repeatable=True) as connection:
            connection.execute(update(job_batches).where(its).values(announced=ended))


def _owed(batch: str, again: ColumnElement[bool]) -> Select[Any]:
    """The ended tasks that have not expired, and whose result is new or is to be tried `again`."""
    current = tasks.join(runs, runs.c.id == tasks.c.current_run)
    current = current.join(job_batches, job_batches.c.batch == tasks.c.batch)
    failures = func.coalesce(deliveries.c.failures, 0).label("failures")
    query = select(tasks.c.id.label("task"), runs.c.id.label("run"), deliveries.c.sent, failures)
    query = query.select_from(current.outerjoin(deliveries, _ITS_DELIVERY))
    query = query.where(tasks.c.batch == batch, OWN_TASK, tasks.c.spec.is_not(None))
    return query.where(_IS_RESULT, _IS_NEW | again)
