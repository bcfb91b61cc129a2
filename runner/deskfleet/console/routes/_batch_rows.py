"""Routes for a batch's rows: listing them, correcting them, and running them again."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from deskfleet.console._auth import RUN_ROLE, OperateToken, ViewToken, private_errors
from deskfleet.console._cell_forms import CellForms, FormRow
from deskfleet.console._errors import ApiError, input_errors_as
from deskfleet.console._services import Services, ServicesDep
from deskfleet.console.routes._common import BatchDep, PagingDep, RequestBody, RowsBody
from deskfleet.errors import DeskfleetError, InputError
from deskfleet.fleet import bundles
from deskfleet.manifest import (
    Manifest,
    RegionalSettings,
    RowsError,
    describe_job,
    load_rows,
    rebuild_tasks,
)
from deskfleet.report import RowResult, row_results
from deskfleet.scheduler import corrections
from deskfleet.scheduler.locks import NamedLock, batch_lock
from deskfleet.scheduler.preflight import prepare
from deskfleet.scheduler.resume import ResumeFilter, plan_resume
from deskfleet.status import FINAL_STATUSES, SUCCESS_STATUSES, RunStatus
from deskfleet.store import Batch, RowFilter, Store, TaskAttempts, Token

router = APIRouter(prefix="/batches/{batch}", tags=["batches", RUN_ROLE])

_TextQuery = Annotated[str | None, Query(max_length=1000)]
_TaskQuery = Annotated[str, Query(max_length=1000)]
_NOT_DONE = [status for status in FINAL_STATUSES if status not in SUCCESS_STATUSES]
_CLOSING_SECONDS = 30
"""How long the runner of a batch that has just ended is given to let go of it."""

_log = logging.getLogger(__name__)


class RowList(BaseModel):
    """A page of a batch's rows. `offset`, `limit`, `total` and `counts` are in tasks."""

    columns: list[str]
    rows: list[RowResult]
    total: int
    counts: dict[str, int]


class RedoRequest(RequestBody):
    """A request to run rows again."""

    tasks: list[str] | None = Field(None, description="The default is all that are not done.")
    ended: float | None = Field(
        None, description="The batch's `ended` as you saw it, so that a repeat does nothing."
    )
    again: bool = Field(
        False, description="Run `tasks` though an earlier run may have done them. Needs `operate`."
    )
    parallel: Annotated[int, Field(ge=1, le=1000, description="A job and a fleet ignore it.")] = 1


class RowEdit(RequestBody):
    """New texts for some cells of a row."""

    task: str
    line: int | None = None
    number: int | None = Field(None, description="Its place among the task's rows, from 1.")
    cells: dict[str, str]


class CorrectRequest(RequestBody):
    """A request to correct rows."""

    rows: Annotated[list[RowEdit], Field(min_length=1)]
    redo: bool = Field(True, description="Run the corrected rows now. Otherwise they are `queued`.")


@dataclass(frozen=True)
class CorrectionForm:
    """The rows of one task."""

    rows: list[FormRow]


@dataclass(frozen=True)
class RedoResult:
    """How many tasks were corrected, and how many were queued."""

    batch: str
    tasks: int
    fleet: bool
    corrected: int = 0


@router.get("/rows")
def list_rows(
    token: ViewToken,
    *,
    batch: BatchDep,
    page: PagingDep,
    services: ServicesDep,
    status: Annotated[list[RunStatus] | None, Query(max_length=20)] = None,
    task: Annotated[list[str] | None, Query(max_length=500)] = None,
    cause: _TextQuery = None,
    headline: _TextQuery = None,
    search: _TextQuery = None,
    todo: bool = False,
) -> RowList:
    """Each row with its one current outcome. `counts` ignores `status` and `todo`.

    The role `view` gets no cells.
    """
    store, sees_cells = services.store, token.role != "view"
    any_status = RowFilter(
        tasks=task or (), cause=cause, headline=headline, search=search, search_cells=sees_cells
    )
    which = replace(any_status, statuses=status or (), todo=todo)
    rows = row_results(store, services.settings, batch.id, which, page.offset, page.limit)
    rows = rows if sees_cells else [*map(_without_cells, rows)]
    counts = store.results.counts(batch.id, any_status)
    total = sum(count for name, count in counts.items() if which.admits(name))
    columns = list(dict.fromkeys(name for row in rows for name in row.cells))
    return RowList(columns=columns, rows=rows, total=total, counts=counts)


