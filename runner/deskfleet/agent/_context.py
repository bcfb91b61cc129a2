"""What the scheduler gives an attempt, and how the attempt reports its progress back."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from deskfleet.agent._limits import Budget
from deskfleet.agent._reads import ReadValues
from deskfleet.agent._result import AttemptResult
from deskfleet.agent._sign_in import SignIn
from deskfleet.agent._tracer import Tracer
from deskfleet.agent._watcher import TrafficWatcher
from deskfleet.approvals import WebhookSender
from deskfleet.evidence.events import AuditEvent, EventListener
from deskfleet.evidence.summary import refusal_of
from deskfleet.live.takeover_lock import Preempted
from deskfleet.manifest import Task
from deskfleet.providers import Conversation, Throttle
from deskfleet.sandbox.image import Image
from deskfleet.sandbox.pool import Pool, Spare
from deskfleet.sessions import SessionSource
from deskfleet.settings import Settings
from deskfleet.status import Driver
from deskfleet.store import Store
from deskfleet.writes import LearntRequirements, WriteGuard

WaitingOn = Literal["approval", "person", "pause"]
"""What a run waits for, when that is up to a person."""


@dataclass
class RunProgress:
    """The live state of a run. The attempt changes it, and its tracker stores it."""

    steps: int = 0
    refusals: int = 0
    """The events so far that `evidence.summary` counts as refusals."""
    tokens: int = 0
    cost_usd: float | None = 0.0
    """None once any request had no known price."""
    unreported_requests: int = 0
    """Model requests that were sent, and perhaps billed, but reported no usage."""
    doing: str = "booting"
    """The current activity, for display only."""
    waiting_on: WaitingOn | None = None
    operator: str | None = None
    """The operator who has taken over."""
    driver: Driver | None = None
    keeper: str | None = None
    """The address of the sandbox's keeper."""
    audit_head: str | None = None
    """The hash of the audit log's latest checkpoint."""
    first_refusal: str | None = None
    is_first_refusal_minor: bool = False
    refused_actions: int = 0
    """The refusals that count towards `limits.refusals`."""
    sent_input: bool = False
    """The run may have changed its target."""
    reads: ReadValues = field(default_factory=ReadValues)
    """What its `read` steps have given. Only its result stores them."""

    def note_refusal(self, what: str, *, action: bool = False, minor: bool = False) -> None:
        """Keeps the first refusal for the run's reason, and counts a refused action.

        Only actions count towards the limit: a page's own trackers are refused all the time. For
        that reason too, a `minor` refusal gives way to any later one that is not.
        """
        self.refused_actions += action
        if self.first_refusal is None or (self.is_first_refusal_minor and not minor):
            self.first_refusal, self.is_first_refusal_minor = what, minor


class AttemptTracker(Protocol):
    """The scheduler's side of an attempt: it stores the progress, and can order a stop."""

    async def report(self, progress: RunProgress) -> None: ...

    async def wait_for_stop(self) -> AttemptResult:
        """Returns when the attempt must stop, with the result that it is to have."""
        ...

    async def pending_stop(self) -> AttemptResult | None:
        """The same without waiting, for when a sandbox has died and may have been killed."""
        ...


class Program(Conversation, Protocol):
    """A user's own code in the model's place. It has the model's path to the guest and no other."""

    def attach(self, run_id: str) -> None:
        """Tells the program which run it drives, before its first turn."""


class Replay(Protocol):
    """A routine that is played before the model is asked."""

    requirements: LearntRequirements
    is_playing: bool
    """Whether the turn in hand is the routine's, and not a model's."""
    stop_reason: str | None
    """Why it was not played to its end, with no value of a row or a page."""

    def open(self, progress: RunProgress, open_model: Callable[[], Conversation]) -> Conversation:
        """The run's conversation. It opens a model's only when it needs one."""
        ...

    def attach(self, guard: WriteGuard, is_unfinished: Callable[[], Awaitable[bool]]) -> None:
        """Before the first turn. `is_unfinished` tells of a sign-in that has no session yet."""


@dataclass(frozen=True)
class BatchContext:
    """What the attempts of one batch share within one process.

    The scheduler's `BatchRunner` makes it before the batch's first task and keeps it until after
    the last, so state that must outlive one attempt belongs here.
    """

    id: str
    budget: Budget
    dry_run: bool = False
    """Stop every declared write, and report it as the run's answer."""
    cleanup: AsyncExitStack = field(default_factory=AsyncExitStack)
    """Unwound after the batch's last task in this process."""


@dataclass(frozen=True)
class AttemptContext:
    """Everything that one attempt at one task needs."""

    batch: BatchContext
    run: str
    """The run's id. Each attempt is a run of its own."""
    task: Task
    image: Image
    pool: Pool
    spare: Spare | None
    """A sandbox from the warm pool. Without one, the attempt boots its own."""
    settings: Settings
    store: Store
    tracker: AttemptTracker
    progress: RunProgress
    throttle: Throttle
    """Shared by the runs of this process that use the task's provider."""
    webhooks: WebhookSender
    on_event: EventListener = lambda event: None
    """Is given every event of the audit log."""
    program: Program | None = None
    """Chooses the actions in place of the task's model."""
    watcher: TrafficWatcher | None = None
    replay: Replay | None = None
    tracer: Tracer | None = None
    """Set if a routine is to be learnt from this run."""
    login: SessionSource | None = None
    """Set if the task names a login."""
    sign_in: SignIn | None = None
    """Set if this is a login's own run."""

    def observe_event(self, event: AuditEvent) -> None:
        """Counts an event of the audit log in the run's progress, and passes it on."""
        self.progress.refusals += refusal_of(event) is not None
        self.on_event(event)

    async def set_activity(self, activity: str, waiting_on: WaitingOn | None = None) -> None:
        """Reports what the run is doing, as `ps` shows it."""
        self.progress.doing, self.progress.waiting_on = activity, waiting_on
        await self.tracker.report(self.progress)

    @asynccontextmanager
    async def waiting(self, activity: str, waiting_on: WaitingOn) -> AsyncIterator[None]:
        """Reports a wait for a person and then, if the run goes on, its previous activity."""
        previous = self.progress.doing, self.progress.waiting_on
        await self.set_activity(activity, waiting_on)
        try:
            yield
        except Preempted:
            await self.set_activity(*previous)
            raise
        await self.set_activity(*previous)

    async def mark_input_sent(self) -> None:
        """Stores that the run may have changed its target, so that no crash can hide it."""
        if not self.progress.sent_input:
            self.progress.sent_input = True
            await self.tracker.report(self.progress)

    async def set_operator(self, operator: str | None) -> None:
        """Reports who has taken over, or None once they have handed back."""
        self.progress.operator = operator
        await self.tracker.report(self.progress)

    async def pending_stop(self) -> AttemptResult | None:
        """The result that the run is to have, if it has been ordered to stop."""
        return await self.tracker.pending_stop()
