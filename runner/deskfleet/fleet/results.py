"""Runs as the public contract shows them."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from deskfleet.errors import DeskfleetError
from deskfleet.evidence import run_folder
from deskfleet.store import Run

SUCCESSES = ("verified", "unverified")


@dataclass(frozen=True)
class RunResult:
    id: str
    task: str
    status: str
    reason: str | None
    answer: JsonValue
    steps: int
    refusals: int
    tokens: int
    cost_usd: float | None
    unreported_requests: int
    backend: str
    dir: str | None
    """None for a run that never started."""
    batch: str
    shares_host_kernel: bool
    doing: str | None
    started: float | None
    ended: float | None

    @classmethod
    def of(cls, run: Run, home: Path) -> Self:
        stored = {name: getattr(run, name) for name in cls.__match_args__ if hasattr(run, name)}
        return cls(
            **stored,
            dir=str(run_folder(home, run.batch, run.id)) if run.started else None,
            shares_host_kernel=run.backend == "container",
        )


@dataclass(frozen=True)
class BatchResult:
    batch: str
    runs: tuple[RunResult, ...]
    interrupted: bool = False
    fatal: DeskfleetError | None = None
    """What stopped the batch because no task could have got past it."""
    retried: tuple[RunResult, ...] = ()
    """Earlier attempts. They were paid for too."""

    @property
    def counts(self) -> Counter[str]:
        return Counter(run.status for run in self.runs)

    @property
    def exit_code(self) -> int:
        if self.fatal:
            return 2
        if self.interrupted:
            return 130
        return 0 if all(run.status in SUCCESSES for run in self.runs) else 1

    def as_json(self) -> dict[str, object]:
        runs, retried = ([asdict(run) for run in each] for each in (self.runs, self.retried))
        return {"batch": self.batch, "runs": runs, "retried": retried}
