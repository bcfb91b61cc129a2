"""The rows of the write ledger."""

from dataclasses import dataclass
from typing import Literal, TypedDict

WriteState = Literal["unknown", "confirmed", "freed"]
WritePhase = Literal[
    "intent",
    "dispatched",
    "response",
    "rejected",
    "turned_away",
    "signed_out",
    "lost",
    "not_sent",
    "mismatched",
]
"""The last thing that is known of an attempt."""


class RunFenced(Exception):
    """The run has ended, is being killed, or is no longer its task's current one."""


class WriteLocation(TypedDict):
    """Where a write is made. It holds digests, since an address may hold a row's values."""

    path: list[str]
    """The site or program, and then each segment of the path up to its first wildcard."""
    query: dict[str, str]


@dataclass(frozen=True)
class WriteIdentity:
    """A write, as one task declares it."""

    digest: str
    """Its identity: of the record and the place and, for an update, the terms."""
    record: str
    """A digest of its name, key and scope, and of a request's origin."""
    place: WriteLocation | None
    """None in an entry from before places were kept, which therefore holds everywhere."""
    origin: str
    name: str
    scope: str
    terms: str
    """Digests, joined by colons, of the values in its `require`, `receipt` and `before`."""

    @property
    def spellings(self) -> tuple["WriteIdentity", ...]:
        """Each identity under which the ledger may have this write."""
        return (self,)

    @property
    def records(self) -> list[str]:
        return sorted({each.record for each in self.spellings})

    def may_be_at(self, other: WriteLocation | None) -> bool:
        """Only places that surely differ are told apart, so a reworded address is no new write."""
        return any(each._may_be_at(other) for each in self.spellings)

    def _may_be_at(self, other: WriteLocation | None) -> bool:
        if self.place is None or other is None:
            return True
        steps = zip(self.place["path"], other["path"], strict=False)
        pairs = self.place["query"].items()
        return all(a == b for a, b in steps) and all(
            other["query"].get(name, value) == value for name, value in pairs
        )


@dataclass(frozen=True)
class TypedWriteIdentity(WriteIdentity):
    """A write with typed values, which the ledger may have from before they had a type."""

    untyped: tuple[WriteIdentity, ...]

    @property
    def spellings(self) -> tuple[WriteIdentity, ...]:
        return (self, *self.untyped)


@dataclass(frozen=True)
class LedgerEntry(WriteIdentity):
    """A write, as the ledger has it."""

    id: str
    state: WriteState
    attempt: int
    """How many intents it has had. None were needed if its receipt was there from the start."""
    phase: WritePhase | None
    changed: float
    seen: float | None
    """When its receipt last showed it."""
    key: dict[str, str] | None
    lookup: str | None
    """How to look for its receipt. This and the key are kept only while the write is unknown."""
    run: str | None
    """The run that made the last attempt."""
    task: str | None
    run_ended: float | None

    @property
    def in_flight(self) -> bool:
        return self.phase == "intent" and self.run_ended is None

    def has_other_terms(self, declared: WriteIdentity) -> bool:
        """Whether the values surely differ. Only values that both have can be compared.

        An entry from before places were kept has none that can.
        """
        spellings = (each.terms.split(":") for each in declared.spellings)
        terms = zip(self.terms.split(":"), *spellings, strict=False)
        return self.place is not None and any(mine not in its for mine, *its in terms)

    def requires_the_same(self, declared: WriteIdentity) -> bool:
        required = self.terms.partition(":")[0]
        return any(required == each.terms.partition(":")[0] for each in declared.spellings)

    def is_another_write(self, declared: WriteIdentity, *, is_update: bool) -> bool:
        """Whether this is a write to the same record, but at another address or another update."""
        return not declared.may_be_at(self.place) or (is_update and self.has_other_terms(declared))


@dataclass(frozen=True)
class WriteTransition:
    """One line of a ledger entry's history."""

    at: float
    event: str
    by: str
    why: str | None
