"""What makes two writes the same one."""

import hashlib
import json
import uuid

from deskfleet.forms import UrlPattern
from deskfleet.manifest import Task, Write
from deskfleet.store import Claim
from deskfleet.writes._lookup import lookup_of

_DESKTOP = "desktop"
"""The origin of a write that matches an action."""


def digest_of(write: Write) -> str:
    return _digest([_origin(write), write.name, write.key, write.scope])


def terms_of(write: Write) -> str:
    return _digest(write.model_dump(mode="json", include={"require", "receipt"}))


def idempotency_key(write: Write) -> str:
    return str(uuid.UUID(digest_of(write)[:32], version=4))


def claim_of(write: Write, task: Task) -> Claim:
    return Claim(
        digest=digest_of(write),
        origin=_origin(write),
        name=write.name,
        scope=write.scope,
        terms=terms_of(write),
        key=dict(write.key),
        lookup=lookup_of(write, task) if write.receipt else None,
    )


def _origin(write: Write) -> str:
    return UrlPattern.parse(write.match.url).origin if write.match.url else _DESKTOP


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
