"""Routes for batches: listing them, downloading a report, and submitting a manifest."""

import asyncio
import io
import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask

from deskfleet.console._auth import RUN_ROLE, OperateToken, ViewToken, private_errors
from deskfleet.console._services import ServicesDep
from deskfleet.console.routes._common import AbsolutePath, BatchDep, PagingDep, RequestBody
from deskfleet.console.routes._writes import unknown_writes_of
from deskfleet.fleet.remote_kill import close_unattended_batches
from deskfleet.manifest import load_selected
from deskfleet.operations.pause import BatchState, batch_state, pauses_on
from deskfleet.report import DEFAULT_REPLAY_COUNT, file_rows, write_report, write_xlsx, write_zip
from deskfleet.scheduler.preflight import prepare
from deskfleet.scheduler.replay_share import ReplayShare
from deskfleet.scheduler.results import Completion, cost_per_verified, count_unproved, format_usd
from deskfleet.status import Driver
from deskfleet.store import Batch, BatchSummary, CauseCount, Pause, Store

router = APIRouter(prefix="/batches", tags=["batches"])

_MAX_LOGINS = 25
_REPORT_MEDIA_TYPES = {
    "html": "text/html",
    "csv": "text/csv",
    "json": "application/json",
    "xml": "text/xml",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "zip": "application/zip",
}

_log = logging.getLogger(__name__)


class BatchRow(BaseModel):
    """A batch, with its state and totals."""

    id: str
    name: str
    manifest: str
    backend: str
    dry_run: bool
    submitter: str | None
    created: float
    ended: float | None
    state: BatchState
    completion: Completion
    counts: dict[str, int]
    tokens: int
    cost_usd: float | None
    unreported_requests: int
    workers: dict[str, int]
    holds: list[Pause]
    cost: str
    """In words, such as `at least $0.0120`."""
    redoable: int
    """How many tasks are not done, if it has ended."""
    job: str | None
    file: str | None
    """The name of the file that was uploaded to its job."""


class LoginRow(BaseModel):
    """A run that signs in for a batch."""

    id: str
    task: str
    status: str
    reason: str | None
    doing: str | None
    waiting_on: str | None
    operator: str | None
    driver: Driver | None


class BatchDetail(BatchRow):
    """A batch, with its results by cause and the values that nothing proved."""

    causes: list[CauseCount]
    not_proved: dict[str, int]
    """Verified tasks, by the columns that nothing proved."""
    replayed: ReplayShare | None
    """None unless a routine drove any task."""
    cost_usd_per_verified: float | None
    logins: list[LoginRow]
    """The latest ones."""
    unknown_writes: int


class BatchList(BaseModel):
    """A list of batches."""

    batches: list[BatchRow]


class SubmitRequest(RequestBody):
    """A request to start a batch from a manifest."""

    manifest: AbsolutePath
    backend: Literal["firecracker", "container"] = "firecracker"
    parallel: Annotated[int, Field(ge=1, le=1000, description="A fleet ignores it.")] = 1
    only: list[str] = Field(default_factory=list)
    limit: Annotated[int, Field(ge=1)] | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class SubmitResult:
    """The batch that was started."""

    batch: str
    tasks: int
    fleet: bool


@router.get("")
def list_batches(page: PagingDep, services: ServicesDep) -> BatchList:
    """The unfinished first, and then the newest. `counts` has tasks by their latest status."""
    pauses = services.store.pauses.active()
    listed = services.store.reports.batches(page.limit, page.offset)
    return BatchList(batches=[batch_row(summary, pauses, services.store) for summary in listed])


@router.get("/{batch}", tags=[RUN_ROLE])
def get_batch(token: ViewToken, batch: BatchDep, services: ServicesDep) -> BatchDetail:
    """One batch, with its tasks grouped by cause. It has finished once `ended` is set."""
    reports = services.store.reports
    summary, not_proved = reports.summary(batch), count_unproved(reports.proofs(batch.id))
    row = batch_row(summary, services.store.pauses.active(), services.store)
    if token.role == "run":
        row.manifest = ""
    logins = services.store.runs.logins(batch.id)[-_MAX_LOGINS:]
    return BatchDetail(
        **vars(row),
        causes=summary.causes,
        not_proved=not_proved,
        replayed=ReplayShare.of(reports.drivers(batch.id)),
        cost_usd_per_verified=cost_per_verified(row.cost_usd, row.counts.get("verified", 0)),
        logins=[LoginRow.model_validate(vars(run) | {"driver": run.driven_by}) for run in logins],
        unknown_writes=len(unknown_writes_of(batch.id, services.store)),
    )


