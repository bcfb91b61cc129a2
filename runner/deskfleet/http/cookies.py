"""The cookies of a task that signs in by itself, as the proxy saw them, for its checks to send."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from deskfleet.http.cookie_jar import (
    CookieJar,
    cookie_pairs,
    date_header,
    join_pair,
    parse_set_cookie,
)
from deskfleet.util.urls import endpoint_of
from deskfleet_network.proxy import Headers, Request, Scheme

_MAX_OBSERVED = 512
"""The limit on observed cookies, and on one cookie's folders, since a guest chooses both."""


@dataclass(frozen=True)
class _CookieKey:
    host: str
    name: str


@dataclass
class _ObservedCookie:
    """A cookie that a script or an uninspected host set. Its scope is known only from its use."""

    value: str
    secure: bool = True
    folders: set[str] = field(default_factory=set)

    def is_sent_to(self, scheme: str, path: str) -> bool:
        return (scheme == "https" or not self.secure) and path.startswith(tuple(self.folders))


class SessionCookies:
    """One run's cookies, kept in memory only.

    A cookie from a Set-Cookie header goes to the host and path that it belongs to, and a `Secure`
    one only over HTTPS. Any other goes only to folders that the browser was seen to send it to. A
    token that a page keeps outside its cookies is not picked up.
    """

    def __init__(self) -> None:
        self._jar = CookieJar()
        self._set_by_server: set[_CookieKey] = set()
        self._observed: dict[_CookieKey, _ObservedCookie] = {}

    def observe_request(self, request: Request) -> None:
        """Learns the cookies that no inspected response has set.

        Set-Cookie outranks a request, which may have left before a new login.
        """
        known = {cookie.name for cookie in self._jar.for_request(request)}
        path = request.target.partition("?")[0]
        for name, value in cookie_pairs(request):
            key = _CookieKey(request.host, name)
            is_full = key not in self._observed and len(self._observed) >= _MAX_OBSERVED
            if name in known or key in self._set_by_server or is_full:
                continue
            observed = self._observed.setdefault(key, _ObservedCookie(value))
            observed.value = value
            observed.secure &= request.scheme == "https"
            if len(observed.folders) < _MAX_OBSERVED:
                observed.folders.add(path.rpartition("/")[0] + "/")

    def observe_response(self, request: Request, headers: Headers) -> None:
        """Learns the cookies that a response sets."""
        for header, value in headers:
            if header.lower() != "set-cookie":
                continue
            key = _CookieKey(request.host, value.partition("=")[0].strip())
            self._set_by_server.add(key)
            self._observed.pop(key, None)
            cookie = parse_set_cookie(value, request, date_header(headers))
            if cookie and self._jar.accepts(cookie, request):
                self._jar.store(cookie)

    def header_for(self, url: str) -> str | None:
        """The Cookie header for a request to this URL, if any cookie belongs there."""
        parts = urlsplit(url)
        scheme: Scheme = "https" if parts.scheme == "https" else "http"
        request = Request("GET", scheme, *endpoint_of(url), parts.path or "/")
        pairs = [(cookie.name, cookie.value) for cookie in self._jar.for_request(request)]
        known = dict(pairs)
        pairs += [
            (key.name, observed.value)
            for key, observed in self._observed.items()
            if key.host == request.host
            and key.name not in known
            and observed.is_sent_to(scheme, request.target)
        ]
        return "; ".join(join_pair(*pair) for pair in pairs) or None
