"""Queries on a batch's tasks with their rows and attempts, filtered and paged in the database."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, or_, select

from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store._database import Database, retrying
from deskfleet.store._rows import Run
from deskfleet.store._run_sql import OWN_TASK, select_runs
from deskfleet.store._search import mentions
from deskfleet.store._tables import runs, tasks

_CURRENT = tasks.join(runs, (runs.c.id == tasks.c.current_run) & OWN_TASK)
_NOT_DONE = runs.c.status.not_in(SUCCESS_STATUSES)
_COLLECTS_FILES = ~tasks.c.spec.contains('"outputs":[]')
_POSITIONS_PER_QUERY = 500


@dataclass(frozen=True)
class RowFilter:
    """Which of a batch's tasks are listed, by their current run and their rows."""

    tasks: Sequence[str] = ()
    statuses: Sequence[str] = ()
    cause: str | None = None
    todo: bool = False
    """Only those that are not done."""
    search: str | None = None
    """Part of a cell, the task's id, the run's id or its reason."""

    def conditions(self) -> list[ColumnElement[bool]]:
        chosen: list[ColumnElement[bool]] = [_NOT_DONE] if self.todo else []
        chosen += [tasks.c.id.in_(self.tasks)] if self.tasks else []
        chosen += [runs.c.status.in_(self.statuses)] if self.statuses else []
        chosen += [runs.c.cause == self.cause] if self.cause else []
        chosen += [mentions(self.search)] if self.search else []
        return chosen


@dataclass(frozen=True)
class TaskAttempts:
    """A task's stored rows, its current run, and what came before that."""

    run: Run
    cells: str | None
    """Its rows as they are stored. None once they have expired."""
    collects_files: bool
    earlier: list[Run]
    """The runs that started, and the corrections, the oldest first."""


@retrying
class Results:
    """Read-only queries on each task's current outcome."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self, batch: str, which: RowFilter, offset: int = 0, limit: int | None = None
    ) -> list[TaskAttempts]:
        """The matching tasks, in the manifest's order."""
        query = select(tasks.c.cells, _COLLECTS_FILES, runs).select_from(_CURRENT)
        query = query.where(tasks.c.batch == batch, *which.conditions()).order_by(tasks.c.position)
        past = select(runs).where(runs.c.batch == batch, runs.c.ended.is_not(None))
        past = past.where(or_(runs.c.started.is_not(None), runs.c.corrected_by.is_not(None)))
        with self._database.read() as connection:
            found = [
                (Run(**dict(zip(runs.c.keys(), run, strict=True))), cells, bool(collects))
                for cells, collects, *run in connection.execute(query.offset(offset).limit(limit))
            ]
            earlier = defaultdict(list)
            for first in range(0, len(found), _POSITIONS_PER_QUERY):
                current = {run.position: run for run, *_ in found[first:][:_POSITIONS_PER_QUERY]}
                ids = [run.id for run in current.values() if not run.corrected_by]
                others = past.where(runs.c.position.in_(current), runs.c.id.not_in(ids))
                for run in select_runs(connection, others.order_by(runs.c.ended)):
                    earlier[run.task].append(run)
        return [TaskAttempts(*each, earlier[each[0].task]) for each in found]

    def counts(self, batch: str, which: RowFilter) -> dict[str, int]:
        """Counts the matching tasks by the status of their current run."""
        query = select(runs.c.status, func.count()).select_from(_CURRENT)
        query = query.where(tasks.c.batch == batch, *which.conditions()).group_by(runs.c.status)
        with self._database.read() as connection:
            return {row.status: row[1] for row in connection.execute(query)}

    def redoable(self, batch: str) -> list[str]:
        """The tasks that have ended without being done, and have not expired."""
        query = select(tasks.c.id).select_from(_CURRENT).where(tasks.c.batch == batch, _NOT_DONE)
        query = query.where(runs.c.ended.is_not(None), tasks.c.spec.is_not(None))
        with self._database.read() as connection:
            return list(connection.scalars(query.order_by(tasks.c.position)))
