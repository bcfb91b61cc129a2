"""One judged request on a connection of its own, and the answer as it comes."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import h11

from deskfleet_network.proxy._cipher import Cipher
from deskfleet_network.proxy._coding import decoded
from deskfleet_network.proxy._gate import Gate, Route
from deskfleet_network.proxy._http import heads_from
from deskfleet_network.proxy._inspector import Headers, Request
from deskfleet_network.proxy._messages import FRAMING, tokens
from deskfleet_network.proxy._meter import Attempt
from deskfleet_network.proxy._peers import Server
from deskfleet_network.proxy._relay import connected
from deskfleet_network.proxy._stops import Failure, Refusal
from deskfleet_network.proxy._translation import CODING, declared_length, has_content, headers_of

_PIECE = 64 * 1024


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Headers
    body: AsyncIterator[bytes]
    """With its content coding undone."""
    length: int | None
    server: Server


class Errand:
    def __init__(self, gate: Gate, attempt: Attempt, route: Route, trust: ssl.SSLContext) -> None:
        self._gate = gate
        self._attempt = attempt
        self._route = route
        self._trust = trust
        self.may_have_sent = False

    @asynccontextmanager
    async def ask(self, request: Request, head: h11.Request) -> AsyncIterator[Answer]:
        tunnel = request.scheme == "https" or request.websocket
        async with connected(self._gate, self._attempt, self._route, tunnel=tunnel) as server:
            if request.scheme == "https":
                await self._secure(server)
            self.may_have_sent = True
            await server.send(head)
            uploading = asyncio.create_task(_upload(server, request.body))
            try:
                yield await self._answer(server, request.method)
            finally:
                uploading.cancel()
                await asyncio.gather(uploading, return_exceptions=True)

    async def _secure(self, server: Server) -> None:
        target = self._attempt.target
        try:
            async with asyncio.timeout(self._gate.meter.caps.dial_seconds):
                await server.start_tls(Cipher(self._trust, target.host))
        except ssl.SSLCertVerificationError as error:
            self._attempt.bad_certificate = True
            cause = error.verify_message.rstrip(".")
            raise Failure(f"the certificate of {target} is not trusted: {cause}") from None
        except (OSError, Failure):
            raise Failure(f"{target} did not complete a TLS handshake") from None

    async def _answer(self, server: Server, method: str) -> Answer:
        async for head in heads_from(server):
            last = head
        codings = [each for each in tokens(last, b"content-encoding") if each != b"identity"]
        body = server.body()
        if has_content(method, last.status_code):
            body = decoded(body, codings, self._gate.meter.caps.body_bytes)
        length = None if codings else declared_length(last)
        return Answer(last.status_code, headers_of(last, FRAMING | CODING), body, length, server)


async def _upload(server: Server, body: bytes) -> None:
    """Beside the download, as a server may answer and hang up without reading the whole body."""
    try:
        with suppress(Failure):
            for start in range(0, len(body), _PIECE):
                await server.send(h11.Data(body[start : start + _PIECE]))
            await server.send(h11.EndOfMessage())
    except Refusal:  # the task's bytes are used up, so the server must not wait for the rest
        server.end_writing()
