"""Connections, transactions and migrations."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from deskfleet.errors import HostError, InputError
from deskfleet.settings import Settings
from deskfleet.store._tables import REVISION

_BUSY_SECONDS = 30


class Database:
    """Opening one creates or upgrades its tables."""

    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self._path = Path(url.database or "")
        try:
            self._path.touch(0o600)  # SQLite gives its journal the same mode
        except OSError as error:
            raise self._failure(error.strerror) from None
        self._engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS})
        event.listen(self._engine, "connect", _configure)
        if self._revision() != REVISION:
            self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._failure(error.orig) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Takes the write lock first, since SQLite cannot wait for it in mid-transaction."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def flush(self) -> bool:
        """Empty the write-ahead log, where erased values live on. False if a reader holds it."""
        with self.read() as connection:
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def close(self) -> None:
        self._engine.dispose()

    def _revision(self) -> str | None:
        with self.read() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()

    def _migrate(self) -> None:
        from alembic import command, config, util  # slow to import, and rarely needed

        options = config.Config()
        scripts = str(Path(__file__).with_name("migrations"))
        options.set_main_option("script_location", scripts.replace("%", "%%"))
        with _locked(self._path.parent):
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            with self.write() as connection:
                options.attributes["connection"] = connection
                try:
                    command.upgrade(options, "head")
                except util.CommandError:
                    raise HostError(
                        f"The database {self._path} was written by a newer deskfleet.",
                        "Upgrade deskfleet, or point DESKFLEET_HOME at another folder.",
                    ) from None

    def _failure(self, cause: object) -> HostError:
        return HostError(
            f"The database {self._path} cannot be used: {cause}.",
            "Check that it is deskfleet's, that you may write to it and that its disk has room.",
        )


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home / "deskfleet.db"))
    cure = "Write sqlite:////path/to/file.db, or leave DESKFLEET_DATABASE_URL unset."
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise InputError("The database address is not a URL.", cure) from None
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("This version keeps its state in a SQLite file only.", cure)
    return url


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None
    for pragma in ("foreign_keys = ON", "synchronous = FULL", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite's busy timeout does not cover two processes switching a new file to WAL at once."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
