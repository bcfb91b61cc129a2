"""The events of the audit log: one frozen dataclass for each, joined in the union `AuditEvent`.

These classes define the stored format. A field's name is its JSON key, fields are written in the
order in which they are declared, None is written as null, and a field that is `ABSENT` is left out.
Logs are never rewritten, so a field that is added later must default to `ABSENT`.

Text is scrubbed of secrets and of typed text before it is logged, unless its field is marked
`Trusted`. Mark only a field whose value the runner, the operator or the manifest chooses.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Any, Final, Literal, TypeVar

from pydantic import Field

from deskfleet.actions import Point, Region, Size
from deskfleet.status import Cause, Driver, RunStatus

# How a field is written and scrubbed


class AbsentType(Enum):
    """The type of `ABSENT`: the value of a field that is left out of the record. It is falsy."""

    ABSENT = "absent"

    def __bool__(self) -> Literal[False]:
        return False


ABSENT: Final = AbsentType.ABSENT


@dataclass(frozen=True)
class Trust:
    """Marks a field that is logged without scrubbing."""

    when: Callable[[Any], bool] = lambda event: True
    """Is given the event. Where it returns False, the field is scrubbed."""


@dataclass(frozen=True)
class ScrubQuoted:
    """Marks a sentence of the runner's that quotes a request.

    Only its URLs, its double-quoted strings and the request's host are scrubbed, so that typing an
    ordinary word does not garble the rest.
    """

    host: Callable[[Any], str] = lambda event: ""
    """Is given the event, and returns that host."""


@dataclass(frozen=True)
class Inline:
    """Marks a nested dataclass whose fields are written in its place, and not under a key."""

    first_key: str
    """The key by which a reader knows that it is there."""


@dataclass(frozen=True)
class WrittenAs:
    """Marks a field whose JSON key is not its name."""

    key: str
    """The key to write."""


_T = TypeVar("_T")
Trusted = Annotated[_T, Trust()]
Amount = Annotated[float, Field(ge=0, lt=1e12)]
"""Seconds or dollars. The bounds apply when a log is read, and keep a report's sums finite."""


# Actions, as they are logged


@dataclass(frozen=True, kw_only=True)
class HashedText:
    """Stands in for text that must not be logged, such as what was typed."""

    length: int
    """In characters."""
    hmac: Trusted[str]
    """Keyed by the host, and salted with the run and the step."""


@dataclass(frozen=True, kw_only=True)
class LoggedElement:
    """The element of a page that an action names."""

    ref: Trusted[str | AbsentType] = ABSENT
    """The reference that reading the page gave it."""
    role: str | AbsentType = ABSENT
    """The role by which it was sought."""
    name: HashedText | AbsentType = ABSENT
    """The name by which it was sought."""
    label: HashedText | AbsentType = ABSENT
    """The visible label by which it was sought."""
    within: tuple[HashedText, ...] | AbsentType = ABSENT
    """The texts of the record or section in which it was sought."""
    column: HashedText | AbsentType = ABSENT
    """The header of the column in which it was sought."""
    nth: int | AbsentType = ABSENT
    """Which of several matches, from 1."""
    found_role: Annotated[str | AbsentType, WrittenAs("role")] = ABSENT
    """The role that the guest reported, if none was sought. It is read back as `role`."""