@router.get("/{batch}/report.xlsx", response_class=Response, tags=[RUN_ROLE])
def get_workbook(_: OperateToken, batch: BatchDep, services: ServicesDep) -> Response:
    """Every row beside its outcome. It can be corrected, and then run or sent to `corrections`."""
    content, rows = io.BytesIO(), file_rows(services.store, services.settings, batch.id)
    write_xlsx(rows, content, dry_run=batch.dry_run)
    return Response(content.getvalue(), **_download(batch, "xlsx"))


@router.get("/{batch}/report.zip", response_class=Response, tags=[RUN_ROLE])
def get_archive(
    token: OperateToken,
    batch: BatchDep,
    services: ServicesDep,
    replays: Annotated[int, Query(ge=0, le=500)] = DEFAULT_REPLAY_COUNT,
) -> Response:
    """The whole report and the collected files. The role `run` gets no replays."""
    replays = 0 if token.role == "run" else replays
    with ExitStack() as cleanup, private_errors(token):
        file = cleanup.enter_context(TemporaryFile())
        write_zip(services.store, services.settings, batch, file, replays=replays)
        file.seek(0)
        chunks, close = iter(partial(file.read, 2**20), b""), cleanup.pop_all().close
    return StreamingResponse(chunks, background=BackgroundTask(close), **_download(batch, "zip"))


@router.get("/{batch}/report.{kind}", response_class=Response)
def get_report(
    _: OperateToken,
    batch: BatchDep,
    kind: Literal["html", "csv", "json", "xml"],
    services: ServicesDep,
    embed_frames: bool = False,
) -> Response:
    """One file of `deskfleet report`. The page has replays only if their frames are embedded."""
    # A report quotes the input rows, so only operators may download it.
    replays = DEFAULT_REPLAY_COUNT if embed_frames and kind == "html" else 0
    with TemporaryDirectory() as folder:
        written = write_report(
            services.store,
            services.settings,
            batch,
            out=Path(folder),
            replays=replays,
            embed=True,
            alone=True,
        )
        content = getattr(written, "junit" if kind == "xml" else kind).read_bytes()
    return Response(content, **_download(batch, kind))


@router.post("", status_code=202)
def submit(token: OperateToken, body: SubmitRequest, services: ServicesDep) -> SubmitResult:
    """Queue a manifest for the fleet if Temporal is configured, and otherwise run it here."""
    # A manifest can run commands on the host, so only operators may submit one.
    store, settings, dry_run = services.store, services.settings, body.dry_run
    manifest = load_selected(Path(body.manifest), body.only, body.limit, dry_run)
    if to_fleet := settings.temporal.address is not None:
        from deskfleet.fleet import submission  # needs the `fleet` extra

        close_unattended_batches(store, settings)
        batch = asyncio.run(
            submission.submit(
                manifest,
                store,
                settings,
                backend=body.backend,
                dry_run=dry_run,
                submitter=token.name,
            )
        )
    else:
        plan = prepare(manifest, body.backend, settings, _log.info)
        plan = replace(plan, dry_run=dry_run, submitter=token.name)
        batch = services.background.start(plan, body.parallel)
    facts = {"event": "submit", "by": token.name, "batch": batch}
    _log.info("%s submitted %s.", token.name, batch, extra={"facts": facts})
    return SubmitResult(batch, len(manifest.tasks), to_fleet)


def batch_row(summary: BatchSummary, pauses: list[Pause], store: Store) -> BatchRow:
    batch, completion = summary.batch, Completion.of(summary.causes)
    origin = store.jobs.origin(batch.id)
    derived = {
        "state": batch_state(batch, pauses),
        "holds": pauses_on(batch, pauses),
        "completion": completion,
        "cost": format_usd(summary.cost_usd, at_least=summary.unreported_requests > 0),
        "redoable": completion.tasks - completion.done if batch.ended else 0,
        "name": origin.job if origin else summary.name,
        "job": origin and origin.job,
        "file": origin and origin.file,
    }
    return BatchRow.model_validate(vars(batch) | vars(summary) | derived)


def _download(batch: Batch, kind: str) -> dict[str, Any]:
    headers = {"Content-Disposition": f'attachment; filename="{batch.id}.{kind}"'}
    return {"headers": headers, "media_type": _REPORT_MEDIA_TYPES[kind]}
