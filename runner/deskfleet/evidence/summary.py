"""A run's summary: the one fold over audit events behind `show`, the report and the metrics.

What counts as a refusal, a stopped duplicate or a wait is decided here and nowhere else. The fold
takes one event at a time, so it serves a live run as well as a stored log.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from deskfleet.evidence._codec import ParsedLog
from deskfleet.evidence.events import (
    ApprovalEvent,
    ApprovalPhase,
    AuditEvent,
    BrowserEvent,
    CheckEvent,
    DeclinedEvent,
    DispatchEvent,
    EndEvent,
    LoginEvent,
    ObservationEvent,
    PauseEvent,
    ProxyEvent,
    ResultEvent,
    RunTotals,
    SandboxEvent,
    StartEvent,
    TakeoverEvent,
    TurnEvent,
    VerdictEvent,
    WriteEvent,
    step_of,
)
from deskfleet.status import Driver

RefusalSource = Literal["policy", "human", "egress", "model"]
LatencyKind = Literal["first_screen", "model", "action", "approval"]
"""From a run's start to its first frame; a model's turn, retries included; from an input's dispatch
to its result; from a request for approval to whatever ends the wait."""


class Refusal(NamedTuple):
    """Something that the policy, a person, the proxy or the model refused."""

    source: RefusalSource
    detail: str
    host: str = ""
    """The host of a refused connection."""

    @property
    def description(self) -> str:
        """The detail, with the host unless that is named already."""
        return self.detail if self.host in self.detail else f"{self.host}: {self.detail}"


class FailedRequest(NamedTuple):
    """A request that was allowed, but got no whole answer."""

    method: str
    host: str
    path: str
    reason: str

    @property
    def description(self) -> str:
        what = self.host if self.method == "CONNECT" else f"{self.method} {self.host}{self.path}"
        return f"{what}: {self.reason}"


@dataclass(frozen=True)
class UsedSession:
    """A login's session that a run was given."""

    login: str
    account: int
    run: str | None
    """The run that signed in. That of a kept session is in another batch."""
    expired: bool
    """Whether this run was the one that found it expired."""

    @property
    def description(self) -> str:
        source = f", signed in by {self.run}" if self.run else ""
        return f"{self.login}{source}{', found expired' * self.expired}"


class Latency(NamedTuple):
    """One measured wait."""

    kind: LatencyKind
    seconds: float


def refusal_of(event: AuditEvent) -> Refusal | None:
    """The refusal that an event records, if any.

    Whatever the proxy refuses is `egress`, even a duplicate write or one that a person denied.
    """
    match event:
        case VerdictEvent(then="deny"):
            return Refusal("policy", f"{event.action.action}, by {event.rule}")
        case DeclinedEvent():
            return Refusal("human", "a person denied it")
        case ProxyEvent(phase="refused"):
            return Refusal("egress", event.reason or "", event.host)
        case TurnEvent(stop="refused"):
            return Refusal("model", "the model refused the task")
    return None


def failure_of(event: AuditEvent) -> FailedRequest | None:
    """The failed request that an event records, if any.

    A tunnel that has carried something is left out: browsers keep them open until they time out.
    """
    if not isinstance(event, ProxyEvent) or event.phase != "failed":
        return None
    if event.method == "CONNECT" and event.received:
        return None
    return FailedRequest(event.method, event.host, event.path or "", event.reason or "")


def seconds_between(start: float | None, end: float | None) -> float | None:
    """To the millisecond. None if either time is unknown, or the clock was set back."""
    return None if start is None or end is None or end < start else round(end - start, 3)


