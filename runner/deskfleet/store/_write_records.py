"""The ledger's rows."""

from dataclasses import dataclass
from typing import Literal

WriteState = Literal["unknown", "confirmed", "freed"]
Phase = Literal["intent", "dispatched", "response", "rejected", "lost", "not_sent", "mismatched"]
"""The last thing that is known of an attempt."""


class Fenced(Exception):
    """The run has ended, is being killed, or is no longer its task's current one."""


@dataclass(frozen=True)
class Claim:
    """A write, as one task declares it."""

    digest: str
    """Its identity: of the origin, name, key and scope."""
    origin: str
    name: str
    scope: str
    terms: str
    """A digest of what the task expects to be written under that identity."""
    key: dict[str, str] | None
    lookup: str | None
    """How to look for its receipt. This and the key are kept only while the write is unknown."""


@dataclass(frozen=True)
class Entry(Claim):
    id: str
    state: WriteState
    attempt: int
    """How many intents it has had. None were needed if its receipt was there from the start."""
    phase: Phase | None
    changed: float
    run: str | None
    """The run that made the last attempt."""
    task: str | None
    run_ended: float | None

    @property
    def in_flight(self) -> bool:
        return self.phase == "intent" and self.run_ended is None


@dataclass(frozen=True)
class Transition:
    at: float
    event: str
    by: str
    why: str | None
