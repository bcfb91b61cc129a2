"""At-most-once writes: the guard that stops a duplicate, and the ledger and receipts behind it.

A task declares each request or click that changes its target. `WriteGuard` lets such a write be
sent only after its intent is in the ledger, and never again while it may have committed. The
write's receipt, a check that finds the record in the target, then confirms it or frees it.
"""

from deskfleet.writes._decision import Allowed, Approve, Blocked, BlockKind, Sent
from deskfleet.writes._entered import entered_writes, may_have_entered
from deskfleet.writes._guard import DryRunWrite, WriteGuard, WriteProgress
from deskfleet.writes._identity import identity_of, record_digest, record_digests
from deskfleet.writes._learnt import LearntRequirements, RequiredFields
from deskfleet.writes._matching import WriteMismatch, match_request
from deskfleet.writes._messages import describe_phase, last_seen_message, unknown_write_message
from deskfleet.writes._operator import RecheckResult, needs_session, recheck_write, settle_manually
from deskfleet.writes._request import ParsedRequest
from deskfleet.writes._signed_out import may_mean_signed_out
from deskfleet.writes._status import (
    WriteProblem,
    WriteStatus,
    reconcile_task,
    unknown_writes,
    unmet_precondition,
    unsafe_update,
)
from deskfleet.writes._stored_check import stored_write
from deskfleet.writes._undeclared import UndeclaredRequestRules

__all__ = [
    "Allowed",
    "Approve",
    "BlockKind",
    "Blocked",
    "DryRunWrite",
    "LearntRequirements",
    "ParsedRequest",
    "RecheckResult",
    "RequiredFields",
    "Sent",
    "UndeclaredRequestRules",
    "WriteGuard",
    "WriteMismatch",
    "WriteProblem",
    "WriteProgress",
    "WriteStatus",
    "describe_phase",
    "entered_writes",
    "identity_of",
    "last_seen_message",
    "match_request",
    "may_have_entered",
    "may_mean_signed_out",
    "needs_session",
    "recheck_write",
    "reconcile_task",
    "record_digest",
    "record_digests",
    "settle_manually",
    "stored_write",
    "unknown_write_message",
    "unknown_writes",
    "unmet_precondition",
    "unsafe_update",
]
