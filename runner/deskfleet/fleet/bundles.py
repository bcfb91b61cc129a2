"""Ships a submitted task's host files to its worker, as blobs in the database.

The `inputs` of a task or a login, and their images' `files` and `authorities`, are bundled. Each
path becomes blobs of content and a listing, whose digest replaces the path in the stored task.
Blobs are stored by digest, so equal content is kept once across batches. `operations.retention`
expires them.

A listing holds exactly what an image's digest depends on: names, contents, links and which files
are executable. A worker therefore builds the same image as the submitter would.
"""

import json
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from deskfleet.errors import HostError, InputError
from deskfleet.manifest import Login, Manifest, Task, logins_of, with_sign_ins
from deskfleet.operations.retention import unpacked_bundles_folder
from deskfleet.settings import Settings
from deskfleet.store import Store, blob_digest
from deskfleet.util.files import file_lock

MAX_BYTES = 2**30
MAX_FILES = 50_000

_TOO_LARGE_CURE = "Split the batch, or install large programs with the image's `packages`."
_RESUBMIT_CURE = "Submit the manifest again."
_REFERENCE_PREFIX = "carried:"
_BLOB_BYTES = 2**20

_PutBlob = Callable[[bytes], str]
"""Stores content, and returns its digest."""
_GetBlob = Callable[[str], bytes]


def pack(manifest: Manifest, store: Store, batch: str) -> Manifest:
    """Stores the tasks' files, and returns the tasks with a reference in place of each path.

    Nothing is stored if a limit is exceeded. Paths that are already references are left alone.
    """
    paths = {path for task in with_sign_ins(manifest.tasks) for path in _bundled_paths(task)}
    sources = {path for path in paths if not _referenced_digest(path)}
    put = partial(store.blobs.put, batch)
    try:
        _check_files(sources, _secret_files(manifest))
        references = {path: _reference(_archive(path.resolve(), put)) for path in sources}
    except OSError as error:
        cause = f"{error.filename} cannot be carried: {error.strerror}."
        raise InputError(cause, "Check `inputs` and the image's `files`.") from None
    return replace(manifest, tasks=_relocated(manifest.tasks, lambda at: references.get(at, at)))


def unpack(task: Task, store: Store, settings: Settings) -> Task:
    """Returns the task with each reference replaced by the path of a verified copy. Blocks.

    A command's missing `cwd` is an error, and is never replaced by another folder. It is part of a
    check's identity, and a receipt that ran elsewhere could call a committed write absent.
    """
    for folder in {at for each in with_sign_ins([task]) for at in _working_folders(each)}:
        if not os.access(folder, os.X_OK):
            raise HostError(
                f"The task runs a command in {folder}, and this worker has no such folder.",
                "Commands are not carried. Install them on each worker, and name their `cwd`.",
            )

    root = unpacked_bundles_folder(settings.home)

    @cache
    def local(path: Path) -> Path:
        digest = _referenced_digest(path)
        return _verified_copy(digest, store, root) if digest else path

    try:
        return _relocated([task], local)[0]
    except OSError as error:
        raise HostError(
            f"A carried file cannot be written in {root}: {error.strerror}.",
            "Check that the worker may write there, and that its disk has room.",
        ) from None


def _check_files(sources: Collection[Path], secrets: Collection[tuple[int, int]]) -> None:
    """Refuses files that exceed the batch's limits, or that include a secret's file."""
    size = 0
    everything = (path for source in sources for path in _walk(source.resolve()))
    for count, path in enumerate(everything, 1):
        info = path.lstat()
        size += info.st_size if path.is_file() else 0
        if (info.st_dev, info.st_ino) in secrets:
            cause = f"{path} is a secret's file, so it may not be stored in the database."
            raise InputError(cause, "Keep it out of `inputs` and the image's `files`.")
        if size > MAX_BYTES:
            raise InputError(
                f"The batch's files take more than {MAX_BYTES:,} bytes.", _TOO_LARGE_CURE
            )
        if count > MAX_FILES:
            raise InputError(f"The batch has more than {MAX_FILES:,} files.", _TOO_LARGE_CURE)


def _secret_files(manifest: Manifest) -> set[tuple[int, int]]:
    """The device and inode of each secret's file on this host, so that no link can hide one."""
    found = set()
    tasks = with_sign_ins(manifest.tasks)
    sources = (secret.source for task in tasks for secret in task.secrets.values())
    for path in {source.file for source in sources if source.file}:
        with suppress(OSError):
            info = path.stat()
            found.add((info.st_dev, info.st_ino))
    return found


