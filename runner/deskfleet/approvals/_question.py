"""What an approver is shown. It waits in files, since those can be overwritten."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from deskfleet.errors import EvidenceError
from deskfleet.evidence import run_folder
from deskfleet.store import Approval


@dataclass(frozen=True)
class Question:
    action: str
    rule: str
    """With `action`, all that the database, the log and the webhook learn."""
    details: dict[str, str] = field(repr=False)
    png: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Exhibit:
    """A question's private part, as another process finds it."""

    details: dict[str, str]
    screen: Path | None


def write_exhibit(run_dir: Path, approval: str, question: Question) -> None:
    stem = _stem(run_dir, approval)
    contents = {".png": question.png, ".json": json.dumps(question.details).encode()}
    try:
        stem.parent.mkdir(0o700, exist_ok=True)
        for suffix, content in contents.items():
            if content:
                stem.with_suffix(suffix).touch(0o600)
                stem.with_suffix(suffix).write_bytes(content)
    except OSError as error:
        raise EvidenceError(
            f"{stem.parent} cannot be written: {error.strerror}.",
            "Make room on that disk, or mend its permissions.",
        ) from error


def read_exhibit(home: Path, approval: Approval) -> Exhibit | None:
    """None once it is gone, or going."""
    stem = _stem(run_folder(home, approval.batch, approval.run), approval.id)
    try:
        details = json.loads(stem.with_suffix(".json").read_bytes())
    except (OSError, ValueError):
        return None
    screen = stem.with_suffix(".png")
    return Exhibit(details, screen if screen.exists() else None)


def _stem(run_dir: Path, approval: str) -> Path:
    return run_dir / "pending" / approval