@dataclass(frozen=True, kw_only=True)
class LoggedAction:
    """Any of `deskfleet.actions`, with its text hashed. It has only the fields of its own kind."""

    action: Trusted[str]
    """Its kind, such as `click`, or `invalid` for a request that could not be parsed."""
    at: Point | AbsentType | None = ABSENT
    """Where a click or scroll happens. None is at the pointer, or at an element not yet found."""
    to: Point | AbsentType | None = ABSENT
    """Where a move goes."""
    region: Region | AbsentType = ABSENT
    """What a zoom shows."""
    path: tuple[Point, ...] | AbsentType = ABSENT
    """The points of a drag."""
    button: Trusted[str | AbsentType] = ABSENT
    """The mouse button."""
    count: int | AbsentType = ABSENT
    """The number of clicks."""
    dx: int | AbsentType = ABSENT
    """Wheel notches to the right."""
    dy: int | AbsentType = ABSENT
    """Wheel notches down."""
    modifiers: Trusted[tuple[str, ...] | AbsentType] = ABSENT
    """Keys that are held during a mouse action."""
    text: HashedText | AbsentType = ABSENT
    """What is typed."""
    keys: Trusted[tuple[str, ...] | HashedText | AbsentType] = ABSENT
    """A chord. It is hashed if it types a character."""
    repeat: int | AbsentType = ABSENT
    """How often the chord is pressed."""
    seconds: Amount | AbsentType = ABSENT
    """The length of a wait or a hold."""
    url: str | AbsentType = ABSENT
    """Where to navigate, without credentials or query; or `back`, `forward` or `reload`."""
    hmac: Trusted[str | AbsentType] = ABSENT
    """The keyed hash of the whole URL."""
    value: bool | HashedText | AbsentType = ABSENT
    """A checkbox's state, or the text to fill in."""
    tab: Trusted[str | AbsentType] = ABSENT
    """The tab to switch to or to close."""
    files: tuple[str | HashedText, ...] | AbsentType = ABSENT
    """What is uploaded. A name that is not one of the task's inputs is hashed."""
    code: HashedText | AbsentType = ABSENT
    """The script to run."""
    filter: Trusted[str | AbsentType] = ABSENT
    """Which elements of the page are read."""
    depth: int | AbsentType = ABSENT
    """How many levels of the page are read."""
    query: HashedText | AbsentType = ABSENT
    """What to find on the page."""
    element: LoggedElement | AbsentType = ABSENT
    """The element that it acts on."""


# A run's start and end


@dataclass(frozen=True, kw_only=True)
class StartEvent:
    """The first record of a log. It is signed."""

    event: Trusted[Literal["start"]] = "start"
    format: int
    """The version of the log's format."""
    deskfleet: Trusted[str]
    """The version of the runner."""
    batch: Trusted[str]
    """The batch's id."""
    run: Trusted[str]
    """The run's id."""
    task: Trusted[str]
    """The task's id."""
    task_digest: Trusted[str]
    """A keyed hash of the task. A plain one would give away short secrets in its row."""
    policy_digest: Trusted[str]
    """The SHA-256 of the task's policy."""
    provider: Trusted[str]
    """What chooses the actions: a model's vendor, a script or a program."""
    model: Trusted[str | None]
    """The model's name, if it has one."""
    by: Trusted[str | AbsentType] = ABSENT
    """The name of the console token that submitted the batch."""


@dataclass(frozen=True, kw_only=True)
class SandboxEvent:
    """The run has got its sandbox."""

    event: Trusted[Literal["sandbox"]] = "sandbox"
    backend: Trusted[str]
    """`firecracker` or `container`."""
    shares_host_kernel: bool
    """True for a container."""
    warm: bool
    """True if it came from the warm pool."""
    restored: bool
    """True if it was restored from a snapshot, and not booted."""
    keeper: Trusted[str]
    """The address of its keeper."""
    image: Trusted[str]
    """The image's name."""
    image_digest: Trusted[str]
    """Which build of that image."""
    vcpus: int
    """Its number of processors."""
    memory_mib: int
    """Its memory."""
    scratch_mib: int
    """Its writable disk space."""
    timezone: Trusted[str | AbsentType] = ABSENT
    """Its time zone. A log without one is of a run in UTC."""
    locale: Trusted[str | AbsentType] = ABSENT
    """Its language and formats. A log without one is of a run in en-US."""


@dataclass(frozen=True, kw_only=True)
class RunTotals:
    """What a run has used, and what drove it."""

    steps: int
    """Actions begun, refused and invalid ones included."""
    refusals: int
    """Refusals by the policy, a person, the proxy or the model."""
    tokens: int
    """Tokens of every class."""
    cost_usd: Amount | None
    """None if any request had no known price."""
    unreported_requests: int
    """Model requests that were sent, and perhaps billed, but reported no usage."""
    driver: Trusted[Driver | AbsentType | None] = ABSENT
    """What chose its actions. None if nothing did."""


