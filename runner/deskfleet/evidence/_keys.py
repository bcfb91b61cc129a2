"""The host's secrets for evidence, made on first use."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from deskfleet.errors import EvidenceError
from deskfleet.evidence._folders import sync_folder, writing

_LENGTH = 32


def host_secret(home: Path, name: str) -> bytes:
    """Processes that race to make it all end up with the same one."""
    path = home / "keys" / name
    with writing(path):
        if not path.exists():
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
                draft.write(secrets.token_bytes(_LENGTH))
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    path.hardlink_to(draft.name)
            sync_folder(path.parent)
        secret = path.read_bytes()
    if len(secret) != _LENGTH:
        raise EvidenceError(
            f"The key {path} is damaged.", "Restore it, or remove it for a new one."
        )
    return secret
