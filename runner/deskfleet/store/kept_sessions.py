"""Kept sessions: encrypted files in the home, one for each account. None is in the database.

A file is a line of JSON, then a nonce and the session under AES-256-GCM. The line can be read
without the key, for listing and expiry. It is authenticated together with the account's identity,
so a file can be neither prolonged nor given to another account. Everything here blocks.
"""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import BaseModel, ConfigDict, Field

from deskfleet.errors import HostError
from deskfleet.settings import SESSION_KEY_VARIABLE, session_key_path
from deskfleet.util.files import atomic_write, file_lock, sync_folder

_FORMAT = 1
_NONCE_BYTES = 12
_MIN_KEY_LENGTH = 32
_SUFFIX = ".session"

_Timestamp = Annotated[float, Field(ge=0, le=2**33)]


class KeptHeader(BaseModel):
    """What is known of a kept session without its key. It holds no value of the session."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    login: str
    account: int
    """The account's place among the login's, from 1."""
    site: str
    run: str
    """The run that signed in. It tells this session from a later one of the same account."""
    by: str
    created: _Timestamp
    expires: _Timestamp

    @property
    def has_expired(self) -> bool:
        return time.time() >= self.expires


@dataclass(frozen=True)
class KeptFile:
    """A kept session, decrypted."""

    header: KeptHeader
    revision: bytes
    """Differs after each write."""
    data: bytes = field(repr=False)


def kept_id(identity: str) -> str:
    """The id of an account's kept session, which is also its file's name."""
    return f"s-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"


class KeptSessions:
    """The kept sessions of one home. Changes hold a lock, so none undoes a revocation."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._folder = home / "sessions"

    def ensure_key(self) -> None:
        """Makes the key if there is none. Raises if nothing could be kept."""
        path = session_key_path()
        if not os.environ.get(SESSION_KEY_VARIABLE):
            if path.resolve().is_relative_to(self._home.resolve()):
                raise HostError(
                    f"The key {path} would be in the home, beside the sessions that it protects.",
                    f"Set {SESSION_KEY_VARIABLE}, or XDG_CONFIG_HOME to a folder outside the home.",
                )
            if not path.exists():
                _make_key(path)
        _cipher()

    def keep(self, identity: str, header: KeptHeader, data: bytes) -> None:
        """Keeps a session, in place of the account's earlier one."""
        self.ensure_key()
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        with self._locked():
            self._write(identity, header, data)

    def read(self, identity: str) -> KeptFile | None:
        """The account's session, unless it has none or that has expired. Raises HostError."""
        path = self._path(kept_id(identity))
        try:
            line, _, sealed = path.read_bytes().partition(b"\n")
        except FileNotFoundError:
            return None
        except OSError as error:
            raise _unusable(path, f"cannot be read ({error.strerror})") from None
        if not (header := _parse_header(line)):
            if _is_newer(line):
                raise _unusable(path, "was written by a newer deskfleet", "Upgrade this one.")
            raise _unusable(path, "is damaged")
        if header.has_expired:
            return None
        nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            data = _cipher().decrypt(nonce, ciphertext, _associated_data(identity, line))
        except (InvalidTag, ValueError):
            problem = f"is damaged, or was not encrypted with the key in {_key_source()}"
            raise _unusable(path, problem, "Restore the key, if that has changed.") from None
        return KeptFile(header, nonce, data)

    def current(self, identity: str) -> KeptHeader | None:
        """The header of the account's session, unless it has none or that has expired."""
        header = self._header_of(kept_id(identity))
        return header if header and not header.has_expired else None

    def update(
        self, identity: str, header: KeptHeader, data: bytes, *, only_revision: bytes | None = None
    ) -> bytes | None:
        """Rewrites a session that is still kept, and returns its new revision. Else None."""
        with suppress(FileNotFoundError), self._locked():
            stored = self.read(identity)
            if stored and stored.header == header and only_revision in (None, stored.revision):
                return self._write(identity, header, data)
        return None

    def list_all(self) -> dict[str, KeptHeader | None]:
        """Each file's header by its id, or None for one that cannot be read."""
        ids = sorted(path.stem for path in self._folder.glob(f"s-*{_SUFFIX}"))
        return {each: self._header_of(each) for each in ids}

    def revoke(self, session_id: str) -> None:
        with suppress(FileNotFoundError), self._locked():
            self._path(session_id).unlink()
            sync_folder(self._folder)

    def delete_expired(self) -> None:
        """Deletes the expired sessions, and what a crash left half written. It never waits."""
        with suppress(FileNotFoundError), self._locked(wait=False) as locked:
            if not locked:
                return
            for path in self._folder.glob(".*.part"):
                path.unlink()
            for session_id, header in self.list_all().items():
                if header and header.has_expired:
                    self._path(session_id).unlink()

    def _path(self, session_id: str) -> Path:
        return self._folder / f"{session_id}{_SUFFIX}"

    @contextmanager
    def _locked(self, *, wait: bool = True) -> Iterator[bool]:
        with file_lock(self._folder / ".lock", wait=wait, create=True) as locked:
            yield locked

    def _header_of(self, session_id: str) -> KeptHeader | None:
        with suppress(OSError), self._path(session_id).open("rb") as file:
            return _parse_header(file.readline())
        return None

    def _write(self, identity: str, header: KeptHeader, data: bytes) -> bytes:
        line, nonce = json.dumps(header.model_dump()).encode(), os.urandom(_NONCE_BYTES)
        ciphertext = _cipher().encrypt(nonce, data, _associated_data(identity, line))
        with atomic_write(self._path(kept_id(identity)), durable=True) as file:
            file.write(line + b"\n" + nonce + ciphertext)
        return nonce


