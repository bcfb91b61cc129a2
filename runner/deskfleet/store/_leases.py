"""Who may still act for a run."""

from sqlalchemy import Connection, select

from deskfleet.store._sql import NOW
from deskfleet.store._tables import runs, tasks, workers

ALIVE = workers.c.expires > NOW

LEASED = (
    runs.c.lease.is_(None)
    | select(workers.c.name).where(workers.c.lease == runs.c.lease, ALIVE).correlate(runs).exists()
)
"""A local runner's run needs no lease."""

_TOKEN = select(tasks.c.current_run).where(tasks.c.batch == runs.c.batch, tasks.c.id == runs.c.task)
_CURRENT = runs.c.id == _TOKEN.correlate(runs).scalar_subquery()

MAY_ACT = runs.c.ended.is_(None) & runs.c.killed_by.is_(None) & _CURRENT & LEASED


def may_act(connection: Connection, run: str) -> bool:
    """A kill or a take-over then waits for this transaction, and so sees what it did."""
    connection.execute(select(runs.c.id).where(runs.c.id == run).with_for_update(read=True))
    return (
        connection.execute(select(runs.c.id).where(runs.c.id == run, MAY_ACT)).first() is not None
    )
