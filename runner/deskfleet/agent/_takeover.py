"""A takeover: an operator drives the desktop in the model's place, and then hands it back."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from deskfleet.agent._context import AttemptContext
from deskfleet.agent._executor import ActionExecutor
from deskfleet.agent._limits import RunClock
from deskfleet.agent._observer import ScreenObserver
from deskfleet.agent._result import AbortRun
from deskfleet.errors import EvidenceError
from deskfleet.evidence import Recorder
from deskfleet.evidence.events import TakeoverEvent
from deskfleet.live.takeover_lock import InputRequest, TakeoverLock, TakeoverSession
from deskfleet.providers import ActionResult
from deskfleet.util.aio import first_of

T = TypeVar("T")


class Takeover:
    """Carries out an operator's input. It runs in the loop's task, so the model cannot act or see.

    Nothing that the model proposed, or that a person approved, before a takeover runs after it.
    The log gets its start and its end, and no keystroke, click or frame.
    """

    def __init__(
        self,
        attempt: AttemptContext,
        lock: TakeoverLock,
        executor: ActionExecutor,
        observer: ScreenObserver,
        recorder: Recorder,
        clock: RunClock,
    ) -> None:
        self._attempt = attempt
        self._lock = lock
        self._executor = executor
        self._observer = observer
        self._recorder = recorder
        self._clock = clock
        self.model_unaware = False
        """True from a takeover until the model is told of it. Its turns are dropped meanwhile."""

    async def allow_during(self, model_request: Coroutine[Any, Any, T]) -> T:
        """Awaits a request to the model, and lets an operator take over while it is under way.

        The request is not cancelled: it is paid for, and the conversation's history needs it.
        """
        request = asyncio.create_task(model_request)
        try:
            while not request.done():
                await first_of(_wait_without_cancelling(request), self._lock.wait_claimed())
                await self.yield_to_operator()
            return request.result()
        finally:
            request.cancel()
            await asyncio.gather(request, return_exceptions=True)

    async def yield_to_operator(self) -> bool:
        """Serves an operator who has claimed the desktop, until they hand back. True if one had."""
        if not self._lock.session:
            return False
        with self._clock.paused():
            await self._executor.release_button()
            await self._observer.wait_for_writes()
            if not (session := self._lock.session):  # the claim has lapsed meanwhile
                return False
            session.begun = self.model_unaware = True
            await self._serve(session)
        return True

    async def _serve(self, session: TakeoverSession) -> None:
        """Without a hand-back the lock stays held, so nobody else sees a half-done sign-in."""
        attempt = self._attempt
        event = partial(TakeoverEvent, step=attempt.progress.steps, by=session.by)
        self._recorder.is_private = self._lock.stays_private = attempt.sign_in is not None
        await self._recorder.record_checkpoint(event(phase="began"))
        try:
            await attempt.mark_input_sent()
            await attempt.set_operator(session.by)
            session.ready.set()
            while (request := await self._next_request(session)).inputs is not None:
                request.result.set_result(await self._executor.send_operator_input(request.inputs))
            await self._executor.end_takeover()
        except BaseException:
            with suppress(EvidenceError):
                self._recorder.record(event(phase="abandoned"))
            raise
        self._recorder.record(event(phase="ended"))
        await attempt.set_operator(None)
        self._lock.release()
        request.result.set_result(ActionResult("ok"))

    async def _next_request(self, session: TakeoverSession) -> InputRequest:
        """Only input shows that the operator is there: a forgotten page would watch for ever."""
        seconds = self._lock.idle_timeout
        try:
            async with asyncio.timeout(seconds):
                return await session.next_request()
        except TimeoutError:
            why = f"{session.by} took over and did not hand back (timeouts.takeover is {seconds:g})"
            raise AbortRun("failed", "person_needed", why) from None


async def _wait_without_cancelling(task: asyncio.Task[T]) -> None:
    """Waits for a task. Cancelling the wait leaves the task running."""
    await asyncio.wait([task])
