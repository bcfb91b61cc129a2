"""The lock that gives one operator at a time exclusive control of a run's desktop."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from deskfleet.actions import Input
from deskfleet.live.protocol import Refused
from deskfleet.providers import ActionResult


class Preempted(Exception):
    """An operator has claimed the desktop, so what was under way for the model is given up."""


@dataclass(frozen=True)
class InputRequest:
    """Input from the operator, queued for the run's loop to send."""

    inputs: Sequence[Input] | None = field(repr=False)
    """None hands the desktop back."""
    result: asyncio.Future[ActionResult] = field(default_factory=asyncio.Future)


@dataclass
class TakeoverSession:
    """One operator's takeover, from their claim until they hand back."""

    by: str
    begun: bool = False
    """The loop has stopped for them, so the claim can no longer lapse."""
    handing_back: bool = False
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the takeover is on record, and input is accepted."""
    requests: asyncio.Queue[InputRequest] = field(default_factory=asyncio.Queue)
    idle_since: float = field(default_factory=time.monotonic)

    async def next_request(self) -> InputRequest:
        self.idle_since = time.monotonic()
        return await self.requests.get()


class TakeoverLock:
    """The lock that gives one operator the desktop, shared by the control server and the loop.

    An operator only queues input here. The loop sends it, so input keeps its one path to the guest.
    """

    def __init__(self, idle_timeout: float) -> None:
        self.idle_timeout = idle_timeout
        """Seconds without input from the operator, after which the run fails."""
        self.session: TakeoverSession | None = None
        self.ever_claimed = False
        self.stays_private = False
        """Whether watchers see nothing even after the hand-back, as in a login's run."""
        self._claimed = asyncio.Event()

    @property
    def operator(self) -> str | None:
        """The operator whose takeover has begun."""
        return self.session.by if self.session and self.session.begun else None

    @property
    def seconds_left(self) -> float:
        """Until the run fails for lack of input from the operator."""
        idle = time.monotonic() - self.session.idle_since if self.session else 0
        return max(0, self.idle_timeout - idle)

    # For the run's loop

    def raise_if_claimed(self) -> None:
        if self.session:
            raise Preempted(f"{self.session.by} took over")

    async def wait_claimed(self) -> None:
        await self._claimed.wait()

    def release(self) -> None:
        self.session = None
        self._claimed.clear()

    # For the control server. Each raises Refused.

    async def claim(self, by: str, timeout: float) -> None:
        """Returns once `by` drives. An input or a declared write that is under way ends first.

        A claim that is not met in time lapses, so that no desktop waits for someone who gave up.
        """
        session = self.session = self.session or TakeoverSession(by)
        if session.by != by or session.handing_back:
            raise Refused(f"{session.by} has this desktop.", self._cure(by))
        self.ever_claimed = True
        self._claimed.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(session.ready.wait(), timeout)
        if not session.begun:
            if self.session is session:
                self.release()
            busy = f"An action or a write was still under way after {timeout:g} s."
            raise Refused(busy, "Try again, or kill the run.")

    async def send(self, by: str, inputs: Sequence[Input]) -> None:
        await self._submit(by, InputRequest(inputs))

    async def hand_back(self, by: str) -> None:
        await self._submit(by, InputRequest(None))

    async def _submit(self, by: str, request: InputRequest) -> None:
        session = self.session
        if not session or self.operator != by or session.handing_back:
            raise Refused(f"{by} does not have this desktop.", self._cure(by))
        session.handing_back = request.inputs is None
        session.requests.put_nowait(request)
        if (result := await asyncio.shield(request.result)).is_error:
            raise Refused(result.message)

    def _cure(self, by: str) -> str:
        """Nobody can take the desktop from its operator: they would see a half-done sign-in."""
        if not self.session or self.session.by == by:
            return "Try again in a moment." if self.session else "Take it over first."
        return (
            f"Only {self.session.by} can hand it back. If they cannot, kill the run, or it fails "
            f"after {self.seconds_left:.0f} s more without their input (timeouts.takeover)."
        )
