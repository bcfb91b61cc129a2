"""The audit log: JSON lines, each of which holds the SHA-256 of the line before it."""

import fcntl
import hashlib
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path

from deskfleet.errors import EvidenceError
from deskfleet.evidence._folders import owner_only, sync_folder, writing
from deskfleet.evidence._signing import Signer, encode

FORMAT = 1
GENESIS = "0" * 64


@dataclass(frozen=True)
class Tip:
    """Where a chain has got to."""

    head: str = GENESIS
    records: int = 0
    size: int = 0

    def after(self, line: bytes) -> "Tip":
        """The line is without its line break."""
        return Tip(hashlib.sha256(line).hexdigest(), self.records + 1, self.size + len(line) + 1)


class AuditLog:
    """After one failed write every later one fails too, so that a log never has a hole."""

    def __init__(self, path: Path, resume: Tip | None = None) -> None:
        """Makes a new log, or cuts an old one back to `resume` and goes on from there."""
        self.path = path
        self._tip = resume or Tip()
        self._failure: EvidenceError | None = None
        with writing(path):
            mode = "ab" if resume else "xb"
            self._file: FileIO = FileIO(path, mode, opener=owner_only)
            fcntl.flock(self._file, fcntl.LOCK_EX)  # tells recovery that the writer lives
            self._file.truncate(self._tip.size)
            sync_folder(path.parent)
            sync_folder(path.parent.parent)

    @property
    def head(self) -> str:
        return self._tip.head

    def append(self, event: str, signer: Signer | None = None, /, **fields: object) -> None:
        """A signed record is a checkpoint: through `prev`, it vouches for all before it."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        stamp = {"seq": self._tip.records, "time": now, "event": event}
        record = {**stamp, **fields, "prev": self.head}
        line = signer.sign(record) if signer else encode(record)
        self._write(line + b"\n")
        self._tip = self._tip.after(line)

    def sync(self) -> None:
        """Blocks until every record so far is on the disk."""
        self._write(b"", durably=True)

    def close(self) -> None:
        self._file.close()

    def _write(self, data: bytes, *, durably: bool = False) -> None:
        if self._failure:
            raise self._failure
        try:
            with writing(self.path):
                while data:
                    data = data[self._file.write(data) :]
                if durably:
                    os.fdatasync(self._file.fileno())
        except EvidenceError as failure:
            self._failure = failure
            raise
