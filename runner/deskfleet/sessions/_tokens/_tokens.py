"""`Tokens`, which the runs of a session share, and `RunTokens`, which one run uses."""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext

from pydantic import JsonValue

from deskfleet.sandbox.desktop import BrowserState
from deskfleet.sessions._tokens._advice import TokenAdvisor
from deskfleet.sessions._tokens._headers import headers_for_host, learn_places, learn_real_headers
from deskfleet.sessions._tokens._refresh import is_refresh, only_refreshes
from deskfleet.sessions._tokens._refresher import Refresher, is_stale
from deskfleet.sessions._tokens._responses import hide_in_cookie, read_head
from deskfleet.sessions._tokens._set import TokenSet
from deskfleet.sessions._tokens._storage import hide_stored_tokens, refresh_stored_tokens
from deskfleet.sessions._tokens._swap import Swap
from deskfleet.sessions._tokens._view import SharedTokens, TokenView, origins_of
from deskfleet_network.proxy import Headers, Request, RequestNotSent, Response, ResponseFilter, Send


class Tokens:
    """The tokens of one sign-in, shared by its runs. Only a refresh changes them afterwards."""

    def __init__(self, in_guest: Collection[str], urls: Iterable[str | None]) -> None:
        """`urls` are those that the manifest gives the login: its start page and its probe."""
        self._shared = SharedTokens(frozenset(in_guest), origins_of(urls))
        self._refresher = Refresher()

    @property
    def known(self) -> TokenSet:
        return self._shared.known

    def open(self, *, signing_in: bool = False) -> "RunTokens":
        return RunTokens(TokenView(self._shared, signing_in=signing_in), self._refresher)

    def dump(self) -> JsonValue:
        return self.known.dump()

    def load(self, value: JsonValue) -> None:
        """Comes before any `open`. Raises ValueError."""
        self._shared.known = TokenSet.load(value)


class RunTokens:
    """What one run sees of a session's tokens. Those that it gets by signing in are its own."""

    def __init__(self, view: TokenView, refresher: Refresher) -> None:
        self._view = view
        self._refresher = refresher
        self._advisor = TokenAdvisor(view)
        self._redactions: tuple[object, dict[bytes, bytes]] = None, {}
        self._refreshing = asyncio.Lock()
        self._is_ending = False

    # The guest's requests

    def in_use(self, request: Request) -> AbstractAsyncContextManager[None]:
        """Surrounds `inject` and the wait for the answer's head. It waits for a refresh to end."""
        swap = self._view.swap(request)
        is_user = (swap.carried or swap.in_cookies) and not self.is_refresh(request)
        return self._refresher.using() if is_user else nullcontext()

    def inject(self, request: Request) -> Request:
        """The request with the real value for each placeholder that is where its token belongs."""
        view = self._view
        if view.signing_in:
            learn_real_headers(view, request)
        swap = view.swap(request)
        view.page_had.update((token, token.generation) for token in swap.carried)
        view.page_had.update((token, token.generation) for token, _ in swap.in_cookies)
        learn_places(view, request, swap)
        self._advisor.note_request(request, swap)
        return swap.request

    def refusal(self, request: Request) -> str | None:
        """Why it must not be sent, if the site could save a placeholder as the user's data."""
        return self._advisor.refusal(request)

    def is_refresh(self, request: Request) -> bool:
        """Whether the answer may be new tokens, so that it must go through `refresh`."""
        return is_refresh(self._view, request)

    def only_refreshes(self, request: Request) -> bool:
        """Whether it can do nothing but refresh the session, and so is no write."""
        return only_refreshes(self._view, request)

    async def refresh(self, request: Request, send: Send) -> Response:
        """Sends it in its turn, or answers it with the tokens that another run has just got."""

        async def send_unless_ending(request: Request) -> Response:
            async with self._refreshing:
                if self._is_ending:
                    raise RequestNotSent("the run is ending")
                return await send(request)

        return await self._refresher.for_page(self._view, request, send_unless_ending)

    async def end_refreshes(self) -> None:
        """Waits for a refresh under way and sends no other: a lost answer can end the session."""
        self._is_ending = True
        async with self._refreshing:
            pass

    def on_response(self, request: Request, status: int, headers: Headers) -> ResponseFilter | None:
        """Learns the tokens in a response's head. Returns a filter if its body may have any."""
        if status in (401, 403):
            self._advisor.note_refusal(request)
        return read_head(self._view, request, Response(status, headers))

    def hide_in_cookie(self, request: Request, name: str, value: str) -> str:
        """The value of a readable cookie that a response sets, as the guest may have it."""
        return hide_in_cookie(self._view, request, name, value)

    def redactions(self) -> Mapping[bytes, bytes]:
        """What the proxy replaces in every response. A mapping once returned never changes."""
        view = self._view
        if self._redactions[0] != (version := (view.shared.version, view.own.version)):
            forms = (token.forms() for token in view.all if token.is_hidden)
            self._redactions = version, {old: new for each in forms for old, new in each.items()}
        return self._redactions[1]

    def scrub(self, text: str) -> str:
        """Hides even the tokens that guests may have."""
        for token in self._view.all:
            for form, marker in token.forms().items():
                text = text.replace(form.decode(), marker.decode())
        return text

    def advice(self) -> str | None:
        """For a run that has failed: what a placeholder may have broken, and the cure."""
        advice = self._advisor.advice()
        return advice and self.scrub(advice)

    # The browser's state

    def keep(self, state: BrowserState) -> BrowserState:
        """The state that a login has left, with placeholders. It may take a second."""
        session = self._view.session
        return hide_stored_tokens(state, session.known, session.in_guest, session.origins)

    def current(self, state: BrowserState) -> BrowserState:
        """A state from `keep`, after the refreshes since."""
        return refresh_stored_tokens(state, self._view.shared)

    # The host's requests

    def authorise(self, request: Request) -> Request:
        """Adds the headers that pages send their tokens in, unless the request has them."""
        view = self._view
        for name, text in headers_for_host(view, request).items():
            if request.header(name) is None:
                request = request.with_header(name, text)
        swap = Swap(request, view.shared.tokens, view.shared)
        view.host_had.update((token, token.generation) for token in swap.carried)
        return swap.request

    @property
    def is_stale(self) -> bool:
        """Whether the tokens have expired, and `renew` can refresh them."""
        return is_stale(self._view)

    async def renew(self, send: Send) -> bool:
        """Refreshes the tokens from the host. False if there are none newer than those it sent."""
        return bool(self._view.all) and await self._refresher.for_host(self._view, send)
