"""How an attempt ends: its result, and the exception that ends it early."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pydantic import JsonValue

from deskfleet.errors import AccountError, DeskfleetError, ProviderError, SandboxError
from deskfleet.sessions import SessionUnavailable
from deskfleet.status import CAUSE_KINDS, Cause, CauseKind, Status
from deskfleet.store import LedgerEntry
from deskfleet.util.captured import Values
from deskfleet.writes import unknown_write_message

_ERROR_CAUSES: tuple[tuple[type[DeskfleetError], tuple[Cause, str]], ...] = (
    (AccountError, ("account_error", "the model's account cannot be used")),
    (ProviderError, ("vendor_error", "the request to the model failed")),
    (SandboxError, ("sandbox_failed", "the sandbox failed")),
    (DeskfleetError, ("host_error", "the runner could not go on")),
)
"""The cause and the reason for each class of error, the most specific first."""
_OUTAGE_CAUSES = ("site_down", "turned_away", "rate_limited", "vendor_down")


@dataclass(frozen=True)
class AttemptResult:
    """How an attempt ended, and why."""

    status: Status
    cause: Cause | None = None
    reason: str | None = None
    """Why, in the runner's own words and with no value of a row or a page. The audit log has it."""
    detail: str | None = None
    """Values, and what the model or the target said. It expires with the task's prompt."""
    answer: JsonValue = None
    fatal: DeskfleetError | None = None
    """An error that every other task would meet too."""
    unsettled: Mapping[str, int] = field(default_factory=dict)
    """The writes that may or may not have happened: each one's id, and its attempt's number."""
    otherwise: str | None = None
    """The explanation that the result would have had without those writes."""
    proved: Mapping[str, list[str]] | None = None
    """For each column of the task's row, what has proved its value."""
    message: str | None = None
    """The site's own error message. It expires with the task's prompt."""
    values: Values = field(default_factory=dict)
    may_retry: bool = True
    """False for bad data, and where no check could tell whether this run did the task."""

    @classmethod
    def from_error(cls, error: DeskfleetError) -> Self:
        if isinstance(error, SessionUnavailable):
            return cls("error", error.code, error.reason, error.detail, fatal=error.fatal)
        cause, reason = next(why for kind, why in _ERROR_CAUSES if isinstance(error, kind))
        if isinstance(error, AccountError):
            return cls("error", cause, reason, error.cause, fatal=error)
        return cls("error", cause, reason, str(error))

    @property
    def cause_kind(self) -> CauseKind | None:
        """Who can mend it: the data's owner, the model, the system or an operator."""
        return CAUSE_KINDS[self.cause] if self.cause else None

    @property
    def is_outage(self) -> bool:
        """Whether its cause may go away by itself."""
        return self.cause in _OUTAGE_CAUSES

    @property
    def explanation(self) -> str | None:
        """The reason and the detail, as the user reads them."""
        return ": ".join(filter(None, (self.reason, self.detail))) or None

    def with_unknown_writes(self, unknown: Sequence[LedgerEntry], run: str) -> Self:
        """This result as `unknown`, if there are writes that may have happened."""
        if not unknown:
            return self
        cause, reason = self.cause, self.reason
        if cause != "wrong_values" or self.status != "unknown":
            reason = "a write is unsettled"
            if any(entry.run == run for entry in unknown):
                cause = "write_unknown"
            elif self.status == "unknown" or self.cause_kind != "system":
                cause = "maybe_done"
        rest = self.detail if reason == self.reason else self.explanation
        return replace(
            self,
            status="unknown",
            cause=cause,
            reason=reason,
            detail=" ".join([*map(unknown_write_message, unknown), *filter(None, [rest])]),
            unsettled={entry.id: entry.attempt for entry in unknown},
            otherwise=self.explanation,
        )

    def columns(self) -> dict[str, object]:
        """The result as the columns of a run's row."""
        return {
            "status": self.status,
            "cause": self.cause,
            "reason": self.explanation,
            "headline": self.reason,
            "answer": self.answer,
            "unsettled": dict(self.unsettled) or None,
            "otherwise": self.otherwise,
            "proved": self.proved,
            "message": self.message,
            "captured": self.values or None,
        }


@dataclass(frozen=True)
class Finished:
    """The model says that it is done. The run has no status yet: its checks decide that."""

    answer: JsonValue = None

    def unverified(self) -> AttemptResult:
        """The run's result if nothing is found to check it by."""
        return AttemptResult("unverified", answer=self.answer)


class AbortRun(Exception):
    """Ends the run with this result, from wherever the cause is found."""

    def __init__(
        self, status: Status, cause: Cause | None, reason: str, detail: str | None = None
    ) -> None:
        self.result = AttemptResult(status, cause, reason, detail)
