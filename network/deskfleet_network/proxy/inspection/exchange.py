"""One request to an inspected host, from top to bottom:

    read its body, if the verdict depends on it -> judge -> send -> decode -> redact -> answer

Only the guest's own path is logged, never anything that the inspector put in.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from http import HTTPStatus

import h11

from deskfleet_network.proxy._acl import Route
from deskfleet_network.proxy._errors import GuestDisconnected, RequestFailed, RequestRefused
from deskfleet_network.proxy._forward import switch_to_websocket
from deskfleet_network.proxy._heads import body_length, has_content
from deskfleet_network.proxy._peers import GuestPeer
from deskfleet_network.proxy._quota import Connection
from deskfleet_network.proxy._redact import StreamRedactor
from deskfleet_network.proxy.inspection.bodies import Allocation, BodyBudget
from deskfleet_network.proxy.inspection.convert import (
    as_bytes,
    decoded,
    head_for_guest,
    outgoing_request,
    request_of,
    response_of,
)
from deskfleet_network.proxy.inspection.interface import (
    Inspector,
    Request,
    RequestNotSent,
    Response,
    ResponseFilter,
    ResponseLost,
    Scheme,
    Sending,
)
from deskfleet_network.proxy.inspection.ranges import GuardedRange
from deskfleet_network.proxy.origin.client import IncomingResponse, OriginClient, in_pieces
from deskfleet_network.proxy.origin.handshake import TlsConnector
from deskfleet_network.proxy.tls.ca import CertificateAuthority


@dataclass(frozen=True)
class Inspection:
    """A task's inspector, with what its exchanges share."""

    inspector: Inspector
    authority: CertificateAuthority | None
    tls: TlsConnector
    budget: BodyBudget

    async def exchange(
        self,
        client: OriginClient,
        guest: GuestPeer,
        connection: Connection,
        route: Route,
        head: h11.Request,
        scheme: Scheme,
    ) -> None:
        request = request_of(head, scheme, connection.target, connection.path or "/")
        with self.budget.allocation() as allocation:
            exchange = _Exchange(
                self.inspector, client, guest, connection, route, allocation, request
            )
            await exchange.run(body_length(head))


