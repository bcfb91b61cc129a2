"""Routes for the write ledger, and for settling its unknown writes."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from deskfleet.checks import Receipt
from deskfleet.console._auth import OperateToken
from deskfleet.console._errors import ApiError, input_errors_as
from deskfleet.console._services import ServicesDep
from deskfleet.console.routes._common import PagingDep, Reason, RequestBody
from deskfleet.scheduler.rechecks import recheck_writes
from deskfleet.store import LedgerEntry, Store, WritePhase, WriteState, WriteTransition
from deskfleet.writes import describe_phase, settle_manually

router = APIRouter(prefix="/writes", tags=["writes"])


class WriteRow(BaseModel):
    """An entry of the write ledger."""

    id: str
    state: WriteState
    name: str
    origin: str
    scope: str
    key: dict[str, str] | None
    task: str | None
    run: str | None
    attempt: int
    phase: WritePhase | None
    changed: float
    in_flight: bool
    known: str | None
    has_receipt: bool
    history: list[WriteTransition]


class WriteList(BaseModel):
    """A page of ledger entries."""

    writes: list[WriteRow]
    total: int


class ReceiptLookup(BaseModel):
    """A ledger entry, with what its receipt shows now."""

    write: WriteRow
    receipt: Receipt | None


class SettleRequest(RequestBody):
    """An operator's decision on whether an unknown write committed."""

    committed: bool
    reason: Reason
    attempt: int | None = None
    """The one that was checked. A write that has had several needs it."""


def _find_write(write: str, services: ServicesDep) -> LedgerEntry:
    with input_errors_as("not_found"):
        return services.store.writes.find(write)


_WriteDep = Annotated[LedgerEntry, Depends(_find_write)]


@router.get("")
def list_writes(page: PagingDep, services: ServicesDep, state: WriteState = "unknown") -> WriteList:
    """Oldest first. An unknown one has its key, by which to find it in the target."""
    entries = services.store.writes.list_all(state)
    rows = [_write_row(entry, services.store) for entry in entries[page.offset :][: page.limit]]
    return WriteList(writes=rows, total=len(entries))


@router.get("/{write}")
def get_write(write: _WriteDep, services: ServicesDep) -> WriteRow:
    """One write as it stands. `state`, `run` and `task` are those of its last attempt."""
    return _write_row(write, services.store)


@router.post("/{write}/look")
def look_for_receipt(token: OperateToken, write: _WriteDep, services: ServicesDep) -> ReceiptLookup:
    """Look for its receipt again, from the console's host, and settle it if that tells."""
    [result] = asyncio.run(recheck_writes([write], services.store, services.settings, token.name))
    return ReceiptLookup(write=_write_row(result.entry, services.store), receipt=result.receipt)


@router.post("/{write}/settle")
def settle(
    token: OperateToken, write: _WriteDep, body: SettleRequest, services: ServicesDep
) -> WriteRow:
    """Record what a person found in the target. `committed: false` lets it be sent again."""
    if not body.reason:
        raise ApiError("input", "A decision needs a reason.", "Say what you checked.")
    if body.attempt is None and write.attempt > 1:
        cure = "Send `attempt`, with the number of the one that you checked."
        raise ApiError("input", f"{write.id} has had {write.attempt} attempts.", cure)
    store = services.store
    with input_errors_as("conflict"):
        entry = settle_manually(
            write,
            store,
            committed=body.committed,
            by=token.name,
            why=body.reason,
            attempt=body.attempt,
            state="unknown",  # only `deskfleet reconcile` overrules what is settled
        )
    return _write_row(entry, store)


def _write_row(entry: LedgerEntry, store: Store) -> WriteRow:
    derived = {
        "in_flight": entry.in_flight,
        "known": describe_phase(entry) if entry.state == "unknown" else None,
        "has_receipt": entry.lookup is not None,
        "history": store.writes.history(entry.id),
    }
    return WriteRow.model_validate(vars(entry) | derived)
