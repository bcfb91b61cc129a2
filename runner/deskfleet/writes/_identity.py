"""What makes two writes the same one, and what the ledger keeps of a task."""

import hashlib
import json
import uuid

from deskfleet.forms import UrlPattern
from deskfleet.manifest import Task, Write, placeholder
from deskfleet.store import Claim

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
        lookup=_pared_down(task, write).model_dump_json() if write.receipt else None,
    )


def _pared_down(task: Task, write: Write) -> Task:
    """Enough to look for the receipt once the task has expired: no prompt, and no other row."""
    receipt = write.model_dump_json(include={"receipt"})
    secrets = {name: each for name, each in task.secrets.items() if placeholder(name) in receipt}
    return Task.model_validate(
        {
            "id": task.id,
            "prompt": "Look for the receipt.",
            "model": {"provider": "script"},
            "launch": ["true"],
            "image": {"authorities": task.image.authorities},
            "egress": task.egress,
            "secrets": secrets,
            "writes": [write],
        }
    )


def _origin(write: Write) -> str:
    return UrlPattern.parse(write.match.url).origin if write.match.url else _DESKTOP


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
