"""Batches and their tasks."""

import hashlib
import json
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, case, insert, select, update

from deskfleet import __version__
from deskfleet.errors import InputError
from deskfleet.manifest import Manifest, Origin, Task
from deskfleet.store._database import Database, retrying
from deskfleet.store._lookup import by_prefix
from deskfleet.store._records import Batch, Run, new_id
from deskfleet.store._run_rows import (
    OVER,
    QUEUED,
    UNFINISHED,
    change_all,
    queued,
    select_runs,
    succeed,
)
from deskfleet.store._sql import NOW, analyse, serialise
from deskfleet.store._submissions import begin_round
from deskfleet.store._tables import batches, runs, tasks

_SPEC_VERSION = 1
_SLICE = 500
"""Tasks in one statement, so that a large batch takes no more memory than a small one."""


@retrying
class Batches:
    def __init__(self, database: Database, home: str) -> None:
        self._home = home
        self._database = database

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
        """Queue one run for each task. A `submitted` batch is the fleet's, not this home's."""
        spec = manifest.batch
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
        with self._database.write() as connection:
            _take_name(connection, batch, spec.name)
            connection.execute(insert(batches).values(**row, created=NOW))
            if submitted:
                begin_round(connection, batch)
            for first in range(0, len(manifest.tasks), _SLICE):
                _add_tasks(connection, batch, backend, manifest, first)
            if len(manifest.tasks) > _SLICE:
                analyse(connection, runs)
                analyse(connection, tasks)

    def requeue(self, batch: str, ended: Sequence[Run]) -> None:
        """Queue these runs' tasks again, as new runs that take over their fencing tokens."""
        with self._database.write() as connection:
            row = batches.c.id == batch
            serialise(connection, f"round:{batch}")
            stored = Batch(**connection.execute(select(batches).where(row)).mappings().one())
            _take_name(connection, batch, stored.name)
            if stored.submitted:
                if not stored.ended:
                    cure = "`deskfleet ps` shows what it is doing."
                    raise InputError(f"Batch {batch} has just been resumed.", cure)
                begin_round(connection, batch)
            for run in ended:
                if not succeed(connection, run):
                    cause = f"Task `{run.task}` has just been run again, or has expired."
                    raise InputError(cause, "Try once more.")
            connection.execute(update(batches).where(row).values(ended=None, version=__version__))

    def first_queued(self, batch: str, without_locks: Collection[str] = ()) -> Run | None:
        query = select(runs).where(runs.c.batch == batch, QUEUED).order_by(runs.c.position).limit(1)
        if without_locks:
            query = query.where(runs.c.lock.is_(None) | runs.c.lock.not_in(without_locks))
        with self._database.read() as connection:
            return next(iter(select_runs(connection, query)), None)

    def queued(self, batch: str, limit: int) -> list[Run]:
        """The next ones, in order."""
        query = select(runs).where(runs.c.batch == batch, QUEUED).order_by(runs.c.position)
        with self._database.read() as connection:
            return select_runs(connection, query.limit(limit))

    def attempts(self, batch: str, *, earlier_only: bool = False) -> list[Run]:
        """Every run that started, or only those that have a successor, the earliest first."""
        query = select(runs).where(runs.c.batch == batch, runs.c.started.is_not(None))
        if earlier_only:
            query = query.join(tasks).where(tasks.c.current_run != runs.c.id)
        with self._database.read() as connection:
            return select_runs(connection, query.order_by(runs.c.started))

    def ever_verified(self, task: Task) -> bool:
        """Whether a task with these very writes and checks has ended `verified`."""
        joined = select(runs.c.id).join(tasks, tasks.c.current_run == runs.c.id)
        verified = joined.where(tasks.c.proof == _proof(task), runs.c.status == "verified")
        with self._database.read() as connection:
            return connection.execute(verified.limit(1)).first() is not None

    def find(self, prefix: str) -> Batch:
        with self._database.read() as connection:
            return Batch(**by_prefix(connection, batches, prefix, "batch"))

    def unfinished(self) -> list[Batch]:
        with self._database.read() as connection:
            rows = connection.execute(select(batches).where(batches.c.ended.is_(None)))
            return [Batch(**row) for row in rows.mappings()]

    def tasks_left(self, batch: str, after: Task | None = None) -> tuple[Task, ...]:
        """One slice of them, in the manifest's order. The slice after the last is empty."""
        query = select(tasks.c.spec).join(runs, tasks.c.current_run == runs.c.id)
        query = query.where(tasks.c.batch == batch, runs.c.ended.is_(None))
        query = query.order_by(tasks.c.position).limit(_SLICE)
        if after:
            last = select(tasks.c.position).where(tasks.c.batch == batch, tasks.c.id == after.id)
            query = query.where(tasks.c.position > last.correlate(None).scalar_subquery())
        with self._database.read() as connection:
            return tuple(map(Task.model_validate_json, connection.execute(query).scalars()))

    def task_of(self, run: Run) -> Task:
        query = select(tasks.c.spec).where(tasks.c.batch == run.batch, tasks.c.id == run.task)
        with self._database.read() as connection:
            spec = connection.execute(query).scalar_one()
        if spec is None:
            raise InputError(
                f"Task `{run.task}` of batch {run.batch} has expired, and its prompt is erased.",
                "Run its manifest again. The ledger still knows which writes were made.",
            )
        return Task.model_validate_json(spec)

    def origins(self, batch: str) -> dict[str, Origin]:
        """By task id. An expired task has no cells."""
        column = tasks.c
        query = select(column.id, column.cells, column.trial_of, column.model, column.application)
        with self._database.read() as connection:
            rows = connection.execute(query.where(column.batch == batch)).all()
        return {
            task: Origin(trial_of, model, application, tuple(map(tuple, json.loads(cells or "[]"))))
            for task, cells, trial_of, model, application in rows
        }

    def unchecked(self, batch: str) -> set[str]:
        """The tasks with neither checks nor writes, which can never end `verified`."""
        query = select(tasks.c.id).where(tasks.c.batch == batch, ~tasks.c.checked)
        with self._database.read() as connection:
            return set(connection.execute(query).scalars())

    def close(self, batch: str, reason: str | None) -> None:
        """Runs that never started stay `queued`, for this reason; those cut short are marked."""
        left = runs.c.batch == batch, UNFINISHED
        status = case((runs.c.status == "queued", "queued"), else_="interrupted")
        with self._database.write() as connection:
            going = select(runs).where(*left, runs.c.status != "queued").with_for_update()
            for run in select_runs(connection, going):
                if order := run.kill_order:
                    killed = update(runs).where(runs.c.id == run.id)
                    connection.execute(killed.values(status="killed", reason=str(order), **OVER))
            change_all(connection, *left, status=status, reason=reason, **OVER)
            connection.execute(update(batches).where(batches.c.id == batch).values(ended=NOW))


