"""Runs as the public contract shows them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from deskfleet.errors import DeskfleetError
from deskfleet.evidence import run_folder
from deskfleet.store import Run

SUCCESSES = ("verified", "unverified")
_PUBLIC = (
    *("id", "task", "status", "reason", "answer", "steps", "refusals", "tokens", "cost_usd"),
    *("unreported_requests", "backend", "dir", "batch", "shares_host_kernel", "worker"),
    *("doing", "started", "ended"),
)


def exit_code_of(statuses: Iterable[str]) -> int:
    return 0 if all(status in SUCCESSES for status in statuses) else 1


def money(usd: float | None, *, at_least: bool = False) -> str:
    if usd is None:
        return "unknown"
    amount = f"${usd:.4f}" if 0 < usd < 1 else f"${usd:,.2f}"
    return f"at least {amount}" if at_least else amount


@dataclass(frozen=True, kw_only=True)
class RunResult(Run):
    """A run, as seen from one home."""

    dir: str | None
    """None for a run that never started."""

    @classmethod
    def of(cls, run: Run, home: Path) -> Self:
        folder = str(run_folder(home, run.batch, run.id)) if run.started else None
        return cls(**vars(run), dir=folder)

    @property
    def shares_host_kernel(self) -> bool:
        return self.backend == "container"

    def as_json(self) -> dict[str, object]:
        """A new column of the store is not public until it is named here."""
        return {name: getattr(self, name) for name in _PUBLIC}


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
        return exit_code_of(self.counts)

    def as_json(self) -> dict[str, object]:
        runs, retried = ([run.as_json() for run in each] for each in (self.runs, self.retried))
        return {"batch": self.batch, "runs": runs, "retried": retried}
