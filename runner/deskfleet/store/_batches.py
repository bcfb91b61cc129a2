"""Batches and their tasks."""

import hashlib
import time
from collections.abc import Collection, Sequence

from sqlalchemy import func, insert, select, update

from deskfleet.errors import InputError
from deskfleet.manifest import Manifest, Task
from deskfleet.store._database import Database
from deskfleet.store._lookup import by_prefix
from deskfleet.store._records import Batch, Run, new_id
from deskfleet.store._tables import batches, runs, tasks

_SPEC_VERSION = 1


class Batches:
    def __init__(self, database: Database) -> None:
        self._database = database

    def new_id(self) -> str:
        return new_id("b")

    def create(
        self, batch: str, manifest: Manifest, backend: str, *, dry_run: bool = False
    ) -> None:
        """Queue one run for each task."""
        work = manifest.tasks
        run_rows = [_queued(batch, task.id, at, backend) for at, task in enumerate(work)]
        task_rows = [
            {
                "id": task.id,
                "spec": task.model_dump_json(by_alias=True),
                "current_run": run["id"],
                "proof": _proof(task),
            }
            for task, run in zip(work, run_rows, strict=True)
        ]
        row = {"id": batch, "manifest": str(manifest.path), "backend": backend, "dry_run": dry_run}
        with self._database.write() as connection:
            spec = manifest.batch.model_dump_json()
            connection.execute(insert(batches).values(**row, spec=spec, created=time.time()))
            connection.execute(
                insert(tasks).values(batch=batch, spec_version=_SPEC_VERSION), task_rows
            )
            connection.execute(insert(runs), run_rows)

    def requeue(self, batch: str, ended: Sequence[Run]) -> None:
        """Queue these runs' tasks again, as new runs that take over their fencing tokens."""
        with self._database.write() as connection:
            for run in ended:
                again = _queued(batch, run.task, run.position, run.backend)
                task = update(tasks).where(tasks.c.batch == batch, tasks.c.id == run.task)
                task = task.where(tasks.c.current_run == run.id, tasks.c.spec.is_not(None))
                if not connection.execute(task.values(current_run=again["id"])).rowcount:
                    cause = f"Task `{run.task}` has just been run again, or has expired."
                    raise InputError(cause, "Try once more.")
                connection.execute(insert(runs), again)
            connection.execute(update(batches).where(batches.c.id == batch).values(ended=None))

    def first_queued(self, batch: str, without_locks: Collection[str] = ()) -> Run | None:
        query = select(runs).where(runs.c.batch == batch, runs.c.status == "queued")
        query = query.where(runs.c.ended.is_(None)).order_by(runs.c.position).limit(1)
        if without_locks:
            lock = func.coalesce(func.json_extract(tasks.c.spec, "$.lock"), "")
            query = query.join(tasks).where(lock.not_in(without_locks))
        with self._database.read() as connection:
            row = connection.execute(query).mappings().first()
        return Run(**row) if row else None

    def attempts(self, batch: str) -> list[Run]:
        """Every run that started, the earliest first."""
        query = select(runs).where(runs.c.batch == batch, runs.c.started.is_not(None))
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(runs.c.started)).mappings()
            return [Run(**row) for row in rows]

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

    def close(self, batch: str, reason: str | None) -> None:
        """Runs that never started stay `queued`, for this reason; those cut short are marked."""
        now = time.time()
        over = {"doing": None, "keeper": None, "ended": now}
        unfinished = runs.c.batch == batch, runs.c.ended.is_(None)
        left = update(runs).where(*unfinished)
        with self._database.write() as connection:
            doomed = select(runs).where(*unfinished, runs.c.killed_by.is_not(None))
            for run in [Run(**row) for row in connection.execute(doomed).mappings()]:
                killed = {"status": "killed", "reason": str(run.kill_order), **over}
                connection.execute(left.where(runs.c.id == run.id).values(killed))
            connection.execute(left.where(runs.c.status != "queued").values(status="interrupted"))
            connection.execute(left.values(reason=reason, **over))
            connection.execute(update(batches).where(batches.c.id == batch).values(ended=now))


def _queued(batch: str, task: str, position: int, backend: str) -> dict[str, object]:
    counts = dict.fromkeys(("steps", "refusals", "tokens", "unreported_requests"), 0)
    place = {"batch": batch, "task": task, "position": position, "backend": backend}
    return {"id": new_id("r"), "status": "queued", **place, **counts}


def _proof(task: Task) -> str | None:
    """A digest of what the task must show. Without writes, a task is never taken as done."""
    if not task.writes:
        return None
    return hashlib.sha256(task.model_dump_json(include={"writes", "verify"}).encode()).hexdigest()
