"""Between the inspector's records and the heads on the wire."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import h11

from deskfleet_network.allowlist import Endpoint
from deskfleet_network.proxy._coding import ACCEPTED
from deskfleet_network.proxy._hiding import Hider
from deskfleet_network.proxy._inspector import Headers, Request, Scheme
from deskfleet_network.proxy._messages import (
    FRAMING,
    Head,
    asks_for_websocket,
    end_to_end,
    for_guest,
    for_server,
)
from deskfleet_network.proxy._stops import Failure

CODING = frozenset({b"content-encoding"})
_SETTLED_HERE = FRAMING | {b"expect"}
_PARTS = {b"range", b"if-range"}
_WITH_BODY = ("POST", "PUT", "PATCH")


def request_of(head: h11.Request, scheme: Scheme, to: Endpoint, path: str, body: bytes) -> Request:
    headers = headers_of(head, without=_SETTLED_HERE)
    websocket = asks_for_websocket(head)
    return Request(head.method.decode(), scheme, *to, path, headers, body, websocket)


def headers_of(head: Head, without: frozenset[bytes]) -> Headers:
    kept = _without(end_to_end(head), without)
    return tuple((name.decode("latin-1"), value.decode("latin-1")) for name, value in kept)


def head_for_server(request: Request, hider: Hider) -> h11.Request:
    """A secret cannot be found in part of an answer, nor can part of one be decompressed.

    Otherwise compression is accepted, since some servers label a body as gzip whatever is asked.
    """
    dropped = _SETTLED_HERE | {b"accept-encoding"} | (_PARTS if hider.hides_anything else set())
    with _quoting_nothing("request"):
        headers = _without(_encoded(request.headers), dropped)
        partial = any(name.lower() == b"range" for name, _ in headers)
        headers.append((b"Accept-Encoding", b"identity" if partial else ACCEPTED))
        if request.body or request.method in _WITH_BODY:
            headers.append((b"Content-Length", b"%d" % len(request.body)))
        draft = h11.Request(
            method=request.method, target=request.target, headers=headers, http_version="1.0"
        )
        to = Endpoint(request.host, request.port)
        return for_server(draft, request.scheme, to, request.target, websocket=request.websocket)


def head_for_guest(status: int, headers: Headers, hider: Hider, length: int | None) -> h11.Event:
    """With no `length`, the body goes in chunks. The server's reason phrase is not passed on."""
    with _quoting_nothing("answer"):
        shown = [(name, hider.whole(value)) for name, value in _without(_encoded(headers), FRAMING)]
        if length is not None:
            shown.append((b"Content-Length", b"%d" % length))
        kind = h11.InformationalResponse if status == 101 else h11.Response
        return for_guest(kind(status_code=status, headers=shown))


def declared_length(head: Head) -> int | None:
    headers = dict(head.headers)
    known = b"content-length" in headers and b"transfer-encoding" not in headers
    return int(headers[b"content-length"]) if known else None


def has_content(method: str, status: int) -> bool:
    return method != "HEAD" and status not in (101, 204, 304)


def _encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def _without(
    headers: Iterable[tuple[bytes, bytes]], names: frozenset[bytes]
) -> list[tuple[bytes, bytes]]:
    return [pair for pair in headers if pair[0].lower() not in names]


@contextmanager
def _quoting_nothing(what: str) -> Iterator[None]:
    """These errors quote the line at fault, which may hold a secret."""
    try:
        yield
    except (h11.LocalProtocolError, UnicodeError):
        raise Failure(f"the {what} holds a character that HTTP does not allow there") from None
