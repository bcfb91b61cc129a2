"""Pausing, and what it means for a batch."""

from typing import Literal

from deskfleet.errors import InputError
from deskfleet.store import EVERYTHING, Batch, Hold, Run, Store

BatchState = Literal["running", "paused", "ended"]


def put_hold(store: Store, target: Run | Batch | None, by: str, why: str | None) -> Hold:
    """None is everything."""
    if target and target.ended:
        raise InputError(f"{target.id} has ended.", "`deskfleet ps` lists what has not.")
    return store.holds.put(target.id if target else EVERYTHING, by, why)


def holds_on(batch: Batch, holds: list[Hold]) -> list[Hold]:
    return [] if batch.ended else [hold for hold in holds if hold.target in (EVERYTHING, batch.id)]


def state_of(batch: Batch, holds: list[Hold]) -> BatchState:
    if batch.ended:
        return "ended"
    return "paused" if holds_on(batch, holds) else "running"
