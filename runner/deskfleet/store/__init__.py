"""The database, SQLite or PostgreSQL: batches, tasks, runs, and all else that processes share."""

from deskfleet.store._accounts import AccountClaim, AccountUse, Holder
from deskfleet.store._approvals import Approval, ApprovalUse
from deskfleet.store._attachments import StoredAttachment
from deskfleet.store._blobs import blob_digest
from deskfleet.store._breakers import (
    BY_BREAKER,
    BreakerState,
    CountedFailure,
    Deferral,
    LoginTries,
    OutageBackoff,
)
from deskfleet.store._database_wait import DatabaseWait, stall_timer, stalled_seconds
from deskfleet.store._deliveries import Delivery
from deskfleet.store._hosts import RegisteredHost
from deskfleet.store._identity import this_machine
from deskfleet.store._jobs import Job, JobBatch, JobDefinition
from deskfleet.store._logs import LogCopy
from deskfleet.store._pauses import BY_LOGIN, PAUSE_ALL, Pause
from deskfleet.store._queue import QueueFilter
from deskfleet.store._reports import BatchSummary, CauseCount, RunFilter
from deskfleet.store._results import Correction, RowFilter, TaskAttempts
from deskfleet.store._routines import RoutineState
from deskfleet.store._rows import Batch, KillOrder, Run
from deskfleet.store._store import Store
from deskfleet.store._submissions import Submission
from deskfleet.store._tokens import Role, Token, token_digest
from deskfleet.store._workers import WorkerRow
from deskfleet.store._write_rows import (
    LedgerEntry,
    RunFenced,
    WriteIdentity,
    WriteLocation,
    WritePhase,
    WriteState,
    WriteTransition,
)

__all__ = [
    "BY_BREAKER",
    "BY_LOGIN",
    "PAUSE_ALL",
    "AccountClaim",
    "AccountUse",
    "Approval",
    "ApprovalUse",
    "Batch",
    "BatchSummary",
    "BreakerState",
    "CauseCount",
    "Correction",
    "CountedFailure",
    "DatabaseWait",
    "Deferral",
    "Delivery",
    "Holder",
    "Job",
    "JobBatch",
    "JobDefinition",
    "KillOrder",
    "LedgerEntry",
    "LogCopy",
    "LoginTries",
    "OutageBackoff",
    "Pause",
    "QueueFilter",
    "RegisteredHost",
    "Role",
    "RoutineState",
    "RowFilter",
    "Run",
    "RunFenced",
    "RunFilter",
    "Store",
    "StoredAttachment",
    "Submission",
    "TaskAttempts",
    "Token",
    "WorkerRow",
    "WriteIdentity",
    "WriteLocation",
    "WritePhase",
    "WriteState",
    "WriteTransition",
    "blob_digest",
    "stall_timer",
    "stalled_seconds",
    "this_machine",
    "token_digest",
]
