"""The database of one host: a file, with one writer at a time."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event

from deskfleet.store._database import Database


class SQLite(Database):
    _cure = "Check that it is deskfleet's, that you may write to it and that its disk has room."

    def __init__(self, url: URL, patience: float) -> None:
        self._path = Path(url.database or "")
        engine = create_engine(url, connect_args={"timeout": patience})
        event.listen(engine, "connect", _configure)
        super().__init__(engine, str(self._path), patience)
        try:
            self._path.touch(0o600)  # SQLite gives its journal the same mode
        except OSError as error:
            raise self._failure(error.strerror) from None

    @contextmanager
    def write(self, *, repeatable: bool = False) -> Iterator[Connection]:
        """Takes the write lock first, since SQLite cannot wait for it in mid-transaction."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def migrating(self) -> Iterator[Connection]:
        """The busy timeout does not cover two processes switching a new file to WAL at once."""
        folder = os.open(self._path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            with self.write() as connection:
                yield connection
        finally:
            os.close(folder)

    def flush(self) -> bool:
        """Erased values live on in the write-ahead log, which a reader can hold."""
        with self.read() as connection:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    connection.create_function("clock", 0, time.time)
    for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")
