"""One run's cookies: real values in its jar on the host, and placeholders in its browser.

The browser still decides which cookies a request carries, so SameSite, the credentials mode and
partitioning hold as they would without the proxy.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from math import inf

from deskfleet.http.cookie_jar import (
    Cookie,
    CookieJar,
    CookieKey,
    attributes_of,
    cookie_pairs,
    date_header,
    join_pair,
    parse_set_cookie,
    split_pair,
    with_cookie_pairs,
)
from deskfleet.sandbox.desktop import BrowserCookie
from deskfleet.sessions._cookie_kinds import is_csrf_name, plain_value
from deskfleet.sessions._echoes import CookieEchoes
from deskfleet.sessions._placeholders import Placeholders, without_serial
from deskfleet_network.proxy import Headers, Request

_CSRF_HEADERS = {"XSRF-TOKEN": "X-XSRF-TOKEN", "csrftoken": "X-CSRFToken"}
"""The header in which a page's script sends each of these cookies, by convention."""
_MAX_OFFERED = 64

_Pair = tuple[str, str]


class RunCookies:
    """Swaps a run's cookies and their placeholders, and keeps what the site sets."""

    def __init__(self, jar: CookieJar, placeholders: Placeholders) -> None:
        self.jar = jar
        self.echoes = CookieEchoes(jar, placeholders)
        self._placeholders = placeholders
        self._offered: dict[_Pair, Cookie] = {}
        """Cookies that the browser may have ignored, by the name and value that it got for them."""

    def inject(self, request: Request, rotating: Collection[CookieKey]) -> Request:
        """A guest's request, with the real value of each placeholder that is within its scope.

        A readable session cookie in `rotating` gets its latest value, which another run was given.
        """
        given = cookie_pairs(request)
        if not given or request.method.upper() in ("TRACE", "TRACK"):  # these echo the request
            return request
        self._accept_offered(given)
        real: dict[_Pair, str | None] = {}
        latest: dict[str, str] = {}
        for cookie in self.jar.all().values():
            if not cookie.is_in_scope(request):
                continue
            if self._placeholders.stays_on_host(cookie):
                real[cookie.name, self._shown(cookie)] = cookie.value if cookie.is_live else None
            elif cookie.is_live:
                real[cookie.name, self._shown(cookie)] = cookie.value
                if cookie.key in rotating and not is_csrf_name(cookie.name):
                    latest[cookie.name] = cookie.value
        pairs = [(n, real.get((n, without_serial(v)), latest.get(n, v))) for n, v in given]
        kept = [(name, value) for name, value in pairs if value is not None]
        if kept == given:
            return request
        return with_cookie_pairs(request, sorted(kept, key=_leaves_quote_open))

    def withheld_from(self, request: Request) -> set[CookieKey]:
        """The cookies that belong to a guest's request, and that its browser has left out."""
        names = {name for name, _ in cookie_pairs(request)}
        return {cookie.key for cookie in self.jar.for_request(request) if cookie.name not in names}

    def authorise(self, request: Request) -> Request:
        """One of the host's own requests, with the cookies that belong to it after its own."""
        cookies, own = self.jar.for_request(request), cookie_pairs(request)
        for cookie in cookies if request.method not in ("GET", "HEAD") else ():
            if (header := _CSRF_HEADERS.get(cookie.name)) and not request.header(header):
                request = request.with_header(header, plain_value(cookie))
        pairs = [(cookie.name, cookie.value) for cookie in cookies]
        return with_cookie_pairs(request, own + pairs) if pairs else request

    def observe_response(
        self,
        request: Request,
        headers: Headers,
        sent: Mapping[CookieKey, Cookie],
        withheld: Collection[CookieKey] = (),
        hide_tokens: Callable[[str, str], str] = lambda name, value: value,
    ) -> Headers:
        """Keeps the cookies that a response sets, and returns its headers as a guest gets them.

        `sent` are the shared cookies that the request carried. A browser that has `withheld` a
        cookie, as from a fetch without credentials, may ignore the anonymous one that comes back.
        So that replaces the real one only once the browser sends it.
        """
        shown, date = [], date_header(headers)
        for header, text in headers:
            if header.lower() != "set-cookie":
                shown.append((header, text))
                continue
            cookie = parse_set_cookie(text, request, date)
            if cookie is None or not self.jar.accepts(cookie, request):
                self._hide_rejected(text, request)
                continue
            if (old := self.jar.get(cookie.key)) and old.http_only and old.value == cookie.value:
                cookie = replace(cookie, http_only=True)
            if self._placeholders.stays_on_host(cookie):
                value = self._placeholders.for_cookie(cookie.key, is_offer=cookie.key in withheld)
            else:
                value = hide_tokens(cookie.name, cookie.value)
            if cookie.key in withheld:
                self._offer(cookie, value)
            else:
                self._store(cookie, sent.get(cookie.key))
            _, separator, attributes = text.partition(";")
            shown.append((header, join_pair(cookie.name, value) + separator + attributes))
        for header, text in headers:
            if header.lower() == "location":
                self.echoes.observe_redirect(request, text)
        return tuple(shown)

    def for_browser(self, kept: Iterable[BrowserCookie]) -> tuple[BrowserCookie, ...]:
        """The cookies that a browser starts with. `kept` are those that the login's ended with.

        A placeholder has no expiry, as another run may prolong its cookie. The jar applies it.
        """
        attributes: dict[CookieKey, list[BrowserCookie]] = {}
        for each in kept:
            attributes.setdefault(_key_of(each), []).append(each)
        return tuple(
            replace(
                partition,
                value=_as_text(self._shown(cookie)),
                expires=None if self._placeholders.stays_on_host(cookie) else cookie.expires,
                http_only=cookie.http_only,
                secure=cookie.secure,
                same_site=cookie.same_site,
            )
            for key, cookie in self.jar.all().items()
            if cookie.is_live
            for partition in attributes.get(key) or [_browser_cookie(key)]
        )

    def keep(self, cookies: Iterable[BrowserCookie]) -> None:
        """Takes the readable cookies from the login's browser, whose scripts may have set them."""
        given = {_key_of(each): each for each in cookies}
        self._accept_offered((key.name, _as_header(each.value)) for key, each in given.items())
        for key, known in self.jar.all().items():
            if not known.http_only and key not in given:
                self.jar.forget(key)
        for key, each in given.items():
            old, value = self.jar.get(key), _as_header(each.value)
            is_known = old and (old.http_only or self._shown(old) == value)
            if not (is_known or each.http_only) and _is_sendable(key.name, value):
                self.jar.store(Cookie(key, value, each.expires, each.secure, False, each.same_site))

    def _shown(self, cookie: Cookie) -> str:
        if self._placeholders.stays_on_host(cookie):
            return self._placeholders.for_cookie(cookie.key)
        return self.echoes.hide(cookie.value)

    def _offer(self, cookie: Cookie, shown: str) -> None:
        self.jar.note(cookie)
        if cookie.is_live:
            latest = [*self._offered.items(), ((cookie.name, shown), cookie)][-_MAX_OFFERED:]
            self._offered = dict(latest)

    def _accept_offered(self, pairs: Iterable[_Pair]) -> None:
        for pair in pairs:
            if cookie := self._offered.pop(pair, None):
                self._store(cookie, None)

    def _store(self, cookie: Cookie, sent: Cookie | None) -> None:
        """A shared value that is merely set again stays shared, so that the run follows it."""
        base = self.jar.base
        shared = base.get(cookie.key) if base else None
        is_repeat = cookie.value in (each.value for each in (shared, sent) if each)
        if not (base and shared and is_repeat and cookie.is_live):
            self.jar.store(cookie)
            return
        self.jar.forget(cookie.key)
        if cookie.value == shared.value and (cookie.expires or 0) > (shared.expires or inf):
            base.store(replace(shared, expires=cookie.expires))

    def _hide_rejected(self, set_cookie: str, request: Request) -> None:
        """An HttpOnly cookie that no browser would take may still be echoed."""
        if "httponly" in attributes_of(set_cookie):
            name, value = split_pair(set_cookie.partition(";")[0])
            self.jar.note(Cookie(CookieKey(name, request.host, "/"), value, http_only=True))


def _leaves_quote_open(pair: _Pair) -> bool:
    """Some servers would read the cookies after it as part of its value, and might show that."""
    return re.sub(r"\\.", "", join_pair(*pair)).count('"') % 2 == 1


def _key_of(cookie: BrowserCookie) -> CookieKey:
    domain = cookie.domain.removeprefix("[").removesuffix("]")
    return CookieKey(_as_header(cookie.name), domain, _as_header(cookie.path))


def _browser_cookie(key: CookieKey) -> BrowserCookie:
    domain = f"[{key.domain}]" if ":" in key.domain else key.domain
    return BrowserCookie(_as_text(key.name), "", domain, _as_text(key.path))


def _is_sendable(name: str, value: str) -> bool:
    pair = join_pair(name, value)
    return ";" not in pair and not any(each < " " or each == "\x7f" for each in pair)


def _as_header(text: str) -> str:
    return text.encode(errors="replace").decode("latin-1")


def _as_text(header: str) -> str:
    with suppress(UnicodeError):
        return header.encode("latin-1").decode()
    return header
