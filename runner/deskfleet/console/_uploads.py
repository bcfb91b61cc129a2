"""Uploaded files that wait to be started. They are kept in memory only, and not for long."""

import secrets
import threading
import time
from dataclasses import dataclass, field

from deskfleet.console._errors import ApiError
from deskfleet.manifest import RowFile

_UPLOAD_SECONDS = 3600
_MAX_PER_TOKEN = 8
_MAX_BYTES_PER_TOKEN = 64 * 2**20
_MAX_BYTES = 256 * 2**20


@dataclass
class Upload:
    """A file whose rows were found to be in order."""

    job: str
    version: str
    """The job's, when the file was checked."""
    owner: str
    """The digest of the token that sent it."""
    file: RowFile = field(repr=False)
    id: str = field(default_factory=lambda: f"u-{secrets.token_hex(12)}")
    expires: float = field(default_factory=lambda: time.time() + _UPLOAD_SECONDS)
    dry_runs: list[str] = field(default_factory=list)
    """The batches that have tried it."""


class Uploads:
    """The uploads of one server."""

    def __init__(self) -> None:
        self._by_id: dict[str, Upload] = {}
        self._lock = threading.Lock()

    def add(self, upload: Upload) -> None:
        """Over a token's limits, its own oldest uploads go, and never another's."""
        with self._lock:
            own = [*(each for each in self._by_id.values() if each.owner == upload.owner), upload]
            while len(own) > _MAX_PER_TOKEN or _size(own) > _MAX_BYTES_PER_TOKEN:
                del self._by_id[own.pop(0).id]
            if _size([*self._by_id.values(), upload]) > _MAX_BYTES:
                cause = "Too many uploaded files wait to be started."
                raise ApiError("busy", cause, "Try again in a while.", retry_after=60)
            self._by_id[upload.id] = upload

    def find(self, id_: str, job: str, owner: str) -> Upload:
        upload = self._by_id.get(id_)
        if not upload or (upload.job, upload.owner) != (job, owner) or upload.expires < time.time():
            raise ApiError("not_found", "This upload has expired.", "Upload the file again.")
        return upload

    def remove(self, upload: Upload) -> None:
        with self._lock:
            self._by_id.pop(upload.id, None)

    def expire(self) -> None:
        with self._lock:
            now = time.time()
            self._by_id = {id_: each for id_, each in self._by_id.items() if each.expires >= now}


def _size(uploads: list[Upload]) -> int:
    return sum(len(each.file.data) for each in uploads)
