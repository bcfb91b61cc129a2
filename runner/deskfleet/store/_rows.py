"""Batches and runs as the rest of the program sees them. Times are seconds since the epoch."""

import secrets
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from deskfleet.status import Driver, RunStatus
from deskfleet.util.captured import Values


def new_id(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(6)}"


@dataclass(frozen=True)
class Batch:
    """A row of `batches`."""

    id: str
    manifest: str
    backend: str
    spec: str
    """The manifest's `batch` section, as JSON."""
    dry_run: bool
    created: float
    ended: float | None
    name: str | None
    max_parallel: int | None
    deadline: float | None
    version: str
    """The version of deskfleet that stored it."""
    home: str | None
    """The home whose runner owns it. None if it was submitted to the fleet."""
    tokens: int
    priced_usd: float
    unpriced_runs: int
    submitter: str | None = None
    """The name of the token with which it came through the API."""
    storing: float | None = None
    """When its last slice of tasks was stored. None once it is whole."""
    killed_by: str | None = None
    killed_why: str | None = None
    killed_at: float | None = None

    @property
    def submitted(self) -> bool:
        return self.home is None

    @property
    def usd(self) -> float | None:
        """The cost of every attempt so far. None if any had no known price."""
        return None if self.unpriced_runs else round(self.priced_usd, 10)


@dataclass(frozen=True)
class KillOrder:
    """Who ordered a kill, and why."""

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
    status: RunStatus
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
    """The address of its keeper, at which its sandbox can be killed without the runner's help."""
    audit_head: str | None
    killed_by: str | None
    killed_why: str | None
    started: float | None
    expires: float | None
    """When its frames and texts are to go. Set by the first sweep after its end; None once gone."""
    ended: float | None
    lock: str | None = None
    retries: int = 0
    """How many of its task's retries are used up, this run included."""
    losses: int = 0
    """How many workers were lost with its task before this run."""
    worker: str | None = None
    lease: str | None = None
    machine: str | None = None
    """The machine on which `keeper` is valid."""
    waiting_on: str | None = None
    """`approval`, `person` or `pause`. It is for programs, as `doing` is for people."""
    operator: str | None = None
    """The person who has taken over."""
    driven_by: Driver | None = None
    """What chose its actions. None until it has asked for one."""
    cause: str | None = None
    """A code from `deskfleet.status`."""
    headline: str | None = None
    """The start of the reason: the runner's own words, without the detail that follows them."""
    unsettled: dict[str, int] | None = None
    """The writes that it left unknown: each one's id, and the number of its attempt."""
    otherwise: str | None = None
    """The reason that it would have had, but for those writes."""
    proved: dict[str, list[str]] | None = None
    """For each column of its row, what proved the value: `key`, `require`, `receipt`, `check`."""
    sent_input: bool = False
    """Set before its first input. Cleared if its own session then shows that nothing was done."""
    again: bool = False
    """The user has asked for it, though an earlier run may have done the task."""
    login: str | None = None
    """The name of the login that it signs in for. Such a run does none of the batch's tasks."""
    captured: Values | None = None
    message: str | None = None
    """The site's own error message."""
    corrected_by: str | None = None
    """Who corrected its task's rows just before it was queued."""
    changes: list[dict[str, Any]] | None = None
    """The cells that they changed."""
    account: str | None = None
    """The identity of the account that it runs as or, while it is queued, must run as."""

    @property
    def values(self) -> Values:
        """What it captured or read, by name. They expire with its row."""
        return self.captured or {}

    @property
    def unpriced(self) -> bool:
        return self.cost_usd is None and self.tokens + self.unreported_requests > 0

    @property
    def kill_order(self) -> KillOrder | None:
        return KillOrder(self.killed_by, self.killed_why) if self.killed_by else None