@dataclass(frozen=True, kw_only=True)
class LogRecovery:
    """What recovery found in the log of a runner that died."""

    from_line: int
    """The first line that the runner itself never signed."""
    torn_bytes: int
    """The length of the unfinished last line that was cut off."""


@dataclass(frozen=True, kw_only=True)
class EndEvent:
    """The last record of a log. It is signed."""

    event: Trusted[Literal["end"]] = "end"
    status: Trusted[RunStatus]
    """How the run ended."""
    reason: Trusted[str | None] = None
    """Why, in the runner's own words and without any value of a row or a page."""
    cause: Trusted[Cause | AbsentType | None] = ABSENT
    """Why, as a stable code."""
    totals: Annotated[RunTotals | AbsentType, Inline(first_key="steps")] = ABSENT
    """Absent if recovery closed the log."""
    recovered: LogRecovery | AbsentType = ABSENT
    """Present if recovery closed the log."""


# The model


@dataclass(frozen=True, kw_only=True)
class TokenUsage:
    """The tokens of one model request. Each token is in exactly one class."""

    input: int = 0
    """Prompt tokens that were not cached."""
    cache_read: int = 0
    """Prompt tokens read from the vendor's cache."""
    cache_write: int = 0
    """Prompt tokens written to it."""
    cache_write_long: int = 0
    """Prompt tokens written to it for an hour or more."""
    output: int = 0
    """Tokens of the reply."""


StopReason = Literal["act", "pause", "done", "empty", "refused", "out_of_tokens", "broken", "stuck"]


@dataclass(frozen=True, kw_only=True)
class TurnEvent:
    """One reply of the model."""

    event: Trusted[Literal["turn"]] = "turn"
    proposed: tuple[LoggedAction, ...]
    """Every action that it asked for, whether or not that gets to run."""
    stop: Trusted[StopReason]
    """Why the reply ended."""
    safety_checks: tuple[str, ...]
    """The codes of the vendor's safety checks, which a person must approve."""
    image: Size | None
    """The size at which the model saw the screen."""
    usage: TokenUsage
    """The tokens that the vendor reported."""
    cost_usd: Amount | None
    """None if the model has no known price."""
    seconds: Amount
    """How long the reply took, retries included."""


@dataclass(frozen=True, kw_only=True)
class RetryEvent:
    """A request to the model failed, and is to be sent again."""

    event: Trusted[Literal["retry"]] = "retry"
    cause: Trusted[str]
    """What went wrong, in the runner's words."""
    detail: str | AbsentType | None = ABSENT
    """What the vendor said."""
    seconds: Amount
    """The wait before the next request."""


# One step: observation, verdict, dispatch, result


@dataclass(frozen=True, kw_only=True)
class ObservationEvent:
    """The runner looked at the screen."""

    event: Trusted[Literal["observation"]] = "observation"
    step: int
    """The latest step, or 0 before the first."""
    frame: Trusted[str | None]
    """The SHA-256 of the stored frame. None if the task keeps no part of it."""
    hmac: Trusted[str | AbsentType] = ABSENT
    """A hash of the whole frame, if less was stored. It is keyed, so no guess can be checked."""
    size: Size
    """The screen's size."""
    settled: bool
    """False if the screen was still changing."""
    page: str | None
    """The browser's URL, without credentials or query."""


Decision = Literal["allow", "ask", "deny"]


@dataclass(frozen=True, kw_only=True)
class VerdictEvent:
    """The policy gate judged an action."""

    event: Trusted[Literal["verdict"]] = "verdict"
    step: int
    """The action's step. A `scroll_to` that the runner adds has its own verdict in that step."""
    action: Annotated[LoggedAction, Inline(first_key="action")]
    """The action as it would be executed, with its element found."""
    then: Trusted[Decision]
    """The gate's decision."""
    rule: Trusted[str]
    """The rule that decided."""
    blind: bool
    """True if the rule needed something that the guest could not tell, and was taken to match."""
    reason: Trusted[str | None]
    """Why the rule is there, in its author's words."""
    box: Region | AbsentType = ABSENT
    """Where the element is, for an action that has no point."""


