"""Routes for jobs: publishing and listing them, and listing and stopping their batches."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends

from deskfleet.console._auth import RUN_ROLE, OperateToken, ViewToken, no_such_job, private_errors
from deskfleet.console._bodies import MAX_FILE_BYTES
from deskfleet.console._errors import input_errors_as
from deskfleet.console._services import ServicesDep
from deskfleet.console.routes._common import AbsolutePath, BatchDep, PagingDep, Reason, RequestBody
from deskfleet.console.routes._kill import KillResult
from deskfleet.fleet.remote_kill import close_unattended_batches, kill_everywhere
from deskfleet.jobs import JobOptions, publish
from deskfleet.operations.pause import BatchState, batch_state
from deskfleet.store import Batch, Job, JobBatch, RowFilter, Store

router = APIRouter(tags=["jobs"])


@dataclass(frozen=True)
class JobRow:
    """A job, without its manifest or its webhook's address."""

    name: str
    description: str
    columns: list[str]
    """Those that its rows must have."""
    formats: dict[str, str]
    """How each date and number among them is written."""
    group_by: list[str]
    can_dry_run: bool
    backend: str
    parallel: int
    published: float
    by: str
    max_bytes: int
    """Of an uploaded file."""


@dataclass(frozen=True)
class JobList:
    """A list of jobs."""

    jobs: list[JobRow]


@dataclass(frozen=True)
class JobBatchRow:
    """A batch of a job."""

    id: str
    job: str
    file: str | None
    """Null if its rows were posted."""
    submitter: str | None
    dry_run: bool
    created: float
    ended: float | None
    state: BatchState
    counts: dict[str, int]


@dataclass(frozen=True)
class JobBatchList:
    """A list of a job's batches."""

    batches: list[JobBatchRow]


class PublishRequest(RequestBody, JobOptions):
    """A request to publish a manifest. An option that is left out stays as it was."""

    manifest: AbsolutePath
    description: Reason = ""


def _find_any_job(job: str, services: ServicesDep) -> Job:
    if not (found := services.store.jobs.latest(job)):
        raise no_such_job(job)
    return found


AnyJobDep = Annotated[Job, Depends(_find_any_job)]
"""It may have been removed, which leaves its batches to be asked for."""


def _find_job(found: AnyJobDep) -> Job:
    if found.removed:
        raise no_such_job(found.name)
    return found


JobDep = Annotated[Job, Depends(_find_job)]


@router.get("/jobs", tags=[RUN_ROLE])
def list_jobs(token: ViewToken, services: ServicesDep) -> JobList:
    """The jobs, or those that the token is limited to."""
    jobs = services.store.jobs.list_all()
    return JobList([_job_row(job) for job in jobs if token.admits_job(job.name)])


@router.get("/jobs/{job}", tags=[RUN_ROLE])
def get_job(job: JobDep) -> JobRow:
    """One job, with the columns that it needs."""
    return _job_row(job)


@router.put("/jobs/{job}")
def publish_job(
    token: OperateToken, job: str, body: PublishRequest, services: ServicesDep
) -> JobRow:
    """Publish a copy of a manifest under this name, replacing any job that has it."""
    store, settings = services.store, services.settings
    return _job_row(publish(store, settings, job, Path(body.manifest), body, token.name))


@router.delete("/jobs/{job}", status_code=204)
def remove_job(_: OperateToken, job: str, services: ServicesDep) -> None:
    """Let no more of its batches start. Those that it has go on."""
    with input_errors_as("not_found"):
        services.store.jobs.remove(job)


@router.get("/jobs/{job}/batches", tags=[RUN_ROLE])
def list_job_batches(job: AnyJobDep, page: PagingDep, services: ServicesDep) -> JobBatchList:
    """The job's batches, newest first."""
    store = services.store
    return JobBatchList(
        job_batch_rows(store, store.jobs.batches(job.name, page.limit, page.offset))
    )


@router.post("/batches/{batch}/stop", tags=[RUN_ROLE])
def stop_batch(token: OperateToken, batch: BatchDep, services: ServicesDep) -> KillResult:
    """Kill this batch: its sandboxes are destroyed at once, and no more of its tasks start."""
    store, settings = services.store, services.settings
    with private_errors(token):
        killed = kill_everywhere(store, settings, None, batch=batch.id, by=token.name)
        close_unattended_batches(store, settings)
    return KillResult([run.id for run in killed])


def job_batch_rows(store: Store, batches: list[tuple[JobBatch, Batch]]) -> list[JobBatchRow]:
    pauses = store.pauses.active()
    return [
        JobBatchRow(
            batch.id,
            origin.job,
            origin.file,
            batch.submitter,
            batch.dry_run,
            batch.created,
            batch.ended,
            batch_state(batch, pauses),
            store.results.counts(batch.id, RowFilter()),
        )
        for origin, batch in batches
    ]


def _job_row(job: Job) -> JobRow:
    return JobRow(
        job.name,
        job.description,
        list(job.columns),
        {column: format_ for column, format_ in job.columns.items() if format_},
        job.group_by,
        job.can_dry_run,
        job.backend,
        job.parallel,
        job.published,
        job.by,
        MAX_FILE_BYTES,
    )
