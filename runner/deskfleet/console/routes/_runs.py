"""Routes for runs: the overview, search, and each run's replay and evidence."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel

from deskfleet.agent import WaitingOn
from deskfleet.console._auth import ViewToken
from deskfleet.console._errors import ApiError
from deskfleet.console._services import Services, ServicesDep
from deskfleet.console._sessions import RunToken
from deskfleet.console.routes._common import PagingDep, PngResponse, RunDep, find_batch
from deskfleet.fleet.records import verify_run
from deskfleet.manifest import load_rows
from deskfleet.operations.unsettled_writes import UnsettledWrite, current_reason, unsettled_writes
from deskfleet.report import Replay, build_replay, format_cost, frame_path
from deskfleet.scheduler.results import RunOutcome
from deskfleet.status import Driver, RunStatus
from deskfleet.store import Approval, Pause, Run, RunFilter
from deskfleet.util.captured import Values

router = APIRouter(tags=["runs"])

_TextQuery = Annotated[str | None, Query(max_length=1000)]


class RunRow(BaseModel):
    """A run as `deskfleet ps --json` has it, with its reason updated from the write ledger."""

    id: str
    batch: str
    task: str
    login: str | None
    """The login that it signs in for. Such a run is none of its batch's tasks."""
    status: str
    cause: str | None
    reason: str | None
    proved: dict[str, list[str]] | None
    """For each column of its row, what proved the value. An empty list: nothing did."""
    answer: Any
    values: Values
    message: str | None
    """The site's own error message."""
    steps: int
    refusals: int
    tokens: int
    cost_usd: float | None
    unreported_requests: int
    cost: str
    """In words, such as `at least $0.0120`."""
    backend: str
    shares_host_kernel: bool
    worker: str | None
    doing: str | None
    """Words for people. A program reads `waiting_on` and `operator`."""
    waiting_on: WaitingOn | None
    operator: str | None
    """The person who has taken over."""
    driver: Driver | None
    """What chose its actions."""
    started: float | None
    ended: float | None
    dir: str | None
    doubts: list[UnsettledWrite]
    """The writes that it left unknown, and what has become of each."""


class InputRow(BaseModel):
    """One row of a run's task, as it is now."""

    line: int | None
    cells: dict[str, str]


class RunDetail(RunRow):
    """A run, with its pause and the other attempts at its task."""

    hold: Pause | None
    other_attempts: list[RunRow]
    rows: list[InputRow]
    """Empty for the role `view`, and once they have expired."""


class RunList(BaseModel):
    """A page of runs, with the totals of all that match."""

    runs: list[RunRow]
    total: int
    counts: dict[str, int]


class ApprovalList(BaseModel):
    """A run's approval requests."""

    approvals: list[Approval]


class Overview(BaseModel):
    """What is running, and what waits for a person."""

    now: float
    running: list[RunRow]
    queued: int
    approvals: int
    unknown_writes: int
    holds: list[Pause]


class LogVerification(BaseModel):
    """The result of verifying a run's audit log and frames."""

    ok: bool
    records: int
    signed: int
    frames: int
    expired_frames: int
    unchecked_frames: int
    recovered_from: int | None
    problems: list[str]
    missing: str | None


@router.get("/overview")
def get_overview(services: ServicesDep) -> Overview:
    """What is going on now. It reads no finished run, so it can be polled every second."""
    store = services.store
    return Overview(
        now=store.now(),
        running=[
            _run_row(run, services) for run in store.reports.runs(RunFilter(statuses=["running"]))
        ],
        queued=store.reports.counts(RunFilter()).get("queued", 0),
        approvals=len(store.approvals.waiting()),
        unknown_writes=sum(not entry.in_flight for entry in store.writes.list_all("unknown")),
        holds=store.pauses.active(),
    )


@router.get("/runs")
def list_runs(
    token: ViewToken,
    *,
    page: PagingDep,
    services: ServicesDep,
    batch: _TextQuery = None,
    status: Annotated[list[RunStatus] | None, Query(max_length=20)] = None,
    cause: _TextQuery = None,
    headline: _TextQuery = None,
    search: _TextQuery = None,
) -> RunList:
    """The running first, and then the newest batch's. `counts` ignores the filter by status."""
    reports = services.store.reports
    batch = batch and find_batch(batch, services).id
    run_filter = RunFilter(
        finished_too=True,
        batch=batch,
        cause=cause,
        headline=headline,
        search=search,
        search_cells=token.may("approve"),
    )
    counts = reports.counts(run_filter)
    runs = reports.page(replace(run_filter, statuses=status or ()), page.offset, page.limit)
    total = sum(count for name, count in counts.items() if not status or name in status)
    return RunList(runs=[_run_row(run, services) for run in runs], total=total, counts=counts)


@router.get("/runs/{run}")
def get_run(token: ViewToken, run: RunDep, services: ServicesDep) -> RunDetail:
    """One run, with its pause and the other attempts at its task."""
    if isinstance(token, RunToken):
        services.run_tokens.note_seen(run)
    others = [_run_row(other, services) for other in services.store.reports.other_attempts(run)]
    hold = None if run.ended else services.store.pauses.on(run.id)
    tasks = services.store.results.of_tasks(run.batch, [run.task] if token.may("approve") else [])
    sources = (row for task in tasks.values() for row in load_rows(task.cells))
    rows = [InputRow(line=row.line, cells=dict(row.cells)) for row in sources]
    return RunDetail(**vars(_run_row(run, services)), hold=hold, other_attempts=others, rows=rows)


@router.get("/runs/{run}/approvals")
def list_approvals_of_run(run: RunDep, services: ServicesDep) -> ApprovalList:
    """Its requests, oldest first. `approved` has not been used yet, and `void` never will be."""
    return ApprovalList(approvals=services.store.approvals.of_run(run.id))


@router.get("/runs/{run}/replay")
def get_replay(run: RunDep, services: ServicesDep) -> Replay:
    """Each step so far, with its frames, verdict, connections and cost; then the checks."""
    return build_replay(services.store, services.settings, run)


@router.get("/runs/{run}/frames/{digest}.png", response_class=PngResponse)
def get_frame(run: RunDep, digest: str, services: ServicesDep) -> PngResponse:
    """A frame that the replay names."""
    if path := frame_path(services.settings.home, run, digest):
        with suppress(FileNotFoundError):  # it has just expired
            return PngResponse(path.read_bytes())
    cure = "The run's replay names its frames, and says if they have expired."
    raise ApiError("not_found", f"{run.id} has no such frame.", cure)


@router.get("/runs/{run}/verification")
def verify(run: RunDep, services: ServicesDep) -> LogVerification:
    """Whether the log and frames are intact and signed, as `deskfleet audit verify` checks."""
    if not (run.started and run.ended):
        cure = "A log is signed when a run that has started ends."
        raise ApiError("conflict", f"{run.id} has no finished log.", cure)
    report, folder = verify_run(services.store, services.settings, run)
    problems = [str(problem) for problem in report.problems]
    derived = {"ok": not problems, "problems": problems, "missing": folder.missing}
    return LogVerification.model_validate(vars(report) | derived)


def _run_row(run: Run, services: Services) -> RunRow:
    unsettled = unsettled_writes(services.store, run)
    current: dict[str, object] = {"reason": current_reason(run, unsettled), "doubts": unsettled}
    current |= {"waiting_on": run.waiting_on, "operator": run.operator}
    current |= {"message": run.message, "cost": format_cost([run])}
    return RunRow.model_validate(RunOutcome.of(run, services.settings.home).as_json() | current)
