"""Whether a run's folder is as the host left it."""

from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from deskfleet.evidence._expiry import expired_frames
from deskfleet.evidence._folders import FRAMES, LOG, RECEIPT
from deskfleet.evidence._frames import is_intact
from deskfleet.evidence._reading import Problem, Reading, read_log
from deskfleet.evidence._signing import PublicKey


@dataclass(frozen=True)
class Report:
    run: str | None
    status: str | None
    records: int
    frames: int
    """Present and intact."""
    expired_frames: int
    unchecked_frames: int
    """Named by the log, and out of reach on another host."""
    signed: int
    """How many of the records a signature vouches for."""
    recovered_from: int | None
    """For a log that recovery closed, the first line that the runner itself never signed."""
    problems: tuple[Problem, ...]


def verify_folder(
    folder: Path,
    key: PublicKey,
    run: str | None = None,
    head: str | None = None,
    *,
    copy: BinaryIO | None = None,
    partial: bool = False,
) -> Report:
    """The key must come from the caller: a forger would put their own in the log.

    A `copy` is read in place of the folder's log. A `partial` folder may lack frames.
    """
    log = read_log(folder, key, run, head, copy)
    problems = [problem] if (problem := log.problem or _missing_end(log)) else []
    expired = expired_frames(folder, key, log.run) if log.run else set()
    if expired is None:
        problems.append(Problem(RECEIPT, None, "this key did not sign it for this run"))
    present = gone = away = 0
    for digest, line in log.frames.items():
        if line > log.signed:
            break
        name = f"{FRAMES}/{digest}.png"
        if expired and digest in expired and not (folder / name).exists():
            gone += 1
        elif partial and not (folder / name).exists():
            away += 1
        elif what := _bad_frame(folder / name):
            problems.append(Problem(name, None, f"{what} (named on line {line} of the log)"))
        else:
            present += 1
    end = log.end or {}
    return Report(
        run=log.run,
        status=end.get("status"),
        records=log.tip.records,
        frames=present,
        expired_frames=gone,
        unchecked_frames=away,
        signed=log.signed,
        recovered_from=end.get("recovered", {}).get("from_line"),
        problems=tuple(problems),
    )


def _missing_end(log: Reading) -> Problem | None:
    if not log.end:
        what = "the signed end is missing: the log was cut short, or its run is not over"
        return Problem(LOG, log.tip.records + 1, what)
    return None


def _bad_frame(path: Path) -> str | None:
    try:
        if not path.exists():
            return "it was removed, and not by expiry"
        return None if is_intact(path) else "it was changed or swapped"
    except OSError as error:
        return f"it cannot be read: {error.strerror}"
