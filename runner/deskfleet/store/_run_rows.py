"""Steps in a run's life that more than one kind of transaction takes."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, insert, select, update

from deskfleet.store._places import this_machine
from deskfleet.store._records import Run, new_id
from deskfleet.store._sql import NOW, serialise
from deskfleet.store._tables import holds, runs, tasks

UNFINISHED = runs.c.ended.is_(None)
QUEUED = (runs.c.status == "queued") & UNFINISHED
RUNNING = runs.c.status == "running"
OVER = {"doing": None, "waiting_on": None, "driver": None, "keeper": None, "ended": NOW}
_COUNTS = "steps", "refusals", "tokens", "unreported_requests", "retries", "losses"


def select_runs(connection: Connection, statement: Executable) -> list[Run]:
    return [Run(**row) for row in connection.execute(statement).mappings()]


def queued(batch: str, task: str, position: int, backend: str, lock: str | None) -> dict[str, Any]:
    counts = dict.fromkeys(_COUNTS, 0)
    place = {"batch": batch, "task": task, "position": position, "backend": backend, "lock": lock}
    return {"id": new_id("r"), "status": "queued", **place, **counts}


def start(connection: Connection, run: str, **owner: str) -> Run | None:
    """None if another claim or a kill came first."""
    taken = update(runs).where(runs.c.id == run, QUEUED).returning(runs)
    taken = taken.values(status="running", started=NOW, machine=this_machine(), **owner)
    return next(iter(select_runs(connection, taken)), None)


def succeed(connection: Connection, run: Run, **counts: int) -> bool:
    """Queue a run that takes over the task's fencing token. False if `run` no longer has it."""
    again = queued(run.batch, run.task, run.position, run.backend, run.lock) | counts
    task = update(tasks).where(tasks.c.batch == run.batch, tasks.c.id == run.task)
    task = task.where(tasks.c.current_run == run.id, tasks.c.spec.is_not(None))
    if not connection.execute(task.values(current_run=again["id"])).rowcount:
        return False
    connection.execute(insert(runs), again)
    if not run.killed_by:  # an operator's pause is meant for the task, until a kill overrules it
        connection.execute(update(holds).where(holds.c.target == run.id).values(target=again["id"]))
    return True


def lock_is_free(connection: Connection, run: Run, *among: ColumnElement[bool]) -> bool:
    """A run holds its named lock just by running. A free one stays so for this transaction."""
    if run.lock is None:
        return True
    serialise(connection, f"lock:{run.lock}")
    holders = select(runs.c.id).where(runs.c.lock == run.lock, RUNNING, runs.c.id != run.id)
    return connection.execute(holders.where(*among).limit(1)).first() is None


def change_all(connection: Connection, *which: ColumnElement[bool], **values: Any) -> None:
    """Until `which` matches nothing, since one UPDATE misses a run that is queued as it waits."""
    while connection.execute(select(runs.c.id).where(*which).limit(1)).first():
        connection.execute(update(runs).where(*which).values(**values))
