"""The kill switch, and pausing."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from deskfleet.console._access import Operator
from deskfleet.console._errors import failing_as
from deskfleet.console._services import Using
from deskfleet.console.routes._common import Body, Reason
from deskfleet.fleet import control
from deskfleet.fleet.holds import put_hold
from deskfleet.store import EVERYTHING, Batch, Hold, Run, Store

router = APIRouter(tags=["switch"])


class Order(Body):
    target: Annotated[str, Field(max_length=100, description="A run's id, a batch's, or `all`.")]
    reason: Reason | None = None

    def chosen(self, store: Store) -> Run | Batch | None:
        """None is everything."""
        with failing_as("not_found"):
            return None if self.target == EVERYTHING else store.reports.run_or_batch(self.target)


@dataclass(frozen=True)
class Killed:
    killed: list[str]


@dataclass(frozen=True)
class Unpaused:
    lifted: bool
    holds: list[Hold]


@router.post("/kill")
def kill(token: Operator, order: Order, using: Using) -> Killed:
    """Destroy sandboxes at once. After `all`, no run starts until `all` is unpaused."""
    store, settings = using.store, using.settings
    chosen = order.chosen(store)
    killed = control.kill(
        store,
        settings,
        order.reason or None,
        run=chosen.id if isinstance(chosen, Run) else None,
        batch=chosen.id if isinstance(chosen, Batch) else None,
        by=token.name,
    )
    control.close_unattended(store, settings)
    return Killed([run.id for run in killed])


@router.post("/pause")
def pause(token: Operator, order: Order, using: Using) -> Hold:
    """Hold a run before its next action, or keep a batch, or all, from starting more runs."""
    chosen = order.chosen(using.store)
    with failing_as("conflict"):
        return put_hold(using.store, chosen, token.name, order.reason or None)


@router.post("/unpause")
def unpause(token: Operator, order: Order, using: Using) -> Unpaused:
    """Lift one hold, and list those that remain."""
    holds, chosen = using.store.holds, order.chosen(using.store)
    lifted = holds.lift(chosen.id if chosen else EVERYTHING, token.name, order.reason or None)
    return Unpaused(lifted, holds.listed())
