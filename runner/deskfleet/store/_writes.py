"""The write ledger. Each transition is one durable transaction, which also adds to the history.

nothing or freed -> unknown (the intent); any -> confirmed; unknown or confirmed -> freed.
"""

import secrets
from collections.abc import Sequence
from dataclasses import fields
from typing import get_args

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from deskfleet.errors import InputError
from deskfleet.store._database import SLICE, Database, retrying
from deskfleet.store._rows import new_id
from deskfleet.store._run_sql import may_act
from deskfleet.store._sql import NOW, advisory_lock, find_by_prefix
from deskfleet.store._tables import runs, write_history, writes
from deskfleet.store._write_rows import (
    LedgerEntry,
    RunFenced,
    WriteIdentity,
    WritePhase,
    WriteState,
    WriteTransition,
)

_ENTRIES = select(writes, runs.c.task, runs.c.ended.label("run_ended")).outerjoin(runs)
_ERASED = {"key": None, "lookup": None}


@retrying
class Writes:
    """The tables of the write ledger."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, declared: WriteIdentity, *, is_update: bool = False) -> LedgerEntry | None:
        """The entry that decides whether the write may be sent, if there is one."""
        with self._database.read() as connection:
            return _get(connection, declared, is_update)

    def of_record(self, record: str) -> list[LedgerEntry]:
        """A record's entries, at every place and for every update, the latest last."""
        with self._database.read() as connection:
            return _select(connection, writes.c.record == record)

    def find(self, prefix: str) -> LedgerEntry:
        with self._database.read() as connection:
            try:
                row = find_by_prefix(connection, writes, prefix, "write")
            except InputError as error:
                raise InputError(error.cause, "`deskfleet writes` lists the ledger.") from None
            return _select(connection, writes.c.id == row["id"])[0]

    def list_all(self, state: WriteState | None = None) -> list[LedgerEntry]:
        with self._database.read() as connection:
            return _select(connection, *([writes.c.state == state] if state else []))

    def newest(self, state: WriteState | None, limit: int | None) -> list[LedgerEntry]:
        """Up to `limit` entries, unknown ones before any other, in the order of their changes."""
        chosen = select(writes.c.id).where(*([writes.c.state == state] if state else []))
        chosen = chosen.order_by(writes.c.state != "unknown", writes.c.changed.desc()).limit(limit)
        with self._database.read() as connection:
            return _select(connection, writes.c.id.in_(chosen))

    def counts(self) -> dict[str, int]:
        query = select(writes.c.state, func.count()).group_by(writes.c.state)
        with self._database.read() as connection:
            return {row[0]: row[1] for row in connection.execute(query.order_by(writes.c.state))}

    def history(self, write: str) -> list[WriteTransition]:
        return self.histories([write])[write]

    def histories(self, ids: Sequence[str]) -> dict[str, list[WriteTransition]]:
        column, found = write_history.c, {each: list[WriteTransition]() for each in ids}
        query = select(column.write, column.at, column.event, column.by, column.why)
        with self._database.read() as connection:
            for first in range(0, len(ids), SLICE):
                some = query.where(column.write.in_(ids[first : first + SLICE]))
                for write, *rest in connection.execute(some.order_by(column.number)):
                    found[write].append(WriteTransition(*rest))
        return found

    def intend(
        self,
        declared: WriteIdentity,
        run: str,
        *,
        is_update: bool = False,
        key: dict[str, str] | None = None,
        lookup: str | None = None,
    ) -> LedgerEntry | None:
        """Records the intent to send. It is the only permission, and so stops any duplicate.

        None if the write is unknown or confirmed already. Raises RunFenced.
        """
        with self._database.write() as connection:
            entry = _lock_entry(connection, declared, is_update)
            if not may_act(connection, run):
                raise RunFenced
            if entry.state != "freed":
                return None
            _add_history(connection, entry, "intent", run)
            attempt = {"attempt": entry.attempt + 1, "phase": "intent", "run": run}
            kept = {"key": key, "lookup": lookup, **_reused_columns(declared)}
            return _set(connection, entry, state="unknown", **attempt, **kept)

    def advance(
        self, seen: LedgerEntry, phase: WritePhase, by: str, why: str | None = None
    ) -> LedgerEntry:
        """Records what became of the attempt in `seen`. A later attempt is left as it is."""
        with self._database.write() as connection:
            entry = _lock_entry(connection, seen)
            if entry.attempt != seen.attempt:
                return entry
            _add_history(connection, entry, phase, by, why)
            return _set(connection, entry, phase=phase)

    def confirm_by_receipt(
        self, declared: WriteIdentity, by: str, *, is_update: bool = False
    ) -> LedgerEntry:
        """Confirms a write whose receipt is present, but no other write to its record."""
        with self._database.write() as connection:
            entry = _lock_entry(connection, declared, is_update)
            if entry.is_another_write(declared, is_update=is_update):
                return entry
            if entry.state == "confirmed":
                return _set(connection, entry, seen=NOW, changed=entry.changed)
            _add_history(connection, entry, "confirmed", by, "its receipt is present")
            found = {"phase": None, **_reused_columns(declared)} if entry.state == "freed" else {}
            return _set(connection, entry, state="confirmed", seen=NOW, **found, **_ERASED)

    def record_watched(self, declared: WriteIdentity, by: str, *, is_update: bool = False) -> None:
        """Confirms a write that was seen to be sent and accepted before anything declared it."""
        with self._database.write() as connection:
            entry = _lock_entry(connection, declared, is_update)
            if entry.state == "freed":
                _add_history(connection, entry, "confirmed", by, "a draft watched it being sent")
                sent = {"attempt": entry.attempt + 1, "phase": "response", "run": None}
                _set(connection, entry, state="confirmed", **sent, **_reused_columns(declared))

    def confirm(self, seen: LedgerEntry, by: str, why: str) -> LedgerEntry:
        """Confirms a write on a person's word, unless it was attempted again since `seen`."""
        with self._database.write() as connection:
            entry = _lock_entry(connection, seen)
            if entry.attempt != seen.attempt or entry.state == "confirmed":
                return entry
            _add_history(connection, entry, "confirmed", by, why)
            return _set(connection, entry, state="confirmed", **_ERASED)

    def free(self, seen: LedgerEntry, by: str, why: str) -> LedgerEntry:
        """Lets a write be sent again, unless it is in flight or has changed since `seen`."""
        with self._database.write() as connection:
            entry = _lock_entry(connection, seen)
            if entry != seen or entry.in_flight or entry.state == "freed":
                return entry
            _add_history(connection, entry, "freed", by, why)
            return _set(connection, entry, state="freed", **_ERASED)


