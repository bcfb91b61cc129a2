"""Taking a stored batch up again."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from deskfleet.agent import Budget
from deskfleet.errors import InputError
from deskfleet.fleet._locks import Lock
from deskfleet.fleet.ownership import owning
from deskfleet.fleet.results import UNFINISHED, BatchResult, RunResult
from deskfleet.fleet.retention import tidy
from deskfleet.manifest import BatchSpec, Manifest
from deskfleet.settings import Settings
from deskfleet.store import Batch, Run, Store

_WAIT = "Wait for it to end, or stop it. `deskfleet ps` shows what it is doing."


@dataclass(frozen=True)
class Resumption:
    batch: Batch
    runs: tuple[Run, ...]
    """Those that are to be replaced."""
    manifest: Manifest
    """Their tasks, as they were stored."""
    again: bool = False


@dataclass(frozen=True)
class Choice:
    """Which of a batch's tasks are resumed. An empty `causes` or `tasks` is any."""

    statuses: Collection[str] = UNFINISHED
    causes: Collection[str] = ()
    tasks: Collection[str] = ()
    again: bool = False
    """Run them though an earlier run may have done them, and no check can tell."""

    def takes(self, run: Run) -> bool:
        return (
            run.status in self.statuses
            and (not self.causes or run.cause in self.causes)
            and (not self.tasks or run.task in self.tasks)
        )

    def __str__(self) -> str:
        among = f", among {', '.join(self.tasks)}" if self.tasks else ""
        cause = f" with the cause {' or '.join(self.causes)}" if self.causes else ""
        return f"{' or '.join(self.statuses)}{cause}{among}"


def resumption_of(
    store: Store, settings: Settings, prefix: str, choice: Choice | None = None
) -> Resumption:
    """Queues nothing yet, since the host may turn out not to be ready."""
    choice = choice or Choice()
    tidy(store, settings)
    batch = store.batches.find(prefix)
    if batch.submitted and not batch.ended:
        raise InputError(f"Batch {batch.id} is still with the fleet.", _WAIT)
    if not batch.submitted and batch.home != store.home:
        raise InputError(f"Batch {batch.id} is another home's.", "Set DESKFLEET_HOME to that one.")
    spec = BatchSpec.model_validate_json(batch.spec)
    with nullcontext() if batch.submitted else sole_runner(settings.home, batch.id, None):
        latest = store.runs.latest(batch.id)
        if strangers := set(choice.tasks) - {run.task for run in latest}:
            cure = f"`deskfleet ps --all --batch {batch.id}` lists them."
            raise InputError(f"Batch {batch.id} has no task {min(strangers)!r}.", cure)
        runs = tuple(filter(choice.takes, latest))
        tasks = tuple(map(store.batches.task_of, runs))
    if runs and (spent := budget_of(batch).exhausted):
        cure = "Raise the limit in the manifest, and `run` it with --only for what is left."
        raise InputError(f"Batch {batch.id} is {spent}.", cure)
    return Resumption(batch, runs, Manifest(Path(batch.manifest), tasks, spec), choice.again)


def budget_of(batch: Batch) -> Budget:
    """With all that the batch's runs have spent so far."""
    limits = BatchSpec.model_validate_json(batch.spec).limits
    return Budget(limits, "batch.limits", batch.tokens, batch.usd)


def result_of(store: Store, home: Path, batch: str) -> BatchResult:
    """The whole batch, whichever runners did its parts."""
    latest = tuple(RunResult.of(run, home) for run in store.runs.latest(batch))
    earlier = store.batches.attempts(batch, earlier_only=True)
    return BatchResult(batch, latest, retried=tuple(RunResult.of(run, home) for run in earlier))


@contextmanager
def sole_runner(home: Path, batch: str, name: str | None) -> Iterator[None]:
    """Holds the batch and its name for the block, or refuses."""
    with Lock(home, "batch", name or "") as named, Lock(home, "batch runner", batch) as own:
        if name and not named.take():
            raise InputError(f"A batch named `{name}` is already running.", _WAIT)
        if not own.take():
            raise InputError(f"Batch {batch} still has a runner.", _WAIT)
        with owning(home, batch, wait=True):  # another command may be tidying it
            yield
