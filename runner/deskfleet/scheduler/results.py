"""The outcome of a batch and of its runs, as commands, reports and `--json` present it."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from deskfleet.errors import DeskfleetError
from deskfleet.evidence import run_folder
from deskfleet.scheduler.replay_share import ReplayShare
from deskfleet.status import PENDING_STATUSES, SUCCESS_STATUSES, Driver, batch_exit_code
from deskfleet.store import CauseCount, Run, Store

SETTLED_LATER = "a write was settled later"
_MAX_NAMED_CAUSES = 3
_PUBLIC_FIELDS = (
    *("id", "task", "status", "reason", "answer", "steps", "refusals", "tokens", "cost_usd"),
    *("unreported_requests", "backend", "dir", "batch", "shares_host_kernel", "worker"),
    *("doing", "started", "ended", "cause", "proved", "login", "values", "message", "driver"),
)


def format_usd(usd: float | None, *, at_least: bool = False) -> str:
    if usd is None:
        return "unknown"
    decimals = 6 if 0 < usd < 0.0001 else 4 if 0 < usd < 1 else 2
    return f"{'at least ' * at_least}${usd:,.{decimals}f}"


def total_cost(runs: Sequence[Run]) -> float | None:
    """What these runs cost together. None if any had no known price."""
    return None if any(run.unpriced for run in runs) else sum(run.cost_usd or 0 for run in runs)


def cost_per_verified(usd: float | None, verified: int) -> float | None:
    """All that was spent, on failures, retries and sign-ins too, divided by the verified tasks."""
    return usd / verified if verified and usd is not None else None


@dataclass(frozen=True)
class Completion:
    """How much of a batch is done. Every summary of a batch starts with this."""

    tasks: int
    done: int
    """Those that ended `verified` or `unverified`."""
    not_done: list[CauseCount]
    """The commonest cause first, and last the tasks that are only running or queued."""
    words: str
    """All of this as a sentence or two."""

    @classmethod
    def of(cls, causes: Sequence[CauseCount]) -> Self:
        rest = [each for each in causes if each.status not in SUCCESS_STATUSES]
        rest.sort(
            key=lambda c: (
                c.status in PENDING_STATUSES and not c.reason,
                -c.tasks,
                c.status,
                c.reason,
            )
        )
        tasks, left = (sum(each.tasks for each in some) for some in (causes, rest))
        whole = f"{tasks:,} task{'s' * (tasks != 1)}"
        if not tasks:
            return cls(0, 0, [], "No tasks.")
        if not left:
            return cls(tasks, tasks, [], f"Done: {tasks:,} of {whole}.")
        sentences = [f"Not done: {left:,} of {whole}"]
        for each in rest[:_MAX_NAMED_CAUSES]:
            parts = f"{each.tasks:,} {each.status}", describe_cause(each).rstrip(".")
            sentences.append(": ".join(filter(None, parts)))
        if others := sum(each.tasks for each in rest[_MAX_NAMED_CAUSES:]):
            sentences.append(f"And {others:,} more")
        return cls(tasks, tasks - left, rest, ". ".join(sentences) + ".")


def headline_of(run: Run) -> str:
    """The run's reason without its detail, which differs from run to run."""
    return run.headline or run.reason or ""


def group_by_cause(runs: Iterable[Run], settled: Container[str] = ()) -> list[CauseCount]:
    """Groups runs in memory as `store.reports.causes` does in the database.

    `settled` has the ids of the runs whose unknown writes have all been settled since.
    """
    groups = defaultdict(list)
    for run in runs:
        groups[run.status, run.cause, headline_of(run)].append(run.id)
    return [
        CauseCount(*key, len(ids), ids[0], sum(each in settled for each in ids))
        for key, ids in groups.items()
    ]


def describe_cause(group: CauseCount) -> str:
    """The group's reason, with what has been settled since."""
    if group.settled == group.tasks:
        return SETTLED_LATER
    return group.reason + (f" ({group.settled:,} settled since)" if group.settled else "")


def describe_proved(proved: Mapping[str, list[str]] | None) -> str | None:
    """What proved each column, such as `order (key, receipt), total (receipt)`."""
    return ", ".join(f"{c} ({', '.join(by)})" for c, by in (proved or {}).items() if by) or None


