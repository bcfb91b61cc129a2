"""Published jobs, and the record of which job, file and request each of their batches came from."""

import re
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, insert, select, update

from deskfleet.errors import HostError, InputError
from deskfleet.store._database import Database, retrying
from deskfleet.store._rows import Batch, new_id
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import batches, job_batches, jobs, tasks

_FORMAT = 1
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_CURRENT = jobs.c.removed.is_(None)
_WITH_BATCH = job_batches.join(batches, batches.c.id == job_batches.c.batch)


@dataclass(frozen=True)
class JobDefinition:
    """What is published: a copy of a manifest, and how its batches run."""

    path: str
    """Where the manifest was. The paths in it are relative to that."""
    text: str
    description: str
    backend: str
    parallel: int
    columns: dict[str, str | None]
    """Those that its rows must have, each with its format if it is a date or a number."""
    group_by: list[str]
    """The columns whose equal values make one task of several rows."""
    can_dry_run: bool
    webhook: str | None
    """Where each row's result is sent."""
    secret_env: str
    """The variable that holds the webhook's signing secret."""


@dataclass(frozen=True)
class Job(JobDefinition):
    """One version of a job. Publishing adds a version, and none is ever changed."""

    version: str
    name: str
    published: float
    by: str
    removed: float | None
    """When it was removed or replaced."""


@dataclass(frozen=True)
class JobBatch:
    """Where a job's batch came from. It is stored before the batch, to outlast a crash."""

    batch: str
    job: str
    version: str
    file: str | None
    """The name that its file was uploaded under. None if its rows were posted."""
    digest: str
    """Of its rows."""
    request: str
    """The same for every repeat of the request that started it."""
    announces: bool
    """Its results go to the job's webhook."""
    announced: float | None = None
    """The batch's `ended`, once the webhook has had every result."""
    running_since: float | None = None


