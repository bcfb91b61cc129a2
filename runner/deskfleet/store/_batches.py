"""Stores, resumes and closes batches and their tasks.

A large batch is changed a slice at a time, with other writers in between. One whose storing was cut
short never runs, is not listed, and cannot be resumed.
"""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, insert, select, update

from deskfleet import __version__
from deskfleet.errors import InputError
from deskfleet.manifest import Manifest, Provenance, Task, dump_rows, load_rows
from deskfleet.store._ancestors import add_ancestors
from deskfleet.store._database import SLICE, Database, retrying
from deskfleet.store._logins import LoginRuns
from deskfleet.store._rows import Batch, Run, new_id
from deskfleet.store._run_sql import (
    BATCH_MAY_RUN,
    ENDED,
    KILLED,
    OWN_TASK,
    QUEUED,
    RUNNING,
    SPEC_VERSION,
    end_queued,
    queue_successor,
    queued_row,
    select_runs,
)
from deskfleet.store._search import search_text
from deskfleet.store._sql import NOW, advisory_lock, analyze, find_by_prefix
from deskfleet.store._submissions import begin_submission
from deskfleet.store._tables import batches, runs, submissions, tasks
from deskfleet.store._task_identities import known_identities
from deskfleet.store._task_specs import SPEC_COLUMNS, TaskSpecs, spec_columns

_ABANDONED_SECONDS = 1800
_HALF_STORED = "its batch was never stored whole, so none of it ran"
_RUN_AGAIN = "None of it has run. Run its manifest again."
_STARTABLE = QUEUED & BATCH_MAY_RUN
_INTERRUPTED = ENDED | {"status": "interrupted", "cause": "interrupted"}