@router.post("/redo", status_code=202)
def redo(
    token: OperateToken, batch: BatchDep, body: RedoRequest, services: ServicesDep
) -> RedoResult:
    """Run the rows that are not done again, in this batch. Each one's receipts are asked first."""
    if body.again and token.role == "run":
        cause = "Only an operator may repeat a row that may have been entered."
        raise ApiError("role", cause, "Ask one to look at the site.")
    if body.again and body.tasks is None:
        raise ApiError("input", "`again` needs `tasks`.", "Name those that you have checked.")
    _check_job_is_published(token, batch, services)
    with _ended_batch(batch, body.ended or batch.ended, services):
        tasks = services.store.results.redoable(batch.id)
        if body.tasks is not None and (others := set(body.tasks) - set(tasks)):
            cause = f"Task {min(others)!r} is done, has expired or is not of this batch."
            raise ApiError("conflict", cause, "Name only rows with `can_redo`.")
        if not (tasks := tasks if body.tasks is None else body.tasks):
            raise ApiError(
                "conflict", f"No row of {batch.id} is left to redo.", "Start a new batch."
            )
        return _redo(token, batch, tasks, services, parallel=body.parallel, again=body.again)


@router.get("/corrections/form")
def get_correction_form(
    token: OperateToken, batch: BatchDep, task: _TaskQuery, services: ServicesDep
) -> CorrectionForm:
    """One task's cells, with each date and number written as a correction must write it."""
    store = services.store
    stored = store.results.of_tasks(batch.id, [task]).get(task)
    if not (stored and (rows := load_rows(stored.cells, stored.run.position))):
        cure = "Name a task whose rows have `can_correct`."
        raise ApiError("not_found", f"Task {task!r} has no rows in this batch.", cure)
    with private_errors(token):
        return CorrectionForm(_cell_forms(batch, store).rows(rows, _locale(stored, store)))


@router.post("/corrections", status_code=202)
def correct_cells(
    token: OperateToken, batch: BatchDep, body: CorrectRequest, services: ServicesDep
) -> RedoResult:
    """Change cells of rows that are not done. With any problem, nothing is changed."""
    store, edits = services.store, [corrections.CellEdit(**vars(row)) for row in body.rows]

    def edit() -> list[corrections.EditedTask]:
        forms, edited = _cell_forms(batch, store), corrections.edit_cells(store, batch.id, edits)
        return [forms.with_values(each, _locale(each.stored, store)) for each in edited]

    return _correct(token, batch, edit, body.redo, services)


@router.post("/corrections/file", status_code=202)
async def correct_by_workbook(
    token: OperateToken, batch: BatchDep, data: RowsBody, services: ServicesDep, redo: bool = True
) -> RedoResult:
    """Take the changed cells from the batch's results workbook, which is the body."""
    edit = partial(corrections.edit_by_workbook, services.store, batch.id, data)
    async with services.parsing:
        return await run_in_threadpool(_correct, token, batch, edit, redo, services)


def _without_cells(row: RowResult) -> RowResult:
    earlier = [replace(each, changes=[]) for each in row.earlier]
    return replace(row, cells={}, would_send=None, earlier=earlier)


def _manifest_of(batch: Batch, store: Store) -> tuple[Path, str | None]:
    """Its path and, for a job's batch, the text that was published."""
    if origin := store.jobs.origin(batch.id):
        job = store.jobs.version(origin.version)
        return Path(job.path), job.text
    return Path(batch.manifest), None


def _cell_forms(batch: Batch, store: Store) -> CellForms:
    with suppress(InputError):  # a manifest with several row files has no one set of columns
        return CellForms(describe_job(*_manifest_of(batch, store)).columns)
    return CellForms(())


def _locale(stored: TaskAttempts, store: Store) -> str:
    return store.batches.task_of(stored.run).locale or RegionalSettings.locale


