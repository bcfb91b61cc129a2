"""What the loop needs from a model, in terms that belong to no vendor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from deskfleet.actions import Action, Point
from deskfleet.screen import Frame, Observation


@dataclass(frozen=True)
class Invalid:
    """A request that is not an action. It is answered with `problem` and never executed."""

    problem: str


@dataclass(frozen=True)
class Usage:
    """Tokens of one request. Each token is in exactly one class."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


@dataclass(frozen=True)
class Turn:
    """One reply of the model."""

    stop: Literal["act", "done", "refused"]
    requests: tuple[Action | Invalid, ...] = ()
    """What to run, in order and in screen pixels. Empty unless `stop` is `act`."""
    text: str = ""
    """A remark, the final answer, or the reason for a refusal."""
    usage: Usage = Usage()
    cost_usd: float | None = None
    """None when the price is unknown."""


@dataclass(frozen=True)
class Outcome:
    """What became of one request."""

    status: Literal["ok", "failed", "skipped"]
    """After the first that is `failed`, the rest of the turn is `skipped`."""
    message: str = ""
    """Why it failed."""
    frame: Frame | None = None
    """The screen for a screenshot, or the native crop for a zoom."""
    pointer: Point | None = None
    """The answer to a cursor position, in screen pixels."""


@dataclass(frozen=True)
class Feedback:
    """All that the model learns before its next turn."""

    observation: Observation
    """The screen now."""
    outcomes: Sequence[Outcome] = ()
    """One for each request of the last turn; none before the first turn."""
    notes: Sequence[str] = ()
    """Things to tell the model, such as a refused connection or a screen that had not settled."""


class Conversation(Protocol):
    """One run's exchange with one model."""

    async def next(self, feedback: Feedback) -> Turn:
        """Raises ProviderError. Cancelling it abandons the request."""
        ...

    async def close(self) -> None: ...
