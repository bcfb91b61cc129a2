"""On a worker: from blobs to files in its home, which its tasks share."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from deskfleet.errors import HostError
from deskfleet.fleet.luggage._parcel import unwrap, wrap
from deskfleet.fleet.luggage._places import labelled, relocated, working_folders
from deskfleet.manifest import Task
from deskfleet.settings import Settings
from deskfleet.store import Store, blob_digest

_AGAIN = "Submit the manifest again."


def unpack(task: Task, store: Store, settings: Settings) -> Task:
    """The task, with the path of a verified copy in place of each label. Blocks."""
    for folder in working_folders(task):
        if not os.access(folder, os.X_OK):
            raise HostError(
                f"The task runs a command in {folder}, and this worker has no such folder.",
                "Commands are not carried. Install them on each worker, and name their `cwd`.",
            )

    def local(path: Path) -> Path:
        digest = labelled(path)
        return _copy_of(digest, store, _shelf(settings)) if digest else path

    try:
        return relocated(task, local)
    except OSError as error:
        raise HostError(
            f"A carried file cannot be written in {_shelf(settings)}: {error.strerror}.",
            "Check that the worker may write there, and that its disk has room.",
        ) from None


def expire(store: Store, settings: Settings) -> int:
    """Drop the files of expired batches, there and here. Returns how many blobs went."""
    dropped = store.blobs.expire()
    for folder in _shelf(settings).glob("*"):
        if not store.blobs.has(folder.name):
            shutil.rmtree(folder, ignore_errors=True)  # The next sweep has another try.
    return dropped


def _shelf(settings: Settings) -> Path:
    return settings.home / "luggage"


def _copy_of(digest: str, store: Store, shelf: Path) -> Path:
    """Checked at each use, so one that a crash cut short, or that was changed, is replaced."""
    copy = shelf / digest / "content"
    shelf.mkdir(0o700, exist_ok=True)
    with _locked(copy.parent):
        with suppress(OSError):
            if wrap(copy, blob_digest) == digest:
                return copy
        if copy.is_dir() and not copy.is_symlink():
            shutil.rmtree(copy)
        copy.unlink(missing_ok=True)
        unwrap(digest, copy, partial(_fetch, store))
    return copy


def _fetch(store: Store, digest: str) -> bytes:
    content = store.blobs.get(digest)
    if content is None:
        raise HostError("A file that the task needs is no longer in the database.", _AGAIN)
    if blob_digest(content) != digest:
        raise HostError("A file that the task needs is damaged in the database.", _AGAIN)
    return content


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
