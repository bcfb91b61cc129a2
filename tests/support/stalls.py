"""A database that takes no writes, or is gone, for the length of a block."""

import sqlite3
from contextlib import closing, contextmanager

import psycopg

from deskfleet.store._tables import metadata


@contextmanager
def stalled(home, url):
    """As under a long transaction or on a slow disk."""
    if url:
        with psycopg.connect(url) as connection:
            while not _locked(connection):
                connection.rollback()
            yield
    else:
        with closing(sqlite3.connect(home / "deskfleet.db", timeout=60)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


def _locked(connection):
    try:
        connection.execute(f"LOCK {', '.join(metadata.tables)} IN EXCLUSIVE MODE NOWAIT")
    except psycopg.errors.LockNotAvailable:
        return False
    return True


@contextmanager
def stopped(postgres):
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()
