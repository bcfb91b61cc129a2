"""What several processes must agree on: batches, their tasks and every attempt at them."""

from deskfleet.store._approvals import Approval
from deskfleet.store._records import Batch, KillOrder, Run
from deskfleet.store._store import Store

__all__ = ["Approval", "Batch", "KillOrder", "Run", "Store"]
