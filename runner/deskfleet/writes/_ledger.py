"""One run's operations on the write ledger. This is where a duplicate write is stopped.

A duplicate is looked for twice: `_check_sendable` reads the ledger and the receipt, and the
transaction in `_commit_intent` lets only one of two racing runs through.

The receipt is read before each attempt at a write, after its response, and when the run ends.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import replace

from deskfleet.checks import CheckContext, look_up_record, uses_session
from deskfleet.evidence import events
from deskfleet.manifest import Task, Write
from deskfleet.status import Cause
from deskfleet.store import LedgerEntry, RunFenced, Store, WritePhase
from deskfleet.util.aio import finish_in_thread
from deskfleet.writes._decision import Allowed, Approve, Blocked, Fields
from deskfleet.writes._identity import identity_of, record_digest
from deskfleet.writes._messages import duplicate_message, status_message
from deskfleet.writes._receipts import WriteCheck, reconcile
from deskfleet.writes._status import (
    WriteProblem,
    WriteStatus,
    conflict_with_target,
    unmet_precondition,
)
from deskfleet.writes._stored_check import serialize_check

_ONE_TIME_FIELD = re.compile("csrf|xsrf|token|nonce|viewstate|eventvalidation", re.IGNORECASE)
"""Fields that change each time a form is shown, and so do not make it a new request to approve."""
_FAILURE_BY_PHASE: dict[WritePhase, tuple[Cause, str]] = {
    "rejected": ("rejected", "the site rejected the write {}"),
    "turned_away": (
        "turned_away",
        "the site turned the write {} away, as signed out or too frequent",
    ),
    "signed_out": ("session_expired", "the login's session ended at the write {}"),
    "not_sent": ("site_down", "the write {} could not reach the site"),
}
_OTHER_FAILURE: tuple[Cause, str] = "write_not_made", "the write {} was sent, and did not happen"


class RunLedger:
    """Records one run's writes in the ledger and the audit log, and keeps notes for the model."""

    def __init__(
        self,
        task: Task,
        run: str,
        store: Store,
        context: CheckContext,
        record_event: Callable[[events.WriteEvent], None],
        approve: Approve,
        flush_log: Callable[[], Awaitable[None]],
    ) -> None:
        self._task = task
        self._run = run
        self._store = store
        self._context = context
        self._record_event = record_event
        self._approve = approve
        self._flush_log = flush_log
        self._approval_lock = asyncio.Lock()
        self._declined: dict[Hashable, Blocked] = {}
        self._notes: dict[str, None] = {}
        """An ordered set."""
        self._last_conclusive: dict[str, WriteCheck] = {}
        """By write: the latest check whose receipt told something."""
        self.failures: dict[str, WriteProblem] = {}
        """By write: why the latest attempt at it failed."""

    async def begin(
        self, write: Write, fields: Fields, approve: Approve | None = None
    ) -> LedgerEntry | Blocked:
        """Commits the intent to send a write. It may be sent only if this returns its entry.

        `approve` replaces the usual callback, and must remember its own refusals.
        """
        decision = await self._check_sendable(write)
        if isinstance(decision, Allowed) and write.approval == "required":
            decision = await self._request_approval(write, fields, approve)
            if isinstance(decision, Allowed):
                decision = await self._check_sendable(write)  # a person may take hours
        if isinstance(decision, Blocked):
            return decision
        entry = await self._commit_intent(write)
        if isinstance(entry, Blocked):
            return entry
        self.failures.pop(write.name, None)
        try:
            self._record_event(replace(_event(write, "intent"), id=entry.id))
            await self._flush_log()
        except BaseException:
            await finish_in_thread(self._store_phase, entry, "not_sent")
            raise
        return entry

    async def record_phase(
        self, write: Write, entry: LedgerEntry, phase: WritePhase, status: int | None = None
    ) -> LedgerEntry:
        """Records what became of an attempt. The ledger is updated even under cancellation."""
        updated = await finish_in_thread(self._store_phase, entry, phase, status)
        if status and phase != "lost":
            event = _event(write, "response")
            self._record_event(replace(event, status=status, rejected=phase != "response"))
        elif phase != "dispatched":
            self._record_event(_event(write, "turned_away" if phase == "signed_out" else phase))
        if updated.state == "freed":
            self._record_event(_event(write, "freed"))
        return updated

    async def conclude(
        self,
        write: Write,
        entry: LedgerEntry,
        *,
        wait: bool = False,
        allow_late_commit: bool = False,
    ) -> LedgerEntry:
        """Reads the receipt of an attempt that is still unknown, and tells the model the result."""
        if entry.state == "unknown":
            check = await self._check_receipt(write, wait=wait, allow_late_commit=allow_late_commit)
            entry = check.entry or entry
        self.add_note(status_message(entry))
        return entry

    async def final_status(self) -> WriteStatus:
        """Reads every receipt again. Where one cannot tell, this run's last reading stands.

        If a receipt needs a session, this may be the last chance to see a late commit.
        """
        checks = []
        for write in self._task.writes:
            is_last_chance = uses_session(write.receipt)
            check = await self._check_receipt(write, wait=True, allow_late_commit=is_last_chance)
            last = self._last_conclusive.get(write.name)
            if last and _is_unchanged(last.entry, check.entry):
                check = replace(check, receipt=last.receipt)
            checks.append(check)
        return WriteStatus(tuple(checks), dict(self.failures))

    async def is_already_made(self, write: Write) -> bool:
        """Whether the ledger or the receipt shows the write. It changes nothing, for a dry run."""
        identity, is_update = identity_of(write, self._task), write.effective_kind == "update"
        entry = await asyncio.to_thread(self._store.writes.get, identity, is_update=is_update)
        if entry and entry.state == "confirmed":
            return True
        if write.receipt is None or write.effective_kind == "delete":  # its key may be a typo
            return False
        return (await look_up_record(write.receipt, self._context, wait=False)).answer == "present"

    def note_failure(
        self, write: Write, phase: WritePhase, detail: str | None = None, message: str | None = None
    ) -> None:
        """Keeps what the site said, for the result of a run that ends without the write."""
        cause, reason = _FAILURE_BY_PHASE.get(phase, _OTHER_FAILURE)
        self.failures[write.name] = WriteProblem(cause, reason.format(write.name), detail, message)

    def log_blocked(self, write: Write, blocked: Blocked) -> None:
        event, is_duplicate = _event(write, "stopped"), blocked.kind == "duplicate"
        self._record_event(replace(event, reason=blocked.reason, duplicate=is_duplicate))

    def log_dry_run(self, write: Write) -> None:
        self._record_event(_event(write, "dry_run"))

    def add_note(self, note: str) -> None:
        """Queues a sentence for the model. One that is repeated moves to the end."""
        self._notes.pop(note, None)
        self._notes[note] = None

    def take_notes(self) -> list[str]:
        notes, self._notes = list(self._notes), {}
        return notes

    async def _check_sendable(self, write: Write) -> Allowed | Blocked:
        """Blocks a duplicate, and a write whose record is not in the state that it needs."""
        check = await self._check_receipt(write)
        if check.entry and check.entry.state != "freed":
            return Blocked("duplicate", duplicate_message(check.entry))
        problem = conflict_with_target(check) or await unmet_precondition(write, self._context)
        if await self._is_signed_out(write):
            reason = f"the write {write.name} was not sent, since the login's session has ended"
            self.failures[write.name] = WriteProblem("session_expired", reason)
            return Blocked("signed_out", reason)
        if problem:
            self.failures[write.name] = problem
            reason = f"the write {write.name} was not sent, since {problem.reason}"
            return Blocked("conflict", reason)
        return Allowed()

    async def _is_signed_out(self, write: Write) -> bool:
        """Probes the session, unless reading the receipt has just shown it to be alive."""
        login = self._context.login
        if not login or (uses_session(write.receipt) and not login.seems_expired):
            return False
        return await login.has_surely_expired()

    async def _check_receipt(
        self, write: Write, *, wait: bool = False, allow_late_commit: bool = False
    ) -> WriteCheck:
        """Reconciles a write, and logs its new state if the receipt has confirmed or freed it."""
        grace = self._context.late_commit if allow_late_commit else 0
        identity = identity_of(write, self._task)
        check = await reconcile(
            write, identity, self._store, self._context, self._run, wait=wait, grace=grace
        )
        previous_state = check.previous.state if check.previous else "freed"
        if check.entry and check.entry.state != "unknown" and check.entry.state != previous_state:
            self._record_event(_event(write, check.entry.state))
        if check.evidence != "cannot_tell":
            self._last_conclusive[write.name] = check
        return check

    async def _request_approval(
        self, write: Write, fields: Fields, approve: Approve | None
    ) -> Allowed | Blocked:
        decision = await (approve(write.name, fields) if approve else self._ask_once(write, fields))
        if isinstance(decision, Allowed) or decision.kind != "declined":
            return decision
        self.add_note(decision.reason)  # the approver's own words go to the model alone
        reason = f"the write {write.name} was not sent, since it was not approved"
        self.failures[write.name] = WriteProblem("declined", reason)
        return Blocked("declined", reason)

    async def _ask_once(self, write: Write, fields: Fields) -> Allowed | Blocked:
        """Asks the approver, unless they have declined the same fields in this run."""
        stable_fields = frozenset(pair for pair in fields if not _ONE_TIME_FIELD.search(pair[0]))
        question = write.name, stable_fields
        async with self._approval_lock:
            if question in self._declined:
                return self._declined[question]
            target = f"{write.match.method} {write.match.url}" if write.match.url else "input"
            decision = await self._approve(f"{write.name} ({target})", fields)
            if isinstance(decision, Blocked) and decision.kind == "declined":
                self._declined[question] = decision
            return decision

    async def _commit_intent(self, write: Write) -> LedgerEntry | Blocked:
        commit = asyncio.create_task(asyncio.to_thread(self._store_intent, write))
        try:
            entry = await asyncio.shield(commit)
        except RunFenced:
            reason = f"the write {write.name} was not sent, since this run is over"
            return Blocked("run_ended", reason)
        except asyncio.CancelledError:  # the thread commits regardless, so undo it
            with suppress(RunFenced):
                if unsent := await commit:
                    await finish_in_thread(self._store_phase, unsent, "not_sent")
            raise
        if entry is None:
            reason = f"another run has just made the write {write.name}; it is not repeated"
            return Blocked("duplicate", reason)
        return entry

    def _store_intent(self, write: Write) -> LedgerEntry | None:
        return self._store.writes.intend(
            identity_of(write, self._task),
            self._run,
            is_update=write.effective_kind == "update",
            key=dict(write.key),
            lookup=serialize_check(write, self._task) if write.receipt else None,
        )

    def _store_phase(
        self, entry: LedgerEntry, phase: WritePhase, status: int | None = None
    ) -> LedgerEntry:
        ledger = self._store.writes
        updated = ledger.advance(entry, phase, self._run, f"status {status}" if status else None)
        if updated.phase == "not_sent" and updated.state == "unknown":
            return ledger.free(updated, self._run, "nothing was sent")
        return updated


def _event(write: Write, phase: events.WriteEventPhase) -> events.WriteEvent:
    """An audit event about a write. It holds a digest of the key, and not the key's values."""
    return events.WriteEvent(name=write.name, phase=phase, digest=record_digest(write))


def _is_unchanged(earlier: LedgerEntry | None, later: LedgerEntry | None) -> bool:
    """Whether two readings of an entry are of the same attempt, in the same state."""
    if earlier is None or later is None:
        return False
    return (earlier.state, earlier.attempt) == (later.state, later.attempt)
