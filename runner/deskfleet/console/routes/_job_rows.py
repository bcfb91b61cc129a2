"""Routes that give a job its rows: a person's file, which is checked first, or posted JSON."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from deskfleet.console._auth import RUN_ROLE, OperateToken, private_errors
from deskfleet.console._errors import ApiError, ErrorCode
from deskfleet.console._services import Services, ServicesDep
from deskfleet.console._uploads import Upload
from deskfleet.console.routes._common import FileName, RequestBody, RowsBody
from deskfleet.console.routes._jobs import AnyJobDep, JobBatchRow, JobDep, job_batch_rows
from deskfleet.jobs import (
    Busy,
    Conflict,
    JobRemoved,
    JobRequest,
    Refusal,
    Started,
    TooManyRows,
    load_rows,
    posted_rows,
)
from deskfleet.manifest import Manifest, RowFile, RowsError
from deskfleet.store import Job, Token, blob_digest

router = APIRouter(prefix="/jobs/{job}", tags=["jobs", RUN_ROLE])

_DRY_RUN_TASKS = 3
_ROWS_SHOWN = 1000
_EARLIER_BATCHES_SHOWN = 10
_RETRY_SECONDS = 5
_CODES: dict[type[Refusal], ErrorCode] = {
    Busy: "busy",
    Conflict: "conflict",
    JobRemoved: "not_found",
    TooManyRows: "too_large",
}
_RAW_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}
_JSON_LIST = {"schema": {"type": "array", "items": {"type": "object"}}}
_ROWS_BODY = {"requestBody": {"required": True, "content": {"application/json": _JSON_LIST}}}


@dataclass(frozen=True)
class UploadedRow:
    """A row as it was read, with a cell for each of the upload's `columns`."""

    line: int | None
    task: str
    cells: list[str]


@dataclass(frozen=True)
class Problem:
    """A fault of one row or, without a line, of the file."""

    line: int | None
    column: str | None
    cause: str
    cure: str


class CheckedUpload(BaseModel):
    """What a file holds, or what is wrong with it."""

    name: str
    id: str | None = None
    """Null if it has problems, since it cannot then be started."""
    expires: float | None = None
    tasks: int = 0
    row_count: int = 0
    columns: list[str] = []
    rows: list[UploadedRow] = []
    """The first thousand."""
    problems: list[Problem] = []
    more_problems: bool = False
    earlier: list[JobBatchRow] = []
    """The batches that have run this very file, and not as a dry run."""


class StartRequest(RequestBody):
    """A request to run an upload."""

    dry_run: bool = False
    limit: Annotated[int, Field(ge=1, description="A dry run's tasks; 3 by default.")] | None = None
    again: Annotated[bool, Field(description="Run it though the job has run this file.")] = False


class PostOptions(BaseModel):
    """A strict query, so that a misspelt `dry_run` is an error and not a real run."""

    model_config = ConfigDict(extra="forbid")

    dry_run: bool = False


@router.post("/uploads", openapi_extra=_RAW_BODY)
async def upload_file(
    token: OperateToken, job: JobDep, name: FileName, data: RowsBody, services: ServicesDep
) -> CheckedUpload:
    """Check the file that is the body. If it has no problems, it is kept for an hour."""
    async with services.parsing:
        return await run_in_threadpool(_check_file, token, job, RowFile(name, data), services)


@router.post("/uploads/{upload}/start", status_code=202)
async def start_upload(
    token: OperateToken, job: AnyJobDep, upload: str, body: StartRequest, services: ServicesDep
) -> Started:
    """Start an upload's batch. A repeat gives the same one, unless it was a dry run that ended."""
    if body.limit and not body.dry_run:
        raise ApiError("input", "`limit` is only for a dry run.", "Leave it out to run every row.")
    async with services.starting[job.name]:
        return await run_in_threadpool(_start_upload, token, job, upload, body, services)


