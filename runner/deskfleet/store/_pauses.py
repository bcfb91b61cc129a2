"""Pauses: on one run, on a batch's queue, or on every queue."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, RowMapping, bindparam, delete, insert, select

from deskfleet.store._database import Database, retrying
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import batches, pauses, releases, runs

PAUSE_ALL = "all"
"""The target of a pause on every queue."""
BY_LOGIN = "a login"
"""Who set the pause for a login that failed. It is stored and compared, so is never reworded."""

_IN_FORCE = (
    (pauses.c.target == PAUSE_ALL)
    | select(runs.c.id).where(runs.c.id == pauses.c.target, runs.c.ended.is_(None)).exists()
    | select(batches.c.id)
    .where(batches.c.id == pauses.c.target, batches.c.ended.is_(None))
    .exists()
)
_OLDEST_ON = (
    select(pauses).where(pauses.c.target.in_(bindparam("targets"))).order_by(pauses.c.since)
)
"""Built once, since every step asks."""


@dataclass(frozen=True)
class Pause:
    """A pause that is in force."""

    target: str
    """A run's id, a batch's, or PAUSE_ALL."""
    by: str
    why: str | None
    since: float
    run: str | None = None
    """The run whose reason explains it. What that quotes expires with the run."""
    headline: str | None = None
    """`why` as it is stored, if a quotation from that run has been added to it."""

    def __str__(self) -> str:
        return f"paused by {self.by}" + (f": {self.why}" if self.why else "")


@dataclass(frozen=True)
class Unpause:
    """The latest lifting of a pause on one target."""

    target: str
    by: str
    why: str | None
    at: float


@retrying
class Pauses:
    """The tables of pauses and unpauses."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, target: str, by: str, why: str | None) -> Pause:
        """Pauses the target, replacing any earlier pause on it."""
        pause = insert(pauses).values(target=target, by=by, why=why, since=NOW)
        with self._database.write() as connection:
            advisory_lock(connection, f"hold:{target}")
            connection.execute(delete(pauses).where(pauses.c.target == target))
            return Pause(**connection.execute(pause.returning(pauses)).mappings().one())

    def lift(self, target: str, by: str = "deskfleet", why: str | None = None) -> bool:
        """Unpauses the target. False if it was not paused."""
        with self._database.write() as connection:
            advisory_lock(connection, f"hold:{target}")
            if not connection.execute(delete(pauses).where(pauses.c.target == target)).rowcount:
                return False
            connection.execute(delete(releases).where(releases.c.target == target))
            connection.execute(insert(releases).values(target=target, by=by, why=why, at=NOW))
        return True

    def last_unpause(self, *targets: str) -> Unpause | None:
        query = select(releases).where(releases.c.target.in_(targets))
        with self._database.read() as connection:
            row = connection.execute(query.order_by(releases.c.at.desc())).mappings().first()
        return Unpause(**row) if row else None

    def on(self, *targets: str) -> Pause | None:
        """The oldest pause on any of these targets."""
        with self._database.read() as connection:
            return pause_on(connection, *targets)

    def active(self) -> list[Pause]:
        """Every pause, oldest first, but none on a run or batch that has ended."""
        with self._database.read() as connection:
            rows = connection.execute(select(pauses).where(_IN_FORCE).order_by(pauses.c.since))
            return [_with_quotation(connection, row) for row in rows.mappings().all()]


def pause_on(connection: Connection, *targets: str) -> Pause | None:
    row = connection.execute(_OLDEST_ON, {"targets": targets}).mappings().first()
    return _with_quotation(connection, row) if row else None


def _with_quotation(connection: Connection, row: RowMapping) -> Pause:
    """The pause, with the detail of its run's reason: the site's message, while that is kept."""
    pause = Pause(**row)
    if not pause.run:
        return pause
    query = select(runs.c.reason, runs.c.headline).where(runs.c.id == pause.run)
    reason, headline = connection.execute(query).one()
    if not (detail := (reason or "")[len(f"{headline}: ") :].rstrip(".")):
        return pause
    return replace(pause, why=f"{pause.why}, which says: {detail}", headline=pause.why)
