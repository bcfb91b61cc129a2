"""Replaces tasks of an ended batch with those of their corrected rows."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection, insert, select, update

from deskfleet.errors import InputError
from deskfleet.store._ancestors import keep_identity
from deskfleet.store._batches import task_columns
from deskfleet.store._database import SLICE, Database
from deskfleet.store._results import Correction
from deskfleet.store._run_sql import queued_row
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import batches, runs, tasks
from deskfleet.store._task_identities import known_identities
from deskfleet.store._task_specs import TaskSpecs


def store_corrections(
    database: Database, batch: str, corrections: Sequence[Correction], by: str
) -> None:
    """Each correction becomes its task's current run: one that is `queued`, for a resume."""
    logins = TaskSpecs(database).put_logins(batch, [each.task for each in corrections])

    def replace(first: int, connection: Connection) -> None:
        advisory_lock(connection, f"round:{batch}")
        if not connection.scalar(select(batches.c.ended).where(batches.c.id == batch)):
            raise InputError(f"Batch {batch} is running again.", "Wait for it to end.")
        for each in corrections[first : first + SLICE]:
            _replace(connection, each, logins, by)

    for first in range(0, len(corrections), SLICE):
        database.write_slice(partial(replace, first))


def _replace(connection: Connection, new: Correction, logins: dict[str, str], by: str) -> None:
    old = new.run
    run = queued_row(old.batch, old.task, old.position, old.backend, new.origin.lock(new.task))
    columns = task_columns(new.task.model_copy(update={"id": old.task}), new.origin, logins)
    [identity] = known_identities(connection, [(new.task, new.origin)])
    columns |= {"identity": identity, "untyped_identity": new.origin.untyped_identity(new.task)}
    columns |= {"id": old.task, "current_run": run["id"]}
    keep_identity(connection, old.batch, old.task)
    task = update(tasks).where(tasks.c.batch == old.batch, tasks.c.id == old.task)
    task = task.where(tasks.c.current_run == old.id, tasks.c.spec.is_not(None))
    if not connection.execute(task.values(columns)).rowcount:
        cause = f"Task `{old.task}` has just been changed or run again, or has expired."
        raise InputError(cause, "Look at its row again.")
    run |= {"reason": "corrected, and not yet run again", "ended": NOW}
    connection.execute(insert(runs).values(**run, corrected_by=by, changes=new.changes))
