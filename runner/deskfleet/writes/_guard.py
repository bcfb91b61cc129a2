"""Stands between one run and its targets: at the proxy for requests, at the hands for input."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from deskfleet.actions import Action
from deskfleet.manifest import Task, Write
from deskfleet.outcomes import Surroundings, is_rejection
from deskfleet.screen import Context
from deskfleet.store import Entry, Phase, Store
from deskfleet.writes._clerk import Approve, Barred, Clerk, Duplicate, Fields, Stopped
from deskfleet.writes._identity import idempotency_key
from deskfleet.writes._inputs import InputWatch
from deskfleet.writes._matching import Misfit, write_of
from deskfleet.writes._reading import Reading
from deskfleet.writes._standing import Standing, read_standing
from deskfleet.writes._unsafe import UnsafeRules
from deskfleet.writes._words import no_answer
from deskfleet_network.proxy import Lost, NotSent, Refusal, Request, Response, Send

_GATEWAY_FAILURES = (502, 504)
"""Somebody else's proxy has lost the response."""


class WriteGuard:
    def __init__(
        self,
        task: Task,
        run: str,
        store: Store,
        around: Surroundings,
        note: Callable[..., None],
        approve: Approve,
        dry_run: bool = False,
    ) -> None:
        self._task = task
        self._store = store
        self._around = around
        self._dry_run = dry_run
        self._clerk = Clerk(task, run, store, around, note, approve)
        self._unsafe = UnsafeRules(task, dry_run=dry_run)
        self._inputs = InputWatch(task)
        self._turns = {write.name: asyncio.Lock() for write in task.writes}
        self._busy = 0
        self._idle = asyncio.Event()
        self._dispatched: list[tuple[Write, Entry]] = []
        self.hosts = self._unsafe.hosts
        """The guarded hosts that have a name. `guards` also knows wildcards and dry runs."""
        self.stopped: list[Stopped] = []

    def guards(self, host: str) -> bool:
        return self._unsafe.guards(host)

    def take_notes(self) -> list[str]:
        return self._clerk.take_notes()

    async def judge(self, request: Request, send: Send, *, carries_secret: bool) -> Response | None:
        """The answer to a declared write; None for a request that may pass. Raises Refusal."""
        if not self.guards(request.host):
            return None
        reading = Reading.of(request)
        if reading.rewrites_its_address:
            raise Refusal("a header of the request names another address than its own")
        try:
            write = write_of(reading, self._task.writes)
        except Misfit as misfit:
            raise Refusal(self._stop(misfit.write, misfit)) from None
        if write is None:
            if objection := self._unsafe.objection(reading, carries_secret=carries_secret):
                raise Refusal(objection)
            return None
        try:
            if self._unsafe.is_read_only(request):
                raise Barred(f"the write {write.name} was not sent, since its host is read-only")
            async with self._turn(write):
                entry = await self._admit(write, reading.fields)
                return await self._exchange(write, entry, request, send)
        except Barred as barred:
            raise Refusal(self._stop(write, barred)) from None

    def is_write(self, action: Action, context: Context) -> bool:
        try:
            return self._inputs.write_of(action, context) is not None
        except Misfit:
            return False

    async def before_input(
        self, action: Action, context: Context, approve: Approve | None = None
    ) -> str | None:
        """Why the input may not go. After None it must, since its intent may be on record."""
        try:
            write = self._inputs.write_of(action, context)
        except Misfit as misfit:
            return f"Refused: {self._stop(misfit.write, misfit)}."
        if write:
            try:
                entry = await self._admit(write, tuple(write.key.items()), approve)
            except Barred as barred:
                return f"Refused: {self._stop(write, barred)}."
            self._dispatched.append((write, self._clerk.record(write, entry, "dispatched")))
        self._inputs.sent(action, context, write)
        return None

    async def idle(self) -> None:
        """Returns when no write is held or in flight, so that the model sees how it ended."""
        while self._dispatched:
            await self._clerk.follow_up(*self._dispatched.pop())
        while self._busy:
            await self._idle.wait()

    async def settle(self) -> Standing:
        await self.idle()
        for write in () if self._dry_run else self._task.writes:
            await self._clerk.look(write, wait=True)
        return await read_standing(self._task, self._store, self._around)

    @asynccontextmanager
    async def _turn(self, write: Write) -> AsyncIterator[None]:
        """The second request of a double click waits, and is told how the first one ended."""
        self._busy += 1
        self._idle.clear()
        try:
            async with self._turns[write.name]:
                yield
        finally:
            self._busy -= 1
            if not self._busy:
                self._idle.set()

    async def _admit(self, write: Write, fields: Fields, approve: Approve | None = None) -> Entry:
        scrub = self._around.vault.scrub
        shown = tuple((scrub(name), scrub(value)) for name, value in fields)
        if not self._dry_run:
            return await self._clerk.admit(write, shown, approve)
        if (stopped := Stopped(write.name, shown)) not in self.stopped:
            self.stopped.append(stopped)
        self._clerk.log(write, "dry_run")
        raise Barred(f"this is a dry run, so the write {write.name} was noted and not sent")

    async def _exchange(self, write: Write, entry: Entry, request: Request, send: Send) -> Response:
        clerk = self._clerk
        if write.idempotency_key:
            request = request.with_header("Idempotency-Key", idempotency_key(write))
        try:
            response = await send(request)
        except NotSent:
            return no_answer(await clerk.follow_up(write, clerk.record(write, entry, "not_sent")))
        except Lost:
            entry = clerk.record(write, entry, "lost")
            return no_answer(await clerk.follow_up(write, entry, wait=True))
        except BaseException:
            clerk.record(write, entry, "lost")
            raise
        phase = await asyncio.to_thread(_phase_of, write, response)
        entry = clerk.record(write, entry, phase, response.status)
        await clerk.follow_up(write, entry, wait=phase == "lost")
        return response

    def _stop(self, write: Write, why: Misfit | Barred) -> str:
        if not (self._dry_run and isinstance(why, Barred)):
            self._clerk.log(write, "stopped", reason=str(why), duplicate=isinstance(why, Duplicate))
        hint = f" {why.hint}" if isinstance(why, Misfit) and why.hint else ""
        self._clerk.tell(f"Stopped: {why}.{hint}")
        return str(why)


def _phase_of(write: Write, response: Response) -> Phase:
    if write.rejected and is_rejection(write.rejected, response):
        return "rejected"
    lost = response.maybe_from_proxy or response.status in _GATEWAY_FAILURES
    return "lost" if lost else "response"
