"""The dataclasses of a run's replay. Their fields are the JSON of the console's API."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import JsonValue

from deskfleet.actions import Point
from deskfleet.evidence.summary import UsedSession
from deskfleet.operations.unsettled_writes import UnsettledWrite


@dataclass(frozen=True)
class ReplayFrame:
    """A screen that the run saw."""

    digest: str | None
    """None if the frame was not stored, or is gone."""
    width: int
    height: int
    page: str | None
    """The browser's URL."""


@dataclass(frozen=True)
class ReplayMark:
    """The shape that shows an action on its frame, in the frame's pixels."""

    kind: Literal["point", "path", "region", "scroll"]
    points: tuple[Point, ...]
    """A region has two corners. A scroll's second point is where its arrow ends."""


@dataclass(frozen=True)
class ReplayVerdict:
    """The policy gate's decision on a step, and the rule that gave it."""

    then: str
    rule: str
    reason: str | None


@dataclass(frozen=True)
class ReplayIntervention:
    """Something that a person did, or was asked to do."""

    kind: str
    """`approval`, `pause` or `takeover`."""
    phase: str
    by: str | None
    why: str | None


@dataclass(frozen=True)
class ReplayConnection:
    """A connection through the proxy, in its last phase."""

    method: str
    host: str
    port: int
    path: str | None
    phase: str
    reason: str | None


@dataclass(frozen=True)
class ReplayWrite:
    """One phase of a declared write."""

    name: str
    phase: str


@dataclass(frozen=True)
class ReplayCheck:
    """The outcome of one of the task's checks."""

    number: int
    kind: str
    outcome: str


@dataclass
class ReplayStep:
    """One action, and all that happened until the next."""

    number: int
    action: str
    words: str
    """The action, described for people."""
    mark: ReplayMark | None = None
    before: ReplayFrame | None = None
    """The screen that it was aimed at."""
    after: ReplayFrame | None = None
    verdict: ReplayVerdict | None = None
    result: str | None = None
    sent: bool = False
    """True if its input was dispatched to the guest."""
    interventions: list[ReplayIntervention] = field(default_factory=list)
    connections: list[ReplayConnection] = field(default_factory=list)
    writes: list[ReplayWrite] = field(default_factory=list)
    remark: str | None = None
    """What the model said. Like the next two fields, it is only on the first step of a turn."""
    cost_usd: float | None = None
    model_seconds: float | None = None
    at: float | None = None
    """Seconds since the run's start."""
    seconds: float | None = None
    """How long the action took."""


@dataclass(frozen=True)
class Replay:
    """A run, step by step."""

    run: str
    task: str
    batch: str
    status: str
    reason: str | None
    """It takes account of writes that have been settled since the run ended."""
    doubts: list[UnsettledWrite]
    """The writes that the run left unknown, and what has become of each."""
    answer: JsonValue
    model: str | None
    cost_usd: float | None
    seconds: float | None
    first: ReplayFrame | None
    last: ReplayFrame | None
    opening: ReplayStep
    """What happened before the first action."""
    steps: list[ReplayStep]
    checks: list[ReplayCheck]
    sessions: list[UsedSession]
    notices: list[str]
    """What is missing from the replay, and why."""