def _select(connection: Connection, *which: ColumnElement[bool]) -> list[LedgerEntry]:
    rows = connection.execute(_ENTRIES.where(*which).order_by(writes.c.changed))
    return [LedgerEntry(**row) for row in rows.mappings()]


def _get(connection: Connection, declared: WriteIdentity, is_update: bool) -> LedgerEntry | None:
    """The entry that decides whether the write may be sent.

    Each place and each update of a record has its own entry. But an unknown one holds up the others
    on its site: its address may only have been mended, or it could still arrive and undo them.
    """
    if isinstance(declared, LedgerEntry):
        return _select(connection, writes.c.id == declared.id)[0]
    in_cells = writes.c.untyped_record.in_([each.record for each in declared.cell_spellings])
    binding = [
        entry
        for entry in _select(connection, writes.c.record.in_(declared.records) | in_cells)
        if not entry.is_another_write(declared, is_update=is_update)
        or (entry.state == "unknown" and entry.origin == declared.origin)
    ]
    return min(binding, key=lambda entry: get_args(WriteState).index(entry.state), default=None)


def _lock_entry(
    connection: Connection, declared: WriteIdentity, is_update: bool = False
) -> LedgerEntry:
    """The write's entry, made if need be, and locked until this transaction ends."""
    for record in declared.records:
        advisory_lock(connection, f"write:{record}")
    return _get(connection, declared, is_update) or _add(connection, declared)


def _reused_columns(declared: WriteIdentity) -> dict[str, object]:
    """The columns that a freed entry takes from the write that is made next."""
    names = "record", "place", "terms"
    untyped = (f"untyped_{name}" for name in names)
    return {name: getattr(declared, name) for name in ("origin", *names, *untyped)}


def _add(connection: Connection, declared: WriteIdentity) -> LedgerEntry:
    row = {field.name: getattr(declared, field.name) for field in fields(WriteIdentity)}
    row |= {"id": new_id("w"), "state": "freed", "attempt": 0}
    if connection.scalar(select(writes.c.id).where(writes.c.digest == declared.digest)):
        row["digest"] = secrets.token_hex(32)  # the entry that has it was freed, and has moved
    connection.execute(insert(writes).values(**row, changed=NOW))
    return _select(connection, writes.c.id == row["id"])[0]


def _set(connection: Connection, entry: LedgerEntry, **values: object) -> LedgerEntry:
    row = update(writes).where(writes.c.id == entry.id)
    connection.execute(row.values({"changed": NOW} | values))
    return _select(connection, writes.c.id == entry.id)[0]


def _add_history(
    connection: Connection, entry: LedgerEntry, event: str, by: str, why: str | None = None
) -> None:
    row = {"write": entry.id, "at": NOW, "event": event, "by": by, "why": why}
    connection.execute(insert(write_history).values(**row))
