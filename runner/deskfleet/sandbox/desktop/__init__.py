"""The host's client of the guest's input agent. Every byte that comes back is untrusted."""

from deskfleet.sandbox.desktop._browser_state import (
    BrowserCookie,
    BrowserState,
    Database,
    NotCopied,
    ObjectStore,
    OriginStorage,
    StoreIndex,
)
from deskfleet.sandbox.desktop._channel import ActionFailed, TargetMoved
from deskfleet.sandbox.desktop._client import DesktopClient
from deskfleet.sandbox.desktop._files import GuestFile
from deskfleet.sandbox.desktop._replies import OfferedOption, PageChanges, StartPage

__all__ = [
    "ActionFailed",
    "BrowserCookie",
    "BrowserState",
    "Database",
    "DesktopClient",
    "GuestFile",
    "NotCopied",
    "ObjectStore",
    "OfferedOption",
    "OriginStorage",
    "PageChanges",
    "StartPage",
    "StoreIndex",
    "TargetMoved",
]
