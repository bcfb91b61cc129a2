"""A write's identity in the ledger: the digests by which a second one is known as a duplicate.

Stored ledgers are searched by these digests, so nothing that goes into them may ever change. A
typed value goes in by value. Its write is also kept, and looked for, as its cells spell it, so that
no change to `columns` makes it a new one.
"""

import hashlib
import json
import uuid
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any, TypedDict
from urllib.parse import unquote

from deskfleet.http import UrlPattern
from deskfleet.manifest import Task, Write
from deskfleet.manifest.typed import by_value, cell_spellings, untyped_spellings
from deskfleet.store import LedgerEntry, WriteIdentity, WriteLocation
from deskfleet.store._write_rows import TypedWriteIdentity

_DESKTOP = "desktop"
"""Stands for the origin in the record's digest, where the write matches an action."""


class _Record(TypedDict):
    name: str
    key: dict[str, str]
    scope: str


class _Texts(TypedDict):
    """The texts of a write that go into its identity."""

    record: _Record
    url: str | None
    require: dict[str, str | tuple[str, ...]]
    checks: list[dict[str, Any]]


def identity_of(write: Write, task: Task) -> WriteIdentity:
    """A write's identity: its record, its location and, for an update, its expected values."""
    checks = [check.values for check in takewhile(bool, (write.receipt, write.before)) if check]
    texts = _Texts(
        record=_record(write),
        url=write.match.url,
        require={**write.require, **write.repeated},
        checks=checks,
    )
    identity = _identity(write, task, by_value(texts))
    if not (untyped := {json.dumps(each): each for each in untyped_spellings(texts)}):
        return identity
    in_cells = tuple(_identity(write, task, each) for each in cell_spellings(texts))
    return TypedWriteIdentity(
        **vars(identity)
        | {f"untyped_{name}": getattr(in_cells[0], name) for name in ("record", "place", "terms")},
        untyped=tuple(_identity(write, task, each) for each in untyped.values()),
        in_cells=in_cells,
    )


def _identity(write: Write, task: Task, texts: _Texts) -> WriteIdentity:
    record, values = _record_digest(write, texts["record"]), _values_digest(texts)
    origin = _destination(write, task)
    location = _location(texts["url"], origin)
    return WriteIdentity(
        digest=_digest([record, location, values if write.effective_kind == "update" else None]),
        record=record,
        place=location,
        origin=origin,
        name=texts["record"]["name"],
        scope=texts["record"]["scope"],
        terms=values,
    )


def record_digest(write: Write) -> str:
    """Identifies the record that a write changes, by origin, name, key and scope."""
    return _record_digest(write, by_value(_record(write)))


def record_digests(write: Write) -> set[str]:
    """Each digest under which the ledger may have the write's record."""
    record = _record(write)
    return {_record_digest(write, each) for each in (by_value(record), *untyped_spellings(record))}


def _record(write: Write) -> _Record:
    return _Record(name=write.name, key=write.key, scope=write.scope)


def _record_digest(write: Write, record: _Record) -> str:
    origin = UrlPattern.parse(write.match.url).origin if write.match.url else _DESKTOP
    return _digest([origin, record["name"], record["key"], record["scope"]])


def idempotency_key(entry: LedgerEntry) -> str:
    """The `Idempotency-Key` header, which is the same for every attempt at a write."""
    return str(uuid.UUID(entry.digest[:32], version=4))


def _values_digest(texts: _Texts) -> str:
    """Digests of the values in `require`, `receipt` and `before`, joined by colons.

    How a receipt is read is left out, so that correcting it does not make a new update.
    """
    required = _digest({"require": texts["require"], "receipt": None})  # as stored ledgers have it
    return ":".join([required, *map(_digest, texts["checks"])])


def _destination(write: Write, task: Task) -> str:
    """The site that gets the request. For an input, the task's start page or else its program."""
    if url := write.match.url or task.start_url:
        return UrlPattern.parse(url).origin
    return PurePosixPath((task.launch or (_DESKTOP,))[0]).name


def _location(url: str | None, origin: str) -> WriteLocation:
    """Digests of the origin, the query and each path segment before the first wildcard.

    So `/staging/orders` is surely not `/live/orders`, but `/orders*` may be `/orders`.
    """
    if url is None:
        return WriteLocation(path=[_short_digest(origin)], query={})
    pattern = UrlPattern.parse(url)
    segments = takewhile(lambda each: "*" not in each, filter(None, pattern.path.split("/")))
    return WriteLocation(
        path=[_short_digest(each) for each in (origin, *map(unquote, segments))],
        query={_short_digest(name): _short_digest(value) for name, value in pattern.query},
    )


def _short_digest(text: str) -> str:
    return _digest(text)[:16]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