def _add_tasks(
    connection: Connection, batch: str, backend: str, manifest: Manifest, first: int
) -> None:
    work = manifest.tasks[first : first + _SLICE]
    run_rows = [
        queued(batch, task.id, at, backend, task.lock) for at, task in enumerate(work, first)
    ]
    task_rows = [
        {
            "id": task.id,
            "spec": task.model_dump_json(by_alias=True),
            "current_run": run["id"],
            "proof": _proof(task),
            "position": run["position"],
            "keep_days": task.evidence.days,
            "checked": bool(task.verify or task.writes),
            **_columns(manifest.origins.get(task.id) or Origin.of(task)),
        }
        for task, run in zip(work, run_rows, strict=True)
    ]
    connection.execute(insert(tasks).values(batch=batch, spec_version=_SPEC_VERSION), task_rows)
    connection.execute(insert(runs), run_rows)


def _columns(origin: Origin) -> dict[str, str]:
    return {
        "trial_of": origin.trial_of,
        "model": origin.model,
        "application": origin.application,
        "cells": json.dumps(origin.cells),
    }


def _take_name(connection: Connection, batch: str, name: str | None) -> None:
    if name is None:
        return
    serialise(connection, f"batch:{name}")
    rivals = select(batches.c.id).where(batches.c.name == name, batches.c.ended.is_(None))
    if rival := connection.scalar(rivals.where(batches.c.id != batch)):
        raise InputError(
            f"A batch named `{name}` is already running.",
            f"Wait for it to end, or stop it. `deskfleet show {rival}` shows what it is doing.",
        )


def _proof(task: Task) -> str | None:
    """A digest of what the task must show. Without writes, a task is never taken as done."""
    if not task.writes:
        return None
    return hashlib.sha256(task.model_dump_json(include={"writes", "verify"}).encode()).hexdigest()
