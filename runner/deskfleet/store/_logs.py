"""Copies of audit logs in a shared database, and which homes hold each run's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, delete, func, insert, select, update

from deskfleet.store._database import Database, retrying
from deskfleet.store._rows import Run
from deskfleet.store._run_sql import select_runs, to_run
from deskfleet.store._sql import NOW
from deskfleet.store._tables import audit_lines, audit_logs, holdings, runs

_DAY = 86_400
_DUE = runs.c.ended + func.coalesce(audit_logs.c.task_days, audit_logs.c.host_days) * _DAY


@dataclass(frozen=True)
class LogCopy:
    """The header of a log's copy, which its host stores with the first line."""

    run: str
    home: str
    host: str
    key: str
    task_days: float | None
    host_days: float
    """How long its frames and texts are kept, unless the task says."""
    lines: int = 0
    whole: bool = False
    """Whether its host has nothing more to add."""

    @property
    def days(self) -> float:
        return self.host_days if self.task_days is None else self.task_days


@retrying
class Logs:
    """The tables of log copies. Each line is added once, so lines may be resent after an error."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, copy: LogCopy) -> None:
        with self._database.write() as connection:
            connection.execute(insert(audit_logs), vars(copy))
            connection.execute(insert(holdings).values(home=copy.home, run=copy.run))

    def append(self, run: str, first: int, lines: Sequence[bytes], *, whole: bool = False) -> None:
        """Adds lines from index `first`, even to a run that another host has ended."""
        with self._database.write() as connection:
            _append(connection, run, first, lines, whole=whole)

    def checkpoint(self, run: str, first: int, lines: Sequence[bytes], head: str) -> bool:
        """Stores lines and the chain's head together. False if the run has been ended meanwhile."""
        store_head = (
            update(runs).where(runs.c.id == run, runs.c.ended.is_(None)).values(audit_head=head)
        )
        with self._database.write() as connection:
            unfinished = connection.execute(store_head).rowcount == 1
            _append(connection, run, first, lines, whole=False)
            return unfinished

    def get(self, run: str) -> LogCopy | None:
        with self._database.read() as connection:
            found = connection.execute(select(audit_logs).where(audit_logs.c.run == run))
            return LogCopy(**row) if (row := found.mappings().first()) else None

    def lines(self, run: str, start: int = 0) -> list[bytes]:
        query = select(audit_lines.c.line).where(audit_lines.c.run == run)
        query = query.where(audit_lines.c.seq >= start).order_by(audit_lines.c.seq)
        with self._database.read() as connection:
            return list(connection.execute(query).scalars())

    def incomplete(self, home: str) -> list[Run]:
        """This home's ended runs whose last lines may not have arrived."""
        query = select(runs).join(audit_logs, audit_logs.c.run == runs.c.id)
        query = query.where(audit_logs.c.home == home, ~audit_logs.c.whole)
        with self._database.read() as connection:
            rows = connection.execute(query.where(runs.c.ended.is_not(None)))
            return [to_run(row) for row in rows.mappings()]

    def set_retention(self, home: str, days: float) -> None:
        """Applies a home's changed retention to the runs that it made, and to no others."""
        outdated = audit_logs.c.home == home, audit_logs.c.host_days != days
        change = update(audit_logs).values(host_days=days)
        self._database.update_in_slices(change, audit_logs.c.run, *outdated)

    def add_holder(self, home: str, run: str) -> None:
        """Notes that this home has files of the run, which it must expire."""
        with self._database.write() as connection:
            _lock(connection, run)
            _remove_holder(home, [run], connection)
            connection.execute(insert(holdings).values(home=home, run=run))

    def remove_holder(self, home: str, cleared: Sequence[Run]) -> None:
        self._database.in_slices([run.id for run in cleared], partial(_remove_holder, home))

    def overdue(self, home: str) -> list[Run]:
        """The runs whose files this home has held for long enough, whoever erased their texts."""
        query = select(runs).join(audit_logs, audit_logs.c.run == runs.c.id)
        query = query.join(holdings, holdings.c.run == runs.c.id)
        query = query.where(holdings.c.home == home, _DUE <= NOW).order_by(runs.c.batch)
        with self._database.read() as connection:
            return select_runs(connection, query)


def _lock(connection: Connection, run: str) -> int:
    """Locks the log's row, and returns how many lines are stored."""
    stored = select(audit_logs.c.lines).where(audit_logs.c.run == run).with_for_update()
    return int(connection.execute(stored).scalar_one())


def _append(
    connection: Connection, run: str, first: int, lines: Sequence[bytes], *, whole: bool
) -> None:
    stored = _lock(connection, run)
    rows = [
        {"run": run, "seq": seq, "line": line}
        for seq, line in enumerate(lines, first)
        if seq >= stored
    ]
    if rows:
        connection.execute(insert(audit_lines), rows)
    copy = update(audit_logs).where(audit_logs.c.run == run)
    connection.execute(copy.values(lines=stored + len(rows), whole=whole))


def _remove_holder(home: str, ids: Sequence[str], connection: Connection) -> None:
    for run in ids:
        connection.execute(delete(holdings).where(holdings.c.home == home, holdings.c.run == run))
