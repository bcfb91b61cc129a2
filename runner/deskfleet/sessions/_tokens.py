"""A session's bearer tokens, which stay on the host while guests hold placeholders."""

import asyncio
import re
import threading
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from pydantic import JsonValue

from deskfleet.sandbox.desktop import BrowserState
from deskfleet.sessions import _token_places as places
from deskfleet.sessions._token import PLACEHOLDER, Token, expiry_of, grant_of
from deskfleet.sessions._token_advice import TokenAdvice
from deskfleet.sessions._token_refresh import Refreshed, oauth_refresh, signs_in_anew
from deskfleet.sessions._token_responses import (
    asked_for,
    may_give_tokens,
    tokens_in_body,
    tokens_in_headers,
    tokens_in_redirect,
)
from deskfleet.sessions._token_set import SavedRequest, TokenSet
from deskfleet.sessions._token_storage import hide_stored_tokens, refresh_stored_tokens
from deskfleet.sessions._token_swap import Swap, is_in_cookie, with_placeholders
from deskfleet.sessions._token_text import (
    Found,
    claims_of,
    find_tokens,
    looks_random,
    replacing,
    rewrite,
)
from deskfleet.util.urls import endpoint_of, format_origin
from deskfleet_network.proxy import Headers, Request, Response, ResponseFilter, Send

_REFRESHED_AT = {
    "https://identitytoolkit.googleapis.com": "https://securetoken.googleapis.com",
    "https://www.googleapis.com": "https://securetoken.googleapis.com",
}
"""Firebase gives a refresh token at one origin, and takes it at another."""
_BROWSER_SCHEMES = ("basic", "digest", "negotiate", "ntlm")
_PROOF_HEADER = re.compile("authorization|token|signature|hmac|hash|digest|dpop|proof", re.I)
_SUBJECT_CLAIMS = {"sub", "user_id", "userId", "uid", "id", "username", "email"}


class Tokens:
    """The tokens of one sign-in, shared by its runs. Only a refresh changes them afterwards."""

    def __init__(self, in_guest: Collection[str], urls: Iterable[str | None]) -> None:
        """`urls` are those that the manifest gives the login: its start page and its probe."""
        self.in_guest = frozenset(in_guest)
        self.origins = _origins_of(urls)
        self.known = TokenSet()
        self.refreshing = asyncio.Lock()
        self.learning = threading.Lock()
        self.last_refresh: Refreshed | None = None
        self._current: tuple[BrowserState, int, BrowserState] | None = None

    def open(self, *, signing_in: bool = False) -> "RunTokens":
        return RunTokens(self, signing_in=signing_in)

    def current(self, state: BrowserState) -> BrowserState:
        version = self.known.version
        if not (self._current and self._current[0] is state and self._current[1] == version):
            self._current = state, version, refresh_stored_tokens(state, self.known)
        return self._current[2]

    def dump(self) -> JsonValue:
        return self.known.dump()

    def load(self, value: JsonValue) -> None:
        """Raises ValueError."""
        self.known = TokenSet.load(value)


