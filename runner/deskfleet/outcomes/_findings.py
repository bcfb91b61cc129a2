"""What one look at the target found, and what that means for a check and for a receipt."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

Outcome = Literal["passed", "failed", "error"]
Answer = Literal["present", "absent", "mismatched", "cannot_tell"]


@dataclass(frozen=True)
class CheckResult:
    outcome: Outcome
    """`error` is a check that could not run. It proves neither success nor failure."""
    detail: str = ""
    """It may quote the target's data, so it stays out of the audit log."""


@dataclass(frozen=True)
class Receipt:
    answer: Answer
    detail: str = ""
    """It may quote the target's data, so it stays out of the audit log."""


class Verdict(Enum):
    PRESENT = ("passed", "present")
    ABSENT = ("failed", "absent")
    """The target says that there is no such record. This can free a write's key."""
    MISMATCHED = ("failed", "mismatched")
    NOT_SHOWN = ("failed", "cannot_tell")
    """The target answered without the record, but did not say that there is none."""
    UNAVAILABLE = ("error", "cannot_tell")

    def __init__(self, outcome: Outcome, answer: Answer) -> None:
        self.outcome = outcome
        self.answer = answer


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    detail: str = ""
    """Neither scrubbed nor shortened yet: a secret that is cut in two could not be found."""


PRESENT = Finding(Verdict.PRESENT)
