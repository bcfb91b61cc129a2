"""Watches a run's requests and responses, which are kept in memory only."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property

from deskfleet.checks import Document, shows_error
from deskfleet.secrets import Vault
from deskfleet.util.urls import format_origin
from deskfleet.writes import ParsedRequest
from deskfleet_network.allowlist import DEFAULT_PORTS
from deskfleet_network.proxy import (
    ConnectionEvent,
    Headers,
    Inspector,
    Request,
    Response,
    ResponseFilter,
    Send,
    Sending,
)

_READABLE = re.compile(r"\s*(text/(html|plain)|[\w/.+-]*(json|xhtml\+xml))\s*(;|$)", re.IGNORECASE)
_MAX_BODY_BYTES = 8 * 2**20
_MAX_KEPT_BYTES = 256 * 2**20


@dataclass(eq=False)
class Exchange:
    """A request as the guest sent it, and its response. Only a page or JSON keeps its body."""

    request: Request
    response: Response | None = field(default=None, repr=False)

    @cached_property
    def parsed(self) -> ParsedRequest:
        return ParsedRequest.parse(self.request)

    @cached_property
    def page(self) -> Document:
        return Document.from_response(self.response or Response(0))

    @property
    def origin(self) -> str:
        return format_origin(self.request.scheme, self.request.host, self.request.port)

    @property
    def address(self) -> str:
        """The URL without its query."""
        return self.origin + self.parsed.path

    @property
    def was_refused(self) -> bool:
        """Whether the site answered with an error, whatever the status."""
        return bool(self.response and (self.response.status >= 400 or shows_error(self.response)))


class Traffic:
    """The `TrafficWatcher` of one run."""

    def __init__(self, before: Callable[[Exchange, Vault], None] = lambda *_: None) -> None:
        """`before` sees each request before the run's own inspector, and may refuse it."""
        self.exchanges: list[Exchange] = []
        self.refused_hosts: dict[str, None] = {}
        """An ordered set, of entries for `egress.allow`."""
        self._before = before
        self._room = _MAX_KEPT_BYTES

    def wrap(self, inspector: Inspector, vault: Vault) -> Inspector:
        return _WatchingInspector(inspector, self, vault)

    def on_connection(self, event: ConnectionEvent) -> None:
        was_inspected = any(each.request.host == event.host for each in self.exchanges)
        if event.phase == "refused" and event.host and not was_inspected:
            port = "" if event.port in DEFAULT_PORTS.values() else f":{event.port}"
            self.refused_hosts[event.host + port] = None

    def on_request(self, request: Request, vault: Vault) -> None:
        exchange = Exchange(request)
        self._before(exchange, vault)
        if self._take_room(len(request.body)):
            self.exchanges.append(exchange)

    def on_response(self, request: Request, head: Response) -> ResponseFilter | None:
        """A filter that keeps the body and changes nothing, if the body is worth reading."""
        exchange = next((each for each in self.exchanges[::-1] if each.request is request), None)
        if exchange is None:
            return None
        exchange.response, length = head, head.header("Content-Length") or ""
        is_large = length.isdecimal() and int(length) > _MAX_BODY_BYTES
        if is_large or not _READABLE.match(head.header("Content-Type") or ""):
            return None

        def keep(response: Response) -> Response:
            if len(response.body) <= _MAX_BODY_BYTES and self._take_room(len(response.body)):
                exchange.response = response
            return response

        return keep

    def _take_room(self, size: int) -> bool:
        self._room -= size
        return self._room >= 0 or not size


@dataclass(frozen=True)
class _WatchingInspector:
    """Has every host inspected, and leaves each decision to the run's own inspector."""

    inner: Inspector
    traffic: Traffic
    vault: Vault

    def inspects(self, host: str) -> bool:
        return True

    def reads_body(self, request: Request) -> bool:
        return True

    async def judge(self, request: Request, send: Send) -> Request | Response:
        self.traffic.on_request(request, self.vault)
        return await self.inner.judge(request, send)

    def sending(self, original: Request, judged: Request) -> AbstractAsyncContextManager[Sending]:
        return self.inner.sending(original, judged)

    def on_response(
        self, request: Request, response_status: int, response_headers: Headers
    ) -> ResponseFilter | None:
        hide = self.inner.on_response(request, response_status, response_headers)
        keep = self.traffic.on_response(request, Response(response_status, response_headers))
        if hide and keep:
            return lambda response: keep(hide(response))
        return hide or keep

    def redactions(self) -> Mapping[bytes, bytes]:
        return self.inner.redactions()
