"""The queries behind `ps`, `batches`, `show` and the console. The database counts and groups."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from sqlalchemy import ColumnElement, Connection, func, literal_column, select

from deskfleet.status import CAUSE_KINDS, Driver
from deskfleet.store._database import Database, retrying
from deskfleet.store._rows import Batch, Run
from deskfleet.store._run_sql import OWN_TASK, select_runs, to_run
from deskfleet.store._search import mentions
from deskfleet.store._sql import find_in_tables
from deskfleet.store._tables import batches, runs, tasks, writes

_MAX_ROWS = 2**31 - 1
_CURRENT = tasks.join(runs, (runs.c.id == tasks.c.current_run) & OWN_TASK)
_ITS_TASK = select(tasks.c.id).where(tasks.c.batch == runs.c.batch, tasks.c.id == runs.c.task)
_SUPERSEDED = (runs.c.status == "queued") & _ITS_TASK.where(
    tasks.c.current_run != runs.c.id
).exists()
"""It never started, and `resume` has queued another in its place."""
_BEING_STORED = select(batches.c.id).where(batches.c.storing.is_not(None)).correlate(None)
_RUNNING_THEN_NEWEST = runs.c.status != "running", batches.c.created.desc(), runs.c.position
HEADLINE = func.coalesce(runs.c.headline, runs.c.reason, literal_column("''"))
"""A run's reason without its detail, which differs from run to run."""


@dataclass(frozen=True)
class RunFilter:
    """Which runs a listing shows."""

    finished_too: bool = False
    statuses: Sequence[str] = ()
    batch: str | None = None
    cause: str | None = None
    """Its code, or part of the reason."""
    headline: str | None = None
    """The whole reason without its detail, as a `CauseCount` has it."""
    search: str | None = None
    """Part of its id, its task's or its reason."""
    search_cells: bool = False
    """Search its rows too."""

    def conditions(self) -> list[ColumnElement[bool]]:
        chosen: list[ColumnElement[bool]] = [] if self.finished_too else [runs.c.ended.is_(None)]
        chosen.append(runs.c.batch.not_in(_BEING_STORED))
        chosen += [~_SUPERSEDED] if self.finished_too else []
        chosen += [runs.c.status.in_(self.statuses)] if self.statuses else []
        chosen += [runs.c.batch == self.batch] if self.batch else []
        if self.cause in CAUSE_KINDS:
            chosen.append(runs.c.cause == self.cause)
        elif self.cause:
            chosen.append(runs.c.reason.icontains(self.cause, autoescape=True))
        if self.headline:
            chosen.append(HEADLINE.in_([self.headline]))
        if self.search:
            found = _ITS_TASK.where(mentions(self.search, cells=self.search_cells))
            chosen.append(found.correlate(runs).exists())
        return chosen


@dataclass(frozen=True)
class CauseCount:
    """The tasks of a batch that ended in the same way."""

    status: str
    cause: str | None
    reason: str
    """Without the detail of any one run."""
    tasks: int
    run: str
    """One of them."""
    settled: int = 0
    """How many of them left writes unknown, all of which have been settled since."""


@dataclass(frozen=True)
class BatchSummary:
    """A batch's totals."""

    batch: Batch
    name: str
    """Its own, or else its manifest's."""
    counts: dict[str, int]
    """Tasks, by the status of their latest run."""
    causes: list[CauseCount]
    tokens: int
    """This and the figures below are of every attempt."""
    cost_usd: float | None
    unreported_requests: int
    workers: dict[str, int]
    """How many runs each has started."""


