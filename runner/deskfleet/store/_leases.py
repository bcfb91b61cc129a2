"""Who may still act for a run."""

from sqlalchemy import Connection, select

from deskfleet.store._sql import NOW
from deskfleet.store._tables import runs, workers

ALIVE = workers.c.expires > NOW

LEASED = (
    runs.c.lease.is_(None)
    | select(workers.c.name).where(workers.c.lease == runs.c.lease, ALIVE).correlate(runs).exists()
)
"""A local runner's run needs no lease."""

MAY_ACT = runs.c.ended.is_(None) & runs.c.killed_by.is_(None) & LEASED
"""A task's current run is its only unfinished one."""


def may_act(connection: Connection, run: str) -> bool:
    """A kill or a take-over then waits for this transaction, and so sees what it did."""
    connection.execute(select(runs.c.id).where(runs.c.id == run).with_for_update(read=True))
    return (
        connection.execute(select(runs.c.id).where(runs.c.id == run, MAY_ACT)).first() is not None
    )
