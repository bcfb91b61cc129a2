"""Speaking to a company's proxy. Only its status is ever quoted, since it knows our password."""

import asyncio
import socket
from collections.abc import AsyncIterator
from http import HTTPStatus
from urllib.parse import quote_from_bytes

import h11

from deskfleet_network.allowlist import Endpoint, UpstreamProxy
from deskfleet_network.proxy._hiding import Hider
from deskfleet_network.proxy._meter import Attempt
from deskfleet_network.proxy._peers import Peer, Server
from deskfleet_network.proxy._records import Caps
from deskfleet_network.proxy._stops import Failure, Refusal

_DISTINCTIVE = 8
"""A shorter text may occur in a download by chance, and blanking it would spoil the file."""


async def open_tunnel(
    sock: socket.socket, proxy: UpstreamProxy, target: Endpoint, caps: Caps
) -> bytes:
    """Returns what came after the proxy's consent. If it raises, nothing was sent to `target`."""
    peer = _Opener(sock, h11.Connection(h11.CLIENT, caps.head_bytes))
    headers = [(b"Host", str(target).encode()), *_login(proxy)]
    try:
        async with asyncio.timeout(caps.dial_seconds):
            await peer.send(h11.Request(method="CONNECT", target=str(target), headers=headers))
            await peer.send(h11.EndOfMessage())
            while not isinstance(head := await peer.next_event(), h11.Response):
                pass
    except TimeoutError:
        reason = f"the upstream proxy did not open a tunnel to {target} in time"
        raise Failure(reason, HTTPStatus.GATEWAY_TIMEOUT) from None
    if (status := head.status_code) < 300:
        return peer.http.trailing_data[0]
    if status in (401, 407):  # tinyproxy answers a wrong password with 401
        raise _not_logged_in(proxy, status)
    if status in (403, 451):
        raise Refusal(f"the upstream proxy refused a tunnel to {target} (status {status})")
    raise Failure(f"the upstream proxy did not open a tunnel to {target} (status {status})")


class _Opener(Peer):
    """What is said before a tunnel opens is not the server's, so it is not counted."""

    def _lost(self) -> Exception:
        return Failure("the upstream proxy hung up")

    def _garbled(self, error: h11.RemoteProtocolError) -> Exception:
        return Failure("the upstream proxy did not answer in valid HTTP/1.1")


class Forwarder(Server):
    """The proxy in a server's place, for plain HTTP: most allow CONNECT only to port 443."""

    def __init__(
        self, sock: socket.socket, head_bytes: int, attempt: Attempt, proxy: UpstreamProxy
    ) -> None:
        super().__init__(sock, head_bytes, attempt)
        self._proxy = proxy
        self._hider = Hider({})

    async def send(self, event: h11.Event) -> None:
        if isinstance(event, h11.Request):
            if event.method.upper() == b"TRACE":  # the answer would be our request, login and all
                raise Refusal("TRACE is not sent through an upstream proxy")
            url = b"http://" + dict(event.headers)[b"host"] + event.target
            headers = [*event.headers.raw_items(), *_login(self._proxy)]
            event = h11.Request(method=event.method, target=url, headers=headers)
        await super().send(event)

    async def next_event(self) -> h11.Event | type[h11.PAUSED]:
        event = await super().next_event()
        if not isinstance(event, h11.Response | h11.InformationalResponse):
            return event
        if event.status_code == 407:  # a browser would take it for ours, and ask for a login
            self._attempt.heard_only_the_proxy()
            raise _not_logged_in(self._proxy, 407)
        self._hider = _hider_of(self._proxy, 1 if event.status_code >= 400 else _DISTINCTIVE)
        hide = self._hider.whole
        return type(event)(
            status_code=event.status_code,
            headers=[(name, hide(value)) for name, value in event.headers.raw_items()],
            http_version=event.http_version,
            reason=hide(event.reason),
        )

    async def body(self) -> AsyncIterator[bytes]:
        async for part in super().body():
            if shown := self._hider.feed(part):
                yield shown
        if rest := self._hider.finish():
            yield rest


def _login(proxy: UpstreamProxy) -> list[tuple[bytes, bytes]]:
    return [(b"Proxy-Authorization", b"Basic " + proxy.token.encode())] if proxy.token else []


def _hider_of(proxy: UpstreamProxy, shortest: int) -> Hider:
    """A page may quote the request, plainly or in a link. Its length stays the same."""
    plain = {proxy.token.encode().rstrip(b"="), proxy.credentials or b""}
    quoted = {quote_from_bytes(text, safe).encode() for text in plain for safe in ("", "/")}
    return Hider({text: b"*" * len(text) for text in plain | quoted if len(text) >= shortest})


def _not_logged_in(proxy: UpstreamProxy, status: int) -> Failure:
    what = "did not accept the credentials" if proxy.credentials else "wants credentials"
    return Failure(f"the upstream proxy {what} ({status}); see upstream_proxy.credentials_env")
