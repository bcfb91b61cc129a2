"""The `Inspector` protocol, and the requests and responses that the proxy shows it."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, Self

from deskfleet_network.proxy.inspection.spool import Spool

Scheme = Literal["http", "https"]
Headers = tuple[tuple[str, str], ...]
"""Latin-1, in their order, with repeats kept."""


@dataclass(frozen=True)
class Request:
    """One request. Its `repr` leaves out the parts that may hold a secret."""

    method: str
    scheme: Scheme
    host: str
    """Normalised, as the allow-list judged it."""
    port: int
    target: str = field(repr=False)
    """The path and query, as sent."""
    headers: Headers = field(default=(), repr=False)
    """End to end only. The proxy writes Host and Content-Length itself."""
    body: bytes = field(default=b"", repr=False)
    """Empty if the inspector has said that it does not read it."""
    websocket: bool = False
    spool: Spool | None = field(default=None, repr=False)
    """The files of a large body, each of which has left a marker in `body`."""

    def header(self, name: str) -> str | None:
        return _header(self.headers, name)

    def with_header(self, name: str, value: str) -> Self:
        """A copy in which this is the only header of its name."""
        return replace(self, headers=(*self.without_header(name).headers, (name, value)))

    def without_header(self, name: str) -> Self:
        others = (pair for pair in self.headers if pair[0].lower() != name.lower())
        return replace(self, headers=tuple(others))


@dataclass(frozen=True)
class Response:
    """One whole response, with its content coding undone."""

    status: int
    headers: Headers = field(default=(), repr=False)
    body: bytes = field(default=b"", repr=False)
    through_proxy: bool = False
    """It came by way of an upstream proxy, which can answer with any status."""
    reason: str = field(default="", repr=False)
    """The words after the status."""

    @property
    def maybe_from_proxy(self) -> bool:
        """Whether an upstream proxy may have made it, after losing or blocking the server's."""
        own = self.status >= 500 or self.status in (401, 403, 407, 408, 429, 451)
        return self.through_proxy and own

    def header(self, name: str) -> str | None:
        return _header(self.headers, name)


class RequestNotSent(Exception):
    """No byte of the request left this host."""


class ResponseLost(Exception):
    """The request may have arrived, but no whole answer came back."""


Send = Callable[[Request], Awaitable[Response]]
"""Sends once and never retries. Raises RequestNotSent or ResponseLost."""

ResponseFilter = Callable[[Response], Response]
"""Changes one whole response before anyone reads it."""


@dataclass(frozen=True)
class Sending:
    """A request as it is to leave, and what to do with the head of its response."""

    request: Request
    edit_headers: Callable[[int, Headers], Headers] = lambda status, headers: headers
    """Gets the server's status and headers before anything else does. No body is held for it."""


class Inspector(Protocol):
    """What the proxy asks about the traffic of inspected hosts."""

    def inspects(self, host: str) -> bool:
        """Whether this host's TLS is terminated and its requests judged, on every port."""

    def reads_body(self, request: Request) -> bool:
        """Whether the verdict may depend on the body, given the rest. If not, the body streams."""

    async def judge(self, request: Request, send: Send) -> Request | Response:
        """Decides on a request: return a Request to send it, or a Response to answer the guest.

        RequestRefused shows the block page, and any other exception sends nothing. This runs to its
        end even if the guest disconnects.
        """

    def sending(self, original: Request, judged: Request) -> AbstractAsyncContextManager[Sending]:
        """Surrounds every request that leaves, whether `judge` returned it or sent it.

        The block ends when the response's head has come, or its whole body if that is filtered, and
        before the guest gets any of it. `original` is the guest's own request.
        """
        return nullcontext(Sending(judged))

    def on_response(
        self, request: Request, response_status: int, response_headers: Headers
    ) -> ResponseFilter | None:
        """Called with the guest's own request and the response's headers, not yet redacted.

        If it returns a filter, the response is read whole and passed through it.
        """

    def redactions(self) -> Mapping[bytes, bytes]:
        """The byte strings to replace in every response, with their replacements."""


def _header(headers: Headers, name: str) -> str | None:
    """A header's value. Repeats are joined as HTTP joins them, so that none is missed."""
    values = [value for key, value in headers if key.lower() == name.lower()]
    return ("; " if name.lower() == "cookie" else ", ").join(values) if values else None