def _walk(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir() and not path.is_symlink():
        for child in path.iterdir():
            yield from _walk(child)


def _verified_copy(digest: str, store: Store, root: Path) -> Path:
    """The worker's copy of a bundle. It is checked at each use, and replaced if it differs."""
    copy = root / digest / "content"
    root.mkdir(0o700, exist_ok=True)
    copy.parent.mkdir(exist_ok=True)
    with file_lock(copy.parent):
        with suppress(OSError):
            if _archive(copy, blob_digest) == digest:
                return copy
        if copy.is_dir() and not copy.is_symlink():
            shutil.rmtree(copy)
        copy.unlink(missing_ok=True)
        _extract(digest, copy, partial(_get_blob, store))
    return copy


def _get_blob(store: Store, digest: str) -> bytes:
    content = store.blobs.get(digest)
    if content is None:
        raise HostError("A file that the task needs is no longer in the database.", _RESUBMIT_CURE)
    if blob_digest(content) != digest:
        raise HostError("A file that the task needs is damaged in the database.", _RESUBMIT_CURE)
    return content


def _reference(digest: str) -> Path:
    """What a stored task has in place of a path. Real paths are absolute, so cannot clash."""
    return Path(_REFERENCE_PREFIX + digest)


def _referenced_digest(path: Path) -> str | None:
    text = str(path)
    return text.removeprefix(_REFERENCE_PREFIX) if text.startswith(_REFERENCE_PREFIX) else None


def _bundled_paths(task: Task) -> list[Path]:
    return [*task.inputs.values(), *task.image.files.values(), *task.image.authorities]


def _relocated(tasks: Sequence[Task], convert: Callable[[Path], Path]) -> tuple[Task, ...]:
    """The tasks with their paths converted, and those of their logins, which stay shared."""
    logins = {}
    for login in logins_of(tasks):
        accounts = (
            account.model_copy(update={"task": _with_paths(account.task, convert, None)})
            for account in login.accounts
        )
        logins[login.name] = login.model_copy(update={"accounts": tuple(accounts)})
    return tuple(
        _with_paths(task, convert, logins[task.login.name] if task.login else None)
        for task in tasks
    )


def _with_paths(task: Task, convert: Callable[[Path], Path], login: Login | None) -> Task:
    files = {guest: convert(path) for guest, path in task.image.files.items()}
    authorities = tuple(map(convert, task.image.authorities))
    image = task.image.model_copy(update={"files": files, "authorities": authorities})
    inputs = {name: convert(path) for name, path in task.inputs.items()}
    return task.model_copy(update={"inputs": inputs, "image": image, "login": login})


def _working_folders(task: Task) -> Iterator[Path]:
    """The `cwd` of every command that the task runs on its host."""
    checks = [*task.verify, *(write.receipt for write in task.writes if write.receipt)]
    commands = [*task.setup, *task.teardown, *(check.command for check in checks if check.command)]
    yield from (command.cwd for command in commands if command.cwd)
    sources = (secret.source for secret in task.secrets.values())
    yield from (source.cwd for source in sources if source.command and source.cwd)


def _archive(path: Path, put: _PutBlob) -> str:
    """Stores a file or folder as blobs, and returns the digest of its listing."""
    return put(json.dumps(_listing(path, put), sort_keys=True).encode())


def _extract(digest: str, path: Path, get: _GetBlob) -> None:
    """Recreates an archive at `path`. It only creates, so follows no link and replaces nothing."""
    _create(json.loads(get(digest)), path, get)


def _listing(path: Path, put: _PutBlob) -> dict[str, Any]:
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return {"link": str(path.readlink())}
    if stat.S_ISDIR(mode):
        return {"folder": {child.name: _listing(child, put) for child in path.iterdir()}}
    if not stat.S_ISREG(mode):
        raise OSError(0, "it is not a file, a folder or a link", str(path))
    with path.open("rb") as file:
        pieces = [put(piece) for piece in iter(partial(file.read, _BLOB_BYTES), b"")]
    return {"pieces": pieces, "program": bool(mode & 0o111)}


def _create(listing: dict[str, Any], path: Path, get: _GetBlob) -> None:
    if "link" in listing:
        path.symlink_to(listing["link"])
    elif "folder" in listing:
        path.mkdir(0o700)
        for name, child in listing["folder"].items():
            if "/" in name:
                raise OSError(0, f"{name!r} is not a file's name", str(path))
            _create(child, path / name, get)
    else:
        opener = partial(os.open, mode=0o700 if listing["program"] else 0o600)
        with open(path, "xb", opener=opener) as file:
            file.writelines(map(get, listing["pieces"]))
