"""Fits a browser's state into the protocol's limits, by leaving out its largest parts."""

import json
import re
from typing import NamedTuple

from deskfleet_guest.agent.browser.cdp import Json
from deskfleet_guest.protocol import MAX_STATE_BYTES, MAX_STATE_KEYS, MAX_SUBJECT, NotCopiedReason

_MAX_NOTES = 20
_RESERVED_BYTES = 64 << 10
"""For the notes, and the origins' names."""
_AREAS = {"local": "localStorage", "session": "sessionStorage", "databases": "IndexedDB"}


class _Part(NamedTuple):
    """A storage key with its value, or a whole database."""

    size: int
    keys: int
    storage: Json
    area: str
    name: str


def not_copied(origin: str, area: str, name: str, reason: NotCopiedReason) -> Json:
    printable = re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", name)[:MAX_SUBJECT]
    return {"origin": origin, "area": area, "name": printable, "reason": reason}


def encode_state(cookies: list[Json], origins: list[Json], notes: list[Json]) -> bytes:
    """Tokens are small and caches are large, so the smallest parts are kept."""
    size, keys = _RESERVED_BYTES + _size_of(cookies), 0
    for part in sorted(_parts_of(origins), key=lambda part: part.size):
        if size + part.size <= MAX_STATE_BYTES and keys + part.keys <= MAX_STATE_KEYS:
            size, keys = size + part.size, keys + part.keys
            continue
        notes.append(not_copied(part.storage["origin"], _AREAS[part.area], part.name, "size"))
        area = part.storage[part.area]
        if part.area == "databases":
            area[:] = [database for database in area if database["name"] != part.name]
        else:
            del area[part.name]
    used = [storage for storage in origins if any(storage[area] for area in _AREAS)]
    return _encode({"cookies": cookies, "origins": used, "not_copied": notes[:_MAX_NOTES]})


def _parts_of(origins: list[Json]) -> list[_Part]:
    parts = []
    for storage in origins:
        for area in ("local", "session"):
            items = storage[area].items()
            parts += [_Part(_size_of(item), 1, storage, area, item[0]) for item in items]
        for database in storage["databases"]:
            keys = 1 + sum(1 + len(store["indexes"]) for store in database["stores"])
            parts.append(
                _Part(_size_of(database) + 1, keys, storage, "databases", database["name"])
            )
    return parts


def _size_of(value: object) -> int:
    return len(_encode(value))


def _encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