@retrying
class Batches:
    """The tables of batches and tasks."""

    def __init__(self, database: Database, home: str) -> None:
        self.specs = TaskSpecs(database)
        self._home = home
        self._database = database
        self.logins = LoginRuns(database)

    def new_id(self) -> str:
        return new_id("b")

    def create(
        self,
        batch: str,
        manifest: Manifest,
        backend: str,
        *,
        dry_run: bool = False,
        submitted: bool = False,
        submitter: str | None = None,
    ) -> None:
        """Stores a batch, and queues one run for each task. A `submitted` one belongs to no home.

        Until its last slice is stored it is marked as `storing`, and none of it can start.
        """
        spec, logins = manifest.batch, self.specs.put_logins(batch, manifest.tasks)
        row: dict[str, object] = {
            "id": batch,
            "manifest": str(manifest.path),
            "backend": backend,
            "dry_run": dry_run,
            "submitter": submitter,
        }
        row |= {
            "spec": spec.model_dump_json(),
            "name": spec.name,
            "max_parallel": spec.max_parallel,
            "deadline": spec.deadline,
        }
        row |= {"home": None if submitted else self._home, "version": __version__}
        row |= {"tokens": 0, "priced_usd": 0, "unpriced_runs": 0}

        def add(first: int, connection: Connection) -> None:
            is_last = first + SLICE >= len(manifest.tasks)
            if is_last or not first:
                _take_name(connection, batch, spec.name)
            if not first:
                connection.execute(insert(batches).values(**row, created=NOW))
            progress = update(batches).values(storing=None if is_last else NOW)
            if not connection.execute(progress.where(_is_open(batch))).rowcount:
                raise InputError(f"Batch {batch} was stopped before it was stored.", _RUN_AGAIN)
            if manifest.tasks:  # a batch that only signs in has none
                _add_tasks(connection, batch, backend, manifest, logins, first)
            if is_last and submitted:
                begin_submission(connection, batch)

        self._database.write_slice(partial(add, 0))
        try:
            for first in range(SLICE, len(manifest.tasks), SLICE):
                self._database.write_slice(partial(add, first))
        except InputError:
            self.close(batch, None)
            raise
        if len(manifest.tasks) > SLICE:
            for table in (runs, tasks):
                self._database.write_slice(partial(analyze, table=table))

    def requeue(self, batch: str, ended: Sequence[Run], *, again: bool = False) -> None:
        """Reopens the batch, and queues new runs that take over these runs' fencing tokens.

        Runs that a crash or a kill keeps it from reaching stay as they were.
        """

        def add(first: int, connection: Connection) -> bool:
            advisory_lock(connection, f"round:{batch}")
            if not first:
                _reopen(connection, batch)
            elif not connection.scalar(select(batches.c.id).where(_is_open(batch))):
                return False
            for run in ended[first : first + SLICE]:
                if not queue_successor(connection, run, again=again):
                    cause = f"Task `{run.task}` has just been run again, or has expired."
                    raise InputError(cause, "Try once more.")
            # A round that has no workflow for long is taken to be abandoned.
            connection.execute(
                update(submissions).where(submissions.c.batch == batch).values(since=NOW)
            )
            return True

        for first in range(0, len(ended) or 1, SLICE):
            if not self._database.write_slice(partial(add, first)):
                break

    def queued(self, batch: str, limit: int) -> list[Run]:
        """The first queued runs, in the manifest's order."""
        query = select(runs).where(runs.c.batch == batch, _STARTABLE).order_by(runs.c.position)
        with self._database.read() as connection:
            return select_runs(connection, query.limit(limit))

    def attempts(self, batch: str, *, earlier_only: bool = False) -> list[Run]:
        """Every task's run that started, or only those with a successor, the earliest first."""
        query = select(runs).where(runs.c.batch == batch, runs.c.started.is_not(None))
        query = query.where(runs.c.login.is_(None))
        if earlier_only:
            query = query.join(tasks).where(tasks.c.current_run != runs.c.id)
        with self._database.read() as connection:
            return select_runs(connection, query.order_by(runs.c.started))

    def find(self, prefix: str) -> Batch:
        with self._database.read() as connection:
            return Batch(**find_by_prefix(connection, batches, prefix, "batch"))

    def unfinished(self) -> list[Batch]:
        with self._database.read() as connection:
            rows = connection.execute(select(batches).where(batches.c.ended.is_(None)))
            return [Batch(**row) for row in rows.mappings()]

    def tasks_left(self, batch: str, after: Task | None = None) -> tuple[Task, ...]:
        """One slice of the unfinished tasks, in order. After the last task it is empty."""
        query = select(*SPEC_COLUMNS).join(runs, tasks.c.current_run == runs.c.id)
        query = query.where(tasks.c.batch == batch, OWN_TASK, runs.c.ended.is_(None))
        query = query.order_by(tasks.c.position).limit(SLICE)
        if after:
            last = select(tasks.c.position).where(tasks.c.batch == batch, tasks.c.id == after.id)
            query = query.where(tasks.c.position > last.correlate(None).scalar_subquery())
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return tuple(self.specs.load(*row) for row in rows)

    def task_of(self, run: Run) -> Task:
        query = select(*SPEC_COLUMNS).where(tasks.c.batch == run.batch, tasks.c.id == run.task)
        with self._database.read() as connection:
            spec, uses_login = connection.execute(query).one()
        if spec is None:
            raise InputError(
                f"Task `{run.task}` of batch {run.batch} has expired, and its prompt is erased.",
                "Run its manifest again. The ledger still knows which writes were made.",
            )
        return self.specs.load(spec, uses_login)

    def provenance(self, batch: str) -> dict[str, Provenance]:
        """Each task's provenance, by task id. An expired task has no rows."""
        column = tasks.c
        query = select(
            column.id,
            column.cells,
            column.trial_of,
            column.model,
            column.application,
            column.position,
        ).where(column.batch == batch, OWN_TASK)
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return {
            task: Provenance(trial_of, model, application, load_rows(cells, position))
            for task, cells, trial_of, model, application, position in rows
        }

    def tasks_without_checks(self, batch: str) -> set[str]:
        """The tasks with neither checks nor writes, which can never end `verified`."""
        query = select(tasks.c.id).where(tasks.c.batch == batch, ~tasks.c.checked)
        with self._database.read() as connection:
            return set(connection.execute(query).scalars())

    def close(self, batch: str, reason: str | None) -> None:
        """Ends a batch. Queued runs stay `queued`, and running ones are interrupted."""
        running = select(runs).where(runs.c.batch == batch, RUNNING).with_for_update()
        with self._database.write() as connection:
            for run in select_runs(connection, running):
                if order := run.kill_order:
                    columns = KILLED | {"reason": str(order)}
                else:
                    columns = _INTERRUPTED | {"reason": reason}
                connection.execute(update(runs).where(runs.c.id == run.id).values(columns))
        end_queued(self._database, batch, _HALF_STORED if self.find(batch).storing else reason)
        with self._database.write(repeatable=True) as connection:
            connection.execute(update(batches).where(batches.c.id == batch).values(ended=NOW))

    def close_half_stored(self) -> None:
        """Closes the batches, of any host, whose storing was abandoned."""
        left = batches.c.ended.is_(None), batches.c.storing < NOW - _ABANDONED_SECONDS
        with self._database.read() as connection:
            found = connection.execute(select(batches.c.id).where(*left)).scalars().all()
        for batch in found:
            self.close(batch, None)


