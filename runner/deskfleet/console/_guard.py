"""What keeps other sites out. It wraps the whole app, so no route or error can go round it."""

import re
from collections.abc import Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from deskfleet.console._errors import ApiError
from deskfleet.errors import InputError

_LOOPBACK = frozenset({"localhost", "127.0.0.1", "[::1]"})
_NAME = r"[a-z0-9.-]+|\[[0-9a-f:]+\]"
_HOST = re.compile(rf"(?P<name>{_NAME})(:[0-9]{{1,5}})?")
_MOST_BYTES = 256 * 1024
_POLICY = (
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
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._names = _LOOPBACK | {_allowable(name) for name in allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self._app
        try:
            self._check_host(headers)
            _check_origin(headers, private=scope["path"].startswith("/api/"))
            _check_length(headers)
        except ApiError as error:
            app = error.response()
        await app(scope, receive, send_hardened)

    def _check_host(self, headers: Headers) -> None:
        """A site that points its own name at this address still sends that name."""
        if _host_name(headers) not in self._names:
            cure = "Use 127.0.0.1, or give `deskfleet serve` the name with --allow-host."
            raise ApiError("host", "The console does not answer to this host name.", cure)


def needs_tls(headers: Headers) -> bool:
    """Only on loopback may a browser use plain HTTP."""
    return _host_name(headers) not in _LOOPBACK


def _host_name(headers: Headers) -> str | None:
    host = _HOST.fullmatch(headers.get("host", "").lower())
    return host["name"] if host else None


def _check_origin(headers: Headers, *, private: bool) -> None:
    """Another port of this host is another origin, though it shares the cookies."""
    own = f"{'https' if needs_tls(headers) else 'http'}://{headers['host'].lower()}"
    foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if headers.get("origin", own) != own or (private and foreign):
        cure = f"Open {own} itself. A proxy in front must pass the Host header on."
        raise ApiError("origin", "This request comes from another site.", cure)


def _check_length(headers: Headers) -> None:
    if "transfer-encoding" in headers:
        raise ApiError("length", "The body's length is not given.", "Send Content-Length.")
    if int(headers.get("content-length", 0)) > _MOST_BYTES:
        raise ApiError("too_large", "The body is too large.", f"Send at most {_MOST_BYTES} bytes.")


def _allowable(name: str) -> str:
    if not re.fullmatch(_NAME, name.lower()):
        cure = "Give it without scheme, port or wildcard, such as desk.example.com."
        raise InputError(f"--allow-host {name!r} is not a host name.", cure)
    return name.lower()
