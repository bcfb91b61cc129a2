"""The status of a task's writes before and after a run, and the reasons why one is not done."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from deskfleet.checks import CheckContext, DecoyReceipt, look_up_record
from deskfleet.manifest import Task, Write
from deskfleet.status import Cause
from deskfleet.store import LedgerEntry, Store
from deskfleet.writes._identity import identity_of
from deskfleet.writes._messages import last_seen_message
from deskfleet.writes._receipts import WriteCheck, reconcile

_DECLARE_UPDATE_CURE = (
    "To change the record, declare the site's edit request, under a name of its own, with "
    "`kind: update`. A request that creates records would make a second."
)
_DECOY_CURE = (
    "If that is not the record, narrow the receipt with `selector`, `fields` or `json` so that it "
    "no longer matches."
)
_CORRECT_DATA_CURE = "Put the record or the row right."
_SEND_AGAIN_CURE = (
    "To make it again, run the manifest after "
    "`deskfleet reconcile {id} --not-committed --attempt {attempt} --reason WHY`."
)


@dataclass(frozen=True)
class WriteProblem:
    """Why a write is not done, or may not be sent."""

    cause: Cause
    reason: str
    """deskfleet's own words, with no value of a row or a page."""
    detail: str | None = None
    """It may quote the row or the site."""
    message: str | None = None
    """The site's own error message, in its answer to the write."""


@dataclass(frozen=True)
class WriteStatus:
    """The state of all of a task's writes, by the ledger and one reading of each receipt."""

    checks: tuple[WriteCheck, ...] = ()
    """In the order of the task's writes."""
    failures: Mapping[str, WriteProblem] = field(default_factory=dict)
    """By write: why this run's latest attempt at it failed."""

    @property
    def unknown(self) -> list[WriteCheck]:
        return [check for check in self.checks if check.state == "unknown"]

    @property
    def pending(self) -> list[WriteCheck]:
        """The writes that the task still needs, and that the ledger would let through."""
        return [c for c in self.checks if c.state == "freed" and not c.write.optional]

    @property
    def confirmed(self) -> list[WriteCheck]:
        return [check for check in self.checks if check.state == "confirmed"]

    @property
    def unverified(self) -> list[WriteCheck]:
        """The confirmed writes that no receipt shows now."""
        return [check for check in self.confirmed if check.evidence != "made"]

    @property
    def conflict(self) -> WriteProblem | None:
        """What is wrong with the record of a confirmed write, or of the next pending one."""
        problems = [
            *map(_changed_since_confirmed, self.confirmed),
            *map(conflict_with_target, self.pending[:1]),
        ]
        return next(filter(None, problems), None)

    @property
    def done(self) -> bool:
        """Some writes are confirmed, only optional ones are not, and there is no conflict."""
        return bool(self.confirmed) and not (self.pending or self.unknown or self.conflict)

    @property
    def problem(self) -> WriteProblem | None:
        """After a run: why its writes are not all done."""
        if self.unknown:
            return self._why_unknown(self.unknown[0])
        if self.conflict or not self.pending:
            return self.conflict
        name = self.pending[0].write.name
        never_tried = WriteProblem("write_not_made", f"the write {name} was not made")
        return self.failures.get(name, never_tried)

    def _why_unknown(self, check: WriteCheck) -> WriteProblem:
        name = check.write.name
        if check.evidence == "duplicated":
            # This write may have made the copy, so the cause must not blame the data.
            return replace(_duplicate_records(check), cause="wrong_values")
        if check.evidence == "differs":
            reason = f"the record of the write {name} has other values than the row"
            return WriteProblem("wrong_values", reason, check.detail)
        details = []
        if (failure := self.failures.get(name)) and failure.detail:
            details.append(f"the site said: {failure.detail}")
        if check.detail:
            details.append(f"receipt: {check.detail}")
        reason = f"the write {name} was not confirmed in this run"
        return WriteProblem("write_unknown", reason, "; ".join(details) or None)


async def reconcile_task(task: Task, store: Store, context: CheckContext) -> WriteStatus:
    """Reads each write's receipt before a run. It changes the ledger, so a dry run skips it."""
    by = f"task {task.id}, before its run"
    checks = [
        await reconcile(write, identity_of(write, task), store, context, by, wait=True)
        for write in task.writes
    ]
    return WriteStatus(tuple(checks))


def unknown_writes(task: Task, store: Store, ending_run: str | None = None) -> list[LedgerEntry]:
    """A task's unknown writes, by the ledger alone, so that a killed run can be reported at once.

    Those of `ending_run` are returned as if it had ended, and so are not in flight.
    """
    entries = (
        store.writes.get(identity_of(write, task), is_update=write.effective_kind == "update")
        for write in task.writes
    )
    return [
        replace(entry, run_ended=entry.changed) if entry.run == ending_run else entry
        for entry in entries
        if entry and entry.state == "unknown"
    ]


