"""The whole bodies that one task holds in memory."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from http import HTTPStatus

from deskfleet_network.proxy._records import Caps
from deskfleet_network.proxy._stops import Refusal


class Memory:
    def __init__(self, caps: Caps) -> None:
        self.caps = caps
        self.used = 0

    @contextmanager
    def share(self) -> Iterator["Share"]:
        """What one request and its answer hold is given back when the block ends."""
        share = Share(self)
        try:
            yield share
        finally:
            self.used -= share.used


class Share:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.used = 0

    def check_size(self, size: int) -> None:
        if size > (most := self._memory.caps.body_bytes):
            reason = f"a body of more than {most} bytes is too large to inspect"
            raise Refusal(reason, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)

    async def collect(self, parts: AsyncIterator[bytes]) -> bytes:
        """Beyond the total it refuses: bodies that waited for each other might wait for ever."""
        body = bytearray()
        async for part in parts:
            self.check_size(len(body) + len(part))
            if self._memory.used + len(part) > (most := self._memory.caps.held_bytes):
                reason = f"more than {most} bytes are waiting to be inspected"
                raise Refusal(reason, HTTPStatus.TOO_MANY_REQUESTS)
            self._memory.used += len(part)
            self.used += len(part)
            body += part
            await asyncio.sleep(0)  # one read may unpack to very many parts
        return bytes(body)
