"""Sends a session's refreshes one at a time, so that no spent refresh token is ever sent."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace

from deskfleet.sessions._tokens import _places as places
from deskfleet.sessions._tokens._refresh import asked_for, is_renewal, only_refreshes
from deskfleet.sessions._tokens._responses import read_head
from deskfleet.sessions._tokens._set import SavedRequest
from deskfleet.sessions._tokens._token import Token
from deskfleet.sessions._tokens._view import TokenView
from deskfleet_network.proxy import Request, Response, Send

_EXPIRES_IN = re.compile(rb'("expires_?[iI]n"\s*:\s*"?)(\d{1,10})')
_UNKNOWN_LIFETIME = 60
"""Seconds that a token is taken to last if nothing says."""
_ARRIVAL_SECONDS = 3
"""By then a request's token has been checked, even if its answer takes long."""
_MAX_PAUSE_SECONDS = 15


@dataclass(frozen=True)
class _Refreshed:
    """The answer to a refresh, and the generation of each shared token that it renewed."""

    question: object
    response: Response
    tokens: Mapping[Token, int]
    at: float = field(default_factory=time.time)

    def is_news_to(self, view: TokenView) -> bool:
        """Whether the run has yet to try its tokens, which are the latest and not half spent."""
        return all(
            view.page_had.get(token, -1) < generation == token.generation
            and time.time() < (self.at + (token.expires or self.at + _UNKNOWN_LIFETIME)) / 2
            for token, generation in self.tokens.items()
        )

    def answer(self) -> Response:
        """Without cookies, and with the lifetime that is left."""
        age = int(time.time() - self.at)
        headers = tuple(pair for pair in self.response.headers if pair[0].lower() != "set-cookie")
        body = _EXPIRES_IN.sub(lambda n: b"%s%d" % (n[1], int(n[2]) - age), self.response.body)
        return replace(self.response, headers=headers, body=body)


class Refresher:
    """One for each session.

    A run that is behind gets the last refresh's answer in place of its own. Many sites revoke the
    access token at each refresh, so runs would otherwise keep signing each other out.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._last: _Refreshed | None = None
        self._may_use = asyncio.Event()
        self._may_use.set()
        self._in_use: dict[asyncio.Future[None], float] = {}
        """The unanswered requests that carry a token, and when each left."""

    @asynccontextmanager
    async def using(self) -> AsyncIterator[None]:
        """Surrounds a request with a token, so that no refresh revokes that on its way."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_MAX_PAUSE_SECONDS):
                await self._may_use.wait()
        answered = asyncio.get_running_loop().create_future()
        self._in_use[answered] = time.monotonic()
        try:
            yield
        finally:
            del self._in_use[answered]
            answered.set_result(None)

    @asynccontextmanager
    async def _pausing_use(self) -> AsyncIterator[None]:
        self._may_use.clear()
        try:
            if self._in_use:
                left = max(self._in_use.values()) + _ARRIVAL_SECONDS - time.monotonic()
                await asyncio.wait(list(self._in_use), timeout=max(left, 0))
            yield
        finally:
            self._may_use.set()

    async def for_page(self, view: TokenView, request: Request, send: Send) -> Response:
        """`send` puts the real values in, and takes the answer's tokens out."""
        async with self._turn:
            last = self._last
            if last and last.is_news_to(view) and last.question == _question(view, request):
                view.page_had.update(last.tokens)
                return last.answer()
            before = _generations(view)
            async with self._pausing_use() if is_renewal(view, request) else nullcontext():
                response = await send(request)
            view.page_had.update(_renewed_since(view, before))
            self._remember(view, request, response, before)
            return response

    async def for_host(self, view: TokenView, send: Send) -> bool:
        """False if there are no tokens newer than those that the run has sent."""
        known = _generations(view) | view.host_had
        async with self._turn:
            if _renewed_since(view, known) and not is_stale(view):
                view.host_had.update(_generations(view))
                return True
            if not view.shared.refresh:
                return False
            request, before = view.shared.refresh.request, _generations(view)
            async with self._pausing_use():
                response = await send(view.swap(request).request)
                if hide := read_head(view, request, response):
                    response = hide(response)
            return self._remember(view, request, response, before)

    def _remember(
        self, view: TokenView, request: Request, response: Response, before: Mapping[Token, int]
    ) -> bool:
        renewed = _renewed_since(view, before)
        if not renewed or response.status // 100 != 2:
            return bool(renewed)
        if only_refreshes(view, request):
            view.shared.refresh = SavedRequest.of(request)
            if not any(token.id.encode() in response.body for token in view.own):
                self._last = _Refreshed(_question(view, request), response, renewed)
        elif request.method == "GET" and places.endpoint_of(request) in view.shared.endpoints:
            view.shared.refresh = view.shared.refresh or SavedRequest.of(request)
        return True


def is_stale(view: TokenView) -> bool:
    """Whether the session's tokens have expired, and the host knows how to refresh them."""
    ends = {
        kind: [token.expires for token in view.shared if token.kind == kind and token.expires]
        for kind in ("access", "id")
    }
    has_access = any(token.kind == "access" and token.is_of_login for token in view.shared)
    last = max(ends["access" if has_access else "id"], default=None)
    return view.shared.refresh is not None and last is not None and last <= time.time()


def _generations(view: TokenView) -> dict[Token, int]:
    return {token: token.generation for token in view.shared if token.kind != "refresh"}


def _renewed_since(view: TokenView, before: Mapping[Token, int]) -> dict[Token, int]:
    return {t: number for t, number in _generations(view).items() if number > before.get(t, number)}


def _question(view: TokenView, request: Request) -> object:
    """What two refreshes have in common if one answer serves both."""
    carried = set(view.swap(request).carried) if only_refreshes(view, request) else None
    return places.endpoint_of(request), carried, asked_for(request), request.header("origin")
