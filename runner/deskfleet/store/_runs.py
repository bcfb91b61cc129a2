"""Attempts. A run that has ended changes only by losing its texts when they expire."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select, update

from deskfleet.store._database import Database
from deskfleet.store._lookup import by_prefix
from deskfleet.store._records import KillOrder, Run
from deskfleet.store._tables import batches, runs, tasks

_UNFINISHED = runs.c.ended.is_(None)
_DAY = 86_400


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, batch: str, run: str | None = None) -> Run | None:
        """Take this queued run, or else the batch's next. No two callers get the same one."""
        first = (
            select(runs.c.id)
            .where(runs.c.batch == batch, runs.c.status == "queued", _UNFINISHED)
            .where(*([runs.c.id == run] if run else []))
            .order_by(runs.c.position)
            .limit(1)
        )
        taken = self._update(
            runs.c.id == first.scalar_subquery(), status="running", started=time.time()
        )
        return taken[0] if taken else None

    def note(self, run: str, **progress: Any) -> Run:
        changed = self._update(runs.c.id == run, **progress)
        return changed[0] if changed else self.find(run)

    def finish(self, run: str, **result: Any) -> Run:
        return self.note(run, **result | {"doing": None, "keeper": None, "ended": time.time()})

    def order_kill(
        self, order: KillOrder, *, run: str | None = None, batch: str | None = None
    ) -> list[Run]:
        """Mark a run, a batch, or with neither everything. What is only queued ends here."""
        chosen: list[ColumnElement[bool]] = [_UNFINISHED]
        chosen += [runs.c.id == run] if run else []
        chosen += [runs.c.batch == batch] if batch else []
        marked = update(runs).where(*chosen)
        marked = marked.values(killed_by=order.by, killed_why=order.why, doing="being killed")
        ended = marked.where(runs.c.status == "queued").values(
            status="killed", reason=str(order), doing=None, ended=time.time()
        )
        with self._database.write() as connection:
            return [
                Run(**row)
                for change in (ended, marked)
                for row in connection.execute(change.returning(runs)).mappings().all()
            ]

    def find(self, prefix: str) -> Run:
        with self._database.read() as connection:
            return Run(**by_prefix(connection, runs, prefix, "run"))

    def running(self, batch: str) -> list[Run]:
        return self._select(select(runs).where(runs.c.batch == batch, runs.c.status == "running"))

    def latest(self, batch: str) -> list[Run]:
        """The current run of each task, in the manifest's order."""
        current = select(runs).join(tasks, tasks.c.current_run == runs.c.id)
        return self._select(current.where(tasks.c.batch == batch).order_by(runs.c.position))

    def listed(self, *, finished_too: bool = False) -> list[Run]:
        query = select(runs).join(batches, batches.c.id == runs.c.batch)
        query = query.order_by(batches.c.created, runs.c.position)
        return self._select(query if finished_too else query.where(_UNFINISHED))

    def set_expiry(self, default_days: float, *, anew: bool = False) -> None:
        """Date the ended runs that have no date yet or, `anew`, all that still have their texts."""
        days = func.coalesce(func.json_extract(tasks.c.spec, "$.evidence.days"), default_days)
        chosen = [tasks.c.batch == runs.c.batch, tasks.c.id == runs.c.task, ~_UNFINISHED]
        chosen += [tasks.c.spec.is_not(None)] + ([] if anew else [runs.c.expires.is_(None)])
        with self._database.read() as connection:
            if not connection.execute(select(runs.c.id).where(*chosen).limit(1)).first():
                return
        with self._database.write() as connection:
            dated = update(runs).where(*chosen).values(expires=runs.c.ended + days * _DAY)
            connection.execute(dated)

    def expired(self) -> list[Run]:
        """Grouped by batch."""
        due = self._select(select(runs).where(runs.c.expires <= time.time()))
        return sorted(due, key=lambda run: run.batch)

    def forget(self, expired: Sequence[Run]) -> None:
        """Erase prompts, rows and answers. A reason keeps what stands before any quotation."""
        with self._database.write() as connection:
            for run in expired:
                reason = run.reason and run.reason.partition(": ")[0]
                row = update(runs).where(runs.c.id == run.id)
                connection.execute(row.values(reason=reason, answer=None, expires=None))
                task = update(tasks).where(tasks.c.batch == run.batch, tasks.c.id == run.task)
                connection.execute(task.where(tasks.c.current_run == run.id).values(spec=None))

    def purge(self) -> bool:
        """Drop the last copies of what was forgotten. False if another process is in the way."""
        return self._database.flush()

    def _select(self, query: Select[Any]) -> list[Run]:
        with self._database.read() as connection:
            return [Run(**row) for row in connection.execute(query).mappings()]

    def _update(self, which: ColumnElement[bool], **values: Any) -> list[Run]:
        change = update(runs).where(which, _UNFINISHED).values(**values).returning(runs)
        with self._database.write() as connection:
            return [Run(**row) for row in connection.execute(change).mappings()]
