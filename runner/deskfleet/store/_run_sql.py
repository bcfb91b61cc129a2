"""SQL that several kinds of transaction share: conditions on runs, and steps in a run's life."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, RowMapping, insert, select, update

from deskfleet.store._database import Database
from deskfleet.store._identity import this_machine
from deskfleet.store._rows import Batch, KillOrder, Run, new_id
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import batches, pauses, runs, tasks, workers

SPEC_VERSION = 2

OWN_TASK = tasks.c.login.is_(None)
"""One of the batch's own tasks, and not a login's."""

ALIVE = workers.c.expires > NOW

LEASED = (
    runs.c.lease.is_(None)
    | select(workers.c.name).where(workers.c.lease == runs.c.lease, ALIVE).correlate(runs).exists()
)
"""The run's worker still has its lease. A local runner's run needs none."""

_FENCING_TOKEN = select(tasks.c.current_run).where(
    tasks.c.batch == runs.c.batch, tasks.c.id == runs.c.task
)
_CURRENT = runs.c.id == _FENCING_TOKEN.correlate(runs).scalar_subquery()

MAY_ACT = runs.c.ended.is_(None) & runs.c.killed_by.is_(None) & _CURRENT & LEASED
"""The run has not ended or been killed, is its task's current run, and has its lease."""


UNFINISHED = runs.c.ended.is_(None)
QUEUED = (runs.c.status == "queued") & UNFINISHED
RUNNING = runs.c.status == "running"
ENDED = {"doing": None, "waiting_on": None, "operator": None, "keeper": None, "ended": NOW}
KILLED = ENDED | {"status": "killed", "cause": "killed"}
BATCH_MAY_RUN = (
    select(batches.c.id)
    .where(batches.c.id == runs.c.batch, batches.c.storing.is_(None), batches.c.killed_at.is_(None))
    .correlate(runs)
    .exists()
)
"""The run's batch is stored whole, and has not been killed."""
_COUNTS = "steps", "refusals", "tokens", "unreported_requests", "retries", "losses"


def to_run(row: RowMapping) -> Run:
    """A row of `runs`, which has the columns' stored names."""
    return Run(**{column.key: row[column.name] for column in runs.c})


def select_runs(connection: Connection, statement: Executable) -> list[Run]:
    return [to_run(row) for row in connection.execute(statement).mappings()]


def may_act(connection: Connection, run: str) -> bool:
    """Whether the run may begin a write or use an approval.

    It locks the row, so a kill or a fence waits for this transaction and sees what it did.
    """
    connection.execute(select(runs.c.id).where(runs.c.id == run).with_for_update(read=True))
    return (
        connection.execute(select(runs.c.id).where(runs.c.id == run, MAY_ACT)).first() is not None
    )


def queued_row(
    batch: str, task: str, position: int, backend: str, lock: str | None
) -> dict[str, Any]:
    counts = dict.fromkeys(_COUNTS, 0)
    identity = {
        "batch": batch,
        "task": task,
        "position": position,
        "backend": backend,
        "lock": lock,
    }
    return {"id": new_id("r"), "status": "queued", **identity, **counts}


def mark_running(connection: Connection, run: str, **owner: str | None) -> Run | None:
    """Starts a queued run. None if another claim or a kill came first."""
    advisory_lock(connection, "kill", shared=True)
    taken = update(runs).where(runs.c.id == run, QUEUED, BATCH_MAY_RUN).returning(runs)
    taken = taken.values(status="running", started=NOW, machine=this_machine(), **owner)
    return next(iter(select_runs(connection, taken)), None)


def queue_successor(
    connection: Connection, run: Run, *, again: bool = False, **counts: int
) -> bool:
    """Queues a run that takes over the task's fencing token. False if `run` no longer has it.

    A login's run has no successor: the next run that needs the session starts one.
    """
    if run.login:
        return False
    successor = queued_row(run.batch, run.task, run.position, run.backend, run.lock) | counts
    successor["again"] = again or (run.again and not run.sent_input)  # input uses the permission up
    task = update(tasks).where(tasks.c.batch == run.batch, tasks.c.id == run.task)
    task = task.where(tasks.c.current_run == run.id, tasks.c.spec.is_not(None))
    if not connection.execute(task.values(current_run=successor["id"])).rowcount:
        return False
    connection.execute(insert(runs), successor)
    if not run.killed_by:  # an operator's pause is meant for the task, until a kill overrules it
        connection.execute(
            update(pauses).where(pauses.c.target == run.id).values(target=successor["id"])
        )
    return True


def end_queued(
    database: Database, batch: str, reason: str | None, *guards: ColumnElement[bool]
) -> None:
    """Ends a batch's queued runs in slices, while `guards` hold. Call it outside any transaction.

    They stay `queued`, for this reason, unless the batch has been killed.
    """
    with database.read() as connection:
        row = connection.execute(select(batches).where(batches.c.id == batch)).mappings().one()
    end_killed(database, Batch(**row))
    ended = update(runs).values(reason=reason, **ENDED)
    database.update_in_slices(ended, runs.c.id, runs.c.batch == batch, QUEUED, *guards)


def end_killed(database: Database, batch: Batch) -> None:
    """Ends a killed batch's queued runs in slices, but none that a later `resume` has queued."""
    if batch.killed_by:
        order = KillOrder(batch.killed_by, batch.killed_why)
        ended = update(runs).values(
            killed_by=order.by, killed_why=order.why, reason=str(order), **KILLED
        )
        same = batches.c.id == batch.id, batches.c.killed_at == batch.killed_at
        still_killed = select(batches.c.id).where(*same).exists()
        database.update_in_slices(ended, runs.c.id, runs.c.batch == batch.id, QUEUED, still_killed)
