"""What the proxy shows of an inspected host's traffic, and whom it asks about it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, Self

Scheme = Literal["http", "https"]
Headers = tuple[tuple[str, str], ...]
"""Latin-1, in their order, with repeats kept."""


@dataclass(frozen=True)
class Request:
    """One whole request. Its `repr` leaves out the parts that may hold a secret."""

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
    websocket: bool = False

    def header(self, name: str) -> str | None:
        return _header(self.headers, name)

    def with_header(self, name: str, value: str) -> Self:
        """A copy in which this is the only header of its name."""
        others = (pair for pair in self.headers if pair[0].lower() != name.lower())
        return replace(self, headers=(*others, (name, value)))


@dataclass(frozen=True)
class Response:
    """One whole response, with its content coding undone."""

    status: int
    headers: Headers = field(default=(), repr=False)
    body: bytes = field(default=b"", repr=False)
    through_proxy: bool = False
    """It came by way of an upstream proxy, which can answer with any status."""

    @property
    def maybe_from_proxy(self) -> bool:
        """A proxy answers so when it has lost the server's answer, or has blocked it."""
        own = self.status >= 500 or self.status in (401, 403, 407, 408, 429, 451)
        return self.through_proxy and own

    def header(self, name: str) -> str | None:
        return _header(self.headers, name)


class NotSent(Exception):
    """No byte of the request left this host."""


class Lost(Exception):
    """The request may have arrived, but no whole answer came back."""


Send = Callable[[Request], Awaitable[Response]]
"""Sends once and never retries. Raises NotSent or Lost."""

Edit = Callable[[Response], Response]
"""Changes one whole response before anyone reads it."""


class Inspector(Protocol):
    def inspects(self, host: str) -> bool:
        """Whether this host's TLS is terminated and its requests judged, on every port."""

    async def judge(self, request: Request, send: Send) -> Request | Response:
        """A Request goes to the server and a Response to the guest. A Refusal is explained.

        Any other exception sends nothing. This runs to its end even if the guest hangs up.
        """

    def saw(self, request: Request, response_status: int, response_headers: Headers) -> Edit | None:
        """A server has answered. The request is as the guest sent it, the headers as they came.

        If an edit is returned, the response is read whole and put through it.
        """

    def hidden(self) -> Mapping[bytes, bytes]:
        """What to replace in every response, and with what."""


def _header(headers: Headers, name: str) -> str | None:
    """Repeats are joined as HTTP joins them, so that none goes unseen."""
    values = [value for key, value in headers if key.lower() == name.lower()]
    return ("; " if name.lower() == "cookie" else ", ").join(values) if values else None
