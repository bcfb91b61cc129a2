"""Cookies, parsed and scoped as Chromium does it.

The standard library's jar follows older rules: it knows no public suffixes or name prefixes, and
changes some values.
"""

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from ipaddress import ip_address
from typing import TYPE_CHECKING, Literal, NamedTuple

from deskfleet_network.allowlist import normalise_host
from deskfleet_network.proxy import Headers, Request

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

SameSite = Literal["Strict", "Lax", "None"]

_SAME_SITE: dict[str, SameSite] = {"strict": "Strict", "lax": "Lax", "none": "None"}
_MAX_PAIR_LENGTH = 4096
_MAX_ATTRIBUTE_LENGTH = 1024
_MAX_LIFETIME = 400 * 86400
_MAX_COOKIES = 1000
_MAX_REPLACED = 16
_SPACE = " \t"
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_DATE_DELIMITERS = re.compile(r"[\t\x20-\x2f\x3b-\x40\x5b-\x60\x7b-\x7e]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PARTS = {
    "time": re.compile(r"(\d\d?):(\d\d?):(\d\d?)(?!\d)", re.ASCII),
    "day": re.compile(r"\d\d?(?!\d)", re.ASCII),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"\d{2,4}(?!\d)", re.ASCII),
}


class CookieKey(NamedTuple):
    """What makes a cookie the same as another, which it then replaces."""

    name: str
    domain: str
    """With a leading dot if subdomains get it too."""
    path: str


@dataclass(frozen=True)
class Cookie:
    """One cookie. Its name and value are Latin-1, as headers are."""

    key: CookieKey
    value: str = field(repr=False)
    expires: float | None = None
    """Seconds since the epoch, by this host's clock."""
    secure: bool = False
    http_only: bool = False
    same_site: SameSite | None = None
    was_in_request: bool = False
    """The client gave the server this value, in the request that set it."""

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def is_live(self) -> bool:
        return self.expires is None or self.expires > time.time()

    def is_in_scope(self, request: Request) -> bool:
        """Whether its domain, path and `Secure` admit the request. Cookies ignore the port."""
        return (
            _domain_matches(request.host, self.key.domain)
            and _path_matches(request.target.partition("?")[0], self.key.path)
            and (not self.secure or _is_secure(request))
        )


class CookieJar:
    """Cookies by key. With a `base`, it holds only its differences from that jar.

    An expired cookie stays, so that it hides the base's.
    """

    def __init__(self, base: "CookieJar | None" = None, cookies: Iterable[Cookie] = ()) -> None:
        self.base = base
        self.own = {cookie.key: cookie for cookie in cookies}
        self._replaced: deque[Cookie] = deque(maxlen=_MAX_REPLACED)
        self._changes = 0

    @property
    def version(self) -> int:
        """A number that grows with each change to it or its base."""
        return self._changes + (self.base.version if self.base else 0)

    def get(self, key: CookieKey) -> Cookie | None:
        return self.own.get(key) or (self.base.get(key) if self.base else None)

    def all(self) -> dict[CookieKey, Cookie]:
        return (self.base.all() if self.base else {}) | self.own

    def recent(self) -> Iterator[Cookie]:
        """Its cookies and its base's, with the latest ones that they replaced. Oldest first."""
        yield from self.base.recent() if self.base else ()
        yield from (*self._replaced, *self.own.values())

    def for_request(self, request: Request) -> list[Cookie]:
        """The cookies that a browser could send with it, in a browser's order."""
        found = (each for each in self.all().values() if each.is_live and each.is_in_scope(request))
        return sorted(found, key=lambda cookie: -len(cookie.key.path))

    def store(self, cookie: Cookie) -> None:
        if (old := self.own.get(cookie.key)) and old.value != cookie.value:
            self._replaced.append(old)
        if not old and len(self.own) >= _MAX_COOKIES:
            self.forget(min(self.own.values(), key=lambda c: (c.is_live, c.http_only)).key)
        self.own[cookie.key] = cookie
        self._changes += 1

    def note(self, cookie: Cookie) -> None:
        """Adds a cookie to the `recent` ones, without storing it."""
        self._replaced.append(cookie)
        self._changes += 1

    def forget(self, key: CookieKey) -> None:
        """Removes its own cookie, so that the base's shows again."""
        if old := self.own.pop(key, None):
            self._replaced.append(old)
            self._changes += 1

    def accepts(self, cookie: Cookie, request: Request) -> bool:
        """Whether the cookie may be set: plain HTTP must not replace or shadow a `Secure` one."""
        domain = cookie.key.domain.removeprefix(".")

        def is_shadowed(old: Cookie) -> bool:
            theirs = old.key.domain.removeprefix(".")
            related = _domain_matches(domain, f".{theirs}") or _domain_matches(theirs, f".{domain}")
            return related and _path_matches(cookie.key.path, old.key.path)

        secure = (c for c in self.all().values() if c.secure and c.name == cookie.name)
        return _is_secure(request) or not any(old.is_live and is_shadowed(old) for old in secure)