class RunTokens:
    """What one run sees of a session's tokens. Those that it gets by signing in are its own."""

    def __init__(self, session: Tokens, *, signing_in: bool) -> None:
        self._session = session
        self._signing_in = signing_in
        self._own = session.known if signing_in else TokenSet()
        self._had: dict[Token, int] = {}
        """The latest generation of each token that this run has sent or been given."""
        self._renewed: list[Token] = []
        """The shared tokens that the refresh in hand has renewed."""
        self._forms: tuple[object, dict[bytes, bytes]] = None, {}
        self._advice: dict[str, TokenAdvice] = {}

    @property
    def _shared(self) -> TokenSet:
        return self._session.known

    @property
    def _all(self) -> tuple[Token, ...]:
        return self._shared.tokens if self._signing_in else self._own.tokens + self._shared.tokens

    # The guest's requests

    def inspects(self, host: str) -> bool:
        return any(
            any(urlsplit(origin).hostname == host for origin in token.origins)
            or any(f".{host}".endswith(f".{domain.lstrip('.')}") for _, domain, _ in token.cookies)
            for token in self._all
        )

    def reads_body(self, request: Request) -> bool:
        """Whether a field may be a token's. A file's upload is left to stream."""
        media_type = (request.header("content-type") or "").lower()
        origin = places.origin_of(request)
        if not (self._signing_in or any(origin in token.origins for token in self._all)):
            return False
        is_for_auth = places.is_auth_path(request) or places.is_refresh_path(request)
        return is_for_auth or any(each in media_type for each in ("json", "-form-urlencoded"))

    def inject(self, request: Request) -> Request:
        """The request with the real value for each placeholder that is where its token belongs."""
        if self._signing_in:
            self._learn_from_request(request)
        swap = self._swap(request)
        for token, name in (*swap.in_headers, *swap.in_fields, *swap.in_cookies):
            self._had[token] = token.generation
            if self._signing_in and (token, name) not in swap.in_cookies:
                token.origins |= {swap.origin}
                is_header = (token, name) in swap.in_headers
                self._own.add_field(swap.origin, name.lower() if is_header else name)
        for token, name in swap.in_headers:
            if token.kind != "refresh" and not request.websocket and token in self._shared:
                self._own.add_header(swap.origin, name, request.header(name) or "")
                token.used_at |= {swap.origin} if self._signing_in else set()
        for token, name in swap.withheld:
            belongs = self._signing_in or swap.origin in token.origins
            self._advise(TokenAdvice("place" if belongs else "origin", token, swap.origin, name))
        if request.websocket and not swap.carried and (hidden := self._hidden_access_token()):
            self._advise(TokenAdvice("websocket", hidden, swap.origin))
        return swap.request

    def _swap(self, request: Request) -> Swap:
        return Swap(request, self._all, self._shared, self._signing_in)

    def _learn_from_request(self, request: Request) -> None:
        """Learns the real tokens in a login's headers, which its guest already has."""
        origin = places.origin_of(request)
        for name, text in request.headers:
            scheme, _, value = text.rpartition(" ")
            if not places.is_token_header(name) or request.websocket or self._has_placeholder(text):
                continue
            with self._session.learning:
                is_new = with_placeholders(text, self._all) == text
                if is_new and looks_random(value) and scheme.lower() not in _BROWSER_SCHEMES:
                    self._add(Found(value, "access", name), {}, None).is_hidden = False
                template = with_placeholders(text, self._all)
                for token, _ in self._swap(
                    replace(request, headers=((name, template),))
                ).in_headers:
                    token.origins |= {origin}
                    token.used_at |= {origin}
                    if token.kind != "refresh":
                        self._own.add_header(origin, name, template)

    def _has_placeholder(self, text: str) -> bool:
        return rewrite(text, partial(PLACEHOLDER.sub, ""), 1) != text

    # Refreshes

    def is_refresh(self, request: Request) -> bool:
        """Whether the answer may be new tokens, so that it must go through `refresh`."""
        origin = places.origin_of(request)
        is_known = origin in self._session.origins or any(origin in t.origins for t in self._all)
        if request.websocket or request.method == "OPTIONS" or not (is_known or self._signing_in):
            return False
        if places.is_refresh_path(request):
            return True
        if places.endpoint_of(request) in self._shared.endpoints and (
            places.is_auth_path(request) or re.search(rb"(?i)refresh_?token", request.body)
        ):
            return True
        return any(token.kind == "refresh" for token in self._swap(request).carried)

    def only_refreshes(self, request: Request) -> bool:
        """Whether it can do nothing but refresh the session, and so is no write."""
        if request.method != "POST" or not places.is_refresh_path(request):
            return False
        if not self.is_refresh(request) or signs_in_anew(request):
            return False
        swap = self._swap(request)
        return request.body.strip() in (b"", b"{}") or any(
            token.kind == "refresh" or places.is_token_field(name) for token, name in swap.in_fields
        )

    async def refresh(self, request: Request, send: Send) -> Response:
        """Sends one refresh of the session at a time, so each has the latest refresh token.

        A run that has not yet had the tokens of the last refresh is given that one's answer.
        """
        session = self._session
        async with session.refreshing:
            last = session.last_refresh
            if (
                last
                and last.question == self._question(request)
                and last.is_fresh
                and all(self._had.get(token, -1) < number for token, number in last.tokens)
            ):
                self._had.update(last.tokens)
                return last.answer()
            self._renewed = []
            response = await send(request)
            self._remember_refresh(request, response)
            return response

    def _question(self, request: Request) -> object:
        """What two refreshes have in common if one answer serves both. None if none may."""
        if self._signing_in or not self.only_refreshes(request):
            return None
        carried = {token for token, _ in self._swap(request).in_fields}
        asked = asked_for(places.fields_of(request))
        return places.endpoint_of(request), carried, asked, request.header("origin")

    def _remember_refresh(self, request: Request, response: Response) -> None:
        renewed = [(token, token.generation) for token in self._renewed if token.kind == "access"]
        if renewed and self.only_refreshes(request):
            self._shared.refresh = SavedRequest.of(request)
            if question := self._question(request):
                self._session.last_refresh = Refreshed(question, response, renewed)

    # Responses

    def on_response(self, request: Request, status: int, headers: Headers) -> ResponseFilter | None:
        """Learns the tokens in a response's head, and returns a filter if its body may have any."""
        head, origin = Response(status, headers), places.origin_of(request)
        if status in (401, 403):
            self._note_refusal(request)
        if not (self._signing_in or any(origin in token.origins for token in self._all)):
            return None
        is_asked = self._signing_in or self.is_refresh(request)
        in_use = {name for names in self._shared.headers.values() for name in names}
        given = [f for f in tokens_in_headers(head) if is_asked or f.name.lower() in in_use]
        self._learn(request, given, renews=True)
        redirected = tokens_in_redirect(head) if status // 100 == 3 else []
        self._learn(request, [f for f in redirected if is_asked or f.name != "token"], renews=False)
        is_known = places.endpoint_of(request) in self._shared.endpoints
        if (is_asked or is_known) and may_give_tokens(request, head):
            return partial(self._hide_in_body, request, is_asked)
        return None

    def _hide_in_body(self, request: Request, is_asked: bool, response: Response) -> Response:
        """Unless tokens were asked for, only a JWT of the session's own account counts as one."""
        found, scope = tokens_in_body(response)
        if not is_asked:
            found = [each for each in found if self._is_of_account(grant_of(each.value, {}))]
        if not found:
            return response
        self._learn(request, found, renews=is_asked, scope=scope)
        text = response.body.decode(errors="surrogateescape")
        return replace(response, body=self._hide(text).encode(errors="surrogateescape"))

    def hide_in_cookie(self, request: Request, name: str, value: str) -> str:
        """The value of a readable cookie that a response sets, as the guest may have it."""
        name = places.cookie_name(name)
        held = [token for token in self._shared if is_in_cookie(token, request, name)]
        if held and not self._signing_in:
            found = find_tokens(value, name, any_jwt=True)
            if not found and len(held) == 1 and looks_random(value):
                found = [Found(value, held[0].kind, name)]
            for token in self._learn(request, found, renews=True):
                token.cookies |= held[0].cookies
        return self._hide(value) if self._all else value

    def _hide(self, text: str) -> str:
        hidden = {v: t.placeholder for t in self._all if t.is_hidden for v in t.values}
        return rewrite(text, replacing(hidden))

    def _learn(
        self, request: Request, found: Sequence[Found], *, renews: bool, scope: str | None = None
    ) -> list[Token]:
        """Renews the tokens that these succeed, and adds the others. Returns those that are new."""
        if not found:
            return []
        asked = asked_for(places.fields_of(request)) | ({"scope": scope} if scope else {})
        renews = renews and not signs_in_anew(request)
        swap = self._swap(request)
        sent = [token for token, _ in (*swap.in_fields, *swap.in_headers, *swap.in_cookies)]
        if self._signing_in:
            self._own.add_endpoint(places.endpoint_of(request))
            renews &= places.is_refresh_path(request) or any(t.kind == "refresh" for t in sent)
        done: list[Token] = []
        with self._session.learning:
            for each in found:
                if self._is_known(each.value):
                    continue
                grant = grant_of(each.value, {} if each.kind == "refresh" else asked)
                old = self._predecessor(each, grant, swap.origin, sent, renews=renews)
                if old and old not in done:
                    self._renew(old, each)
                    done.append(old)
                else:
                    done.append(token := self._add(each, grant, swap.origin))
                    if self._signing_in and each.kind == "refresh":
                        self._own.refresh = oauth_refresh(request, token) or self._own.refresh
        return done

    def _is_known(self, value: str) -> bool:
        return bool(PLACEHOLDER.search(value)) or any(t.has_value(value) for t in self._all)

    def _predecessor(
        self,
        found: Found,
        grant: Mapping[str, str],
        origin: str,
        sent: Sequence[Token],
        *,
        renews: bool,
    ) -> Token | None:
        """The token that a new one replaces. One for another account, scope or tenant does not."""
        if found.kind == "refresh":
            used = [token for token in sent if token.kind == "refresh"]
            return used[0] if used and renews else None
        if not (renews or (grant.keys() & _SUBJECT_CLAIMS and not self._signing_in)):
            return None
        is_private = not self._signing_in and any(token in self._own for token in sent)
        alike = [
            token
            for token in (self._own if is_private else self._all)
            if token.kind == found.kind and token.has_grant(grant) and origin in token.origins
            if token.issuer or token.stored_in
        ]
        ranked = sorted(
            alike,
            key=lambda t: (t.name != found.name, t not in sent, not (t.used_at or t.stored_in)),
        )
        return next(iter(ranked), None)

    def _is_of_account(self, grant: Mapping[str, str]) -> bool:
        names = grant.keys() & _SUBJECT_CLAIMS
        return bool(names) and any(
            all(token.grant.get(name) == grant[name] for name in names) for token in self._shared
        )

    def _renew(self, token: Token, found: Found) -> None:
        token.renew(found)
        self._had[token] = token.generation
        if token in self._shared:
            self._shared.version += 1
            self._renewed = [*self._renewed[-7:], token]
        else:
            self._own.version += 1

    def _add(self, found: Found, grant: dict[str, str], issuer: str | None) -> Token:
        """Until a login has ended, it is not known which tokens its `in_guest` names."""
        alike = [token for token in self._shared if token.kind == found.kind]
        origins = {issuer, _REFRESHED_AT.get(issuer or "")}
        if found.kind != "refresh":
            audience = claims_of(found.value).get("aud")
            origins |= _origins_of(audience if isinstance(audience, list) else [audience])
            origins |= self._session.origins
        if self._signing_in:
            is_hidden = not self._session.in_guest
        else:
            origins.update(*(token.origins for token in alike if token.issuer == issuer))
            is_hidden = all(token.is_hidden for token in alike if token.issuer or token.stored_in)
        token = Token(found.kind, found.name, (found.value,), grant, expiry_of(found), issuer)
        token.origins, token.is_hidden = frozenset(filter(None, origins)), is_hidden
        self._own.add(token)
        return token

    def redactions(self) -> Mapping[bytes, bytes]:
        """What the proxy replaces in every response. A mapping once returned never changes."""
        version = self._shared.version, self._own.version
        if self._forms[0] != version:
            self._forms = version, _forms_of(token for token in self._all if token.is_hidden)
        return self._forms[1]

    def scrub(self, text: str) -> str:
        """Hides even the tokens that guests may have."""
        for token in self._all:
            for form, marker in token.forms().items():
                text = text.replace(form.decode(), marker.decode())
        return text

    # The browser's state

    def keep(self, state: BrowserState) -> BrowserState:
        """The state that a login has left, with placeholders. It may take a second."""
        session = self._session
        with session.learning:
            return hide_stored_tokens(state, self._shared, session.in_guest, session.origins)

    def current(self, state: BrowserState) -> BrowserState:
        """A state from `keep`, after the refreshes since."""
        return self._session.current(state)

    # The host's requests

    def authorise(self, request: Request) -> Request:
        """Adds the headers that the pages send their tokens in, unless the request has them."""
        origin = places.origin_of(request)
        headers = self._own.headers.get(origin, {}) | self._shared.headers.get(origin, {})
        if "authorization" not in headers and not self._uses_issued_token(headers):
            headers = self._likely_headers(request) | headers
        for name, text in headers.items():
            if request.header(name) is None:
                request = request.with_header(name, text)
        swap = Swap(request, self._shared.tokens, self._shared)
        self._had.update((token, token.generation) for token in swap.carried)
        return swap.request

    def _uses_issued_token(self, headers: Mapping[str, str]) -> bool:
        """False if the headers hold no more than an application's own key."""
        real = (token for token in self._shared if token.issuer or token.stored_in)
        return any(token.id in text for token in real for text in headers.values())

    def _likely_headers(self, request: Request) -> dict[str, str]:
        """For an origin that the login's page has sent no token to.

        A token that the page uses elsewhere may be a third party's, and must not spoil a cookie.
        """
        origin = places.origin_of(request)
        tokens = [
            token
            for token in self._shared
            if token.kind != "refresh"
            and (token.issuer or token.stored_in)
            and not (token.used_at - {token.issuer} and request.header("cookie"))
        ]
        tokens.sort(key=lambda t: (origin not in t.origins, not t.used_at, t.kind, not t.stored_in))
        if not tokens:
            return {}
        if origin not in (token := tokens[0]).origins:
            return {}
        known = (each for headers in self._shared.headers.values() for each in headers.items())
        used = {name: text for name, text in known if token.id in text}
        is_kept = token.stored_in or not request.header("cookie")
        return used or ({"authorization": f"Bearer {token.placeholder}"} if is_kept else {})

    @property
    def is_stale(self) -> bool:
        """Whether every access token has expired, and the host knows how to refresh them."""
        ends = [token.expires for token in self._shared if token.kind == "access" and token.expires]
        return self._shared.refresh is not None and bool(ends) and max(ends) <= time.time()

    async def renew(self, send: Send) -> bool:
        """Refreshes the tokens from the host. False if there are none newer than those it sent."""
        if not self._shared.tokens:
            return False
        async with self._session.refreshing:
            is_behind = any(token.generation > number for token, number in self._had.items())
            if is_behind and not self.is_stale:
                self._had = {token: token.generation for token in self._had}
                return True
            if not self._shared.refresh:
                return False
            request = self._shared.refresh.request
            self._renewed = []
            response = await send(Swap(request, self._shared.tokens, self._shared).request)
            if response.status // 100 == 2:
                self._learn(request, tokens_in_headers(response), renews=True)
                self._remember_refresh(request, self._hide_in_body(request, True, response))
            return bool(self._renewed)

    # Advice

    def advice(self) -> str | None:
        """For a run that has failed: what a placeholder may have broken, and the cure."""
        signs = (self._advice.get(sign) for sign in ("origin", "place", "computed", "websocket"))
        return next((self.scrub(str(sign)) for sign in signs if sign), None)

    def _advise(self, advice: TokenAdvice) -> None:
        self._advice.setdefault(advice.sign, advice)

    def _note_refusal(self, request: Request) -> None:
        if token := self._hidden_access_token():
            for name, text in request.headers:
                if _PROOF_HEADER.search(name) and self._is_computed(name, text):
                    self._advise(TokenAdvice("computed", token, places.origin_of(request), name))

    def _is_computed(self, name: str, text: str) -> bool:
        is_csrf = "token" in name.lower() and not places.is_token_header(name)
        return (
            len(text) >= 16
            and not is_csrf
            and not self._has_placeholder(text)
            and with_placeholders(text, self._all) == text
        )

    def _hidden_access_token(self) -> Token | None:
        hidden = [token for token in self._all if token.is_hidden and token.kind != "refresh"]
        return min(hidden, key=lambda token: (not token.stored_in, token.kind), default=None)


def _forms_of(tokens: Iterable[Token]) -> dict[bytes, bytes]:
    return {form: marker for token in tokens for form, marker in token.forms().items()}


def _origins_of(urls: Iterable[object]) -> frozenset[str]:
    origins = set()
    for url in urls:
        with suppress(ValueError):
            if isinstance(url, str) and (scheme := urlsplit(url).scheme) in ("http", "https"):
                origins.add(format_origin(scheme, *endpoint_of(url)))
    return frozenset(origins)