def _associated_data(identity: str, line: bytes) -> bytes:
    return line + b"\n" + identity.encode()


def _parse_header(line: bytes) -> KeptHeader | None:
    try:
        return KeptHeader.model_validate(json.loads(line))
    except (ValueError, RecursionError):
        return None


def _is_newer(line: bytes) -> bool:
    with suppress(ValueError, RecursionError, LookupError, TypeError):
        return bool(json.loads(line)["format"] > _FORMAT)
    return False


def _unusable(path: Path, problem: str, remedy: str = "") -> HostError:
    cure = f"`deskfleet login` replaces it, and `deskfleet sessions revoke {path.stem}` removes it."
    return HostError(f"The kept session {path} {problem}.", f"{remedy} {cure}".lstrip())


def _key_source() -> str:
    return SESSION_KEY_VARIABLE if os.environ.get(SESSION_KEY_VARIABLE) else str(session_key_path())


def _make_key(path: Path) -> None:
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with file_lock(path.with_name(".lock"), create=True):
            if not path.exists():
                with atomic_write(path, durable=True) as file:
                    file.write(f"{secrets.token_urlsafe()}\n".encode())
    except OSError as error:
        raise HostError(
            f"The key for kept sessions cannot be written to {path} ({error.strerror}).",
            f"Set {SESSION_KEY_VARIABLE} to the output of `openssl rand -base64 32`.",
        ) from None


def _cipher() -> AESGCM:
    """The key is random text, so a slow hash would add nothing."""
    try:
        key = os.fsencode(os.environ.get(SESSION_KEY_VARIABLE, ""))
        key = (key or session_key_path().read_bytes()).strip()
    except OSError as error:
        raise HostError(
            f"The key for kept sessions cannot be read from {_key_source()} ({error.strerror}).",
            f"Restore it, or put it in {SESSION_KEY_VARIABLE}. If it is lost, sign in again with "
            "`deskfleet login`, or run `deskfleet sessions revoke --all`.",
        ) from None
    if len(key) < _MIN_KEY_LENGTH:
        raise HostError(
            f"The key in {_key_source()} has fewer than {_MIN_KEY_LENGTH} characters.",
            "Restore it, or replace it with the output of `openssl rand -base64 32`.",
        )
    return AESGCM(hashlib.sha256(key).digest())