def unproved_columns(proved: Mapping[str, list[str]] | None) -> list[str]:
    """The columns whose value nothing proved."""
    return [column for column, by in (proved or {}).items() if not by]


def count_unproved(
    proofs: Iterable[tuple[Mapping[str, list[str]] | None, int]],
) -> dict[str, int]:
    """Counts tasks by unproved column, given each `proved` and how many tasks have it."""
    counts = Counter[str]()
    for proved, tasks in proofs:
        counts.update(dict.fromkeys(unproved_columns(proved), tasks))
    return dict(sorted(counts.items()))


def count_unproved_in(runs: Iterable[Run]) -> dict[str, int]:
    """Counts the verified runs by the columns that nothing proved."""
    return count_unproved((run.proved, 1) for run in runs if run.status == "verified")


def describe_unproved(counts: Mapping[str, int]) -> str | None:
    columns = ", ".join(f"{name} ({n:,} task{'s' * (n != 1)})" for name, n in counts.items())
    return f"Verified, but nothing proved the value of: {columns}." if counts else None


@dataclass(frozen=True, kw_only=True)
class RunOutcome(Run):
    """A run's row, with the folder of its evidence in this home."""

    dir: str | None
    """None for a run that never started."""

    @classmethod
    def of(cls, run: Run, home: Path) -> Self:
        folder = str(run_folder(home, run.batch, run.id)) if run.started else None
        return cls(**vars(run), dir=folder)

    @property
    def driver(self) -> Driver | None:
        return self.driven_by

    @property
    def shares_host_kernel(self) -> bool:
        return self.backend == "container"

    def as_json(self) -> dict[str, object]:
        """The public fields. A new column stays private until `_PUBLIC_FIELDS` names it."""
        return {name: getattr(self, name) for name in _PUBLIC_FIELDS}


@dataclass(frozen=True)
class BatchOutcome:
    """How a batch ended: the latest run of each task, and the attempts before them."""

    batch: str
    runs: tuple[RunOutcome, ...]
    interrupted: bool = False
    fatal: DeskfleetError | None = None
    """What stopped the batch because no task could have got past it."""
    retried: tuple[RunOutcome, ...] = ()
    """Earlier attempts. They were paid for too."""
    logins: tuple[RunOutcome, ...] = ()
    """The runs that signed in, or tried to. They do no task, and were paid for too."""

    @property
    def counts(self) -> Counter[str]:
        return Counter(run.status for run in self.runs)

    @property
    def completion(self) -> Completion:
        return Completion.of(group_by_cause(self.runs))

    @property
    def replayed(self) -> ReplayShare | None:
        return ReplayShare.of_runs(self.runs)

    @property
    def cost_usd_per_verified(self) -> float | None:
        spent = total_cost((*self.logins, *self.retried, *self.runs))
        return cost_per_verified(spent, self.counts["verified"])

    @property
    def exit_code(self) -> int:
        return batch_exit_code(self.counts, fatal=bool(self.fatal), interrupted=self.interrupted)

    def as_json(self) -> dict[str, object]:
        lists = {"runs": self.runs, "retried": self.retried, "logins": self.logins}
        runs = {name: [run.as_json() for run in each] for name, each in lists.items()}
        summary = {
            "completion": asdict(self.completion),
            "not_proved": count_unproved_in(self.runs),
            "replayed": (replayed := self.replayed) and asdict(replayed),
            "cost_usd_per_verified": self.cost_usd_per_verified,
        }
        return {"batch": self.batch, **summary, **runs}


def load_batch_outcome(store: Store, home: Path, batch: str) -> BatchOutcome:
    """The outcome of the whole batch, whichever runners or workers ran its parts."""
    earlier = store.batches.attempts(batch, earlier_only=True)
    latest, retried, logins = (
        tuple(RunOutcome.of(run, home) for run in runs)
        for runs in (store.runs.latest(batch), earlier, store.runs.logins(batch))
    )
    return BatchOutcome(batch, latest, retried=retried, logins=logins)
