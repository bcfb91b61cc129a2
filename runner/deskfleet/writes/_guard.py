"""The write guard, which checks a run's requests and inputs and blocks duplicate writes.

The proxy's inspector calls `check_request`, and the action executor calls `check_input`. A
declared write takes these steps:

    match it -> look for a duplicate -> ask for approval -> commit the intent -> send
             -> record the response -> read the receipt
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal

from deskfleet.actions import Action
from deskfleet.checks import CheckContext, site_error_message
from deskfleet.evidence.events import WriteEvent
from deskfleet.manifest import Task, Write
from deskfleet.screen import ScreenContext
from deskfleet.store import LedgerEntry, Store
from deskfleet.writes._decision import Allowed, Approve, Blocked, Fields, Sent
from deskfleet.writes._identity import idempotency_key
from deskfleet.writes._input_matching import InputMatcher
from deskfleet.writes._input_results import InputResults
from deskfleet.writes._learnt import LearntRequirements
from deskfleet.writes._ledger import RunLedger
from deskfleet.writes._matching import WriteMismatch, match_request
from deskfleet.writes._messages import describe_fields, no_answer_page, signed_out_page
from deskfleet.writes._request import ParsedRequest
from deskfleet.writes._responses import ReadPage, classify_response, rejections_on_page
from deskfleet.writes._signed_out import was_refused_as_signed_out
from deskfleet.writes._status import WriteProblem, WriteStatus
from deskfleet.writes._undeclared import UndeclaredRequestRules
from deskfleet_network.proxy import (
    Headers,
    Request,
    RequestNotSent,
    Response,
    ResponseFilter,
    ResponseLost,
    Send,
)

_DENIED_HINT = (
    "which leads to a sign-in although `signed_in` has not failed: check that the account may make "
    "this write, and that `signed_in` asks the same application"
)


_MAY_BE_MENDED = {"wrong_values", "rejected", "write_not_made"}

WriteProgress = Literal["pending", "sent", "failed", "over"]
"""Other input may mend a write that has `failed`. When it is `over`, as in an outage, none will."""


@dataclass(frozen=True)
class DryRunWrite:
    """A write that a dry run blocked, with the fields that it would have sent."""

    name: str
    fields: tuple[tuple[str, str], ...]


async def _do_nothing() -> None:
    return None


class WriteGuard:
    """Checks one run's requests and inputs, and lets each declared write be sent at most once."""

    def __init__(
        self,
        task: Task,
        run: str,
        store: Store,
        context: CheckContext,
        record_event: Callable[[WriteEvent], None],
        approve: Approve,
        *,
        dry_run: bool = False,
        read_page: ReadPage = _do_nothing,
        flush_log: Callable[[], Awaitable[None]] = _do_nothing,
        learnt: LearntRequirements | None = None,
    ) -> None:
        self._learnt = learnt or LearntRequirements()
        self.attempts = 0
        """How many declared writes the guest has tried, whatever became of them."""
        self.sent_fields: dict[str, Fields] = {}
        """By write: the fields of its last attempt that was let through, with secrets scrubbed."""
        self._writes = task.writes
        self._context = context
        self._scrub = context.scrub
        self._dry_run = dry_run
        self._read_page = read_page
        self._ledger = RunLedger(task, run, store, context, record_event, approve, flush_log)
        self._undeclared = UndeclaredRequestRules(task, dry_run=dry_run)
        self._inputs = InputMatcher(task)
        self._input_results = InputResults(self._ledger, context, read_page)
        self._attempt_locks = {write.name: asyncio.Lock() for write in task.writes}
        """Held from the duplicate check to the receipt, and so also during an approval."""
        self._in_flight_locks = {write.name: asyncio.Lock() for write in task.writes}
        """Held only from sending to the receipt."""
        self._active_requests = 0
        self._idle = asyncio.Event()
        self._last_refused_fields: Fields = ()
        self.dry_run_writes: list[DryRunWrite] = []
        self._last_refusal: str | None = None
        self._blocked_login_step: str | None = None

    @property
    def site_message(self) -> str | None:
        """The error message with which the site answered a write that is not done."""
        return next((each.message for each in self._ledger.failures.values() if each.message), None)

    @property
    def progress(self) -> WriteProgress:
        """How far this run has got with its writes, by the ledger. It reads no receipt."""
        causes = {each.cause for each in self._ledger.failures.values()}
        if self.dry_run_writes or causes - _MAY_BE_MENDED:
            return "over"
        if causes:
            return "failed"
        needed = {write.name for write in self._writes if not write.optional}
        return "pending" if needed - self.sent_fields.keys() else "sent"

    @property
    def last_refusal(self) -> str | None:
        """Why the latest undeclared request was blocked, or else the step that stops the login."""
        step = None if self._undeclared.has_logged_in else self._blocked_login_step
        return step or self._last_refusal

    def guards(self, host: str) -> bool:
        """Whether requests to this host must be inspected, so that the guard sees them."""
        return self._undeclared.applies_to(host)

    async def check_request(
        self, request: Request, send: Send, *, has_secret: bool
    ) -> Allowed | Sent | Blocked:
        """Decides on a request from the guest. A declared write is sent from here, with `send`."""
        self._input_results.traffic.on_request(request)
        if not self.guards(request.host):
            return Allowed()
        parsed = ParsedRequest.parse(request)
        if parsed.has_rewrite_header:
            reason = "a header of the request names another address than its own"
            return Blocked("rewritten_url", reason)
        try:
            if write := match_request(parsed, self._writes):
                self._learnt.check(write, parsed)
        except WriteMismatch as mismatch:
            return self._block_mismatch(mismatch)
        if write:
            return await self._attempt(write, parsed, send)
        decision = self._undeclared.check(parsed, has_secret=has_secret)
        if isinstance(decision, Blocked):
            self._last_refusal, self._last_refused_fields = decision.reason, parsed.fields
            if decision.kind == "login_step":
                self._blocked_login_step = decision.reason
        return decision

    def on_response(self, request: Request, status: int, headers: Headers) -> ResponseFilter | None:
        """Is told of each answer. It returns a filter, which changes nothing, to see the body."""
        return self._input_results.traffic.on_response(request, Response(status, headers))

    async def check_input(
        self, action: Action, context: ScreenContext, approve: Approve | None = None
    ) -> Allowed | Blocked:
        """Decides on an input. One that is allowed must be sent, as its intent may be committed.

        `approve` replaces the guard's own callback, so that an approval can be tied to the screen.
        """
        try:
            write = self._inputs.match(action, context)
        except WriteMismatch as mismatch:
            return self._block_mismatch(mismatch)
        if write:
            rejections = await rejections_on_page(write, self._read_page)
            intent = await self._begin(write, tuple(write.key.items()), approve)
            if isinstance(intent, Blocked):
                return self._block(write, intent)
            entry = await self._ledger.record_phase(write, intent, "dispatched")
            self._input_results.add(write, entry, rejections)
        self._inputs.record_sent(action, context, write)
        return Allowed()

    def is_write(self, action: Action, context: ScreenContext) -> bool:
        """Whether the input is certainly a declared write. Nothing is recorded."""
        try:
            return self._inputs.match(action, context) is not None
        except WriteMismatch:
            return False

    def take_notes(self) -> list[str]:
        """The news about writes that the model has not been given yet."""
        return self._ledger.take_notes()

    async def wait_until_idle(self) -> None:
        """Waits until no write is held or in flight, so that the model sees how each one ended."""
        await self._input_results.check()
        while self._active_requests:
            await self._idle.wait()

    async def wait_for_responses(self) -> None:
        """Waits for the responses to the writes that have been sent. It needs no guest."""
        for lock in self._in_flight_locks.values():
            async with lock:
                pass

    async def final_status(self) -> WriteStatus:
        """The status of the task's writes at the end of the run, with each receipt read again."""
        await self.wait_until_idle()
        await self._input_results.note_if_signed_out()  # its answer may have come late
        return WriteStatus() if self._dry_run else await self._ledger.final_status()

    async def dry_run_problem(self) -> WriteProblem | None:
        """Why a dry run did not get as far as stopping a write that a real run would need.

        A write that was never tried is excused after one that was stopped, as it may depend on it.
        """
        stopped, follows_stopped = {each.name for each in self.dry_run_writes}, False
        for write in self._writes:
            failure = self._ledger.failures.get(write.name)
            if write.name in stopped:
                follows_stopped = True
            elif write.optional or (follows_stopped and not failure):
                continue
            elif not await self._ledger.is_already_made(write):
                names = describe_fields(self._last_refused_fields)
                detail = f"the last refused request has the fields {names}" if names else None
                reason = f"the write {write.name} was not made"
                return failure or WriteProblem("write_not_made", reason, detail)
        return None

    async def _attempt(self, write: Write, parsed: ParsedRequest, send: Send) -> Sent | Blocked:
        if self._undeclared.is_read_only(parsed.request):
            reason = f"the write {write.name} was not sent, since its host is read-only"
            return self._block(write, Blocked("read_only", reason))
        async with self._one_attempt_at_a_time(write):
            intent = await self._begin(write, parsed.fields)
            if isinstance(intent, Blocked):
                blocked = self._block(write, intent)
                return Sent(signed_out_page()) if blocked.kind == "signed_out" else blocked
            async with self._in_flight_locks[write.name]:
                return Sent(await self._send(write, intent, parsed.request, send))

    @asynccontextmanager
    async def _one_attempt_at_a_time(self, write: Write) -> AsyncIterator[None]:
        """The second request of a double click waits, and is told how the first one ended."""
        self._active_requests += 1
        self._idle.clear()
        try:
            async with self._attempt_locks[write.name]:
                yield
        finally:
            self._active_requests -= 1
            if not self._active_requests:
                self._idle.set()

    async def _begin(
        self, write: Write, fields: Fields, approve: Approve | None = None
    ) -> LedgerEntry | Blocked:
        """Commits the write's intent. A dry run notes its fields instead, and blocks it."""
        scrubbed = tuple((self._scrub(name), self._scrub(value)) for name, value in fields)
        self.attempts += 1
        if not self._dry_run:
            intent = await self._ledger.begin(write, scrubbed, approve)
            if not isinstance(intent, Blocked):
                self.sent_fields[write.name] = scrubbed
            return intent
        if (noted := DryRunWrite(write.name, scrubbed)) not in self.dry_run_writes:
            self.dry_run_writes.append(noted)
        self._ledger.log_dry_run(write)
        reason = f"this is a dry run, so the write {write.name} was noted and not sent"
        return Blocked("dry_run", reason)

    async def _send(
        self, write: Write, entry: LedgerEntry, request: Request, send: Send
    ) -> Response:
        """Sends a write whose intent is committed, records the result and reads the receipt."""
        ledger, context = self._ledger, self._context
        if write.idempotency_key:
            request = request.with_header("Idempotency-Key", idempotency_key(entry))
        try:
            response = await send(request)
        except RequestNotSent as error:
            ledger.note_failure(write, "not_sent", str(error))
            entry = await ledger.record_phase(write, entry, "not_sent")
            return no_answer_page(await ledger.conclude(write, entry))
        except ResponseLost:
            entry = await ledger.record_phase(write, entry, "lost")
            return no_answer_page(await ledger.conclude(write, entry, wait=True))
        except BaseException:
            await ledger.record_phase(write, entry, "lost")
            raise
        phase = await asyncio.to_thread(classify_response, write, response)
        # A site may commit and then redirect to its login page, so the record gets time to appear.
        is_redirect = phase == "turned_away" and response.status < 400
        if is_redirect and context.login:
            phase = "signed_out"
        entry = await ledger.record_phase(write, entry, phase, response.status)
        if phase == "response" and await was_refused_as_signed_out(request, response, context):
            phase = "signed_out"
            entry = await ledger.record_phase(write, entry, phase)
        entry = await ledger.conclude(
            write, entry, wait=phase == "lost" or is_redirect, allow_late_commit=is_redirect
        )
        if entry.state != "confirmed":
            error_text = await asyncio.to_thread(
                site_error_message, response, write.rejected, self._scrub
            )
            status = None if error_text and phase == "rejected" else f"status {response.status}"
            is_denied = (
                is_redirect and context.login and not await context.login.has_surely_expired()
            )
            details = status, error_text, _DENIED_HINT if is_denied else None
            ledger.note_failure(write, phase, ", ".join(filter(None, details)), error_text)
        return response

    def _block_mismatch(self, mismatch: WriteMismatch) -> Blocked:
        write = mismatch.write
        self.attempts += 1
        reason = f"the write {write.name} was stopped, since it was not as declared"
        detail = " ".join(filter(None, (f"{mismatch.problem}.", mismatch.hint)))
        if mismatch.fields:
            detail = f"the request has the fields {describe_fields(mismatch.fields)}, and {detail}"
        self._ledger.failures.setdefault(write.name, WriteProblem("wrong_values", reason, detail))
        return self._block(write, Blocked("mismatch", str(mismatch)), mismatch.hint)

    def _block(self, write: Write, blocked: Blocked, hint: str | None = None) -> Blocked:
        """Logs that a write was blocked, and tells the model. Only the model gets `hint`."""
        if blocked.kind == "mismatch" or not self._dry_run:
            self._ledger.log_blocked(write, blocked)
        self._ledger.add_note(" ".join(filter(None, (f"Stopped: {blocked.reason}.", hint))))
        return blocked