@dataclass
class RunSummary:
    """What a run's events add up to. Give it each event in order, through `add`."""

    model: str | None = None
    """The model's name, or else its provider's."""
    driver: Driver | None = None
    """What chose its actions. It is known once the run has ended."""
    booted: bool = False
    """True once the run has had a sandbox."""
    timezone: str | None = None
    locale: str | None = None
    """Those of its sandbox, if it had one."""
    steps: int = 0
    """The highest step number. Results are not counted, since a step can have several or none."""
    refusals: Counter[Refusal] = field(default_factory=Counter)
    failed_requests: Counter[FailedRequest] = field(default_factory=Counter)
    browser_notices: Counter[tuple[str, str]] = field(default_factory=Counter)
    """What the browser blocked or showed outside the page, by kind and subject."""
    duplicates_stopped: int = 0
    """Writes that were kept from being sent again."""
    checks: list[CheckEvent] = field(default_factory=list)
    writes: dict[str, list[WriteEvent]] = field(default_factory=dict)
    """By the digest of the record's key."""
    approvals: dict[str, ApprovalEvent] = field(default_factory=dict)
    """The latest event of each request, by id."""
    approval_outcomes: Counter[ApprovalPhase] = field(default_factory=Counter)
    """Requests by the phase that ended their wait, so that each counts once."""
    pending_approvals: dict[str, float | None] = field(default_factory=dict)
    """When each unanswered request was asked, by id."""
    pauses: list[PauseEvent] = field(default_factory=list)
    takeovers: list[TakeoverEvent] = field(default_factory=list)
    sessions: dict[str | None, UsedSession] = field(default_factory=dict)
    """By the run that signed in."""
    latencies: list[Latency] = field(default_factory=list)
    seconds: float | None = None
    """From the start to the last event that the runner itself logged, and so not to a recovery."""
    log_problem: str | None = None
    """Why some of the log could not be read."""

    _started_at: float | None = None
    _seen_screen: bool = False
    _dispatched_at: float | None = None

    @classmethod
    def from_log(cls, log: ParsedLog) -> Self:
        summary = cls(log_problem=log.problem)
        for event, time in log.entries:
            summary.add(event, time)
        return summary

    def add(self, event: AuditEvent, time: float | None) -> None:
        """Fold in one event. `time` is in seconds, on any one clock."""
        self.steps = max(self.steps, step_of(event))
        if refusal := refusal_of(event):
            self.refusals[refusal] += 1
        if failure := failure_of(event):
            self.failed_requests[failure] += 1
        match event:
            case BrowserEvent():
                self.browser_notices[event.kind, event.subject] += 1
            case StartEvent():
                self.model, self._started_at = event.model or event.provider, time
            case SandboxEvent():
                self.booted = True
                self.timezone, self.locale = event.timezone or None, event.locale or None
            case ObservationEvent() if not self._seen_screen:
                self._seen_screen = True
                self._add_latency("first_screen", self._started_at, time)
            case TurnEvent():
                self.latencies.append(Latency("model", event.seconds))
            case DispatchEvent():
                self._dispatched_at = time
            case ResultEvent():
                self._add_latency("action", self._dispatched_at, time)
                self._dispatched_at = None
            case ApprovalEvent():
                self._add_approval(event, time)
            case PauseEvent():
                self.pauses.append(event)
            case TakeoverEvent():
                self.takeovers.append(event)
            case LoginEvent(phase="used" | "expired"):
                self._add_session(event)
            case WriteEvent():
                self.writes.setdefault(event.digest, []).append(event)
                self.duplicates_stopped += bool(event.duplicate)
            case CheckEvent():
                self.checks.append(event)
            case EndEvent(totals=RunTotals(steps=steps, driver=driver)):
                self.steps, self.driver = max(self.steps, steps), driver or None
        if not (isinstance(event, EndEvent) and event.recovered):
            self.seconds = seconds_between(self._started_at, time)

    def _add_approval(self, event: ApprovalEvent, time: float | None) -> None:
        self.approvals[event.id] = event
        if event.phase == "asked":
            self.pending_approvals[event.id] = time
        elif event.id in self.pending_approvals:
            self.approval_outcomes[event.phase] += 1
            self._add_latency("approval", self.pending_approvals.pop(event.id), time)

    def _add_session(self, event: LoginEvent) -> None:
        run, expired = event.run or None, event.phase == "expired"
        if expired or run not in self.sessions:
            self.sessions[run] = UsedSession(event.name, event.account, run, expired)

    def _add_latency(self, kind: LatencyKind, start: float | None, end: float | None) -> None:
        if (seconds := seconds_between(start, end)) is not None:
            self.latencies.append(Latency(kind, seconds))
