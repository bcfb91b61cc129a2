"""A row's one current outcome, as the workbook, the report, the API and webhooks give it."""

from dataclasses import dataclass
from typing import Any

from deskfleet.scheduler.corrections import CellChange
from deskfleet.status import Driver, RunStatus
from deskfleet.util.captured import Values


@dataclass(frozen=True)
class EarlierAttempt:
    """An earlier run of a row's task or, if it has `corrected_by`, a correction of its rows."""

    run: str
    status: RunStatus
    cause: str | None
    reason: str | None
    message: str | None
    driver: Driver | None
    started: float | None
    ended: float | None
    corrected_by: str | None
    changes: list[CellChange]


@dataclass(frozen=True)
class UnknownWrite:
    """A write that may have happened, and that nothing has settled yet."""

    id: str
    name: str
    key: dict[str, str] | None
    attempt: int


@dataclass(frozen=True)
class RowResult:
    """A row of a batch, with the outcome of its task's current run. A group's rows share one."""

    task: str
    line: int | None
    """In its file. None for a task without a row, or whose row has expired."""
    position: int
    """Its index among the rows of its file."""
    cells: dict[str, str]
    run: str
    status: RunStatus
    done: bool
    cause: str | None
    reason: str | None
    message: str | None
    """The site's own error message."""
    doing: str | None
    waiting_on: str | None
    operator: str | None
    """The person who has taken over."""
    driver: Driver | None
    """What chose its run's actions."""
    steps: int
    started: float | None
    ended: float | None
    values: Values
    """What was captured, by name: each a `value`, its `source` and any `problem`."""
    answer: Any
    would_send: list[Any] | None
    """In a dry run, each `write` that was held back, with its `fields`."""
    files: list[str]
    """The collected files, each as `RUN/NAME`."""
    cost: str
    """Of all its task's attempts, in words such as `at least $0.0120`."""
    unknown_writes: list[UnknownWrite]
    can_redo: bool
    can_correct: bool
    earlier: list[EarlierAttempt]
    """The oldest first."""
