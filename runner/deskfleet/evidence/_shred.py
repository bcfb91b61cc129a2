"""Removing files whose content must not linger."""

import os
from contextlib import suppress
from pathlib import Path

from deskfleet.evidence._folders import writing


def shred(path: Path) -> None:
    """Overwritten first. A copy-on-write file system or an SSD may still keep the old blocks."""
    with writing(path), suppress(FileNotFoundError):
        if not path.is_symlink():
            with path.open("r+b") as file:
                file.write(bytes(os.fstat(file.fileno()).st_size))
                file.flush()
                os.fdatasync(file.fileno())
        path.unlink()
