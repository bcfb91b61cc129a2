"""A TLS tunnel, held to the host that its CONNECT named."""

import ssl
from contextlib import suppress

from deskfleet_network.allowlist import normalise_host, parse_address
from deskfleet_network.proxy._authority import Authority
from deskfleet_network.proxy._cipher import Cipher
from deskfleet_network.proxy._gate import Gate, Route
from deskfleet_network.proxy._hello import HelloReader
from deskfleet_network.proxy._meter import Attempt
from deskfleet_network.proxy._peers import Guest
from deskfleet_network.proxy._relay import connected, relay
from deskfleet_network.proxy._stops import Failure, Hangup, Refusal

_ACCESS_DENIED_ALERT = bytes([21, 3, 3, 0, 2, 2, 49])


async def tunnel_tls(gate: Gate, guest: Guest, attempt: Attempt, route: Route) -> None:
    await _check_greeting(gate, guest, attempt)
    async with connected(gate, attempt, route, tunnel=True) as server:
        await relay(guest, server)


async def terminate_tls(
    gate: Gate, guest: Guest, attempt: Attempt, authority: Authority | None
) -> None:
    """Answer as the tunnel's host. Nothing is dialled until a request inside has been judged."""
    host = attempt.target.host
    await _check_greeting(gate, guest, attempt)
    if authority is None:
        raise Refusal(f"{host} must be inspected, and there is no authority to do so over TLS")
    cipher = Cipher(await authority.context_for(host), None)
    try:
        async with attempt.while_active():
            await guest.start_tls(cipher)
    except ssl.SSLError:
        reason = f"the guest broke off TLS with {host}, and may not trust deskfleet's authority"
        raise Failure(reason) from None


async def _check_greeting(gate: Gate, guest: Guest, attempt: Attempt) -> None:
    """One address often serves many sites, and the server name is what picks among them."""
    try:
        async with attempt.while_active():
            name = await _peek_server_name(guest, gate.meter.caps.head_bytes)
        _check_server_name(name, attempt.target.host)
    except Refusal:
        with suppress(Hangup):
            await guest.write(_ACCESS_DENIED_ALERT)
        raise


async def _peek_server_name(guest: Guest, limit: int) -> bytes | None:
    reader, seen = HelloReader(), bytearray()
    while data := await guest.read():
        seen += data
        try:
            whole = reader.feed(data)
        except ValueError as error:
            raise Refusal(f"the TLS greeting is malformed: {error}") from None
        if whole:
            guest.unread(bytes(seen))
            return reader.server_name
        if len(seen) > limit:
            raise Refusal("the TLS greeting is too large")
    raise Refusal("the TLS greeting was cut short")


def _check_server_name(name: bytes | None, host: str) -> None:
    if name is None:
        if parse_address(host) is None:  # TLS has no way to name an address
            raise Refusal(f"the TLS greeting for {host} names no server")
        return
    try:
        named = normalise_host(name.decode("ascii"))
    except ValueError:
        raise Refusal("the TLS server name is not a valid name") from None
    if named != host:
        raise Refusal(f'the TLS server name "{named}" is not the tunnel\'s host, {host}')