@dataclass(frozen=True, kw_only=True)
class DispatchEvent:
    """The intent to send a step's input. It is signed, and on the disk before the input is sent."""

    event: Trusted[Literal["dispatch"]] = "dispatch"
    step: int
    """The step whose input follows."""
    release_at: Point | AbsentType | None = ABSENT
    """Present if the runner itself releases a held mouse button: where that was pressed."""


StepStatus = Literal["ok", "failed", "skipped", "refused", "stale", "invalid", "released"]


@dataclass(frozen=True, kw_only=True)
class ResultEvent:
    """What became of a step. A step that was split has several, and one cut short has none."""

    event: Trusted[Literal["result"]] = "result"
    step: int
    """The step's number."""
    status: Trusted[StepStatus]
    """`stale` was chosen for a screen that has since changed. `released` follows `release_at`."""
    changed: Trusted[str | AbsentType] = ABSENT
    """For `stale`, what had changed, such as `window`."""


@dataclass(frozen=True, kw_only=True)
class BrowserEvent:
    """The browser blocked something, or showed something outside the page, as the guest reports."""

    event: Trusted[Literal["browser"]] = "browser"
    step: int
    """The latest step, or 0 before the first."""
    kind: Trusted[str]
    """One of `screen.NoticeKind` or `screen.PromptKind`, such as `permission_denied`."""
    subject: str
    """What it concerns: a permission, a scheme, a host, an error's code, or a file's name."""


# People


ApprovalPhase = Literal["asked", "approved", "denied", "expired", "cancelled", "used", "void"]


def _is_withdrawn(approval: "ApprovalEvent") -> bool:
    return approval.phase in ("void", "cancelled")


@dataclass(frozen=True, kw_only=True)
class ApprovalEvent:
    """A request for approval changed its state."""

    event: Trusted[Literal["approval"]] = "approval"
    id: Trusted[str]
    """The request's id."""
    step: int
    """The step that waits for it."""
    phase: Trusted[ApprovalPhase]
    """Its new state."""
    by: Trusted[str | None]
    """Who decided."""
    why: Annotated[str | None, Trust(when=_is_withdrawn)]
    """The runner's reason for withdrawing it, or that of a person, who may quote the page."""


@dataclass(frozen=True, kw_only=True)
class DeclinedEvent:
    """An action or a safety check was refused because a person denied it, then or earlier."""

    event: Trusted[Literal["declined"]] = "declined"
    step: int
    """The step that was refused."""
    approval: Trusted[str]
    """The id of the request that was denied."""


@dataclass(frozen=True, kw_only=True)
class PauseEvent:
    """An operator paused the run, or let it go on."""

    event: Trusted[Literal["pause"]] = "pause"
    step: int
    """The latest step."""
    phase: Trusted[Literal["paused", "unpaused"]]
    """Which of the two."""
    by: Trusted[str | None]
    """The operator."""
    why: str | None
    """The reason that they gave."""


@dataclass(frozen=True, kw_only=True)
class TakeoverEvent:
    """A person took the desktop over, or stopped. None of their input is logged."""

    event: Trusted[Literal["takeover"]] = "takeover"
    phase: Trusted[Literal["began", "ended", "abandoned"]]
    """`began` is signed. `abandoned` means that the run ended before they handed back."""
    step: int
    """The latest step."""
    by: Trusted[str]
    """The person."""


# The network and declared writes


@dataclass(frozen=True, kw_only=True)
class ProxyEvent:
    """The proxy decided on a request or a TLS tunnel, or has finished with one."""

    event: Trusted[Literal["connection"]] = "connection"
    id: int
    """The same in all events of one connection."""
    phase: Trusted[Literal["allowed", "refused", "failed", "closed"]]
    """`allowed` comes before each address is dialled. Exactly one of the others ends an id."""
    method: str
    """The HTTP method."""
    host: str
    """Empty if the request was unreadable, or was refused during a takeover."""
    port: int
    """0 where the host is empty."""
    path: str | None
    """Without the query. None for a TLS tunnel, and during a takeover."""
    address: Trusted[str | None]
    """What was dialled: the server, or an upstream proxy."""
    reason: Annotated[str | None, ScrubQuoted(host=lambda event: event.host)]
    """Why it was refused, or failed."""
    sent: int
    """Bytes from the guest."""
    received: int
    """Bytes to the guest."""
    bad_certificate: bool | AbsentType = ABSENT
    """True if it failed because the server's certificate is not trusted."""


