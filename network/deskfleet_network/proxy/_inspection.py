"""One request to an inspected host: read it whole, have it judged, and carry out the verdict.

The log is given only the guest's own path. Nothing that the inspector put in comes back to it.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from http import HTTPStatus

import h11

from deskfleet_network.proxy._authority import Authority
from deskfleet_network.proxy._bodies import Memory, Share
from deskfleet_network.proxy._errand import Answer, Errand
from deskfleet_network.proxy._gate import Gate, Route
from deskfleet_network.proxy._hiding import Hider
from deskfleet_network.proxy._http import switch_to_websocket
from deskfleet_network.proxy._inspector import (
    Edit,
    Inspector,
    Lost,
    NotSent,
    Request,
    Response,
    Scheme,
)
from deskfleet_network.proxy._meter import Attempt
from deskfleet_network.proxy._peers import Guest
from deskfleet_network.proxy._stops import Failure, Refusal
from deskfleet_network.proxy._translation import (
    declared_length,
    has_content,
    head_for_guest,
    head_for_server,
    request_of,
)


@dataclass(frozen=True)
class Inspection:
    inspector: Inspector
    authority: Authority | None
    trust: ssl.SSLContext
    memory: Memory

    async def exchange(
        self, gate: Gate, guest: Guest, attempt: Attempt, head: h11.Request, scheme: Scheme
    ) -> None:
        route = await gate.clear(attempt.target)
        with self.memory.share() as share:
            body = await _read_upload(guest, attempt, head, share)
            request = request_of(head, scheme, attempt.target, attempt.path or "/", body)
            await _Case(self, gate, attempt, route, share, request).settle(guest)


async def _read_upload(guest: Guest, attempt: Attempt, head: h11.Request, share: Share) -> bytes:
    """An upload that breaks off raises here, before anyone has been asked or dialled."""

    async def parts() -> AsyncIterator[bytes]:
        async for part in guest.body():
            attempt.keep_active()
            yield part

    share.check_size(declared_length(head) or 0)
    async with attempt.while_active():
        if guest.http.they_are_waiting_for_100_continue:
            await guest.send(h11.InformationalResponse(status_code=100, headers=[]))
        return await share.collect(parts())


@dataclass(frozen=True)
class _Case:
    inspection: Inspection
    gate: Gate
    attempt: Attempt
    route: Route
    share: Share
    asked: Request
    """As the guest sent it."""

    async def settle(self, guest: Guest) -> None:
        """Nobody watches the guest or the clock during `judge`, so neither can cut it short."""
        try:
            with _consulting():
                verdict = await self.inspection.inspector.judge(self.asked, self._send)
                if not isinstance(verdict, Request | Response):
                    raise TypeError
        except Refusal as refusal:
            reason = self._hider().whole(str(refusal).encode(errors="replace"))
            raise Refusal(reason.decode(errors="replace"), refusal.status) from None
        if isinstance(verdict, Response):
            await self._reply(guest, verdict)
        else:
            await self._pass_on(guest, verdict)

    async def _send(self, request: Request) -> Response:
        if request.websocket:
            raise NotSent("a WebSocket has no whole answer to wait for")
        errand = self._errand()
        try:
            async with self._ask(errand, request) as (answer, edit):
                return await self._whole(answer, edit)
        except (Failure, Refusal) as stop:
            self.attempt.fault = str(stop)
            raise (Lost if errand.may_have_sent else NotSent)(str(stop)) from None

    async def _whole(self, answer: Answer, edit: Edit | None) -> Response:
        body = await self.share.collect(answer.body)
        response = Response(answer.status, answer.headers, body, self.route.via is not None)
        with _consulting():
            return await asyncio.to_thread(edit, response) if edit else response

    async def _reply(self, guest: Guest, response: Response) -> None:
        hider = self._hider()
        content = has_content(self.asked.method, response.status)
        body = hider.whole(response.body) if content else b""
        head = head_for_guest(
            response.status, response.headers, hider, len(body) if content else None
        )
        async with self.attempt.while_active():
            for event in (head, h11.Data(body), h11.EndOfMessage()):
                await guest.send(event)

    async def _pass_on(self, guest: Guest, request: Request) -> None:
        async with self._ask(self._errand(), request) as (answer, edit):
            if edit is None or answer.status == HTTPStatus.SWITCHING_PROTOCOLS:
                await self._stream(guest, answer)
                return
            response = await self._whole(answer, edit)
        await self._reply(guest, response)

    async def _stream(self, guest: Guest, answer: Answer) -> None:
        hider = self._hider()
        length = None if hider.hides_anything else answer.length
        await guest.send(head_for_guest(answer.status, answer.headers, hider, length))
        if answer.status == HTTPStatus.SWITCHING_PROTOCOLS:
            await switch_to_websocket(guest, answer.server)
            return
        async for part in answer.body:
            await guest.send(h11.Data(hider.feed(part)))
        await guest.send(h11.Data(hider.finish()))
        await guest.send(h11.EndOfMessage())

    @asynccontextmanager
    async def _ask(
        self, errand: Errand, request: Request
    ) -> AsyncIterator[tuple[Answer, Edit | None]]:
        asked = self.asked
        if (request.scheme, request.host, request.port) != (asked.scheme, asked.host, asked.port):
            raise Failure("an inspected request cannot be sent to another server")
        async with errand.ask(request, head_for_server(request, self._hider())) as answer:
            with _consulting():
                edit = self.inspection.inspector.saw(asked, answer.status, answer.headers)
            yield answer, edit

    def _errand(self) -> Errand:
        return Errand(self.gate, self.attempt, self.route, self.inspection.trust)

    def _hider(self) -> Hider:
        """Asked for anew each time, since a one-time code is known only once it has been used."""
        with _consulting():
            return Hider(self.inspection.inspector.hidden())


@contextmanager
def _consulting() -> Iterator[None]:
    """An inspector's own errors may quote a secret, so only their kind is told."""
    try:
        yield
    except Refusal:
        raise
    except (NotSent, Lost) as error:
        raise Failure(str(error)) from None
    except Exception as error:
        reason = f"the request could not be inspected ({type(error).__name__})"
        raise Failure(reason, HTTPStatus.INTERNAL_SERVER_ERROR) from None
