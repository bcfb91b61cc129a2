"""A report that lies in the home quotes rows and answers, so it goes when they do."""

import shutil
from contextlib import suppress
from pathlib import Path

from deskfleet.evidence._folders import write_whole, writing
from deskfleet.evidence._shred import shred

_STAMP = ".expired-tasks"


def _reports(home: Path) -> Path:
    return home / "reports"


def stamp_report(home: Path, batch: str, expired_tasks: int) -> Path:
    """Make the report's folder. By the stamp, this home notices what another host has erased."""
    folder = _reports(home) / batch
    with writing(folder):
        folder.parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
    write_whole(folder / _STAMP, b"%d" % expired_tasks)
    return folder


def stamped_reports(home: Path) -> dict[str, int]:
    """For each batch with a report, how many of its tasks had expired when that was written."""
    stamps = {}
    for stamp in _reports(home).glob(f"*/{_STAMP}"):
        with suppress(OSError, ValueError):
            stamps[stamp.parent.name] = int(stamp.read_bytes())
    return stamps


def shred_report(home: Path, batch: str) -> None:
    folder = _reports(home) / batch
    with writing(folder), suppress(FileNotFoundError):
        for path in folder.iterdir():
            if path.is_file() and path.name != _STAMP:  # which stays, in case this is cut short
                shred(path)
        shutil.rmtree(folder)
