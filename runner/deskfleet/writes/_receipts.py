"""Reconciliation: reads a write's receipt, and confirms or frees the write in the ledger.

This is the only place where a receipt changes the ledger. An absent receipt alone frees nothing,
since a commit may be late: the site must also have refused the write, or `free_after` have passed.
"""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from deskfleet.checks import (
    CheckContext,
    Presence,
    Receipt,
    UnrecognisedReceipt,
    look_up_record,
    uses_session,
    wait_seconds,
)
from deskfleet.manifest import Write
from deskfleet.store import LedgerEntry, Store, WriteIdentity, WritePhase, WriteState
from deskfleet.writes._stored_check import stored_write

ReceiptEvidence = Literal["made", "unmade", "unlisted", "differs", "duplicated", "cannot_tell"]
"""What a receipt shows of its write. `unlisted` is weaker than `unmade`: a list may have pages."""

_EVIDENCE_BY_KIND: dict[str, dict[Presence, ReceiptEvidence]] = {
    "create": {
        "present": "made",
        "absent": "unmade",
        "unlisted": "unlisted",
        "mismatched": "differs",
    },
    "update": {
        "present": "made",
        "absent": "unmade",
        "unlisted": "unlisted",
        "mismatched": "unmade",
    },
    "delete": {"absent": "made", "unlisted": "made", "present": "unmade", "mismatched": "differs"},
}
_REFUSED_PHASES: dict[WritePhase | None, str] = {
    "rejected": "the response was a rejection",
    "turned_away": "the site turned the request away",
    "signed_out": "the site refused it for a session that had ended",
    "not_sent": "nothing was sent",
}


@dataclass(frozen=True)
class WriteCheck:
    """The result of reconciling one write: its receipt, and its ledger entry before and after."""

    write: Write
    identity: WriteIdentity
    previous: LedgerEntry | None
    entry: LedgerEntry | None
    """None if the write is not in the ledger."""
    receipt: Receipt | None = None
    """None if none was read."""

    @property
    def state(self) -> WriteState:
        """A write that is not in the ledger may be sent, like a freed one."""
        return self.entry.state if self.entry else "freed"

    @property
    def evidence(self) -> ReceiptEvidence:
        if self.receipt is None:
            return "cannot_tell"
        if self.receipt.answer == "duplicated":
            return "duplicated"
        return _EVIDENCE_BY_KIND[self.write.effective_kind].get(self.receipt.answer, "cannot_tell")

    @property
    def detail(self) -> str:
        return self.receipt.detail if self.receipt else ""


async def reconcile(
    write: Write,
    identity: WriteIdentity,
    store: Store,
    context: CheckContext,
    by: str,
    *,
    wait: bool = False,
    grace: float = 0,
) -> WriteCheck:
    """Reads a write's receipt and applies it to the ledger, in the name of `by`.

    With `wait`, a write that may still commit is polled for its receipt's `wait`, or for `grace`
    seconds if that is longer.
    """
    is_update = write.effective_kind == "update"
    # The grounds for freeing are read before the receipt, or a commit could fall in between.
    entry = await asyncio.to_thread(store.writes.get, identity, is_update=is_update)
    if entry and entry.is_another_write(identity, is_update=is_update):
        if not await _settle_other_write(entry, store, context, by):
            return WriteCheck(write, identity, entry, entry)
        return await reconcile(write, identity, store, context, by, wait=wait, grace=grace)
    if write.receipt is None:
        return WriteCheck(write, identity, entry, entry)
    is_overdue = may_still_commit = False
    left = 0.0  # seconds for which a write that met an ended session may still commit
    if entry and entry.state == "unknown":
        now = await asyncio.to_thread(store.now)
        is_overdue = _is_overdue(write, entry, now)
        may_still_commit = entry.phase not in ("rejected", "not_sent", "mismatched", "signed_out")
        if entry.phase == "signed_out":
            left = entry.changed + max(context.late_commit, wait_seconds(write.receipt)) - now
    meanings = _EVIDENCE_BY_KIND[write.effective_kind]
    confirming = [presence for presence, evidence in meanings.items() if evidence == "made"]
    if wait and left > 0:
        await look_up_record(write.receipt, context, wait=True, grace=left, until=confirming)
        return await reconcile(write, identity, store, context, by)
    receipt = await look_up_record(
        write.receipt, context, wait=wait and may_still_commit, grace=grace, until=confirming
    )
    if isinstance(receipt, UnrecognisedReceipt) and entry and entry.state == "confirmed":
        # A site under load may answer one request in a batch with an error page.
        receipt = await look_up_record(write.receipt, context, wait=False)
    is_proof = entry and (entry.state != "freed" or write.effective_kind == "delete")
    if receipt.answer in ("absent", "unlisted") and entry and is_proof:
        receipt = await _unless_sent_by_another(receipt, write, entry, store, context)
    is_unsent = entry is None or entry.state == "freed"
    if receipt.answer == "present" and is_unsent and await _may_be_mention(write, context):
        detail = "a cell holds the key among other text, and may only mention it"
        receipt = Receipt("mismatched", detail)
    check = WriteCheck(write, identity, entry, entry, receipt)
    updated = await asyncio.to_thread(
        _update_ledger, check, store, by, is_overdue=is_overdue, is_too_soon=left > 0
    )
    return replace(check, entry=updated)