WriteEventPhase = Literal[
    "intent",
    "dispatched",
    "response",
    "rejected",
    "turned_away",
    "lost",
    "not_sent",
    "mismatched",
    "unknown",
    "confirmed",
    "freed",
    "stopped",
    "dry_run",
]


@dataclass(frozen=True, kw_only=True)
class WriteEvent:
    """A declared write moved on in the ledger, or was stopped."""

    event: Trusted[Literal["write"]] = "write"
    name: Trusted[str]
    """The write's name in the manifest."""
    phase: Trusted[WriteEventPhase]
    """The ledger entry's new phase or state; or `stopped` or `dry_run` if it was not sent."""
    digest: Trusted[str]
    """The digest of its key, which identifies the record."""
    id: Trusted[str | AbsentType] = ABSENT
    """For `intent`, the ledger entry's id."""
    status: int | AbsentType = ABSENT
    """For `response`, the HTTP status."""
    rejected: bool | AbsentType = ABSENT
    """For `response`, True if the target did not accept the write."""
    reason: Annotated[str | AbsentType, ScrubQuoted()] = ABSENT
    """For `stopped`, why."""
    duplicate: bool | AbsentType = ABSENT
    """For `stopped`, True if it would have repeated a write that may have committed."""


# Before and after the model's work


@dataclass(frozen=True, kw_only=True)
class LoginEvent:
    """A named login signed in or failed to, or a run used its session or found it expired."""

    event: Trusted[Literal["login"]] = "login"
    name: Trusted[str]
    """The login's name in the manifest."""
    account: int
    """The account's place among the login's, from 1."""
    phase: Trusted[Literal["signed_in", "failed", "used", "expired"]]
    """The first two are in the login's own run. Each session is logged as `expired` once."""
    run: Trusted[str | AbsentType] = ABSENT
    """For `used` and `expired`, the run that signed in."""


@dataclass(frozen=True, kw_only=True)
class CommandEvent:
    """A setup or teardown command ran on the host."""

    event: Trusted[Literal["command"]] = "command"
    kind: Trusted[Literal["setup", "teardown"]]
    """Which of the task's lists it is in."""
    number: int
    """Its place in that list, from 1."""
    ok: bool
    """True if it exited with 0."""


@dataclass(frozen=True, kw_only=True)
class FileEvent:
    """An output file was collected from the guest."""

    event: Trusted[Literal["file"]] = "file"
    name: str
    """Its name in the run's folder."""
    size: int
    """In bytes."""
    sha256: Trusted[str]
    """The hash of its content."""


@dataclass(frozen=True, kw_only=True)
class CheckEvent:
    """One of the task's checks ran."""

    event: Trusted[Literal["check"]] = "check"
    number: int
    """Its place among the task's checks, from 1."""
    kind: Trusted[str]
    """Such as `http` or `command`."""
    outcome: Trusted[Literal["passed", "failed", "error"]]
    """`error` means that it could not tell."""


AuditEvent = (
    StartEvent
    | SandboxEvent
    | TurnEvent
    | RetryEvent
    | ObservationEvent
    | VerdictEvent
    | DispatchEvent
    | ResultEvent
    | BrowserEvent
    | ApprovalEvent
    | DeclinedEvent
    | PauseEvent
    | TakeoverEvent
    | ProxyEvent
    | WriteEvent
    | LoginEvent
    | CommandEvent
    | FileEvent
    | CheckEvent
    | EndEvent
)
"""Any event. The field `event` tells them apart."""

EventListener = Callable[[AuditEvent], None]
"""Is given each event, already scrubbed, as it joins the log. It must not raise."""


def step_of(event: AuditEvent) -> int:
    """The step that the event names, or 0 if it names none."""
    step: int = getattr(event, "step", 0)
    return step
