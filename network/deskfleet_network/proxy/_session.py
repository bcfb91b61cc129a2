"""One connection from the guest: a series of requests, any of which may open a tunnel."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

import h11

from deskfleet_network.allowlist import Endpoint
from deskfleet_network.proxy._gate import Gate
from deskfleet_network.proxy._hello import HANDSHAKE
from deskfleet_network.proxy._http import exchange
from deskfleet_network.proxy._inspection import Inspection
from deskfleet_network.proxy._inspector import Scheme
from deskfleet_network.proxy._messages import check_head, read_target
from deskfleet_network.proxy._meter import Attempt
from deskfleet_network.proxy._page import explain
from deskfleet_network.proxy._peers import Guest
from deskfleet_network.proxy._stops import Failure, Hangup, Refusal
from deskfleet_network.proxy._tls import terminate_tls, tunnel_tls

T = TypeVar("T")


class Session:
    def __init__(self, gate: Gate, guest: Guest, inspection: Inspection | None) -> None:
        self._gate = gate
        self._guest = guest
        self._inspection = inspection
        self._tunnel: Endpoint | None = None
        self._scheme: Scheme = "http"

    async def run(self) -> None:
        with suppress(Hangup):
            try:
                while self._ready_for_a_request():
                    with self._gate.meter.attempt() as attempt:
                        await self._serve(attempt)
            except (Refusal, Failure) as stop:
                await self._in_time(explain(self._guest, stop, attempt.method))
            await self._guest.linger()

    def _ready_for_a_request(self) -> bool:
        http = self._guest.http
        if http.our_state is h11.DONE and http.their_state is h11.DONE:
            http.start_next_cycle()
        return http.our_state is h11.IDLE

    async def _serve(self, attempt: Attempt) -> None:
        attempt.target = self._tunnel or attempt.target
        request = await self._in_time(self._guest.next_event())
        if not isinstance(request, h11.Request):
            raise Hangup
        attempt.method = request.method.decode()
        attempt.target, attempt.path = read_target(request, self._tunnel)
        check_head(request, attempt.target)
        if attempt.method == "CONNECT":
            await self._open_tunnel(attempt)
        elif inspection := self._inspection_of(attempt.target):
            await inspection.exchange(self._gate, self._guest, attempt, request, self._scheme)
        else:
            await exchange(self._gate, self._guest, attempt, request)

    def _inspection_of(self, target: Endpoint) -> Inspection | None:
        """What came in TLS can never fall back to the plain exchange."""
        inspected = self._scheme == "https" or self._gate.inspects(target.host)
        return self._inspection if inspected else None

    async def _open_tunnel(self, attempt: Attempt) -> None:
        """A tunnel carries TLS, or else HTTP: browsers send ws:// this way. Nothing else passes."""
        guest = self._guest
        route = await self._gate.clear(attempt.target)
        await guest.next_event()  # the end of the CONNECT, which has no body
        await self._in_time(guest.send(h11.Response(status_code=200, reason="OK", headers=[])))
        guest.leave_http()
        first = await self._in_time(guest.read())
        guest.unread(first)
        if first and first[0] == HANDSHAKE:
            inspection = self._inspection_of(attempt.target)
            if inspection is None:
                await tunnel_tls(self._gate, guest, attempt, route)
                return
            await terminate_tls(self._gate, guest, attempt, inspection.authority)
            self._scheme = "https"
        self._tunnel = attempt.target
        guest.restart_http()

    async def _in_time(self, step: Awaitable[T]) -> T:
        """One deadline for the whole step, so that a trickle of bytes cannot prolong it."""
        try:
            async with asyncio.timeout(self._gate.meter.caps.idle_seconds):
                return await step
        except TimeoutError:
            raise Hangup from None
