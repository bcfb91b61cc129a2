"""On the submitting host: from paths to blobs."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from deskfleet.errors import InputError
from deskfleet.fleet.luggage._parcel import wrap
from deskfleet.fleet.luggage._places import carried, label, labelled, relocated
from deskfleet.manifest import Manifest
from deskfleet.store import Store

MOST_BYTES = 2**30
MOST_FILES = 50_000

_TOO_MUCH = "Split the batch, or install large programs with the image's `packages`."


def pack(manifest: Manifest, store: Store, batch: str) -> Manifest:
    """Store the tasks' files, and return the tasks with a label in place of each path.

    Nothing is stored if a limit is passed. What is already packed is left as it is.
    """
    sources = {path for task in manifest.tasks for path in carried(task) if not labelled(path)}
    put = partial(store.blobs.put, batch)
    try:
        _check(sources, _secret_files(manifest))
        labels = {path: label(wrap(path.resolve(), put)) for path in sources}
    except OSError as error:
        cause = f"{error.filename} cannot be carried: {error.strerror}."
        raise InputError(cause, "Check `inputs` and the image's `files`.") from None
    tasks = (relocated(task, lambda path: labels.get(path, path)) for task in manifest.tasks)
    return replace(manifest, tasks=tuple(tasks))


def _check(sources: Collection[Path], secrets: Collection[tuple[int, int]]) -> None:
    size = 0
    everything = (path for source in sources for path in _walk(source.resolve()))
    for count, path in enumerate(everything, 1):
        facts = path.lstat()
        size += facts.st_size if path.is_file() else 0
        if (facts.st_dev, facts.st_ino) in secrets:
            cause = f"{path} is a secret's file, so it may not be stored in the database."
            raise InputError(cause, "Keep it out of `inputs` and the image's `files`.")
        if size > MOST_BYTES:
            raise InputError(f"The batch's files take more than {MOST_BYTES:,} bytes.", _TOO_MUCH)
        if count > MOST_FILES:
            raise InputError(f"The batch has more than {MOST_FILES:,} files.", _TOO_MUCH)


def _secret_files(manifest: Manifest) -> set[tuple[int, int]]:
    """By device and inode, which no other name hides. They need not exist on this host."""
    found = set()
    for path in {s.file for task in manifest.tasks for s in task.secrets.values() if s.file}:
        with suppress(OSError):
            facts = path.stat()
            found.add((facts.st_dev, facts.st_ino))
    return found


def _walk(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir() and not path.is_symlink():
        for child in path.iterdir():
            yield from _walk(child)
