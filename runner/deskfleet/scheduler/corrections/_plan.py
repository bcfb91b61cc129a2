"""Makes the tasks of edited rows, and refuses any that could enter a record twice."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

from deskfleet.manifest import Provenance, RowsError, SourceRow, Task
from deskfleet.operations.unsettled_writes import UnsettledWrite, unsettled_writes
from deskfleet.scheduler.corrections._edits import EditedTask, raise_if_any
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store import Correction, Run, Store, TaskAttempts
from deskfleet.writes import entered_writes, identity_of, may_have_entered

Rebuild = Callable[[Mapping[str, Sequence[SourceRow]]], Mapping[str, tuple[Task, Provenance]]]
"""Makes tasks of rows with the batch's manifest, by their old ids. It raises RowsError."""

_AT_THE_SITE = "Put its old values back, and change the record at the site."


class Refusal(NamedTuple):
    """Why a task's rows may not be changed."""

    cause: str
    cure: str


def why_not_correctable(run: Run, writes: Sequence[UnsettledWrite]) -> Refusal | None:
    """What the task's current run says against changing its rows."""
    if run.status in SUCCESS_STATUSES:
        return Refusal("this row is done", _AT_THE_SITE)
    if not run.ended:
        return Refusal("this row is running or waiting to run", "Wait for the batch to end.")
    if run.status == "unknown" and (not writes or any(w.state == "unknown" for w in writes)):
        return Refusal("this row may have been entered", "Look at the site, and settle it first.")
    return None


def plan_corrections(
    store: Store, batch: str, edited: Sequence[EditedTask], rebuild: Rebuild
) -> list[Correction]:
    """Makes the tasks of the edited rows. Raises RowsError unless every one may be stored."""
    runs = ((each, each.stored.run) for each in edited)
    refusals = (
        (each, why_not_correctable(run, unsettled_writes(store, run))) for each, run in runs
    )
    raise_if_any([each.problem(*refusal) for each, refusal in refusals if refusal])
    try:
        rebuilt = rebuild({each.stored.run.task: each.rows for each in edited})
    except RowsError as error:
        shown = {line: at for each in edited for line, at in each.shown_lines.items()}
        raise_if_any([p._replace(line=shown.get(p.line, p.line)) for p in error.problems])
        raise
    owners, corrections, problems = store.results.identities(batch), [], []
    for each in edited:
        run = each.stored.run
        task, origin = rebuilt[run.task]
        if (other := owners.setdefault(origin.identity(task), run.task)) != run.task:
            cause = f"this would be the same task as {other}"
            problems.append(each.problem(cause, "Give it a key of its own."))
        elif refusal := _could_double(store, each.stored, task):
            problems.append(each.problem(*refusal))
        corrections.append(Correction(run, task, origin, [*map(asdict, each.changes)]))
    raise_if_any(problems)
    return corrections


def _could_double(store: Store, stored: TaskAttempts, new: Task) -> Refusal | None:
    """Why a record that the old rows made, or may have made, would be overlooked."""
    if later := next(filter(may_have_entered, store.results.taken_up(stored)), None):
        cause = f"this row has been run since in batch {later.run.batch}"
        return Refusal(cause, "Look at it there.")
    old = store.batches.task_of(stored.run)
    kept = {(each.digest, each.terms) for each in (identity_of(w, new) for w in new.writes)}
    for write, entry in entered_writes(old, stored, store):
        if entry.state == "unknown":
            cause = f"its write {write.name} may have happened"
            return Refusal(cause, "Look at the site, and settle it first.")
        declared = identity_of(write, old)
        if (declared.digest, declared.terms) not in kept:
            return Refusal(f"its write {write.name} has been made with these values", _AT_THE_SITE)
    if old.writes or old.repeatable or old.verify == new.verify or not may_have_entered(stored):
        return None
    cause = "this row may have been entered, and its checks would look for another record"
    return Refusal(cause, "Look at the site. If it is not there, put it in a new batch.")
