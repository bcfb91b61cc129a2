"""Rows as the rest of the program sees them. Times are seconds since the epoch."""

import secrets
from dataclasses import dataclass

from pydantic import JsonValue


def new_id(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(6)}"


@dataclass(frozen=True)
class Batch:
    id: str
    manifest: str
    backend: str
    spec: str
    """The manifest's `batch` section, as JSON."""
    dry_run: bool
    created: float
    ended: float | None


@dataclass(frozen=True)
class KillOrder:
    by: str
    why: str | None = None

    def __str__(self) -> str:
        return f"killed by {self.by}" + (f": {self.why}" if self.why else "")


@dataclass(frozen=True)
class Run:
    """One attempt at one task."""

    id: str
    batch: str
    task: str
    position: int
    status: str
    """`queued`, `running`, or how it ended."""
    reason: str | None
    answer: JsonValue
    steps: int
    refusals: int
    tokens: int
    cost_usd: float | None
    unreported_requests: int
    backend: str
    doing: str | None
    keeper: str | None
    """Where its sandbox can be killed without the runner's help."""
    audit_head: str | None
    killed_by: str | None
    killed_why: str | None
    started: float | None
    expires: float | None
    """When its frames and texts are to go. Set by the first sweep after its end; None once gone."""
    ended: float | None

    @property
    def kill_order(self) -> KillOrder | None:
        return KillOrder(self.killed_by, self.killed_why) if self.killed_by else None
