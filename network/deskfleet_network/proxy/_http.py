"""One HTTP request, from the guest to a server and back."""

from collections.abc import AsyncIterator
from contextlib import suppress

import h11

from deskfleet_network.proxy._gate import Gate
from deskfleet_network.proxy._messages import (
    asks_for_websocket,
    for_guest,
    for_server,
    names_websocket,
)
from deskfleet_network.proxy._meter import Attempt
from deskfleet_network.proxy._peers import Guest, Peer, Server
from deskfleet_network.proxy._relay import connected, duplex, relay
from deskfleet_network.proxy._stops import Failure


async def exchange(gate: Gate, guest: Guest, attempt: Attempt, request: h11.Request) -> None:
    """A request to a host that is not inspected, whether or not it came in a tunnel.

    It gets a connection of its own. So there is no stale one to fail and tempt a retry, and
    nothing that a server mistakes for a second request has an answer or a successor to corrupt.
    """
    route = await gate.clear(attempt.target)
    path, websocket = attempt.path or "/", asks_for_websocket(request)
    async with connected(gate, attempt, route, tunnel=websocket) as server:
        await server.send(for_server(request, "http", attempt.target, path, websocket=websocket))
        await duplex(_upload(guest, server), _download(server, guest))
        if guest.http.our_state is h11.SWITCHED_PROTOCOL:
            await switch_to_websocket(guest, server)


async def switch_to_websocket(guest: Guest, server: Server) -> None:
    guest.leave_http()
    server.leave_http()
    await relay(guest, server)


async def heads_from(server: Server) -> AsyncIterator[h11.InformationalResponse | h11.Response]:
    """Interim answers, and then the real one or the switch to a WebSocket."""
    while isinstance(head := await server.next_event(), h11.InformationalResponse):
        if head.status_code == 101:
            if not names_websocket(head):
                raise Failure("the server switched to a protocol other than WebSocket")
            yield head
            return
        yield head
    if not isinstance(head, h11.Response):
        raise Failure("the server hung up without an answer")
    yield head


async def _upload(guest: Guest, server: Server) -> None:
    with suppress(Failure):  # a server may answer and hang up without reading the whole body
        await _copy_body(guest, server)


async def _download(server: Server, guest: Guest) -> None:
    async for head in heads_from(server):
        interim = head.status_code < 200 and head.status_code != 101
        if not interim or guest.http.their_http_version == b"1.1":
            await guest.send(for_guest(head))
    if guest.http.our_state is not h11.SWITCHED_PROTOCOL:
        await _copy_body(server, guest)


async def _copy_body(source: Peer, sink: Peer) -> None:
    async for part in source.body():
        await sink.send(h11.Data(part))
    await sink.send(h11.EndOfMessage())
