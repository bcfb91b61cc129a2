"""The audit log: JSON lines, each of which holds the SHA-256 of the line before it."""

import hashlib
import json
import os
from datetime import UTC, datetime
from pathlib import Path

from deskfleet.errors import EvidenceError
from deskfleet.evidence._folders import owner_only, sync_folder, writing

FORMAT = 1
GENESIS = "0" * 64


class AuditLog:
    """After one failed write every later one fails too, so that a log never has a hole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.head = GENESIS
        self._count = 0
        self._failure: EvidenceError | None = None
        with writing(path):
            self._file = open(path, "xb", buffering=0, opener=owner_only)  # noqa: SIM115
            sync_folder(path.parent)
            sync_folder(path.parent.parent)

    def append(self, event: str, **fields: object) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        record = {"seq": self._count, "time": now, "event": event, **fields, "prev": self.head}
        # ASCII only, so that no text in a record can drive the terminal that shows it.
        line = json.dumps(record, separators=(",", ":"), ensure_ascii=True).encode()
        self._write(line + b"\n")
        self.head = hashlib.sha256(line).hexdigest()
        self._count += 1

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
