"""Queries on a batch's tasks with their rows and attempts, filtered and paged in the database."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, func, or_, select

from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store._ancestors import ancestors_of
from deskfleet.store._database import Database, retrying
from deskfleet.store._reports import HEADLINE
from deskfleet.store._rows import Run
from deskfleet.store._run_sql import OWN_TASK, select_runs
from deskfleet.store._search import mentions
from deskfleet.store._tables import ancestors, batches, runs, tasks

if TYPE_CHECKING:
    from deskfleet.manifest import Provenance, Task

_CURRENT = tasks.join(runs, (runs.c.id == tasks.c.current_run) & OWN_TASK)
_NOT_DONE = runs.c.status.not_in(SUCCESS_STATUSES)
_COLLECTS_FILES = ~tasks.c.spec.contains('"outputs":[]')
_PER_QUERY = 500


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
    search_cells: bool = True
    headline: str | None = None
    """The whole reason without its detail, as a `CauseCount` has it."""
    identity: str | None = None

    def admits(self, status: str) -> bool:
        """Whether `statuses` and `todo` let this status through."""
        is_listed = not self.statuses or status in self.statuses
        return is_listed and not (self.todo and status in SUCCESS_STATUSES)

    def conditions(self) -> list[ColumnElement[bool]]:
        chosen: list[ColumnElement[bool]] = [_NOT_DONE] if self.todo else []
        chosen += [tasks.c.id.in_(self.tasks)] if self.tasks else []
        chosen += [runs.c.status.in_(self.statuses)] if self.statuses else []
        chosen += [runs.c.cause == self.cause] if self.cause else []
        chosen += [HEADLINE.in_([self.headline])] if self.headline else []
        chosen += [tasks.c.identity == self.identity] if self.identity else []
        chosen += [mentions(self.search, cells=self.search_cells)] if self.search else []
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
    identity: str | None
    """The key that finds its work in any batch."""
    application: str | None

    @property
    def attempts(self) -> list[Run]:
        return [*self.earlier, self.run]

    @property
    def is_done(self) -> bool:
        return self.run.status in SUCCESS_STATUSES


@dataclass(frozen=True)
class Correction:
    """The task that takes the place of a run's own."""

    run: Run
    task: "Task"
    """With the id that the corrected rows give it. It is stored under its first id."""
    origin: "Provenance"
    changes: list[dict[str, Any]]
    """Each cell's `line`, `column`, `old` and `new`."""


@retrying
class Results:
    """Each task's current outcome, and the correction of its rows."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def page(
        self, batch: str, which: RowFilter | None = None, offset: int = 0, limit: int | None = None
    ) -> list[TaskAttempts]:
        """The matching tasks, in the manifest's order."""
        which = which or RowFilter()
        own = tasks.c.cells, _COLLECTS_FILES, tasks.c.identity, tasks.c.application
        query = select(*own, runs).select_from(_CURRENT)
        query = query.where(tasks.c.batch == batch, *which.conditions()).order_by(tasks.c.position)
        past = select(runs).where(runs.c.batch == batch, runs.c.ended.is_not(None))
        past = past.where(or_(runs.c.started.is_not(None), runs.c.corrected_by.is_not(None)))
        with self._database.read() as connection:
            rows = connection.execute(query.offset(offset).limit(limit))
            found = [
                TaskAttempts(_run(run), cells, bool(collects), [], identity, application)
                for cells, collects, identity, application, *run in rows
            ]
            for first in range(0, len(found), _PER_QUERY):
                some = {each.run.position: each for each in found[first : first + _PER_QUERY]}
                ids = [each.run.id for each in some.values() if not each.run.corrected_by]
                others = past.where(runs.c.position.in_(some), runs.c.id.not_in(ids))
                for run in select_runs(connection, others.order_by(runs.c.ended)):
                    if (task := some[run.position]).run.task == run.task:
                        task.earlier.append(run)
        return found

    def of_run(self, run: str) -> TaskAttempts | None:
        """The task of the run with exactly this id, which may since have had others."""
        with self._database.read() as connection:
            row = connection.execute(select(runs.c.batch, runs.c.task).where(runs.c.id == run))
            found = row.first()
        return self.of_tasks(found.batch, [found.task]).get(found.task) if found else None

    def taken_up(self, stored: TaskAttempts) -> list[TaskAttempts]:
        """The tasks of later batches whose rows name one of its runs, dry runs aside."""
        created = select(batches.c.created).where(batches.c.id == stored.run.batch)
        later = batches.c.created >= created.correlate(None).scalar_subquery()
        others = select(batches.c.id).where(later, batches.c.id != stored.run.batch)
        query = select(tasks.c.current_run).where(
            tasks.c.batch.in_(others.where(~batches.c.dry_run)),
            or_(*(tasks.c.cells.contains(run.id) for run in stored.attempts)),
        )
        with self._database.read() as connection:
            found = list(connection.scalars(query))
        return list(filter(None, map(self.of_run, found)))

    def corrected_elsewhere(self, stored: TaskAttempts) -> list[TaskAttempts]:
        """Other batches' tasks that once had an identity of this one, dry runs aside."""
        run = stored.run
        query = select(ancestors.c.batch, ancestors.c.task).distinct()
        query = query.join(batches, batches.c.id == ancestors.c.batch)
        query = query.where(batches.c.id != run.batch, ~batches.c.dry_run)
        with self._database.read() as connection:
            own = [stored.identity, *connection.scalars(ancestors_of(run.batch, run.task))]
            found = connection.execute(query.where(ancestors.c.identity.in_(own))).all()
        return [each for batch, task in found for each in self.page(batch, RowFilter([task]))]

    def of_tasks(self, batch: str, ids: Sequence[str]) -> dict[str, TaskAttempts]:
        """Those of these tasks that the batch has, by id."""
        slices = (ids[first : first + _PER_QUERY] for first in range(0, len(ids), _PER_QUERY))
        found = (each for some in slices for each in self.page(batch, RowFilter(tasks=some)))
        return {each.run.task: each for each in found}

    def identities(self, batch: str) -> dict[str, str]:
        """The id of each of the batch's tasks, by the key that finds its work in any batch."""
        query = select(tasks.c.identity, tasks.c.id).where(tasks.c.batch == batch, OWN_TASK)
        with self._database.read() as connection:
            return {row.identity: row.id for row in connection.execute(query)}

    def correct(self, batch: str, corrections: Sequence[Correction], by: str) -> None:
        """Replaces tasks of an ended batch. Each correction becomes a run that is `queued`."""
        from deskfleet.store._corrections import store_corrections  # it needs the manifest

        store_corrections(self._database, batch, corrections, by)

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


def _run(columns: Sequence[Any]) -> Run:
    return Run(**dict(zip(runs.c.keys(), columns, strict=True)))
