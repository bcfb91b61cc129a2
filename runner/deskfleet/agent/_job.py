"""What goes into an attempt, and what comes out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import JsonValue

from deskfleet.agent._budget import Budget
from deskfleet.approvals import Announcer
from deskfleet.errors import DeskfleetError
from deskfleet.manifest import Task
from deskfleet.providers import Conversation, Throttle
from deskfleet.sandbox.image import Image
from deskfleet.sandbox.pool import Pool, Spare
from deskfleet.settings import Settings
from deskfleet.store import Store

Status = Literal[
    "verified", "unverified", "failed", "limit", "unknown", "killed", "interrupted", "error"
]
Awaited = Literal["approval", "person", "pause"]


@dataclass(frozen=True)
class Ending:
    status: Status
    reason: str | None = None
    """The runner's own words. They go into the audit log."""
    quote: str | None = None
    """What the model or the target said about it. It does not."""
    answer: JsonValue = None
    fatal: DeskfleetError | None = None
    """A fault that every other task would meet too."""

    @property
    def explanation(self) -> str | None:
        return ": ".join(filter(None, (self.reason, self.quote))) or None


class Ended(Exception):
    """Ends the run from wherever the cause is found."""

    def __init__(self, status: Status, reason: str, quote: str | None = None) -> None:
        self.ending = Ending(status, reason, quote)


@dataclass
class Progress:
    steps: int = 0
    refusals: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0
    """None once any request had no known price."""
    unreported_requests: int = 0
    """Sent, and perhaps billed, but never answered with their usage."""
    doing: str = "booting"
    waiting_on: Awaited | None = None
    driver: str | None = None
    """The person who has taken over."""
    keeper: str | None = None
    audit_head: str | None = None
    first_refusal: str | None = None
    refused_actions: int = 0

    def count_refusal(self, what: str, *, action: bool = False) -> None:
        """Only actions count towards the limit: a page's own trackers are refused all the time."""
        self.refusals += 1
        self.refused_actions += action
        self.first_refusal = self.first_refusal or what


class Supervisor(Protocol):
    """The scheduler's side of an attempt."""

    async def report(self, progress: Progress) -> None: ...

    async def stopped(self) -> Ending:
        """Returns when the attempt must stop, with the way that it is to end."""
        ...

    async def stop_order(self) -> Ending | None:
        """The same without waiting, for when a sandbox has died and may have been killed."""
        ...


class Program(Conversation, Protocol):
    """A user's own code in the model's place. It has the model's path to the guest and no other."""

    def hear(self, event: str, fields: Mapping[str, object]) -> None:
        """Is told every event of the audit log."""


@dataclass(frozen=True)
class Job:
    batch: str
    run: str
    task: Task
    image: Image
    pool: Pool
    spare: Spare | None
    """Without one, the attempt boots its own sandbox."""
    settings: Settings
    store: Store
    supervisor: Supervisor
    progress: Progress
    batch_budget: Budget
    throttle: Throttle
    """Shared by the worker's runs that use this task's provider."""
    announcer: Announcer
    dry_run: bool = False
    """Stop every declared write, and show it."""
    watch: Callable[[str, Mapping[str, object]], None] = lambda event, fields: None
    """Is told every event of the audit log."""
    program: Program | None = None

    async def doing(self, activity: str, waiting_on: Awaited | None = None) -> None:
        self.progress.doing, self.progress.waiting_on = activity, waiting_on
        await self.supervisor.report(self.progress)

    async def driven_by(self, person: str | None) -> None:
        self.progress.driver = person
        await self.supervisor.report(self.progress)
