"""Orders to wait: for one run, for a batch's queue, or for everything."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, insert, select

from deskfleet.store._database import Database, retrying
from deskfleet.store._sql import NOW, serialise
from deskfleet.store._tables import batches, holds, releases, runs

EVERYTHING = "all"

_IN_FORCE = (
    (holds.c.target == EVERYTHING)
    | select(runs.c.id).where(runs.c.id == holds.c.target, runs.c.ended.is_(None)).exists()
    | select(batches.c.id).where(batches.c.id == holds.c.target, batches.c.ended.is_(None)).exists()
)
_OLDEST_ON = select(holds).where(holds.c.target.in_(bindparam("targets"))).order_by(holds.c.since)
"""Built once, since every step asks."""


@dataclass(frozen=True)
class Hold:
    target: str
    """A run's id, a batch's, or EVERYTHING."""
    by: str
    why: str | None
    since: float

    def __str__(self) -> str:
        return f"paused by {self.by}" + (f": {self.why}" if self.why else "")


@dataclass(frozen=True)
class Release:
    target: str
    by: str
    why: str | None
    at: float


@retrying
class Holds:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, target: str, by: str, why: str | None) -> Hold:
        """It replaces an earlier hold on the same target."""
        hold = insert(holds).values(target=target, by=by, why=why, since=NOW)
        with self._database.write() as connection:
            serialise(connection, f"hold:{target}")
            connection.execute(delete(holds).where(holds.c.target == target))
            return Hold(**connection.execute(hold.returning(holds)).mappings().one())

    def lift(self, target: str, by: str = "deskfleet", why: str | None = None) -> bool:
        """False if there was none."""
        with self._database.write() as connection:
            serialise(connection, f"hold:{target}")
            if not connection.execute(delete(holds).where(holds.c.target == target)).rowcount:
                return False
            connection.execute(delete(releases).where(releases.c.target == target))
            connection.execute(insert(releases).values(target=target, by=by, why=why, at=NOW))
        return True

    def last_release(self, *targets: str) -> Release | None:
        query = select(releases).where(releases.c.target.in_(targets))
        with self._database.read() as connection:
            row = connection.execute(query.order_by(releases.c.at.desc())).mappings().first()
        return Release(**row) if row else None

    def on(self, *targets: str) -> Hold | None:
        """The oldest hold on any of them."""
        with self._database.read() as connection:
            return hold_on(connection, *targets)

    def listed(self) -> list[Hold]:
        """Oldest first, and none on what has ended."""
        with self._database.read() as connection:
            rows = connection.execute(select(holds).where(_IN_FORCE).order_by(holds.c.since))
            return [Hold(**row) for row in rows.mappings()]


def hold_on(connection: Connection, *targets: str) -> Hold | None:
    row = connection.execute(_OLDEST_ON, {"targets": targets}).mappings().first()
    return Hold(**row) if row else None
