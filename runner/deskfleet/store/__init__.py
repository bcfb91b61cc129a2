"""What several processes must agree on: batches, their tasks and every attempt at them."""

from deskfleet.store._approvals import Approval, Use
from deskfleet.store._blobs import blob_digest
from deskfleet.store._breakers import BREAKER, BreakerState, Deferral, Failure, Pause
from deskfleet.store._exhibits import Shown
from deskfleet.store._holds import EVERYTHING, Hold
from deskfleet.store._hosts import Host
from deskfleet.store._logs import LogCopy
from deskfleet.store._outages import Patience, stall_timer, stalled_seconds
from deskfleet.store._places import this_machine
from deskfleet.store._queue import QueueChoice
from deskfleet.store._records import Batch, KillOrder, Run
from deskfleet.store._reports import CauseCount, Selection, Summary
from deskfleet.store._store import Store
from deskfleet.store._submissions import Submission
from deskfleet.store._tokens import Role, Token, token_digest
from deskfleet.store._workers import Worker
from deskfleet.store._write_records import (
    Claim,
    Entry,
    Fenced,
    Phase,
    Place,
    Transition,
    WriteState,
)

__all__ = [
    "BREAKER",
    "EVERYTHING",
    "Approval",
    "Batch",
    "BreakerState",
    "CauseCount",
    "Claim",
    "Deferral",
    "Entry",
    "Failure",
    "Fenced",
    "Hold",
    "Host",
    "KillOrder",
    "LogCopy",
    "Patience",
    "Pause",
    "Phase",
    "Place",
    "QueueChoice",
    "Role",
    "Run",
    "Selection",
    "Shown",
    "Store",
    "Submission",
    "Summary",
    "Token",
    "Transition",
    "Use",
    "Worker",
    "WriteState",
    "blob_digest",
    "stall_timer",
    "stalled_seconds",
    "this_machine",
    "token_digest",
]
