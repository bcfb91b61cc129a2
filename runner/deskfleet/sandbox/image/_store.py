"""The image cache: folders that appear whole or not at all, and never change afterwards."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from deskfleet.errors import HostError

Progress = Callable[[str], None]

_held: set[Path] = set()


def silent(_line: str) -> None:
    """The progress of a caller that shows none."""


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(os.fsencode(part)).digest())
    return total.hexdigest()


@contextmanager
def locked(folder: Path, mode: int) -> Iterator[None]:
    """The lock is on the folder itself, so it needs no write access and leaves no file."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def reading(store: Path) -> Iterator[None]:
    """Keep a prune away while entries are looked up and built on."""
    with _explained(store):
        store.mkdir(parents=True, exist_ok=True)
        with locked(store, fcntl.LOCK_SH):
            yield


def hold(entry: Path) -> None:
    """Mark an entry as in use until this process ends."""
    if entry not in _held:
        fcntl.flock(os.open(entry, os.O_RDONLY | os.O_DIRECTORY), fcntl.LOCK_SH)
        _held.add(entry)


def is_held(entry: Path) -> bool:
    try:
        with locked(entry, fcntl.LOCK_EX | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True


def discard(entry: Path) -> None:
    """It loses its name first, so that a half-removed entry is never taken for a whole one."""
    shutil.rmtree(entry.rename(tempfile.mkdtemp(prefix=".discarded-", dir=entry.parent)))


def publish(entry: Path, build: Callable[[Path], None], progress: Progress) -> Path:
    """Have `build` fill a folder that then becomes `entry`, unless somebody else does so first."""
    if entry.exists():
        return entry
    with turn(entry, progress):
        if not entry.exists():
            with staged(entry, entry) as folder:
                build(folder)
    return entry


@contextmanager
def turn(entry: Path, progress: Progress) -> Iterator[None]:
    """Be the only builder of `entry`."""
    with _explained(entry.parent), entry.with_name(f".{entry.name}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("Waiting for another build of the same image")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def staged(entry: Path, turn_of: Path) -> Iterator[Path]:
    """The caller has the turn, so whatever it finds half-built was left by a dead builder."""
    folder = turn_of.with_name(f".{turn_of.name}.partial")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    folder.chmod(0o755)
    try:
        yield folder
        folder.rename(entry)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HostError(
            f"The image cannot be built in {folder}: {error}",
            "Set DESKFLEET_CACHE to a folder of your own with 4 GB free.",
        ) from None
