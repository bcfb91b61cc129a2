"""The snapshots on disk: folders that appear whole, never change, and never share a name.

A running clone keeps its files open, so any of them may be removed at any time.
"""

import fcntl
import os
import secrets
import shutil
import stat
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from deskfleet.errors import SandboxError
from deskfleet.sandbox.keeper import sparse
from deskfleet.sandbox.keeper.layout import SNAPSHOT_FILES

_CHECKSUMS = "checksums"
_UNFINISHED = "."
_HOUR, _WEEK = 3600, 7 * 24 * 3600
_KEPT_FOR_A_WEEK = 4


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._checked: dict[Path, str] = {}

    def find(self, key: str) -> Path | None:
        self._make_private()
        return next(self.folder.glob(f"{key}-*"), None)

    def is_whole(self, snapshot: Path) -> bool:
        """Firecracker takes memory and disk on trust. They are read again only once they change."""
        try:
            os.utime(snapshot)  # for `prune`
            identities = " ".join(identity(snapshot / name) for name in SNAPSHOT_FILES)
            if self._checked.get(snapshot) != identities:
                if _checksums(snapshot) != (snapshot / _CHECKSUMS).read_bytes():
                    return False
                self._checked[snapshot] = identities
        except OSError:
            return False
        return True

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Whether the caller is now the only one who may `add` and `prune`. It never waits."""
        self._make_private()
        with (self.folder / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                ours = True
            except BlockingIOError:
                ours = False
            yield ours

    def add(self, key: str, files: Mapping[str, BinaryIO]) -> Path:
        """Closing the files from another thread stops it."""
        name = f"{key}-{secrets.token_hex(4)}"
        unfinished = self.folder / f"{_UNFINISHED}{name}"
        unfinished.mkdir()
        try:
            for part, file in files.items():
                sparse.copy(file, unfinished / part, file.seek(0, os.SEEK_END))
                (unfinished / part).chmod(0o444)  # for the jails; the shelf keeps others out
            (unfinished / _CHECKSUMS).write_bytes(_checksums(unfinished))
            return unfinished.rename(self.folder / name)
        finally:
            self.remove(unfinished)

    def remove(self, snapshot: Path) -> bool:
        """False if it was gone already."""
        self._checked.pop(snapshot, None)
        was_there = snapshot.exists()
        shutil.rmtree(snapshot, ignore_errors=True)
        return was_there

    def prune(self) -> None:
        """Remove what dead builders left, and what has not been used for long."""
        idle = {}
        for path in self.folder.glob("*-*"):
            if path.name.startswith(_UNFINISHED):
                self.remove(path)
            with suppress(FileNotFoundError):
                idle[path] = time.time() - path.stat().st_mtime
        for rank, path in enumerate(sorted(idle, key=idle.__getitem__)):
            if idle[path] > (_WEEK if rank < _KEPT_FOR_A_WEEK else _HOUR):
                self.remove(path)

    def _make_private(self) -> None:
        """Whoever could write here could choose what every clone runs."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = self.folder.stat()
        if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise SandboxError(
                f"{self.folder} can be changed by another user.",
                "Remove it, or use a cache folder of your own.",
            )
        if status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            self.folder.chmod(0o700)


def identity(path: Path) -> str:
    """It changes when the file is written to or made anew."""
    status = path.stat()
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


def _checksums(snapshot: Path) -> bytes:
    """Against accidents only: nobody but the owner can write here."""
    lines = []
    for name in SNAPSHOT_FILES:
        with (snapshot / name).open("rb") as file:
            size, checksum = file.seek(0, os.SEEK_END), 0
            for at, block in sparse.blocks(file, size):
                checksum = zlib.crc32(block, zlib.crc32(at.to_bytes(8), checksum))
        lines.append(f"{name} {size} {checksum:08x}\n")
    return "".join(lines).encode()
