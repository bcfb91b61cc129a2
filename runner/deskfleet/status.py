"""How a run ends: its status, the precedence of statuses, the causes, and a batch's exit code.

This module imports next to nothing, since `kill` loads it.
"""

from collections.abc import Iterable
from enum import IntEnum
from typing import Literal, get_args

from deskfleet.errors import InputError

# Statuses

Status = Literal[
    "verified",  # every receipt and check was read for this run, and passed
    "unverified",  # finished, with nothing to check it by
    "failed",  # a check failed, the data is bad, or the model refused or gave up
    "limit",  # out of steps, time, tokens, money or refusals, or making no progress
    "unknown",  # the target may have been changed, and nothing has settled it
    "killed",  # stopped by `kill`
    "interrupted",  # cut short by a signal, or by the runner's death
    "error",  # the sandbox, the site, the provider or the host failed
]
"""How an attempt ended."""

FinalStatus = Literal[Status, "queued"]
"""A run's status once its batch is over. It is `queued` if it never started."""

RunStatus = Literal["queued", "running", Status]
"""A run's status at any moment, as the store holds it."""

Driver = Literal["model", "script", "routine", "routine+model"]
"""What chose a run's actions."""

FINAL_STATUSES: tuple[FinalStatus, ...] = get_args(FinalStatus)
RUN_STATUSES: tuple[RunStatus, ...] = get_args(RunStatus)

SUCCESS_STATUSES: tuple[Status, ...] = ("verified", "unverified")
"""The task is done."""
PENDING_STATUSES: tuple[RunStatus, ...] = ("queued", "running")
"""The task has no result yet."""
STOPPED_STATUSES: tuple[Status, ...] = ("killed", "interrupted")
"""The run was stopped from outside."""
RESUMABLE_STATUSES: tuple[FinalStatus, ...] = ("queued", "interrupted", "error", "unknown")
"""`resume` runs these again by default."""
JUDGED_STATUSES: tuple[Status, ...] = ("verified", "failed", "limit", "unknown")
"""These say whether the agent did its task, so only these make up a success rate."""


def outranks(status: Status, other: Status) -> bool:
    """Whether `status` replaces `other`, when a run that has ended `other` also meets `status`.

    A write that may have happened outranks everything, since a person has to settle it. A stop
    outranks an error, since stopping a run is what breaks its sandbox.
    """
    return status == "unknown" or (status in STOPPED_STATUSES and other == "error")


# Exit codes


class ExitCode(IntEnum):
    """The exit status of a command."""

    OK = 0
    NOT_DONE = 1
    """Some task is not done."""
    ERROR = 2
    """The input is wrong, or the host or the model's account is not ready."""
    INTERRUPTED = 130
    """Stopped by Ctrl-C, SIGTERM or SIGHUP."""


def batch_exit_code(
    statuses: Iterable[str], *, fatal: bool = False, interrupted: bool = False
) -> int:
    """The exit code of a batch whose runs have these statuses.

    `fatal` means that it was stopped by a fault which no task could have got past.
    """
    if fatal:
        return ExitCode.ERROR.value
    if interrupted:
        return ExitCode.INTERRUPTED.value
    done = all(status in SUCCESS_STATUSES for status in statuses)
    return (ExitCode.OK if done else ExitCode.NOT_DONE).value


# Causes: stable codes for why a run ended as it did, grouped by who can mend it

DataCause = Literal[
    "rejected",
    "record_differs",
    "record_changed",
    "record_missing",
    "duplicate_records",
]
"""The row, or its record at the target. Another try would end the same way."""

ModelCause = Literal[
    "write_not_made",
    "wrong_values",
    "check_failed",
    "out_of_steps",
    "out_of_time",
    "out_of_budget",
    "no_progress",
    "refused_too_often",
    "model_refused",
    "bad_answer",
    "bad_reply",
    "script_stuck",
    "person_needed",
]
"""The model or the script did not do the task."""

SystemCause = Literal[
    "login_failed",
    "session_expired",
    "site_down",
    "start_page_refused",
    "turned_away",
    "rate_limited",
    "vendor_down",
    "vendor_error",
    "account_error",
    "nobody_approved",
    "write_unknown",
    "check_unavailable",
    "sandbox_failed",
    "setup_failed",
    "host_error",
    "runner_lost",
    "internal_error",
]
"""The site, the vendor or this host. The next row is likely to meet it too."""

OperatorCause = Literal["killed", "interrupted", "declined", "maybe_done", "already_done"]
"""A person's decision, or one that is left to a person."""

Cause = Literal[DataCause, ModelCause, SystemCause, OperatorCause]
CauseKind = Literal["data", "model", "system", "operator"]

CAUSE_KINDS: dict[str, CauseKind] = {
    **dict.fromkeys(get_args(DataCause), "data"),
    **dict.fromkeys(get_args(ModelCause), "model"),
    **dict.fromkeys(get_args(SystemCause), "system"),
    **dict.fromkeys(get_args(OperatorCause), "operator"),
}


def parse_cause(code: str) -> str:
    """Return a cause that a person typed, or raise InputError if there is no such cause."""
    if code not in CAUSE_KINDS:
        raise InputError(f"{code!r} is not a cause.", "`deskfleet show BATCH` lists a batch's.")
    return code
