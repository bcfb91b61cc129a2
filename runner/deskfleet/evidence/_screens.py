"""Marked screens, put out as files on the host where an approver looks at them."""

from collections.abc import Iterable
from pathlib import Path

from deskfleet.evidence._folders import owner_only, writing
from deskfleet.evidence._shred import shred


def put_out_screen(home: Path, approval: str, png: bytes) -> Path:
    """Written in place: it never changes, and a replaced file could not be overwritten."""
    path = _path(home, approval)
    with writing(path):
        path.parent.mkdir(0o700, exist_ok=True)
        with open(path, "ab", opener=owner_only), path.open("r+b") as file:
            file.write(png)
    return path


def screens_put_out(home: Path) -> set[str]:
    """The ids of their requests."""
    return {path.stem for path in home.glob("pending/*.png")}


def shred_screens(home: Path, approvals: Iterable[str]) -> None:
    for approval in approvals:
        shred(_path(home, approval))


def _path(home: Path, approval: str) -> Path:
    return home / "pending" / f"{approval}.png"
