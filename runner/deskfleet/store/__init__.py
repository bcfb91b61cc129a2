"""What several processes must agree on: batches, their tasks and every attempt at them."""

from deskfleet.store._records import Batch, KillOrder, Run
from deskfleet.store._store import Store

__all__ = ["Batch", "KillOrder", "Run", "Store"]
