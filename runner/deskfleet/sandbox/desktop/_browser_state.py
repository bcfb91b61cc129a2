"""A browser's cookies and storage, as a login leaves them and a task starts with them.

They come from a guest, so they are untrusted and bounded. No `repr` shows a value.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter, with_config

from deskfleet.util.urls import endpoint_of
from deskfleet_guest.protocol import MAX_ORIGINS, MAX_SUBJECT, NotCopiedReason
from deskfleet_network.allowlist import AllowList

_CHECKED = with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
_Origin = Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+$", max_length=300)]
_Printable = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]*$", max_length=MAX_SUBJECT)]
_KeyPath = str | tuple[str, ...]

_WHY_NOT_COPIED: dict[NotCopiedReason, str] = {
    "key": "holds a key that the browser does not let out (a non-extractable CryptoKey)",
    "value": "holds a value of a kind that cannot be copied",
    "size": "is too large",
    "unreadable": "could not be read",
}


@_CHECKED
@dataclass(frozen=True)
class BrowserCookie:
    """A cookie with all of its attributes."""

    name: str
    value: str = field(repr=False)
    domain: str
    """With a leading dot if subdomains get it too."""
    path: str = "/"
    expires: float | None = None
    """Seconds since the epoch. None if it ends with the browser."""
    http_only: bool = False
    secure: bool = False
    same_site: Literal["Strict", "Lax", "None"] | None = None
    priority: Literal["Low", "Medium", "High"] = "Medium"
    partition: str | None = None
    """The top-level site of a `Partitioned` cookie."""
    cross_site: bool = False
    """Whether a partitioned cookie was set under a frame of another site."""


@_CHECKED
@dataclass(frozen=True)
class StoreIndex:
    """An index of an object store."""

    name: str
    key_path: _KeyPath
    unique: bool = False
    multi_entry: bool = False


@_CHECKED
@dataclass(frozen=True)
class ObjectStore:
    """An object store of IndexedDB."""

    name: str
    records: str = field(default="[]", repr=False)
    """JSON: a list of keys with their values. What JSON lacks is `{"$": TYPE, "v": ...}`."""
    key_path: _KeyPath | None = None
    next_key: int | None = None
    """The key that it would generate next. None without auto-increment."""
    indexes: tuple[StoreIndex, ...] = ()


@_CHECKED
@dataclass(frozen=True)
class Database:
    """A database of IndexedDB."""

    name: str
    version: int = 1
    stores: tuple[ObjectStore, ...] = ()


@_CHECKED
@dataclass(frozen=True)
class OriginStorage:
    """One origin's localStorage, sessionStorage and IndexedDB."""

    origin: _Origin
    local: dict[str, str] = field(default_factory=dict, repr=False)
    session: dict[str, str] = field(default_factory=dict, repr=False)
    databases: tuple[Database, ...] = ()


@_CHECKED
@dataclass(frozen=True)
class NotCopied:
    """Something in an origin's storage that was left out. `str` gives a sentence."""

    origin: _Origin
    area: Literal["localStorage", "sessionStorage", "IndexedDB"]
    name: _Printable
    """The key or the database, if it is only one."""
    reason: NotCopiedReason

    def __str__(self) -> str:
        what = f"`{self.name}` in {self.area}" if self.name else self.area
        return f"{what} of {self.origin} {_WHY_NOT_COPIED[self.reason]}, so tasks start without it"


@_CHECKED
@dataclass(frozen=True)
class BrowserState:
    """Cookies, and storage by origin."""

    cookies: tuple[BrowserCookie, ...] = ()
    origins: Annotated[tuple[OriginStorage, ...], Field(max_length=MAX_ORIGINS)] = ()
    not_copied: tuple[NotCopied, ...] = ()

    def within(self, allowed: AllowList) -> "BrowserState":
        """Without the storage of origins that cannot be reached. Each costs a navigation."""
        return replace(self, origins=tuple(o for o in self.origins if _permits(allowed, o.origin)))

    def to_json(self) -> str:
        """In ASCII, since storage may hold half of a surrogate pair."""
        return json.dumps(self, default=vars, separators=(",", ":"))

    @staticmethod
    def from_json(text: str | bytes | bytearray) -> "BrowserState":
        """Raises ValueError, which quotes nothing."""
        try:
            return TypeAdapter(BrowserState).validate_python(json.loads(text))
        except (ValueError, RecursionError):
            raise ValueError("a malformed browser state") from None


def _permits(allowed: AllowList, origin: str) -> bool:
    try:
        return allowed.permits(*endpoint_of(origin))
    except ValueError:
        return False