def _correct(
    token: Token,
    batch: Batch,
    edit: Callable[[], list[corrections.EditedTask]],
    redo: bool,
    services: Services,
) -> RedoResult:
    store = services.store
    _check_job_is_published(token, batch, services)
    path, text = _manifest_of(batch, store)
    rebuild = partial(rebuild_tasks, path, text=text)
    with _ended_batch(batch, batch.ended, services):
        with private_errors(token), _with_problems():
            if not (edited := edit()):
                cure = "Change one, or redo the rows as they are."
                raise ApiError("conflict", "No cell differs from the batch's rows.", cure)
            planned = corrections.plan_corrections(store, batch.id, edited, rebuild)
            if batch.submitted:
                work = Manifest(Path(batch.manifest), tuple(each.task for each in planned))
                packed = zip(planned, bundles.pack(work, store, batch.id).tasks, strict=True)
                planned = [replace(each, task=task) for each, task in packed]
        with input_errors_as("conflict"):
            store.results.correct(batch.id, planned, token.name)
        _log_action("correct", token, batch, len(planned))
        if not redo:
            return RedoResult(batch.id, 0, batch.submitted, len(planned))
        tasks = [each.run.task for each in planned]
        try:
            return replace(_redo(token, batch, tasks, services), corrected=len(planned))
        except DeskfleetError as error:
            cause = f"The corrections are saved, but nothing was redone. {error.cause}"
            raise ApiError("conflict", cause, error.cure) from None


def _redo(
    token: Token,
    batch: Batch,
    tasks: Sequence[str],
    services: Services,
    *,
    parallel: int = 1,
    again: bool = False,
) -> RedoResult:
    store, settings = services.store, services.settings
    with private_errors(token):
        which = ResumeFilter(_NOT_DONE, tasks=set(tasks), again=again)
        resumes = plan_resume(store, settings, batch.id, which)
        if batch.submitted:
            from deskfleet.fleet.submission import resubmit  # needs the `fleet` extra

            asyncio.run(resubmit(resumes, store, settings))
        else:
            plan = prepare(resumes.manifest, batch.backend, settings, _log.info)
            plan = replace(plan, dry_run=batch.dry_run, resumes=resumes)
            if origin := store.jobs.origin(batch.id):
                services.job_batches.start(plan, store.jobs.version(origin.version))
            else:
                services.background.start(plan, parallel)
    _log_action("redo", token, batch, len(resumes.runs))
    return RedoResult(batch.id, len(resumes.runs), batch.submitted)


def _check_job_is_published(token: Token, batch: Batch, services: Services) -> None:
    """Removing a job ends what the role `run` can do at its site."""
    if token.role == "run" and (origin := services.store.jobs.origin(batch.id)):
        job = services.store.jobs.latest(origin.job)
        if not job or job.removed:
            cause = f"The job {origin.job} has been removed."
            raise ApiError("conflict", cause, "Ask an operator to redo these rows.")


@contextmanager
def _with_problems() -> Iterator[None]:
    try:
        yield
    except RowsError as error:
        problems = [problem._asdict() for problem in error.problems]
        raise ApiError("input", error.cause, error.cure, problems=problems) from None


@contextmanager
def _ended_batch(batch: Batch, ended: float | None, services: Services) -> Iterator[None]:
    """Lets one request at a time change a batch, and only as it was when it ended at that time."""
    home, lock = services.settings.home, NamedLock(services.settings.home, "redo", batch.id)
    try:
        if not (lock.try_acquire() and (now := services.store.batches.find(batch.id).ended)):
            raise ApiError("conflict", f"Batch {batch.id} is running.", "Wait for it to end.")
        if now != ended:
            cure = "Look at its rows again."
            raise ApiError("conflict", f"Batch {batch.id} has been redone meanwhile.", cure)
        deadline = time.monotonic() + _CLOSING_SECONDS
        while not batch.submitted and time.monotonic() < deadline:
            with suppress(InputError), batch_lock(home, batch.id, None):
                break
            time.sleep(0.05)
        yield
    finally:
        lock.release()


def _log_action(event: str, token: Token, batch: Batch, tasks: int) -> None:
    facts = {"event": event, "by": token.name, "batch": batch.id, "tasks": tasks}
    _log.info("%s: %s %d of %s.", token.name, event, tasks, batch.id, extra={"facts": facts})
