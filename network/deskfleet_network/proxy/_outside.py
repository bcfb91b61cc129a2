"""The only code that touches the host's network."""

import asyncio
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from deskfleet_network.allowlist import Address, Endpoint, parse_address
from deskfleet_network.proxy._stops import Failure

Resolver = Callable[[str], Awaitable[Sequence[str]]]
"""From a name to its addresses. Raises OSError."""
Dialer = Callable[[str, int], Awaitable[socket.socket]]
"""From an address and a port to a connected socket. Raises OSError."""

# Slow look-ups must not take the threads that the runner needs, nor one task take them all.
_LOOKUP_THREADS = ThreadPoolExecutor(32, thread_name_prefix="lookup")
_LOOKUPS_PER_TASK = 4


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().run_in_executor(
        _LOOKUP_THREADS, socket.getaddrinfo, host, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    return [str(sockaddr[0]) for *_, sockaddr in found]


async def system_dialer(address: str, port: int) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        sock.setblocking(False)
        await asyncio.get_running_loop().sock_connect(sock, (address, port))
    except BaseException:
        sock.close()
        raise
    return sock


class Outside:
    def __init__(self, resolver: Resolver, dialer: Dialer, seconds: float) -> None:
        self._resolver = resolver
        self._dialer = dialer
        self._seconds = seconds
        self._known: dict[str, list[Address]] = {}
        self._asking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._lookups = asyncio.Semaphore(_LOOKUPS_PER_TASK)

    async def resolve(self, host: str) -> list[Address]:
        """A name keeps its first answer for the whole task, so it cannot be rebound."""
        if (literal := parse_address(host)) is not None:
            return [literal]
        try:
            async with asyncio.timeout(self._seconds), self._asking[host]:
                if host not in self._known:
                    async with self._lookups:
                        self._known[host] = _addresses(await self._resolver(host))
        except OSError:
            raise Failure(f"the name {host} could not be resolved") from None
        return self._known[host]

    async def dial(self, address: Endpoint) -> socket.socket:
        async with asyncio.timeout(self._seconds):
            return await self._dialer(*address)


def _addresses(answers: Sequence[str]) -> list[Address]:
    """An answer that is not plainly an address, such as one with a zone, is dropped."""
    found = []
    for answer in answers:
        with suppress(ValueError):
            found.append(parse_address(answer))
    return [address for address in dict.fromkeys(found) if address is not None]
