"""What a task has entered or may have, which a correction of its rows must not overlook."""

from collections.abc import Iterator

from deskfleet.manifest import Task, Write
from deskfleet.store import LedgerEntry, Store, TaskAttempts
from deskfleet.writes._identity import identity_of


def entered_writes(
    task: Task, stored: TaskAttempts, store: Store
) -> Iterator[tuple[Write, LedgerEntry]]:
    """Its writes that are unknown, or that were made for this row, in any batch.

    One that another row made is left out: a mistyped key may be that of another record.
    """
    own_runs = {run.id for run in stored.attempts}
    for write in task.writes:
        declared = identity_of(write, task)
        entry = store.writes.get(declared, is_update=write.effective_kind == "update")
        if entry is None or entry.state == "freed":
            continue
        in_another_batch = entry.task == task.id and not entry.has_other_terms(declared)
        if entry.state == "unknown" or stored.is_done or entry.run in own_runs or in_another_batch:
            yield write, entry


def may_have_entered(stored: TaskAttempts) -> bool:
    """By its runs alone, with no ledger. Input that the site objected to entered nothing."""
    if stored.is_done or stored.run.status == "unknown":
        return True
    return any(run.sent_input and not run.message for run in stored.attempts)