@dataclass
class _Exchange:
    """One inspected request and its response."""

    inspector: Inspector
    client: OriginClient
    guest: GuestPeer
    connection: Connection
    route: Route
    allocation: Allocation
    original: Request
    """As the guest sent it."""
    unread_body: tuple[AsyncIterator[bytes], int | None] | None = None
    """A body that goes straight from the guest to the server, and its length."""

    async def run(self, length: int | None) -> None:
        with _masking_inspector_errors():
            reads_body = length == 0 or self.inspector.reads_body(self.original)
        if reads_body:
            await self._read_body(length)
        else:
            self.unread_body = self._body_from_guest(), length
        verdict = await self._judge()
        if isinstance(verdict, Response):
            await self._answer(verdict)
        else:
            await self._forward(verdict)

    async def _read_body(self, length: int | None) -> None:
        """One that breaks off raises before anything is judged or dialled."""
        self.allocation.check_upload(length)
        content_type = self.original.header("content-type") or ""
        async with self.connection.idle_timeout():
            parts = self._body_from_guest()
            body = await self.allocation.collect_upload(parts, length, content_type)
        self.original = replace(self.original, body=body, spool=self.allocation.spool)

    async def _body_from_guest(self) -> AsyncIterator[bytes]:
        if self.guest.http.they_are_waiting_for_100_continue:
            await self.guest.send(h11.InformationalResponse(status_code=100, headers=[]))
        async for part in self.guest.body():
            self.connection.reset_idle_timer()
            yield part

    async def _judge(self) -> Request | Response:
        """No disconnect or timeout cuts this short."""
        try:
            with _masking_inspector_errors():
                verdict = await self.inspector.judge(self.original, self._send)
                if not isinstance(verdict, Request | Response):
                    raise TypeError
        except RequestRefused as refusal:
            reason = self._redactor().whole(str(refusal).encode(errors="replace"))
            raise RequestRefused(reason.decode(errors="replace"), refusal.status) from None
        return verdict

    async def _send(self, request: Request) -> Response:
        """The inspector's `Send`."""
        if request.websocket:
            raise RequestNotSent("a WebSocket has no whole answer to wait for")
        self.connection.may_have_sent = False
        try:
            async with self._open(request, is_evidence=True) as (incoming, edit):
                return await self._read_whole(incoming, edit)
        except (GuestDisconnected, RequestFailed, RequestRefused) as error:
            self.connection.fault = str(error)
            kind = ResponseLost if self.connection.may_have_sent else RequestNotSent
            raise kind(str(error)) from None

    async def _forward(self, request: Request) -> None:
        async with self._open(request, is_evidence=False) as (incoming, edit):
            if edit is None or incoming.websocket:
                await self._stream(incoming)
                return
            response = await self._read_whole(incoming, edit)
        await self._answer(response)

    @asynccontextmanager
    async def _open(
        self, request: Request, *, is_evidence: bool
    ) -> AsyncIterator[tuple[IncomingResponse, ResponseFilter | None]]:
        """Sends a request. Yields its decoded response, and the inspector's filter for it.

        A response `is_evidence` if the inspector draws conclusions from it, and so must be whole.
        """
        original, connection = self.original, self.connection
        origin = (original.scheme, original.host, original.port)
        if (request.scheme, request.host, request.port) != origin:
            raise RequestFailed("an inspected request cannot be sent to another server")
        async with AsyncExitStack() as awaiting_response:
            with _masking_inspector_errors():
                hook = self.inspector.sending(original, request)
                sending = await awaiting_response.enter_async_context(hook)
            request, part = GuardedRange.widen(sending.request, self._redactor())
            outgoing = outgoing_request(request, self.unread_body)
            outgoing = replace(outgoing, needs_status=is_evidence)
            async with self.client.send(connection, self.route, outgoing) as incoming:
                incoming = _with_edited_headers(incoming, sending)
                incoming = part.narrow(incoming) if part else incoming
                incoming = decoded(incoming, connection.count_unpacked, is_evidence=is_evidence)
                head = response_of(incoming.head)
                with _masking_inspector_errors():
                    edit = self.inspector.on_response(original, head.status, head.headers)
                    if edit is None or incoming.websocket:
                        await awaiting_response.aclose()
                yield incoming, edit

    async def _read_whole(
        self, incoming: IncomingResponse, edit: ResponseFilter | None
    ) -> Response:
        body = await self.allocation.collect(incoming.body)
        response = response_of(incoming.head, body, through_proxy=self.route.via is not None)
        with _masking_inspector_errors():
            return await asyncio.to_thread(edit, replace(response, reason="")) if edit else response

    async def _answer(self, response: Response) -> None:
        redactor, method = self._redactor(), self.original.method
        content = has_content(method, response.status)
        body = redactor.whole(response.body) if content else b""
        head = head_for_guest(method, response, redactor, len(body) if content else None)
        async with self.connection.idle_timeout():
            await self.guest.send(head)
            await self.guest.send_body(in_pieces(body))

    async def _stream(self, incoming: IncomingResponse) -> None:
        redactor, method, head = self._redactor(), self.original.method, incoming.head
        may_change = redactor.is_active and has_content(method, head.status)
        length = None if may_change and head.status != HTTPStatus.PARTIAL_CONTENT else head.length
        await self.guest.send(head_for_guest(method, response_of(head), redactor, length))
        if incoming.websocket:
            await switch_to_websocket(self.guest, incoming.websocket)
        else:
            body = incoming.body if length else self._watching_secrets(incoming.body, redactor)
            await self.guest.send_body(redactor.stream(body))

    async def _watching_secrets(
        self, body: AsyncIterator[bytes], redactor: StreamRedactor
    ) -> AsyncIterator[bytes]:
        """Keeps a redactor up to date, since an event stream may be open from before a login."""
        known = None
        async for part in body:
            with _masking_inspector_errors():
                if (hidden := self.inspector.redactions()) is not known:
                    redactor.search_for(known := hidden)
            yield part

    def _redactor(self) -> StreamRedactor:
        """A fresh redactor, since a one-time code is known only once it has been used."""
        with _masking_inspector_errors():
            return StreamRedactor(self.inspector.redactions())


def _with_edited_headers(incoming: IncomingResponse, sending: Sending) -> IncomingResponse:
    head = response_of(incoming.head)
    with _masking_inspector_errors():
        headers = as_bytes(sending.edit_headers(head.status, head.headers))
    return replace(incoming, head=replace(incoming.head, headers=headers))


@contextmanager
def _masking_inspector_errors() -> Iterator[None]:
    """Reduces an inspector's own errors to their type, since they may quote a secret."""
    try:
        yield
    except RequestRefused:
        raise
    except (RequestNotSent, ResponseLost) as error:
        raise RequestFailed(str(error)) from None
    except Exception as error:
        reason = f"the request could not be inspected ({type(error).__name__})"
        raise RequestFailed(reason, HTTPStatus.INTERNAL_SERVER_ERROR) from None
