"""From whatever a guest calls a file to a new file in one folder of the host's."""

import itertools
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_STEM_BYTES, _SUFFIX_BYTES = 200, 32
"""With a number between them, they stay under the 255 bytes that a name may have."""


def create(folder: Path, guest_path: str) -> BinaryIO:
    """Only its owner can read it. A name that is taken, even by a link, gets a number."""
    stem, suffix = _plain_name(guest_path)
    numbers = itertools.count(2)
    name = stem + suffix
    while True:
        with suppress(FileExistsError):
            return open(folder / name, "xb", opener=_owner_only)
        name = f"{stem}-{next(numbers)}{suffix}"


def _plain_name(guest_path: str) -> tuple[str, str]:
    """The last part of the path: visible, printable, and nothing that looks like an option."""
    last = guest_path.rpartition("/")[2]
    name = "".join(c if c.isprintable() and c != "\\" else "_" for c in last).strip()
    if not name or name[0] in ".-":
        name = f"_{name}"
    stem, dot, ending = name.rpartition(".")
    if not dot or len(ending.encode()) >= _SUFFIX_BYTES:
        stem, dot, ending = name, "", ""
    return stem.encode()[:_STEM_BYTES].decode(errors="ignore"), dot + ending


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
