"""The result of looking for a record, and what it means for a `verify` check and for a receipt."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING, Literal, Self

from deskfleet.manifest import Count
from deskfleet.util.captured import Values

if TYPE_CHECKING:
    from deskfleet.checks._document import Document
    from deskfleet.checks._records import JsonRecord, TextRecord

CheckOutcome = Literal["passed", "failed", "error"]
Presence = Literal["present", "absent", "unlisted", "mismatched", "duplicated", "cannot_tell"]
"""What a check says of its record. `Conclusion` explains each value."""

ABSENT_CURE = "give `absent`, for how the target says that there is none"


@dataclass(frozen=True)
class CheckResult:
    """The result of one of a task's `verify` checks."""

    outcome: CheckOutcome
    """`error` is a check that could not run. It proves neither success nor failure."""
    detail: str = ""
    """It may quote the target's data, so it stays out of the audit log."""
    answer: Presence = "cannot_tell"
    """What the check says of the record, as a receipt would."""
    site_down: bool = False
    values: Values = field(default_factory=dict)
    """What it captured, if it passed."""


@dataclass(frozen=True)
class Receipt:
    """What a write's receipt says of its record."""

    answer: Presence
    detail: str = ""
    """It may quote the target's data, so it stays out of the audit log."""
    site_down: bool = False
    was_read: bool = True
    """False if the check could not run, so that `cannot_tell` says nothing about the record."""
    values: Values = field(default_factory=dict)
    """What it captured, if the record is present."""


class UnrecognisedReceipt(Receipt):
    """A `cannot_tell` whose answer may be an error page, and so says nothing about the record."""


class DecoyReceipt(Receipt):
    """A `cannot_tell` whose answer passes the check, but only with what looks like a decoy.

    That may be the record after all, so unlike any other `cannot_tell` it holds up a first attempt.
    """


class Conclusion(Enum):
    """What one answer shows of the record. Each is a check's outcome and a receipt's answer."""

    PRESENT = ("passed", "present")
    ABSENT = ("failed", "absent")
    """The target says that there is no such record. This can help to free a write."""
    UNLISTED = ("failed", "unlisted")
    """The target answered properly, and nothing that it shows is or mentions the record."""
    MISMATCHED = ("failed", "mismatched")
    """The record is there, with other values."""
    DUPLICATED = ("failed", "duplicated")
    """More records have its key than should."""
    NOT_SHOWN = ("failed", "cannot_tell")
    """The answer does not show the record, and does not rule it out."""
    UNAVAILABLE = ("error", "cannot_tell")
    """There was no answer, or one that is not about the record."""

    def __init__(self, outcome: CheckOutcome, answer: Presence) -> None:
        self.outcome = outcome
        self.answer = answer


@dataclass(frozen=True)
class Lookup:
    """The result of one look for the record, before it becomes a CheckResult or a Receipt."""

    conclusion: Conclusion
    detail: str = ""
    """Not scrubbed yet, and so not shortened: a secret that is cut in two could not be found."""
    lists_others: bool = False
    """The answer shows other records, so it is the site's list and not a page in its place."""
    site_down: bool = False
    """No answer came, or one that says to come back later."""
    unrecognised: bool = False
    """The answer may be an error or maintenance page that came with the usual status."""
    only_decoy: bool = False
    """The answer passes the check, but not without its decoys."""
    may_need_login: bool = False
    """The answer is a login page, a redirect or a refusal."""
    signed_out: bool = False
    """It was read with a session that has ended, and so says nothing."""
    records: "tuple[JsonRecord | TextRecord, ...]" = ()
    """The records that passed the check."""
    page: "Document | None" = None
    """For `capture`: the answer that holds those records, without its echoes and decoys."""
    values: Values = field(default_factory=dict)

    @property
    def is_present(self) -> bool:
        return self.conclusion is Conclusion.PRESENT

    def with_records(self, records: "Iterable[JsonRecord | TextRecord]") -> Self:
        return replace(self, records=tuple(records)) if self.is_present else self


PRESENT = Lookup(Conclusion.PRESENT)


def check_count(found: int, count: Count, description: str) -> Lookup:
    """PRESENT if the expected number of records was found. `count: 0` is inverted by the caller."""
    expected = count or 1
    if expected == "any" or found == expected:
        return PRESENT
    detail = (
        f"{found} {'record has' if found == 1 else 'records have'} {description}, not {expected}"
    )
    if found < expected:
        return Lookup(Conclusion.MISMATCHED, detail)
    cure = "; if several are meant, give `count`" if count is None else ""
    return Lookup(Conclusion.DUPLICATED, detail + cure)


def mismatch_or_present(problem: str | None) -> Lookup:
    return Lookup(Conclusion.MISMATCHED, problem) if problem else PRESENT