@retrying
class Jobs:
    """The tables of jobs, and of their batches' origins."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def publish(self, name: str, definition: JobDefinition, by: str) -> Job:
        """Adds a version, which replaces the job's current one."""
        if not _NAME.fullmatch(name):
            cure = "Use up to 64 letters, digits, dots, dashes and underscores."
            raise InputError(f"{name!r} cannot be a job's name.", cure)
        stored = {"format": _FORMAT, **asdict(definition)}
        add = insert(jobs).values(id=new_id("j"), name=name, definition=stored, by=by)
        with self._database.write() as connection:
            advisory_lock(connection, f"job:{name}")
            replaced = update(jobs).where(jobs.c.name == name, _CURRENT)
            connection.execute(replaced.values(removed=NOW))
            return _job(
                **connection.execute(add.values(published=NOW).returning(jobs)).mappings().one()
            )

    def remove(self, name: str) -> Job:
        """Lets no more batches start. Those that it has can still be followed and corrected."""
        change = update(jobs).where(jobs.c.name == name, _CURRENT).values(removed=NOW)
        with self._database.write() as connection:
            row = connection.execute(change.returning(jobs)).mappings().first()
        if row is None:
            raise InputError(f"There is no job {name!r}.", "`deskfleet jobs list` shows them all.")
        return _job(**row)

    def list_all(self) -> list[Job]:
        """The current version of each job, by name."""
        return self._jobs(select(jobs).where(_CURRENT).order_by(jobs.c.name))

    def latest(self, name: str) -> Job | None:
        """The job's last version, even if the job has been removed."""
        newest = (
            select(jobs).where(jobs.c.name == name).order_by(~_CURRENT, jobs.c.published.desc())
        )
        return next(iter(self._jobs(newest.limit(1))), None)

    def version(self, version: str) -> Job:
        return self._jobs(select(jobs).where(jobs.c.id == version))[0]

    def origin(self, batch: str) -> JobBatch | None:
        """None if no job started this batch."""
        return self._origin(job_batches.c.batch == batch)

    def requested(self, request: str) -> tuple[JobBatch, Batch | None] | None:
        """What an earlier copy of this request reserved, and its batch if that was stored."""
        if not (origin := self._origin(job_batches.c.request == request)):
            return None
        return origin, next(iter(self._batches(batches.c.id == origin.batch)), (None, None))[1]

    def reserve(self, origin: JobBatch) -> JobBatch:
        """Records a batch that is about to be stored. A repeated request keeps its first id."""
        same = job_batches.c.request == origin.request
        with self._database.write() as connection:
            advisory_lock(connection, f"request:{origin.request}")
            if not connection.scalar(select(job_batches.c.batch).where(same)):
                connection.execute(insert(job_batches).values(asdict(origin)))
            unstored = ~select(batches.c.id).where(batches.c.id == job_batches.c.batch).exists()
            anew = update(job_batches).where(same, job_batches.c.digest == origin.digest, unstored)
            connection.execute(anew.values(version=origin.version, announces=origin.announces))
            return JobBatch(**connection.execute(select(job_batches).where(same)).mappings().one())

    def forget(self, batch: str) -> None:
        """Frees the request of a batch that was never stored whole, and so never ran."""
        with self._database.write(repeatable=True) as connection:
            connection.execute(delete(job_batches).where(job_batches.c.batch == batch))

    def batches(self, job: str, limit: int, offset: int = 0) -> list[tuple[JobBatch, Batch]]:
        """The job's batches, newest first."""
        whole = batches.c.storing.is_(None)
        return self._batches(job_batches.c.job == job, whole, limit=limit, offset=offset)

    def batches_of_rows(self, job: str, digest: str, limit: int) -> list[tuple[JobBatch, Batch]]:
        """The batches in which the job has run these very rows for real, newest first."""
        same = job_batches.c.job == job, job_batches.c.digest == digest
        return self._batches(*same, ~batches.c.dry_run, batches.c.storing.is_(None), limit=limit)

    def open_batches(self) -> dict[str, int]:
        """How many batches of each job have not ended."""
        query = select(job_batches.c.job, func.count()).select_from(_WITH_BATCH)
        query = query.where(batches.c.ended.is_(None)).group_by(job_batches.c.job)
        with self._database.read() as connection:
            return {row.job: row[1] for row in connection.execute(query)}

    def open_tasks(self) -> int:
        """How many tasks those batches have together."""
        joined = _WITH_BATCH.join(tasks, tasks.c.batch == batches.c.id)
        query = select(func.count()).select_from(joined).where(batches.c.ended.is_(None))
        with self._database.read() as connection:
            return connection.scalar(query) or 0

    def mark_running(self, batch: str, since: float) -> None:
        """Notes that a server has begun to run the batch."""
        change = update(job_batches).where(job_batches.c.batch == batch)
        with self._database.write(repeatable=True) as connection:
            connection.execute(change.values(running_since=since))

    def unmark_running(self, batch: str, since: float | None = None) -> None:
        """Removes the mark. With `since`, one that a later redo has made stays."""
        change = update(job_batches).where(job_batches.c.batch == batch)
        change = change.where(job_batches.c.running_since == since) if since else change
        with self._database.write(repeatable=True) as connection:
            connection.execute(change.values(running_since=None))

    def interrupted(self, home: str) -> list[tuple[JobBatch, Batch]]:
        """The home's batches that ended because their server stopped, oldest first."""
        marked = job_batches.c.running_since.is_not(None), batches.c.ended.is_not(None)
        return self._batches(*marked, batches.c.home == home, limit=None)[::-1]

    def _jobs(self, query: Select[Any]) -> list[Job]:
        with self._database.read() as connection:
            return [_job(**row) for row in connection.execute(query).mappings()]

    def _origin(self, which: ColumnElement[bool]) -> JobBatch | None:
        with self._database.read() as connection:
            row = connection.execute(select(job_batches).where(which)).mappings().first()
        return JobBatch(**row) if row else None

    def _batches(
        self, *which: ColumnElement[bool], limit: int | None = 1, offset: int = 0
    ) -> list[tuple[JobBatch, Batch]]:
        query = select(job_batches, batches).select_from(_WITH_BATCH).where(*which)
        query = query.order_by(batches.c.created.desc()).limit(limit).offset(offset)
        with self._database.read() as connection:
            return [
                (
                    JobBatch(**{column.name: row[column] for column in job_batches.c}),
                    Batch(**{column.name: row[column] for column in batches.c}),
                )
                for row in connection.execute(query).mappings()
            ]


def _job(id: str, definition: dict[str, Any], **row: Any) -> Job:
    if definition.pop("format") != _FORMAT:
        cause = f"The job {row['name']} was published by a newer deskfleet."
        raise HostError(cause, "Upgrade deskfleet, or publish the job again.")
    return Job(version=id, **definition, **row)
