"""One task's account: its totals against the caps, and the log of every attempt."""

import asyncio
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cached_property
from http import HTTPStatus

from deskfleet_network.allowlist import Endpoint
from deskfleet_network.proxy._records import Caps, ConnectionEvent, Phase
from deskfleet_network.proxy._stops import Failure, Hangup, Refusal

_LONGEST_TEXT = 512


class Meter:
    def __init__(self, caps: Caps, log: Callable[[ConnectionEvent], None]) -> None:
        self.caps = caps
        self.log = log
        self.ids = itertools.count(1)
        self._connections = self._bytes = self._refusals = 0
        self._by_host: Counter[str] = Counter()

    def charge_connection(self, host: str) -> None:
        """A host that is over its cap uses up nothing that the others need."""
        if self._by_host[host] >= self.caps.per_host:
            raise _used_up(f"{self.caps.per_host} requests to {host}")
        self._connections += 1
        if self._connections > self.caps.connections:
            raise _used_up(f"{self.caps.connections} connections")
        if self._bytes >= self.caps.bytes:
            raise _used_up(f"{self.caps.bytes} bytes")
        self._by_host[host] += 1

    def charge_bytes(self, count: int) -> None:
        self._bytes += count
        if self._bytes > self.caps.bytes:
            raise _used_up(f"{self.caps.bytes} bytes")

    @contextmanager
    def attempt(self) -> Iterator["Attempt"]:
        """Log how the block ends, however it ends."""
        attempt = Attempt(self)
        try:
            yield attempt
        except Refusal as refusal:
            self._refuse(attempt, str(refusal))
            raise
        except Failure as failure:
            self._end(attempt, "failed", str(failure))
            raise
        except BaseException as error:
            if attempt.address:
                self._end(attempt, "closed", str(error) if isinstance(error, Hangup) else "cut off")
            raise
        if attempt.address:
            self._end(attempt, "failed" if attempt.fault else "closed", attempt.fault)

    def _refuse(self, attempt: "Attempt", reason: str) -> None:
        """A refusal costs the guest nothing, so only so many are logged."""
        if attempt.address is None:
            self._refusals += 1
            if self._refusals > self.caps.logged_refusals:
                return
            if self._refusals == self.caps.logged_refusals:
                reason += "; further refusals are not logged"
        self._end(attempt, "refused", reason)

    def _end(self, attempt: "Attempt", phase: Phase, reason: str | None) -> None:
        with suppress(Exception):  # nothing is left to stop, and the log's owner knows its error
            self.log(attempt.event(phase, reason))


class Attempt:
    """One request or TLS tunnel. Its fields are filled in as they become known."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.method = ""
        self.target = Endpoint("", 0)
        self.path: str | None = None
        self.address: Endpoint | None = None
        self.fault: str | None = None
        """Why the server gave no answer, when the guest is given one all the same."""
        self.bad_certificate = False
        self._sent = self._received = 0
        self._idle: asyncio.Timeout | None = None

    @cached_property
    def id(self) -> int:
        return next(self._meter.ids)

    def allow(self, address: Endpoint) -> None:
        self.address = address
        try:
            self._meter.log(self.event("allowed", None))
        except Exception as error:
            reason = "the connection could not be logged"
            raise Failure(reason, HTTPStatus.SERVICE_UNAVAILABLE) from error

    def count(self, *, sent: int = 0, received: int = 0) -> None:
        """Called before the bytes are passed on, so that none goes beyond the cap."""
        self._meter.charge_bytes(sent + received)
        self._sent += sent
        self._received += received
        self.keep_active()

    def heard_only_the_proxy(self) -> None:
        """What was received came from an upstream proxy, and nothing from the server."""
        self._received = 0

    def keep_active(self) -> None:
        if self._idle and not self._idle.expired():
            now = asyncio.get_running_loop().time()
            self._idle.reschedule(now + self._meter.caps.idle_seconds)

    @asynccontextmanager
    async def while_active(self) -> AsyncIterator[None]:
        """End the block when no byte has moved in either direction for too long."""
        seconds = self._meter.caps.idle_seconds
        try:
            async with asyncio.timeout(seconds) as self._idle:
                yield
        except TimeoutError:
            reason = f"nothing was sent or received for {seconds:g} seconds"
            raise Failure(reason, HTTPStatus.GATEWAY_TIMEOUT) from None
        finally:
            self._idle = None

    def event(self, phase: Phase, reason: str | None) -> ConnectionEvent:
        return ConnectionEvent(
            id=self.id,
            phase=phase,
            method=self.method[:_LONGEST_TEXT],
            host=self.target.host,
            port=self.target.port,
            path=self.path and self.path.partition("?")[0][:_LONGEST_TEXT],
            address=str(self.address) if self.address else None,
            reason=reason,
            sent=self._sent,
            received=self._received,
            bad_certificate=self.bad_certificate,
        )


def _used_up(allowance: str) -> Refusal:
    return Refusal(f"this task has used up its {allowance}", HTTPStatus.TOO_MANY_REQUESTS)
