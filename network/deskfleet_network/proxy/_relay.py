"""Moving bytes both ways at once."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from deskfleet_network.proxy._gate import Gate, Route
from deskfleet_network.proxy._meter import Attempt
from deskfleet_network.proxy._peers import Guest, Peer, Server
from deskfleet_network.proxy._stops import Failure
from deskfleet_network.proxy._upstream import Forwarder, open_tunnel

Flow = Coroutine[Any, Any, None]


@asynccontextmanager
async def connected(
    gate: Gate, attempt: Attempt, route: Route, *, tunnel: bool
) -> AsyncIterator[Server]:
    """A new connection for this attempt alone, closed when the block ends or falls idle.

    TLS and WebSockets need a `tunnel`, if the route is through an upstream proxy.
    """
    caps = gate.meter.caps
    with await gate.dial(attempt, route) as sock:
        server: Server
        if route.via and not tunnel:
            server = Forwarder(sock, caps.head_bytes, attempt, route.via)
        else:
            server = Server(sock, caps.head_bytes, attempt)
            if route.via:
                server.unread(await open_tunnel(sock, route.via, attempt.target, caps))
        async with attempt.while_active():
            yield server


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
