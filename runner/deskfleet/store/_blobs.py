"""Pieces of files, each kept once under its digest for as long as a batch needs it."""

import hashlib
import time

from sqlalchemy import Connection, Table, delete, exists, select

from deskfleet.store._database import Database
from deskfleet.store._tables import batch_blobs, batches, blobs, tasks

_ABANDONED_SECONDS = 86_400
"""Files are stored before their batch is, so a claim without a batch is given this long."""


def blob_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, batch: str, content: bytes) -> str:
        """Keep this for the batch, and return its digest. What is known is not sent again."""
        digest = blob_digest(content)
        with self._database.write() as connection:
            if not _has(connection, digest):
                _add(connection, blobs, digest=digest, content=content)
            _add(connection, batch_blobs, batch=batch, digest=digest, at=time.time())
        return digest

    def get(self, digest: str) -> bytes | None:
        with self._database.read() as connection:
            return connection.scalar(select(blobs.c.content).where(blobs.c.digest == digest))

    def has(self, digest: str) -> bool:
        with self._database.read() as connection:
            return _has(connection, digest)

    def expire(self) -> int:
        """Drop what only batches whose prompts are all erased have claimed. Returns how many."""
        claim = batch_blobs.c
        stored = exists().where(batches.c.id == claim.batch)
        current = exists().where(tasks.c.batch == claim.batch, tasks.c.spec.is_not(None))
        lapsed = ~current & (stored | (claim.at < time.time() - _ABANDONED_SECONDS))
        with self._database.read() as connection:
            if not connection.execute(select(claim.digest).where(lapsed).limit(1)).first():
                return 0
        with self._database.write() as connection:
            connection.execute(delete(batch_blobs).where(lapsed))
            unclaimed = ~exists().where(claim.digest == blobs.c.digest)
            return connection.execute(delete(blobs).where(unclaimed)).rowcount


def _has(connection: Connection, digest: str) -> bool:
    return connection.scalar(select(blobs.c.digest).where(blobs.c.digest == digest)) is not None


def _add(connection: Connection, table: Table, **row: object) -> None:
    from sqlalchemy.dialects import postgresql, sqlite  # slow, and quick commands store nothing

    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    connection.execute(insert(table).values(row).on_conflict_do_nothing())
