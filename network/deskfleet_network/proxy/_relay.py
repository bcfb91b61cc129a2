"""Moving bytes both ways at once."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from deskfleet_network.allowlist import Endpoint
from deskfleet_network.proxy._gate import Gate
from deskfleet_network.proxy._meter import Attempt
from deskfleet_network.proxy._peers import Guest, Peer, Server
from deskfleet_network.proxy._stops import Failure

Flow = Coroutine[Any, Any, None]


@asynccontextmanager
async def connected(gate: Gate, attempt: Attempt, cleared: list[Endpoint]) -> AsyncIterator[Server]:
    """A new connection for this attempt alone, closed when the block ends or falls idle."""
    with await gate.dial(attempt, cleared) as sock:
        async with attempt.while_active():
            yield Server(sock, gate.meter.caps.head_bytes, attempt)


async def duplex(up: Flow, down: Flow) -> None:
    """Run both until the server's side is done, or either of them raises."""
    sending, receiving = flows = asyncio.create_task(up), asyncio.create_task(down)
    try:
        await asyncio.wait(flows, return_when=asyncio.FIRST_COMPLETED)
        if sending.done():
            sending.result()
        await receiving
    finally:
        for flow in flows:
            flow.cancel()
        await asyncio.gather(*flows, return_exceptions=True)


async def relay(guest: Guest, server: Server) -> None:
    """Copy raw bytes, for a TLS tunnel or a WebSocket."""
    await duplex(_copy(guest, server), _copy(server, guest))


async def _copy(source: Peer, sink: Peer) -> None:
    with suppress(Failure):  # with no messages to cut short, a server's reset is just an end
        while data := await source.read():
            await sink.write(data)
    sink.end_writing()