def conflict_with_target(check: WriteCheck) -> WriteProblem | None:
    """What the receipt shows against sending a write that the ledger would let through."""
    write = check.write
    if check.evidence == "duplicated":
        return _duplicate_records(check)
    if check.evidence == "differs":
        reason = f"the target has a record with the key of the write {write.name}, but other values"
        cure = _DECLARE_UPDATE_CURE if write.kind is None else ""
        return WriteProblem("record_differs", reason, f"{check.detail}. {cure}".strip())
    if check.evidence == "made":  # any other kind than a delete would have been confirmed
        reason = f"the record that the write {write.name} would delete is not there"
        return WriteProblem("record_missing", reason, check.detail)
    if isinstance(check.receipt, DecoyReceipt) and write.effective_kind != "delete":
        reason = f"the receipt of the write {write.name} may show that it is already done"
        return WriteProblem("record_differs", reason, f"{check.detail}. {_DECOY_CURE}")
    is_absent = check.receipt is not None and check.receipt.answer == "absent"
    if is_absent and write.effective_kind == "update" and write.receipt_is_record_page:
        reason = f"the record that the write {write.name} would update is not there"
        return WriteProblem("record_missing", reason, check.detail)
    return None


def unsafe_update(write: Write, task: Task, store: Store, run: str) -> WriteProblem | None:
    """Why a pending update would create a duplicate, or undo a later row. It blocks."""
    if write.effective_kind != "update":
        return None
    as_create = identity_of(write.model_copy(update={"kind": "create"}), task)
    digests = {each.digest for each in as_create.spellings}
    for entry in (each for record in as_create.records for each in store.writes.of_record(record)):
        if entry.digest in digests and entry.state == "confirmed" and entry.phase:
            reason = f"the write {write.name} is an update now, but it created this record"
            return WriteProblem("record_differs", reason, _DECLARE_UPDATE_CURE)
    if row := store.history.later_row(run, as_create):
        reason = f"the write {write.name} would undo a later row's update"
        return WriteProblem("record_differs", reason, f"{row} has changed the same record")
    return None


async def unmet_precondition(write: Write, context: CheckContext) -> WriteProblem | None:
    """Runs the write's `before` check, if it has one, and says why it does not pass."""
    if write.before is None:
        return None
    result = await look_up_record(write.before, context, wait=False)
    cause: Cause
    match result.answer:
        case "present":
            return None
        case "cannot_tell":
            cause = "site_down" if result.site_down else "check_unavailable"
            reason = f"the state before the write {write.name} could not be read"
        case "absent":
            cause = "record_missing"
            reason = f"the record that the write {write.name} needs is not there"
        case _:
            cause = "duplicate_records" if result.answer == "duplicated" else "record_differs"
            reason = f"the record is not as the write {write.name} expects it to be before"
    return WriteProblem(cause, reason, result.detail)


def _duplicate_records(check: WriteCheck) -> WriteProblem:
    reason = f"the target has several records with the key of the write {check.write.name}"
    detail = f"{check.detail}. A person must remove the extra."
    return WriteProblem("duplicate_records", reason, detail)


def _changed_since_confirmed(check: WriteCheck) -> WriteProblem | None:
    """Why a confirmed write no longer proves its task: the record, or the row, has changed.

    An invoice that was confirmed with one amount is no proof for a row with another.
    """
    entry, write = check.entry, check.write
    assert entry, "it is confirmed"
    if check.evidence == "duplicated":
        return _duplicate_records(check)
    if check.evidence == "made" or (write.receipt and not _receipt_contradicts(check, entry)):
        return None
    if write.receipt is None and entry.requires_the_same(check.identity):
        return None
    row_has_changed = entry.has_other_terms(check.identity)
    if entry.reads_cells_otherwise(check.identity):
        reason = f"the write {write.name} was made earlier from these cells, with other `columns`"
    elif row_has_changed or write.receipt is None:
        reason = f"the write {write.name} was made earlier, with other values than the row has now"
    elif entry.seen is None:
        reason = f"a person confirmed the write {write.name}, but its receipt does not show it"
    elif entry.attempt == 0:
        reason = f"the write {write.name} was found done earlier, and its record has changed since"
    else:
        reason = f"the write {write.name} was made, and its record has changed since"
    if row_has_changed and write.kind is None:
        cure = _DECLARE_UPDATE_CURE
    elif check.evidence == "differs":
        cure = _CORRECT_DATA_CURE
    else:
        cure = _SEND_AGAIN_CURE.format(id=entry.id, attempt=entry.attempt)
    found = "the record is there" if write.effective_kind == "delete" else check.detail
    sentences = found and f"{found}.", last_seen_message(entry), cure
    return WriteProblem("record_changed", reason, " ".join(filter(None, sentences)))


def _receipt_contradicts(check: WriteCheck, entry: LedgerEntry) -> bool:
    """Whether the receipt is against a confirmed write, or no longer shows what it once did."""
    if check.evidence != "cannot_tell":
        return True
    return bool(check.receipt and check.receipt.was_read and entry.seen and entry.place)
