"""The interface between the agent loop and whatever chooses its actions, in no vendor's terms.

A `Provider` opens a `Conversation`. The loop gives that a `TurnInput` and gets a `Turn`, runs the
turn's requests, and puts an `ActionResult` for each into the next input.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

from deskfleet.actions import Action, Change, Point, Size
from deskfleet.manifest import Task
from deskfleet.providers._retry import Retrier
from deskfleet.screen import BrowserState, Control, Frame, Observation
from deskfleet.settings import Settings
from deskfleet.util.captured import Table

OUTPUT_CAP_REACHED = "its reply reached the limit on output tokens; raise `model.max_output_tokens`"


@dataclass(frozen=True)
class InvalidRequest:
    """A tool call that is not a valid action. It is answered with `problem` and never executed."""

    problem: str


@dataclass(frozen=True)
class SafetyCheck:
    """A vendor's warning about a turn. None of the turn runs until a person has approved it."""

    code: str
    message: str


@dataclass(frozen=True)
class Usage:
    """The tokens of one request. Each token is counted in exactly one field."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_long: int = 0
    """Written to a cache that lives for an hour or more, at a higher price."""
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_long

    @property
    def total(self) -> int:
        return self.prompt + self.output


@dataclass(frozen=True)
class Turn:
    """One reply of the model. Even one that cannot be used is a Turn, since it was paid for."""

    stop: Literal["act", "pause", "done", "empty", "refused", "out_of_tokens", "broken", "stuck"]
    """Why the reply ended, which decides what the loop does next.

    - `act`: run `requests`.
    - `pause`: there is nothing to run yet, so ask again.
    - `done`: `text` is the final answer. If it is not accepted, ask again with a note.
    - `empty`: there was neither an action nor text, so ask the model to go on.
    - `refused`, `out_of_tokens`, `broken`: the model declined, was cut off, or sent a reply that
      cannot be read. The run ends.
    - `stuck`: a script cannot go on. The run ends.
    """
    requests: tuple[Action | InvalidRequest, ...] = ()
    """What to run, in order and in screen pixels. Empty unless `stop` is `act`."""
    text: str = ""
    """A remark, the final answer, or why the conversation cannot go on."""
    usage: Usage = Usage()
    safety_checks: tuple[SafetyCheck, ...] = ()
    image: Size | None = None
    """The size at which the model saw the screen, from which its points were mapped."""


@dataclass(frozen=True)
class ActionResult:
    """The result of one request of a turn."""

    status: Literal["ok", "failed", "refused", "skipped"]
    """`refused` is a decision: of the policy, a person, the ledger or the rules for a secret.

    After the first result that is `failed` or `refused`, the rest of the turn is `skipped`.
    """
    message: str = ""
    """Why it failed or was refused."""
    frame: Frame | None = None
    """The screen for a screenshot, or the full-resolution crop for a zoom."""
    pointer: Point | None = None
    """The answer to a cursor position, in screen pixels."""
    text: str = ""
    """What an action on a page read or has to report, with secrets scrubbed."""
    browser: BrowserState | None = None
    """The tabs after the action, under `interface: browser`."""
    change: Change | None = None
    """What an input or a wait changed. `text` or `message` says the same in words."""
    value: str | Table | None = None
    """What a `Read` gave, with secrets scrubbed."""
    timed_out: bool = False
    """It failed since its element did not appear within its own `wait`."""

    @property
    def is_error(self) -> bool:
        """Failed or refused. A model is told of both in the same way, with `message`."""
        return self.status in ("failed", "refused")


@dataclass(frozen=True)
class TurnInput:
    """Everything that the model is given before its next turn."""

    observation: Observation
    """The screen now."""
    results: Sequence[ActionResult] = ()
    """One for each request of the last turn."""
    notes: Sequence[str] = ()
    """Messages from the runner, such as that a connection was refused."""
    checks_approved: bool = False
    """A person approved the last turn's safety checks. Only then may they be acknowledged."""
    was_taken_over: bool = False
    """A person has had the desktop since the last turn."""
    browser: BrowserState | None = None
    """The tabs now, under `interface: browser` or for a provider that `always_sees_tabs`."""
    controls: Sequence[Control] = ()
    """The controls in view, under `interface: hybrid`, with secrets scrubbed."""


class Conversation(Protocol):
    """The source of one run's actions: a model, a script or a user's program."""

    async def next(self, turn_input: TurnInput) -> Turn:
        """Get the next turn. It pays for one request at most, so each is checked against budgets.

        Raises ProviderError. Cancelling it abandons the request.
        """
        ...

    async def close(self) -> None: ...


@dataclass(frozen=True)
class ConversationConfig:
    """Everything that is fixed when a conversation begins."""

    task: Task
    settings: Settings
    system: str
    """The system prompt."""
    retrier: Retrier
    """Every request to a model is sent through it."""
    withheld: frozenset[str] = frozenset()
    """Names of the actions that the policy always denies, which the model need not be offered."""


@dataclass(frozen=True)
class Listing:
    """Where `genai-prices` lists a model."""

    seller: str
    names: tuple[str, ...]
    """The first of these that is listed gives the prices."""
    premium: float = 1
    """What this host pays, as a multiple of those prices."""


class Provider(ABC):
    """What a value of `model.provider` stands for. `registry.py` says how to add one."""

    sdk_module: ClassVar[str | None] = None
    """The name of its module that imports the vendor's SDK. Only its own tasks load that."""
    model_prefixes: ClassVar[tuple[str, ...]] = ()
    """How its models' names begin, for where a user names a model and no provider."""
    operator_written: ClassVar[bool] = False
    """The operator wrote its actions, so they may name a page's elements under any interface."""
    always_sees_tabs: ClassVar[bool] = False
    """Its input has the browser's state under every interface."""

    def listing(self, name: str, settings: Settings) -> Listing | None:
        """Where to find a model's prices, or None if turns cost nothing."""
        return None

    def check_task(self, task: Task, settings: Settings) -> None:
        """Raise InputError for an option that the task's model lacks. It needs no key."""
        return

    def check_ready(self, task: Task, settings: Settings) -> None:
        """Raise a DeskfleetError if this host cannot reach the model. It sends no request."""
        return

    @abstractmethod
    def open_conversation(self, config: ConversationConfig) -> Conversation:
        """Begin one run's conversation. It may block, so it is called in a thread."""