@retrying
class Reports:
    """Read-only queries for operators. A large batch costs little more than a small one."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def run_or_batch(self, prefix: str) -> Run | Batch:
        with self._database.read() as connection:
            row = find_in_tables(connection, prefix, run=runs, batch=batches)
        return to_run(row) if "task" in row else Batch(**row)

    def runs(self, which: RunFilter, limit: int | None = None) -> list[Run]:
        """Runs by batch and position. A limit keeps the running ones and the newest batches."""
        limit = limit and min(limit, _MAX_ROWS)
        rows = select(runs).join(batches, batches.c.id == runs.c.batch)
        kept = rows.with_only_columns(runs.c.id).where(*which.conditions()).limit(limit)
        kept = kept.order_by(*_RUNNING_THEN_NEWEST)
        rows = rows.where(runs.c.id.in_(kept.correlate(None)))
        waiting_last = [] if which.finished_too else [runs.c.status != "running"]
        rows = rows.order_by(
            *waiting_last, batches.c.created, runs.c.position, runs.c.started.nulls_last()
        )
        with self._database.read() as connection:
            return select_runs(connection, rows)

    def page(self, which: RunFilter, offset: int, limit: int) -> list[Run]:
        """A page of runs: the running first, then the newest batch's, in its manifest's order."""
        rows = select(runs).join(batches, batches.c.id == runs.c.batch).where(*which.conditions())
        rows = rows.order_by(*_RUNNING_THEN_NEWEST, runs.c.started.nulls_last(), runs.c.id)
        with self._database.read() as connection:
            return select_runs(connection, rows.offset(offset).limit(limit))

    def counts(self, which: RunFilter) -> dict[str, int]:
        """Counts the matching runs by status."""
        query = select(runs.c.status, func.count()).where(*which.conditions())
        query = query.group_by(runs.c.status).order_by(func.count().desc(), runs.c.status)
        with self._database.read() as connection:
            return {row.status: row[1] for row in connection.execute(query)}

    def expired_tasks(self, batch: str) -> int:
        erased = select(func.count()).where(tasks.c.batch == batch, tasks.c.spec.is_(None))
        with self._database.read() as connection:
            return connection.execute(erased.where(OWN_TASK)).scalar_one()

    def other_attempts(self, run: Run) -> list[Run]:
        """The other runs of the same task in the same batch, oldest first."""
        same = runs.c.batch == run.batch, runs.c.task == run.task, runs.c.id != run.id
        query = select(runs).where(*same).order_by(runs.c.started.nulls_last())
        with self._database.read() as connection:
            return select_runs(connection, query)

    def batches(self, limit: int, offset: int = 0) -> list[BatchSummary]:
        """Summaries of batches: the unfinished first, and then the newest."""
        query = select(batches).where(batches.c.storing.is_(None))
        query = query.order_by(batches.c.ended.is_not(None), batches.c.created.desc())
        query = query.offset(offset).limit(min(limit, _MAX_ROWS))
        with self._database.read() as connection:
            listed = [Batch(**row) for row in connection.execute(query).mappings()]
        return [self.summary(batch) for batch in listed]

    def summary(self, batch: Batch) -> BatchSummary:
        own, asked = runs.c.batch == batch.id, runs.c.tokens + runs.c.unreported_requests > 0
        totals = select(
            func.coalesce(func.sum(runs.c.tokens), 0),
            func.coalesce(func.sum(runs.c.cost_usd), 0.0),
            func.count().filter(asked, runs.c.cost_usd.is_(None)),
            func.coalesce(func.sum(runs.c.unreported_requests), 0),
        )
        per_worker = select(runs.c.worker, func.count()).where(own, runs.c.worker.is_not(None))
        per_worker = per_worker.group_by(runs.c.worker).order_by(runs.c.worker)
        with self._database.read() as connection:
            tokens, usd, unpriced, unreported = connection.execute(totals.where(own)).one()
            workers = {row.worker: row[1] for row in connection.execute(per_worker)}
        causes, counts = self.causes(batch.id), Counter[str]()
        for each in causes:
            counts[each.status] += each.tasks
        name = batch.name or PurePath(batch.manifest).stem
        cost = None if unpriced else usd
        ranked = dict(sorted(counts.items(), key=lambda count: (-count[1], count[0])))
        return BatchSummary(batch, name, ranked, causes, int(tokens), cost, unreported, workers)

    def causes(self, batch: str) -> list[CauseCount]:
        """The latest run of each task, grouped, with the largest group first."""
        group = runs.c.status, runs.c.cause, HEADLINE
        query = select(*group, func.count(), func.min(runs.c.id))
        query = query.select_from(_CURRENT).where(tasks.c.batch == batch)
        query = query.group_by(*group).order_by(func.count().desc(), runs.c.status, HEADLINE)
        with self._database.read() as connection:
            rows = connection.execute(query).all()
            any_unknown = any(row.status == "unknown" for row in rows)
            settled = _settled(connection, batch) if any_unknown else Counter()
        return [
            CauseCount(status, cause, reason, count, run, settled[status, cause, reason])
            for status, cause, reason, count, run in rows
        ]

    def drivers(self, batch: str) -> dict[Driver, int]:
        """Counts the ended tasks by the driver of their latest run, if it had one."""
        query = select(runs.c.driven_by, func.count()).select_from(_CURRENT)
        query = query.where(tasks.c.batch == batch, runs.c.ended.is_not(None))
        with self._database.read() as connection:
            rows = connection.execute(query.group_by(runs.c.driven_by))
            return {driver: count for driver, count in rows if driver}

    def proofs(self, batch: str) -> list[tuple[dict[str, list[str]], int]]:
        """Each distinct `proved` of the verified tasks, and how many have it."""
        query = select(runs.c.proved, func.count()).select_from(_CURRENT).group_by(runs.c.proved)
        query = query.where(tasks.c.batch == batch, runs.c.status == "verified")
        with self._database.read() as connection:
            return [(proved or {}, count) for proved, count in connection.execute(query)]


def _settled(connection: Connection, batch: str) -> Counter[tuple[str, str | None, str]]:
    """Counts, by cause, the `unknown` tasks of which no attempt at a write is unknown now."""
    attempts = select(writes.c.id, writes.c.attempt).where(writes.c.state == "unknown")
    still_unknown = {(write, attempt) for write, attempt in connection.execute(attempts)}
    query = select(runs.c.cause, HEADLINE, runs.c.unsettled).select_from(_CURRENT)
    query = query.where(tasks.c.batch == batch, runs.c.status == "unknown")
    return Counter(
        ("unknown", cause, reason)
        for cause, reason, left in connection.execute(query)
        if left and still_unknown.isdisjoint(left.items())
    )
