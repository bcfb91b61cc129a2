"""Limits on requests that carry rows: their size, their rate, and how many are handled at once."""

import asyncio
import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from starlette.requests import ClientDisconnect, Request

from deskfleet.console._errors import ApiError

MAX_FILE_BYTES = 16 * 2**20
MAX_POSTED_BYTES = 4 * 2**20
MAX_REQUESTS_PER_MINUTE = 120
_MAX_OTHER_BYTES = 256 * 2**10
_MAX_AT_ONCE = 16
_READ_SECONDS = 300
_LARGE_BODIES = {
    re.compile(r"/api/v1/(jobs/[^/]+/uploads|batches/[^/]+/corrections/file)"): MAX_FILE_BYTES,
    re.compile(r"/api/v1/jobs/[^/]+/batches"): MAX_POSTED_BYTES,
}
"""Their routes read the body themselves, which is then after the token has been checked."""


def max_body_bytes(path: str) -> int:
    limits = (limit for pattern, limit in _LARGE_BODIES.items() if pattern.fullmatch(path))
    return next(limits, _MAX_OTHER_BYTES)


async def read_body(request: Request) -> bytes:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        cure = "Send the bytes themselves as the body, as `curl --data-binary @FILE` does."
        raise ApiError("input", "The body is a multipart form.", cure)
    try:
        async with asyncio.timeout(_READ_SECONDS):
            return await request.body()
    except (ClientDisconnect, TimeoutError):
        raise ApiError("input", "The body did not arrive whole.", "Send it again.") from None


class RateLimits:
    """Each token's recent and unfinished requests. Only the event loop uses it."""

    def __init__(self) -> None:
        self._recent: defaultdict[str, deque[float]] = defaultdict(deque)
        self._unfinished: Counter[str] = Counter()

    @contextmanager
    def admit(self, name: str) -> Iterator[None]:
        """Counts a request for the length of the block, or refuses it as `busy`."""
        now, recent = monotonic(), self._recent[name]
        while recent and recent[0] <= now - 60:
            recent.popleft()
        cure = "Wait as long as Retry-After says, and send more rows in each request."
        if len(recent) >= MAX_REQUESTS_PER_MINUTE:
            cause = f"{name} has sent rows {MAX_REQUESTS_PER_MINUTE} times in a minute."
            raise ApiError("busy", cause, cure, retry_after=math.ceil(recent[0] + 60 - now))
        if self._unfinished[name] >= _MAX_AT_ONCE:
            cause = f"{name} has {_MAX_AT_ONCE} requests with rows under way."
            raise ApiError("busy", cause, cure, retry_after=1)
        recent.append(now)
        self._unfinished[name] += 1
        try:
            yield
        finally:
            self._unfinished[name] -= 1
