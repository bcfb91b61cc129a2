"""The Python API's results of runs and batches.

Their fields are a contract, so they share no class with the store.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

from pydantic import JsonValue

from deskfleet.scheduler.results import BatchOutcome, RunOutcome
from deskfleet.status import SUCCESS_STATUSES, Driver, FinalStatus
from deskfleet.util.captured import CapturedValue

Backend = Literal["firecracker", "container"]
Status = FinalStatus


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """The result of one attempt at one task."""

    id: str
    batch: str
    task: str
    status: Status
    cause: str | None
    """A stable code for the reason."""
    reason: str | None
    proved: dict[str, list[str]]
    """For each column of its row, what proved the value. The list is empty if nothing did."""
    answer: JsonValue
    values: dict[str, CapturedValue]
    """What `capture` and `Read` gave, by name, each with its source."""
    driver: Driver | None
    """What chose its actions. None if nothing did."""
    steps: int
    refusals: int
    tokens: int
    cost_usd: float | None
    """None when it is unknown."""
    backend: Backend
    dir: Path | None
    """Holds the audit log, the frames and the collected files. None if the run never started."""

    @property
    def ok(self) -> bool:
        """Whether it is `verified` or `unverified`."""
        return self.status in SUCCESS_STATUSES


@dataclass(frozen=True, kw_only=True)
class BatchResult:
    """The result of a batch."""

    id: str
    runs: tuple[RunResult, ...]
    """The latest run of each task, in the manifest's order."""
    retried: tuple[RunResult, ...]
    """Earlier attempts. They were paid for too."""
    logins: tuple[RunResult, ...] = ()
    """The runs that signed in, or tried to. They do no task, and were paid for too."""
    error: str | None
    """What stopped the batch because no task could have got past it, such as a wrong key."""
    replayed_share: float | None = None
    """Of the tasks that had a driver, the share that a routine drove alone. None without one."""
    cost_usd_per_verified: float | None = None
    """All that was spent, divided by the verified tasks. None if unknown, or none is verified."""

    @property
    def ok(self) -> bool:
        """Whether `deskfleet run` would have exited with 0."""
        return self.error is None and all(run.ok for run in self.runs)


def to_batch_result(batch: BatchOutcome) -> BatchResult:
    return BatchResult(
        id=batch.batch,
        runs=tuple(map(_to_run_result, batch.runs)),
        retried=tuple(map(_to_run_result, batch.retried)),
        logins=tuple(map(_to_run_result, batch.logins)),
        error=str(batch.fatal) if batch.fatal else None,
        replayed_share=replayed.share if (replayed := batch.replayed) else None,
        cost_usd_per_verified=batch.cost_usd_per_verified,
    )


def _to_run_result(run: RunOutcome) -> RunResult:
    return RunResult(
        id=run.id,
        batch=run.batch,
        task=run.task,
        status=cast(Status, run.status),
        cause=run.cause,
        reason=run.reason,
        proved=run.proved or {},
        answer=run.answer,
        values=run.values,
        driver=run.driver,
        steps=run.steps,
        refusals=run.refusals,
        tokens=run.tokens,
        cost_usd=run.cost_usd,
        backend=cast(Backend, run.backend),
        dir=Path(run.dir) if run.dir else None,
    )