def _update_ledger(
    check: WriteCheck, store: Store, by: str, *, is_overdue: bool, is_too_soon: bool
) -> LedgerEntry | None:
    ledger, write, entry, evidence = store.writes, check.write, check.previous, check.evidence
    is_update = write.effective_kind == "update"
    nothing_to_delete = write.effective_kind == "delete" and entry is None
    if evidence == "made" and not nothing_to_delete:
        return ledger.confirm_by_receipt(check.identity, by, is_update=is_update)
    if entry and entry.state == "unknown":
        why = None if is_too_soon else _REFUSED_PHASES.get(entry.phase)
        if why and evidence in ("unmade", "unlisted"):
            return ledger.free(entry, by, f"its receipt is absent, and {why}")
        if evidence == "unmade" and is_overdue:
            why = f"its receipt is absent, and free_after ({write.free_after:g} s) has passed"
            return ledger.free(entry, by, why)
        # A write in flight keeps its phase, which is what protects it from being freed.
        is_mismatch = evidence in ("differs", "duplicated")
        if is_mismatch and entry.phase != "mismatched" and not entry.in_flight:
            return ledger.advance(entry, "mismatched", by)
    return ledger.get(check.identity, is_update=is_update)


async def _unless_sent_by_another(
    absent: Receipt, write: Write, entry: LedgerEntry, store: Store, context: CheckContext
) -> Receipt:
    """An absence proves nothing to another account than the writer's: it may not see the record."""
    if not (context.login and uses_session(write.receipt) and entry.run):
        return absent
    writer = (await asyncio.to_thread(store.runs.find, entry.run)).account
    if not context.login.may_see_less_than(writer):
        return absent
    detail = f"{absent.detail}, but another account may have sent the write, and see more"
    return Receipt("cannot_tell", detail, was_read=False)


async def _may_be_mention(write: Write, context: CheckContext) -> bool:
    """Whether a create's receipt finds its record only thanks to `partial`.

    Before the write is sent, that may be another record which mentions the key.
    """
    check = write.receipt
    spec = check and (check.http or check.command)
    if not (check and spec and spec.partial and write.effective_kind == "create"):
        return False
    strict = check.model_copy(update={check.kind: spec.model_copy(update={"partial": False})})
    return (await look_up_record(strict, context, wait=False)).answer != "present"


async def _settle_other_write(
    entry: LedgerEntry, store: Store, context: CheckContext, by: str
) -> bool:
    """Reconciles the unknown write of the same record that holds this one up. True if settled."""
    if entry.lookup is None or entry.state != "unknown":
        return False
    write = stored_write(entry.lookup)
    context = replace(context, task=context.task.model_copy(update={"writes": (write,)}))
    updated = (await reconcile(write, entry, store, context, by)).entry
    return updated is not None and updated.state != "unknown"


def _is_overdue(write: Write, entry: LedgerEntry, now: float) -> bool:
    """Whether `free_after` has passed. `now` is the database's, since a host's may be fast."""
    if write.free_after is None or entry.phase not in ("intent", "lost", "dispatched"):
        return False
    since = entry.run_ended if entry.phase == "intent" else entry.changed
    return since is not None and now - since >= write.free_after