def parse_set_cookie(
    header: str, request: Request, server_date: str | None = None
) -> Cookie | None:
    """The cookie that this answer to the request sets, or None if a browser would ignore it.

    `Expires` counts from `server_date`, the response's Date header, since clocks differ.
    """
    name, value = split_pair(header.partition(";")[0])
    given = attributes_of(header)
    if _CONTROL.search(header) or not 0 < len(name) + len(value) <= _MAX_PAIR_LENGTH:
        return None
    if (domain := _domain_of(given.get("domain", ""), request.host)) is None:
        return None
    path = given.get("path", "")
    if not path.startswith("/"):
        path = request.target.partition("?")[0].rpartition("/")[0] or "/"
    cookie = Cookie(
        CookieKey(name, domain, path),
        value,
        _expiry_of(given, server_date),
        "secure" in given,
        "httponly" in given,
        _SAME_SITE.get(given.get("samesite", "").lower()),
        value in request.target or value.encode("latin-1") in request.body,
    )
    if cookie.secure:
        is_valid = _is_secure(request)
    else:
        is_valid = cookie.same_site != "None" and "partitioned" not in given
    return cookie if is_valid and _fits_its_prefix(cookie, given) else None


def attributes_of(set_cookie: str) -> dict[str, str]:
    """A Set-Cookie header's attributes, by their names in lower case. The last of a name counts."""
    parts = (part.partition("=") for part in set_cookie.split(";")[1:])
    pairs = ((name.strip(_SPACE).lower(), value.strip(_SPACE)) for name, _, value in parts)
    return {name: value for name, value in pairs if len(value) <= _MAX_ATTRIBUTE_LENGTH}


def split_pair(pair: str) -> tuple[str, str]:
    """The name and the value of `name=value`. Without `=`, it is a value with no name."""
    name, equals, value = pair.partition("=")
    return (name.strip(_SPACE), value.strip(_SPACE)) if equals else ("", name.strip(_SPACE))


def join_pair(name: str, value: str) -> str:
    return f"{name}={value}" if name else value


def cookie_pairs(request: Request) -> list[tuple[str, str]]:
    """The names and values in a request's Cookie headers."""
    pairs = map(split_pair, (request.header("cookie") or "").split(";"))
    return [pair for pair in pairs if any(pair)]


def with_cookie_pairs(request: Request, pairs: Iterable[tuple[str, str]]) -> Request:
    """A copy of the request with these as its only cookies."""
    if header := "; ".join(join_pair(*pair) for pair in pairs):
        return request.with_header("Cookie", header)
    return request.without_header("Cookie")


def date_header(headers: Headers) -> str | None:
    return next((value for name, value in headers if name.lower() == "date"), None)


def _domain_of(attribute: str, host: str) -> str | None:
    """The domain for a cookie's key, or None if the host may not set a cookie for it."""
    if not attribute:
        return host
    try:
        domain = normalise_host(attribute.removeprefix("."))
    except ValueError:
        return None
    if not attribute.isascii():
        return None
    site = None if _is_address(host) else _public_suffixes().privatesuffix(host)
    if site is None:
        return host if domain == host else None
    is_within_site = _domain_matches(domain, f".{site}")
    return f".{domain}" if is_within_site and _domain_matches(host, f".{domain}") else None


def _fits_its_prefix(cookie: Cookie, attributes: dict[str, str]) -> bool:
    name = (cookie.name or cookie.value).lower()
    if not name.startswith(("__secure-", "__host-", "__http-")):
        return bool(cookie.name) or "=" not in cookie.value
    is_for_host = attributes.get("path") == "/" and not cookie.key.domain.startswith(".")
    return (
        bool(cookie.name)
        and cookie.secure
        and (is_for_host or not name.startswith("__host-"))
        and (cookie.http_only or not name.startswith(("__http-", "__host-http-")))
    )


def _expiry_of(attributes: dict[str, str], server_date: str | None) -> float | None:
    now = time.time()
    if re.fullmatch(r"[-+]?[0-9]+", attributes.get("max-age", "")):
        lifetime = float(attributes["max-age"])
    elif (expires := _parse_date(attributes.get("expires", ""))) is not None:
        lifetime = expires - (_parse_date(server_date or "") or now)
    else:
        return None
    return now + min(lifetime, _MAX_LIFETIME) if lifetime > 0 else 0


def _parse_date(text: str) -> float | None:
    """RFC 6265's lenient reading, in which each word fills the first part that it fits."""
    found: dict[str, re.Match[str]] = {}
    for word in _DATE_DELIMITERS.split(text.lower()):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(word)):
                found[part] = match
                break
    with suppress(KeyError, ValueError):
        year, month = int(found["year"][0]), _MONTHS.index(found["month"][0]) + 1
        year += 2000 if year < 70 else 1900 if year < 100 else 0
        hour, minute, second = map(int, found["time"].groups())
        moment = datetime(year, month, int(found["day"][0]), hour, minute, second, tzinfo=UTC)
        return moment.timestamp()
    return None


def _domain_matches(host: str, domain: str) -> bool:
    return f".{host}".endswith(domain) if domain.startswith(".") else host == domain


def _path_matches(path: str, cookie_path: str) -> bool:
    return path == cookie_path or path.startswith(cookie_path.removesuffix("/") + "/")


def _is_secure(request: Request) -> bool:
    """Browsers trust the loopback names as they do HTTPS."""
    host = request.host
    if request.scheme == "https" or _domain_matches(host, ".localhost"):
        return True
    return _is_address(host) and ip_address(host).is_loopback


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


@cache
def _public_suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
