"""The one retry layer. It repeats a request to a model, which can never repeat an action.

It keeps no clock of its own: the run's deadline and the kill switch cancel it wherever it waits.
"""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import TypeVar

from deskfleet.errors import ProviderError
from deskfleet.providers._throttle import Throttle

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0


class Transient(ProviderError):
    """The same request may succeed later: a lost connection, a timeout, a fault at the vendor."""

    def __init__(
        self, cause: str, cure: str | None = None, *, retry_after: float | None = None
    ) -> None:
        super().__init__(cause, cure)
        self.retry_after = retry_after


class RateLimited(Transient):
    """The account or the vendor is at capacity, so every run that uses it must slow down."""


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks for, in any of the three ways to say it."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0, seconds)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


async def _unheard(fault: Transient, seconds: float) -> None:
    """For a caller that does not show or record waits."""


@dataclass(frozen=True)
class Retrier:
    retries: int = 5
    """For faults. A rate limit is waited out for as long as the run lasts."""
    throttle: Throttle = field(default_factory=Throttle)
    on_wait: Callable[[Transient, float], Awaitable[None]] = _unheard
    each_try: Callable[[], AbstractContextManager[None]] = nullcontext
    """Entered just before each request is sent, after any wait."""

    async def send(self, request: Callable[[], Awaitable[T]]) -> T:
        faults = limits = 0
        while True:
            try:
                async with self.throttle.turn():
                    with self.each_try():
                        return await request()
            except RateLimited as limit:
                limits += 1
                seconds = _pause(limit, limits)
                self.throttle.back_off(seconds)
                await self.on_wait(limit, seconds)
            except Transient as fault:
                faults += 1
                if faults > self.retries:
                    raise ProviderError(
                        f"{fault.cause} Tried {faults} times.", fault.cure
                    ) from None
                seconds = _pause(fault, faults)
                await self.on_wait(fault, seconds)
                await asyncio.sleep(seconds)


def _pause(fault: Transient, count: int) -> float:
    """Never less than was asked for. The jitter keeps many runs from coming back at once."""
    if fault.retry_after:
        return fault.retry_after
    return min(_FIRST_PAUSE * 2.0 ** min(count - 1, 10), _LONGEST_PAUSE) * random.uniform(0.75, 1)
