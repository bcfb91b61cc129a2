"""The write ledger. Each transition is one durable transaction, which also adds to the history.

nothing or freed -> unknown (the intent); any -> confirmed; unknown or confirmed -> freed.
"""

from collections.abc import Collection
from dataclasses import fields

from sqlalchemy import ColumnElement, Connection, insert, select, update

from deskfleet.errors import InputError
from deskfleet.store._database import Database, retrying
from deskfleet.store._leases import may_act
from deskfleet.store._lookup import by_prefix
from deskfleet.store._records import Run, new_id
from deskfleet.store._sql import NOW, serialise
from deskfleet.store._tables import runs, write_history, writes
from deskfleet.store._write_records import Claim, Entry, Fenced, Phase, Transition, WriteState

_ENTRIES = select(writes, runs.c.task, runs.c.ended.label("run_ended")).outerjoin(runs)
_ERASED = {"key": None, "lookup": None}


@retrying
class Writes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, digest: str) -> Entry | None:
        with self._database.read() as connection:
            return _get(connection, digest)

    def find(self, prefix: str) -> Entry:
        with self._database.read() as connection:
            try:
                row = by_prefix(connection, writes, prefix, "write")
            except InputError as error:
                raise InputError(error.cause, "`deskfleet writes` lists the ledger.") from None
            return _select(connection, writes.c.id == row["id"])[0]

    def listed(self, state: WriteState | None = None) -> list[Entry]:
        with self._database.read() as connection:
            return _select(connection, *([writes.c.state == state] if state else []))

    def left_by(self, run: Run, also: Collection[str]) -> list[Entry]:
        """The writes that this run attempted and did not see settled, and `also` these."""
        column = write_history.c
        tried = select(column.write).where(column.event == "intent", column.by == run.id)
        left = (writes.c.state == "unknown") | (writes.c.changed > (run.ended or 0))
        with self._database.read() as connection:
            return _select(connection, (writes.c.id.in_(tried) & left) | writes.c.id.in_(also))

    def history(self, write: str) -> list[Transition]:
        column = write_history.c
        query = select(column.at, column.event, column.by, column.why).where(column.write == write)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(column.number))
            return [Transition(**row) for row in rows.mappings()]

    def intend(self, claim: Claim, run: str) -> Entry | None:
        """The one permission to send. None if the write is unknown or confirmed. Raises Fenced."""
        with self._database.write() as connection:
            entry = _locked(connection, claim)
            if not may_act(connection, run):
                raise Fenced
            if entry.state != "freed":
                return None
            _log(connection, entry, "intent", run)
            attempt = {"attempt": entry.attempt + 1, "phase": "intent", "run": run}
            return _set(connection, entry, state="unknown", **attempt, **_columns(claim))

    def advance(self, seen: Entry, phase: Phase, by: str, why: str | None = None) -> Entry:
        """Say what became of the attempt in `seen`. A later attempt is left as it is."""
        with self._database.write() as connection:
            entry = _locked(connection, seen)
            if entry.attempt != seen.attempt:
                return entry
            _log(connection, entry, phase, by, why)
            return _set(connection, entry, phase=phase)

    def confirm(self, claim: Claim, by: str, why: str) -> Entry:
        with self._database.write() as connection:
            entry = _locked(connection, claim)
            if entry.state == "confirmed":
                return entry
            _log(connection, entry, "confirmed", by, why)
            return _set(connection, entry, state="confirmed", terms=claim.terms, **_ERASED)

    def free(self, seen: Entry, by: str, why: str) -> Entry:
        """Does nothing if the write is in flight, or has moved on since the grounds were `seen`."""
        with self._database.write() as connection:
            entry = _locked(connection, seen)
            if entry != seen or entry.in_flight or entry.state == "freed":
                return entry
            _log(connection, entry, "freed", by, why)
            return _set(connection, entry, state="freed", **_ERASED)


def _select(connection: Connection, *which: ColumnElement[bool]) -> list[Entry]:
    rows = connection.execute(_ENTRIES.where(*which).order_by(writes.c.changed))
    return [Entry(**row) for row in rows.mappings()]


def _get(connection: Connection, digest: str) -> Entry | None:
    return next(iter(_select(connection, writes.c.digest == digest)), None)


def _locked(connection: Connection, claim: Claim) -> Entry:
    """Its entry, made if need be, which no other transaction can change before this one ends."""
    serialise(connection, f"write:{claim.digest}")
    return _get(connection, claim.digest) or _add(connection, claim)


def _columns(claim: Claim) -> dict[str, object]:
    return {field.name: getattr(claim, field.name) for field in fields(Claim)}


def _add(connection: Connection, claim: Claim) -> Entry:
    row = _columns(claim) | {"id": new_id("w"), "state": "freed", "attempt": 0}
    connection.execute(insert(writes).values(**row, changed=NOW))
    return _select(connection, writes.c.digest == claim.digest)[0]


def _set(connection: Connection, entry: Entry, **values: object) -> Entry:
    row = update(writes).where(writes.c.id == entry.id)
    connection.execute(row.values(**values, changed=NOW))
    return _select(connection, writes.c.id == entry.id)[0]


def _log(connection: Connection, entry: Entry, event: str, by: str, why: str | None = None) -> None:
    row = {"write": entry.id, "at": NOW, "event": event, "by": by, "why": why}
    connection.execute(insert(write_history).values(**row))
