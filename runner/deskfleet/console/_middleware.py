"""ASGI middleware: checks against cross-site requests, and request metrics and logs.

Both wrap the whole application, so no route or error handler can bypass them.
"""

import logging
import re
import time
from collections.abc import Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deskfleet.console._auth import SAFE_METHODS
from deskfleet.console._bodies import max_body_bytes
from deskfleet.console._errors import ApiError
from deskfleet.errors import InputError
from deskfleet.monitoring import ConsoleMonitor

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "[::1]"})
_HOST_NAME = r"[a-z0-9.-]+|\[[0-9a-f:]+\]"
_HOST_HEADER = re.compile(rf"(?P<name>{_HOST_NAME})(:[0-9]{{1,5}})?")
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    "connect-src 'self'",
    "img-src 'self' blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
)
_SECURITY_HEADERS = {
    "Content-Security-Policy": "; ".join(_CONTENT_SECURITY_POLICY),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_UNLOGGED_ROUTE = "send_input"
"""Takeover input is not logged, since even the timing of keystrokes can give away a password."""

_log = logging.getLogger(__name__)


class SecurityMiddleware:
    """Checks each request's Host, Origin and size, and adds security headers to each response.

    No CORS header is ever sent.
    """

    def __init__(self, app: ASGIApp, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._allowed_hosts = _LOOPBACK | {_parse_allowed_host(name) for name in allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self._app
        try:
            self._check_host(headers)
            _check_origin(headers, is_api=scope["path"].startswith("/api/"))
            _check_length(headers, max_body_bytes(scope["path"]))
        except ApiError as error:
            app = error.response()
        await app(scope, receive, send_hardened)

    def _check_host(self, headers: Headers) -> None:
        """Defeats DNS rebinding: a site that points its name at this address still sends it."""
        if _host_name(headers) not in self._allowed_hosts:
            cure = "Use 127.0.0.1, or give `deskfleet serve` the name with --allow-host."
            raise ApiError("host", "The console does not answer to this host name.", cure)


def needs_tls(headers: Headers) -> bool:
    """Whether a browser must use HTTPS, as it must for any name but loopback's."""
    return _host_name(headers) not in _LOOPBACK


def _host_name(headers: Headers) -> str | None:
    host = _HOST_HEADER.fullmatch(headers.get("host", "").lower())
    return host["name"] if host else None


def _check_origin(headers: Headers, *, is_api: bool) -> None:
    """Refuses other origins. That includes this host's other ports, which share its cookies."""
    own = f"{'https' if needs_tls(headers) else 'http'}://{headers['host'].lower()}"
    foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if headers.get("origin", own) != own or (is_api and foreign):
        cure = f"Open {own} itself. A proxy in front must pass the Host header on."
        raise ApiError("origin", "This request comes from another site.", cure)


def _check_length(headers: Headers, limit: int) -> None:
    if "transfer-encoding" in headers:
        raise ApiError("length", "The body's length is not given.", "Send Content-Length.")
    if int(headers.get("content-length", 0)) > limit:
        raise ApiError("too_large", "The body is too large.", f"Send at most {limit:,} bytes.")


def _parse_allowed_host(name: str) -> str:
    if not re.fullmatch(_HOST_NAME, name.lower()):
        cure = "Give it without scheme, port or wildcard, such as desk.example.com."
        raise InputError(f"--allow-host {name!r} is not a host name.", cure)
    return name.lower()


class MetricsMiddleware:
    """Counts each request, and logs who made each change, without its URL, headers or body."""

    def __init__(self, app: ASGIApp, monitor: ConsoleMonitor) -> None:
        self._app = app
        self._monitor = monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.monotonic()

        async def send_counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._record(scope, message["status"], time.monotonic() - started)
            await send(message)

        await self._app(scope, receive, send_counted)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "name", None) or "other"
        self._monitor.record_request(route, status, seconds)
        by = scope.get("state", {}).get("by")
        if by and scope["method"] not in SAFE_METHODS and route != _UNLOGGED_ROUTE:
            facts = {"event": "request", "by": by, "route": route, "status": status}
            _log.info("%s: %s (%d)", by, route, status, extra={"facts": facts})
