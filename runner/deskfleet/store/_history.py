"""Queries on what earlier runs have done for a task, in its own batch or any other."""

from typing import TYPE_CHECKING, Any

from sqlalchemy import Column, ScalarSelect, Select, select

from deskfleet.store._database import Database, retrying
from deskfleet.store._rows import Run
from deskfleet.store._run_sql import BATCH_MAY_RUN, OWN_TASK, select_runs
from deskfleet.store._tables import batches, runs, tasks, writes
from deskfleet.store._write_rows import WriteIdentity
from deskfleet.util.captured import Values

if TYPE_CHECKING:
    from deskfleet.manifest import Proof

_ITS_TASK = (runs.c.batch == tasks.c.batch) & (runs.c.position == tasks.c.position)
_DID_NOTHING = ("rejected", "write_not_made", "turned_away")
"""The causes of a run whose pages showed no record of its task."""


@retrying
class History:
    """Read-only queries on ended runs."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def last_with_input(self, run: str, *, has_login: bool = False) -> Run | None:
        """The latest other run of its task that may have changed the target.

        With `has_login`, so may one that had none and failed its checks. They may have read the
        empty list of the signed-out, which a login can tell from an absence.
        """
        unproved = runs.c.account.is_(None) & (runs.c.cause == "check_failed")
        may_have = runs.c.sent_input | unproved if has_login else runs.c.sent_input
        query = _of_the_same_task(run).where(may_have, runs.c.id != run)
        query = query.join(batches, batches.c.id == runs.c.batch).where(~batches.c.dry_run)
        with self._database.read() as connection:
            found = select_runs(connection, query.order_by(runs.c.started.desc()).limit(1))
        return next(iter(found), None)

    def was_verified(self, run: str, *, any_task: bool = False) -> bool:
        """Whether a task with the same writes and checks as this run's has ended `verified`.

        That is any run of the same task or, with `any_task`, the latest run of any task.
        """
        if any_task:
            query = select(runs).join(tasks, tasks.c.current_run == runs.c.id)
        else:
            query = _of_the_same_task(run)
        query = query.where(tasks.c.proof == _own(tasks.c.proof, run), runs.c.status == "verified")
        with self._database.read() as connection:
            return bool(select_runs(connection, query.limit(1)))

    def earlier_values(self, run: str, *, any_task: bool) -> Values:
        """The values of the last run that did this run's work, or that found it done.

        That is a run with the same writes and checks, of the same task or of `any_task`.
        """
        own = _own(tasks.c.proof, run)
        if any_task:
            query = select(runs).join(tasks, _ITS_TASK).where(tasks.c.proof == own)
        else:
            query = _of_the_same_task(run).where(tasks.c.proof.is_not_distinct_from(own))
        query = query.join(batches, batches.c.id == runs.c.batch).where(
            runs.c.sent_input | (runs.c.captured.is_not(None) & (runs.c.cause == "already_done")),
            runs.c.id != run,
            ~batches.c.dry_run,
        )
        with self._database.read() as connection:
            found = select_runs(connection, query.order_by(runs.c.started.desc()).limit(1))
        return found[0].values if found and found[0].cause not in _DID_NOTHING else {}

    def ended_before(self, batch: str, other: str) -> bool:
        """Whether the batch had ended when the other was started."""
        started = select(batches.c.created).where(batches.c.id == other).correlate(None)
        query = select(batches.c.id).where(
            batches.c.id == batch, batches.c.ended < started.scalar_subquery()
        )
        with self._database.read() as connection:
            return connection.scalar(query) is not None

    def proofs(self, batch: str, task: str) -> "dict[str, set[Proof]]":
        """For each column of its row, what can prove the value."""
        from deskfleet.manifest import Proof  # slow to import, and `kill` does not need it

        query = select(tasks.c.proofs).where(tasks.c.batch == batch, tasks.c.id == task)
        with self._database.read() as connection:
            stored = connection.scalar(query) or {}
        return {column: {Proof(*each) for each in proofs} for column, proofs in stored.items()}

    def later_row(self, run: str, declared: WriteIdentity) -> str | None:
        """A task that follows this run's in its batch, and has written to the same record."""
        own = select(runs.c.batch, runs.c.position).where(runs.c.id == run)
        query = select(runs.c.task, writes.c.place).join(writes, writes.c.run == runs.c.id)
        query = query.where(writes.c.record.in_(declared.records), writes.c.state == "confirmed")
        with self._database.read() as connection:
            batch, position = connection.execute(own).one()
            rows = connection.execute(
                query.where(runs.c.batch == batch, runs.c.position > position)
            )
            return next((row.task for row in rows if declared.may_be_at(row.place)), None)

    def has_failures(self, batch: str) -> bool:
        """Whether a task has ended so that a late commit could change it, and was not killed."""
        found = select(runs.c.id).join(tasks, tasks.c.current_run == runs.c.id)
        found = found.where(runs.c.batch == batch, runs.c.killed_by.is_(None), BATCH_MAY_RUN)
        found = found.where(OWN_TASK, runs.c.status.in_(("unknown", "error", "failed")))
        with self._database.read() as connection:
            return connection.execute(found.limit(1)).first() is not None

    def ended_with(self, causes: tuple[str, ...], batch: str) -> list[Run]:
        """The latest runs of the batch's tasks that have one of these causes."""
        query = select(runs).join(tasks, _ITS_TASK).where(tasks.c.current_run == runs.c.id)
        query = query.where(runs.c.cause.in_(causes), runs.c.batch == batch, OWN_TASK)
        with self._database.read() as connection:
            return select_runs(connection, query.order_by(runs.c.position))

    def runs_with_unknown_writes(self, batch: str | None, cause: str | None) -> list[Run]:
        """The runs that left a write unknown, of one batch or cause if that is given."""
        query = select(runs).where(runs.c.status == "unknown", runs.c.unsettled.is_not(None))
        query = query.where(runs.c.batch == batch) if batch else query
        query = query.where(runs.c.cause == cause) if cause else query
        with self._database.read() as connection:
            return select_runs(connection, query)


def _own(column: Column[Any], run: str) -> ScalarSelect[Any]:
    """The column's value for this run's task."""
    query = select(column).join(runs, _ITS_TASK).where(runs.c.id == run)
    return query.correlate(None).scalar_subquery()


def _of_the_same_task(run: str) -> Select[Any]:
    same = tasks.c.identity == _own(tasks.c.identity, run)
    return select(runs).join(tasks, _ITS_TASK).where(same)