@router.post("/batches", status_code=202, openapi_extra=_ROWS_BODY)
async def post_rows(
    token: OperateToken,
    job: AnyJobDep,
    idempotency_key: Annotated[str, Header(min_length=1, max_length=255)],
    options: Annotated[PostOptions, Query()],
    data: RowsBody,
    services: ServicesDep,
) -> Started:
    """Run a JSON list of rows, all or none. The same key and rows give the same batch."""
    async with services.starting[job.name]:
        return await run_in_threadpool(
            _start_posted, token, job, data, idempotency_key, options.dry_run, services
        )


def _check_file(token: Token, job: Job, file: RowFile, services: Services) -> CheckedUpload:
    with private_errors(token):
        try:
            manifest = load_rows(job, file)
        except RowsError as error:
            problems = [Problem(*each) for each in error.problems]
            return CheckedUpload(name=file.name, problems=problems, more_problems=error.more)
    store, upload = services.store, Upload(job.name, job.version, token.digest, file)
    services.uploads.add(upload)
    earlier = store.jobs.batches_of_rows(job.name, blob_digest(file.data), _EARLIER_BATCHES_SHOWN)
    count, columns, rows = _first_rows(manifest)
    return CheckedUpload(
        name=file.name,
        id=upload.id,
        expires=upload.expires,
        tasks=len(manifest.tasks),
        row_count=count,
        columns=columns,
        rows=rows,
        earlier=job_batch_rows(store, earlier),
    )


def _first_rows(manifest: Manifest) -> tuple[int, list[str], list[UploadedRow]]:
    """How many rows there are, and the first ones with their columns, in the file's order."""
    by_position = {
        row.position: (row, origin.trial_of)
        for origin in manifest.provenance.values()
        for row in origin.rows
    }
    first = [by_position[position] for position in sorted(by_position)[:_ROWS_SHOWN]]
    columns = list({name: None for row, _ in first for name, _ in row.cells})
    rows = []
    for row, task in first:
        cells = dict(row.cells)
        rows.append(UploadedRow(row.line, task, [str(cells.get(name, "")) for name in columns]))
    return len(by_position), columns, rows


def _start_upload(
    token: Token, job: Job, id_: str, body: StartRequest, services: Services
) -> Started:
    starter, key = services.starter, f"upload {id_}"
    with private_errors(token), _start_errors():
        if not body.dry_run and (started := starter.earlier(job.name, token.name, key)):
            return started
        upload, limit = services.uploads.find(id_, job.name, token.digest), None
        if upload.version != job.version:
            cause = f"{job.name} has been published again since this file was checked."
            raise ApiError("conflict", cause, "Upload the file again.")
        if body.dry_run:
            ended = sum(bool(services.store.batches.find(each).ended) for each in upload.dry_runs)
            limit = body.limit or _DRY_RUN_TASKS
            key = f"dry run of {limit} tasks of {id_}, after {ended}"
        started = starter.start(
            JobRequest(
                job,
                upload.file,
                blob_digest(upload.file.data),
                token.name,
                key,
                uploaded=True,
                again=body.again,
                dry_run=body.dry_run,
                limit=limit,
            )
        )
    if not body.dry_run:
        services.uploads.remove(upload)
    elif not started.repeated:
        upload.dry_runs.append(started.batch)
    return started


def _start_posted(
    token: Token, job: Job, data: bytes, key: str, dry_run: bool, services: Services
) -> Started:
    with private_errors(token), _start_errors(posted=True):
        rows, digest = posted_rows(data)
        request = JobRequest(job, rows, digest, token.name, f"posted {key}", dry_run=dry_run)
        return services.starter.start(request)


@contextmanager
def _start_errors(*, posted: bool = False) -> Iterator[None]:
    """Gives a code to the errors that any submitter may see, and an index to `posted` rows."""
    try:
        yield
    except Refusal as error:
        code = _CODES.get(type(error), "input")
        retry_after = _RETRY_SECONDS if code == "busy" else None
        raise ApiError(code, error.cause, error.cure, retry_after=retry_after) from None
    except RowsError as error:
        problems = [
            each._asdict() | ({"index": each.line and each.line - 1} if posted else {})
            for each in error.problems
        ]
        cause = "Some rows are wrong, so none was started."
        cure = "Correct what `problems` lists, and send them all again."
        raise ApiError("input", cause, cure, problems=problems) from None
