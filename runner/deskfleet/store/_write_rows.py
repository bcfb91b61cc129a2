"""The rows of the write ledger."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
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
    untyped_record: str | None = field(default=None, kw_only=True)
    """With typed values, `record` as their cells spell it. The next two are likewise."""
    untyped_place: WriteLocation | None = field(default=None, kw_only=True)
    untyped_terms: str | None = field(default=None, kw_only=True)

    @property
    def spellings(self) -> tuple["WriteIdentity", ...]:
        """Each identity under which the ledger may have this write."""
        return (self,)

    @property
    def cell_spellings(self) -> tuple["WriteIdentity", ...]:
        """Those that an entry's `untyped_` columns may hold, if it was made from the same cells."""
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
    """A write with typed values, which the ledger may have from when they had other types."""

    untyped: tuple[WriteIdentity, ...]
    in_cells: tuple[WriteIdentity, ...]

    @property
    def spellings(self) -> tuple[WriteIdentity, ...]:
        return (self, *self.untyped)

    @property
    def cell_spellings(self) -> tuple[WriteIdentity, ...]:
        return self.in_cells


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
        pairs = [
            (mine.terms.split(":"), its.terms.split(":")) for mine, its in self._pairs(declared)
        ]
        agreements = zip(*(map(operator.eq, *pair) for pair in pairs), strict=False)
        return self.place is not None and not all(map(any, agreements))

    def requires_the_same(self, declared: WriteIdentity) -> bool:
        """Whether it sent the values that the write requires."""
        return not self.reads_cells_otherwise(declared) and any(
            _required(mine.terms) == _required(its.terms) for mine, its in self._pairs(declared)
        )

    def reads_cells_otherwise(self, declared: WriteIdentity) -> bool:
        """Whether both have the same cells, but typed in ways that may give other values."""
        return (
            self.untyped_record is not None
            and self.untyped_record == declared.untyped_record
            and _required(self.untyped_terms) == _required(declared.untyped_terms)
            and (self.record, _required(self.terms)) != (declared.record, _required(declared.terms))
        )

    def is_another_write(self, declared: WriteIdentity, *, is_update: bool) -> bool:
        """Whether this is a write to the same record, but at another address or another update."""
        is_there = any(its._may_be_at(mine.place) for mine, its in self._pairs(declared))
        return not is_there or (is_update and self.has_other_terms(declared))

    def _pairs(self, declared: WriteIdentity) -> Iterator[tuple[WriteIdentity, WriteIdentity]]:
        """Each spelling of this entry, beside each of the write's that it can be compared with.

        Cells meet only cells: in the site's format, another row's date may look like this one's.
        """
        yield from ((self, each) for each in declared.spellings)
        if self.untyped_terms:
            in_cells = replace(self, place=self.untyped_place, terms=self.untyped_terms)
            yield from ((in_cells, each) for each in declared.cell_spellings)


def _required(terms: str | None) -> str | None:
    """The digest of `require`, which is the first of the terms."""
    return terms and terms.partition(":")[0]


@dataclass(frozen=True)
class WriteTransition:
    """One line of a ledger entry's history."""

    at: float
    event: str
    by: str
    why: str | None
