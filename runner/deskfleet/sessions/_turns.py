"""Lets requests go one at a time, for a site that spends a cookie's value when it is used."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from deskfleet_network.proxy import Request

_MAX_TURN_SECONDS = 10
_MAX_LONG_POLLS = 256


class Turns:
    """A lock that nobody keeps for long. A request that overruns is taken for a long poll."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._long_polls: set[tuple[str, str]] = set()

    def is_long_poll(self, request: Request) -> bool:
        """Whether a request to its address has overrun, so that it should not take a turn."""
        return _address_of(request) in self._long_polls

    def note_no_long_poll(self, request: Request) -> None:
        self._long_polls.discard(_address_of(request))

    @asynccontextmanager
    async def take(
        self, request: Request, wait_until_ready: Callable[[], Awaitable[None]]
    ) -> AsyncIterator[None]:
        """The time for which `wait_until_ready` waits does not count against the turn."""
        await self._lock.acquire()
        has_overrun, timer = False, None

        def overrun() -> None:
            nonlocal has_overrun
            has_overrun = True
            self._lock.release()
            if len(self._long_polls) < _MAX_LONG_POLLS:
                self._long_polls.add(_address_of(request))

        try:
            await wait_until_ready()
            timer = asyncio.get_running_loop().call_later(_MAX_TURN_SECONDS, overrun)
            yield
        finally:
            if timer:
                timer.cancel()
            if not has_overrun:
                self._lock.release()


def _address_of(request: Request) -> tuple[str, str]:
    return request.host, request.target.partition("?")[0]
