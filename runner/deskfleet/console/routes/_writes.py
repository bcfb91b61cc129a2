"""Routes for the write ledger, and for settling its unknown writes."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from deskfleet.checks import Receipt
from deskfleet.console._auth import OperateToken
from deskfleet.console._errors import ApiError, input_errors_as
from deskfleet.console._services import ServicesDep
from deskfleet.console.routes._common import BatchDep, PagingDep, Reason, RequestBody
from deskfleet.errors import InputError
from deskfleet.scheduler.rechecks import capture_after_settling, recheck_writes
from deskfleet.store import LedgerEntry, Store, WritePhase, WriteState, WriteTransition
from deskfleet.writes import describe_phase, settle_manually

router = APIRouter(tags=["writes"])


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


class CheckedAttempt(RequestBody):
    """An attempt at a write that a person has checked on."""

    id: str
    attempt: int


class SettleManyRequest(RequestBody):
    """One decision on several unknown writes of a batch."""

    writes: Annotated[list[CheckedAttempt], Field(min_length=1, max_length=500)]
    committed: bool
    reason: Reason


class RefusedWrite(BaseModel):
    """A write that was not settled, and why."""

    id: str
    cause: str
    cure: str | None


class SettledWrites(BaseModel):
    """What became of each write of a decision."""

    settled: list[WriteRow]
    refused: list[RefusedWrite]


def _find_write(write: str, services: ServicesDep) -> LedgerEntry:
    with input_errors_as("not_found"):
        return services.store.writes.find(write)


_WriteDep = Annotated[LedgerEntry, Depends(_find_write)]


@router.get("/writes")
def list_writes(page: PagingDep, services: ServicesDep, state: WriteState = "unknown") -> WriteList:
    """Oldest first. An unknown one has its key, by which to find it in the target."""
    entries = services.store.writes.list_all(state)
    rows = [_write_row(entry, services.store) for entry in entries[page.offset :][: page.limit]]
    return WriteList(writes=rows, total=len(entries))


@router.get("/writes/{write}")
def get_write(write: _WriteDep, services: ServicesDep) -> WriteRow:
    """One write as it stands. `state`, `run` and `task` are those of its last attempt."""
    return _write_row(write, services.store)


@router.post("/writes/{write}/look")
def look_for_receipt(token: OperateToken, write: _WriteDep, services: ServicesDep) -> ReceiptLookup:
    """Look for its receipt again, from the console's host, and settle it if that tells."""
    [result] = asyncio.run(recheck_writes([write], services.store, services.settings, token.name))
    return ReceiptLookup(write=_write_row(result.entry, services.store), receipt=result.receipt)


@router.post("/writes/{write}/settle")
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
    if body.committed:
        capture_after_settling([write], store, services.settings, token.name)
    return _write_row(entry, store)


@router.get("/batches/{batch}/writes")
def list_writes_of_batch(batch: BatchDep, page: PagingDep, services: ServicesDep) -> WriteList:
    """The unknown writes that keep the batch's rows from being done, oldest first."""
    entries = list(unknown_writes_of(batch.id, services.store).values())
    rows = [_write_row(entry, services.store) for entry in entries[page.offset :][: page.limit]]
    return WriteList(writes=rows, total=len(entries))


@router.post("/batches/{batch}/writes/settle")
def settle_many(
    token: OperateToken, batch: BatchDep, body: SettleManyRequest, services: ServicesDep
) -> SettledWrites:
    """Settle each write that is still unknown at that attempt. The others are `refused`.

    Before any is freed, its receipt is read again, and one whose record has arrived is confirmed.
    """
    if not body.reason:
        raise ApiError("input", "A decision needs a reason.", "Say what you checked.")
    store, result = services.store, SettledWrites(settled=[], refused=[])
    unknown, attempts = unknown_writes_of(batch.id, store), {w.id: w.attempt for w in body.writes}
    if not body.committed:
        entries = [entry for entry in unknown.values() if attempts.get(entry.id) == entry.attempt]
        rechecked = asyncio.run(recheck_writes(entries, store, services.settings, token.name))
        unknown |= {each.entry.id: each.entry for each in rechecked}
    for write, attempt in attempts.items():
        try:
            if not (entry := unknown.get(write)):
                raise InputError(f"{write} is no unknown write of this batch.", "List them again.")
            if entry.phase == "mismatched" and not body.committed:
                cause = f"The target has a record with the key of {write}."
                raise InputError(cause, "Look at that record, and settle this write by itself.")
            if entry.state != "freed":  # its receipt may have freed it just now
                entry = settle_manually(
                    entry,
                    store,
                    committed=body.committed,
                    by=token.name,
                    why=body.reason,
                    attempt=attempt,
                    state="unknown",
                )
            result.settled.append(_write_row(entry, store))
        except InputError as error:
            result.refused.append(RefusedWrite(id=write, cause=error.cause, cure=error.cure))
    if body.committed:
        before = [unknown[each.id] for each in result.settled]
        capture_after_settling(before, store, services.settings, token.name)
    return result


def unknown_writes_of(batch: str, store: Store) -> dict[str, LedgerEntry]:
    """By id, the writes that the batch's runs left unknown, and that still are."""
    if not (runs := store.history.runs_with_unknown_writes(batch, None)):
        return {}
    left = {attempt for run in runs for attempt in (run.unsettled or {}).items()}
    return {e.id: e for e in store.writes.list_all("unknown") if (e.id, e.attempt) in left}


def _write_row(entry: LedgerEntry, store: Store) -> WriteRow:
    derived = {
        "in_flight": entry.in_flight,
        "known": describe_phase(entry) if entry.state == "unknown" else None,
        "has_receipt": entry.lookup is not None,
        "history": store.writes.history(entry.id),
    }
    return WriteRow.model_validate(vars(entry) | derived)