def _is_open(batch: str) -> ColumnElement[bool]:
    return (batches.c.id == batch) & batches.c.ended.is_(None) & batches.c.killed_at.is_(None)


def _reopen(connection: Connection, batch: str) -> None:
    row = batches.c.id == batch
    stored = Batch(**connection.execute(select(batches).where(row)).mappings().one())
    if stored.storing:
        raise InputError(f"Batch {batch} was never stored whole.", _RUN_AGAIN)
    _take_name(connection, batch, stored.name)
    if stored.submitted:
        if not stored.ended:
            cure = "`deskfleet ps` shows what it is doing."
            raise InputError(f"Batch {batch} has just been resumed.", cure)
        begin_submission(connection, batch)
    unkilled = dict.fromkeys(("killed_by", "killed_why", "killed_at") if stored.ended else ())
    connection.execute(
        update(batches).where(row).values(ended=None, version=__version__, **unkilled)
    )


def _add_tasks(
    connection: Connection,
    batch: str,
    backend: str,
    manifest: Manifest,
    logins: dict[str, str],
    first: int,
) -> None:
    work = manifest.tasks[first : first + SLICE]
    provenance = [manifest.provenance.get(task.id) or Provenance.of(task) for task in work]
    run_rows = [
        queued_row(batch, task.id, at, backend, origin.lock(task))
        for at, (task, origin) in enumerate(zip(work, provenance, strict=True), first)
    ]
    identities = known_identities(connection, list(zip(work, provenance, strict=True)))
    task_rows = [
        {
            "id": task.id,
            "current_run": run["id"],
            "position": run["position"],
            **task_columns(task, origin, logins),
            "identity": identity,
        }
        for task, run, origin, identity in zip(work, run_rows, provenance, identities, strict=True)
    ]
    connection.execute(insert(tasks).values(batch=batch, spec_version=SPEC_VERSION), task_rows)
    connection.execute(insert(runs), run_rows)
    from_runs = ({row.from_run for row in origin.rows if row.from_run} for origin in provenance)
    add_ancestors(connection, batch, dict(zip((task.id for task in work), from_runs, strict=True)))


def task_columns(task: Task, origin: Provenance, logins: dict[str, str]) -> dict[str, Any]:
    """The columns of a task's row that say what it is. `logins` is what `put_logins` returned."""
    return {
        **spec_columns(task, logins),
        "proof": _proof_digest(task),
        "keep_days": task.evidence.days,
        "checked": bool(task.verify or task.writes),
        "identity": origin.identity(task),
        "untyped_identity": origin.untyped_identity(task),
        "proofs": origin.proofs,
        "trial_of": origin.trial_of,
        "model": origin.model,
        "application": origin.application,
        "cells": dump_rows(origin.rows),
        "search": search_text(task.id, *(cell for row in origin.rows for _, cell in row.cells)),
    }


def _take_name(connection: Connection, batch: str, name: str | None) -> None:
    """Raises InputError if another open batch, on any host, has this name."""
    if name is None:
        return
    advisory_lock(connection, f"batch:{name}")
    others = select(batches.c.id).where(batches.c.name == name, batches.c.ended.is_(None))
    others = others.where(batches.c.storing.is_(None))
    if other := connection.scalar(others.where(batches.c.id != batch)):
        raise InputError(
            f"A batch named `{name}` is already running.",
            f"Wait for it to end, or stop it. `deskfleet show {other}` shows what it is doing.",
        )


def _proof_digest(task: Task) -> str | None:
    """A digest of the task's writes and checks, which say what the target must show."""
    if not (task.writes or task.verify):
        return None
    checks = tuple(check.without_capture for check in task.verify)
    writes = tuple(
        write.model_copy(update={"receipt": write.receipt and write.receipt.without_capture})
        for write in task.writes
    )
    proof = task.model_copy(update={"writes": writes, "verify": checks})
    return hashlib.sha256(proof.model_dump_json(include={"writes", "verify"}).encode()).hexdigest()
