"""Resumes a stored batch: chooses the tasks to run again."""

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from deskfleet.errors import InputError
from deskfleet.manifest import BatchSpec, Manifest
from deskfleet.operations.retention import sweep
from deskfleet.scheduler.limits import batch_budget
from deskfleet.scheduler.locks import WAIT_CURE, batch_lock
from deskfleet.settings import Settings
from deskfleet.status import RESUMABLE_STATUSES
from deskfleet.store import Batch, Run, Store


@dataclass(frozen=True)
class ResumePlan:
    """The tasks of a stored batch that are to run again."""

    batch: Batch
    runs: tuple[Run, ...]
    """The runs that are to be replaced."""
    manifest: Manifest
    """Their tasks, as they were stored."""
    again: bool = False


@dataclass(frozen=True)
class ResumeFilter:
    """Which of a batch's tasks are resumed. An empty `causes` or `tasks` matches any."""

    statuses: Collection[str] = RESUMABLE_STATUSES
    causes: Collection[str] = ()
    tasks: Collection[str] = ()
    again: bool = False
    """Run them though an earlier run may have done them, and no check can tell."""

    def matches(self, run: Run) -> bool:
        return (
            run.status in self.statuses
            and (not self.causes or run.cause in self.causes)
            and (not self.tasks or run.task in self.tasks)
        )

    def __str__(self) -> str:
        among = f", among {', '.join(self.tasks)}" if self.tasks else ""
        cause = f" with the cause {' or '.join(self.causes)}" if self.causes else ""
        return f"{' or '.join(self.statuses)}{cause}{among}"


def plan_resume(
    store: Store, settings: Settings, prefix: str, selection: ResumeFilter | None = None
) -> ResumePlan:
    """Chooses the tasks to resume. It queues nothing yet, since the host may not be ready."""
    selection = selection or ResumeFilter()
    sweep(store, settings)
    batch = store.batches.find(prefix)
    if batch.submitted and not batch.ended:
        raise InputError(f"Batch {batch.id} is still with the fleet.", WAIT_CURE)
    if not batch.submitted and batch.home != store.home:
        raise InputError(f"Batch {batch.id} is another home's.", "Set DESKFLEET_HOME to that one.")
    spec = BatchSpec.model_validate_json(batch.spec)
    with nullcontext() if batch.submitted else batch_lock(settings.home, batch.id, None):
        latest = store.runs.latest(batch.id)
        if missing := set(selection.tasks) - {run.task for run in latest}:
            cure = f"`deskfleet ps --all --batch {batch.id}` lists them."
            raise InputError(f"Batch {batch.id} has no task {min(missing)!r}.", cure)
        runs = tuple(filter(selection.matches, latest))
        tasks = tuple(map(store.batches.task_of, runs))
    if runs and (spent := batch_budget(batch).exhausted_reason):
        cure = "Raise the limit in the manifest, and `run` it with --only for what is left."
        raise InputError(f"Batch {batch.id} is {spent}.", cure)
    manifest = Manifest(Path(batch.manifest), tasks, spec, is_stored=True)
    return ResumePlan(batch, runs, manifest, selection.again)
