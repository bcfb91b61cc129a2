"""`RunSession`, which is one run's view of a session."""

import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from deskfleet.http.cookie_jar import CookieJar
from deskfleet.manifest import Task
from deskfleet.sandbox.desktop import BrowserState
from deskfleet.sessions._cookies import RunCookies
from deskfleet.sessions._rotation import Cookies, Sharer
from deskfleet.sessions._sign_out import is_allowed_by_task, is_sign_in, is_sign_out
from deskfleet.sessions._tokens import RunTokens, is_refresh_path
from deskfleet_network.proxy import (
    Headers,
    Request,
    Response,
    Send,
    Sending,
    StreamRedactor,
)

if TYPE_CHECKING:
    from deskfleet.sessions._session import Session

_HAS_FIELDS = re.compile(r"form-|json|graphql|[/+]xml\b|text/plain", re.IGNORECASE)
_SIGN_OUT_REFUSAL = (
    "this request would sign out of a session that other tasks share, so it was not sent. "
    "There is no need to sign out. If it does something else, the operator can add its address to "
    "`writes` or egress.reads"
)
_SIGN_IN_REFUSAL = (
    "this request would sign in again, which could end or change a session that other tasks share, "
    "so it was not sent. A task that works as another user needs a login of its own. If the site "
    "only asks for the password again, the operator can add the request to egress.unsafe"
)
_Role = Literal["sign_in", "run", "trial"]
"""A trial is a probe by which the rotation decides, so it waits for no turn and renews nothing."""


class RunSession:
    """What one run sees of a session: the shared cookies and tokens, and its own changes."""

    def __init__(self, session: "Session", role: _Role, jar: CookieJar, tokens: RunTokens) -> None:
        self.session = session
        self.tokens = tokens
        self._role = role
        self._cookies = RunCookies(jar, session.placeholders)
        self._sharer = Sharer(jar, partial(session.try_jar, tokens=tokens))
        self._told_of: set[str] = set()

    @property
    def version(self) -> object:
        """A value that changes when its page is given a session cookie, or tokens are renewed.

        Either may have revived a session that was dead a moment ago.
        """
        return self._sharer.renewals, self.session.tokens.known.version

    async def is_alive(self) -> bool:
        """Whether it is signed in, and was so when its pages and its latest check were read."""
        await self.session.rotation.wait_until_decided()
        if self._sharer.missed_rotation or self.session.has_lapsed:
            return False
        return await self.session.probe(self) and not self._sharer.missed_rotation

    # The guest's requests

    def reads_body(self, request: Request) -> bool:
        """Whether a field may sign out, or be a placeholder. A file sent by itself streams."""
        media_type = request.header("content-type") or "text/plain"
        has_rule = any(rule.body for rule in self.session.login.sign_out)
        return has_rule or bool(_HAS_FIELDS.search(media_type))

    def would_sign_out(self, request: Request, task: Task) -> bool:
        """Whether a task's request could end the session for every run."""
        session = self.session
        return self._role == "run" and is_sign_out(request, session.login, session.account, task)

    def refusal(self, request: Request, task: Task) -> str | None:
        """Why a task's request may not be sent, if it would harm the session or the site's data."""
        if self._role != "run":
            return None
        if self.would_sign_out(request, task):
            return _SIGN_OUT_REFUSAL
        if is_sign_in(request, self.session.account) and not is_allowed_by_task(request, task):
            return _SIGN_IN_REFUSAL
        is_read = request.method in ("GET", "HEAD", "OPTIONS")
        if not is_read and (names := self._cookies.echoes.misplaced_in(request)):
            return f"this request was not sent, since {_explain_placeholder(min(names))}"
        return None

    @asynccontextmanager
    async def sending(self, original: Request, judged: Request) -> AsyncIterator[Sending]:
        """The proxy's hook, which puts the real values into a request as it leaves."""
        cookies, login_headers = self._cookies, self.session.headers
        self._sharer.has_signed_in |= is_sign_in(original, self.session.account)
        async with self.tokens.in_use(original), self._request(original, by_host=False) as shared:
            withheld = cookies.withheld_from(original)

            def edit_headers(status: int, headers: Headers) -> Headers:
                if self._role == "sign_in":
                    login_headers.learn(original, judged, Response(status, headers))
                hide_tokens = partial(self.tokens.hide_in_cookie, original)
                return cookies.observe_response(original, headers, shared, withheld, hide_tokens)

            request = cookies.echoes.restore(cookies.inject(judged, self.session.rotation.rotating))
            if self._role != "sign_in":
                request = login_headers.add_to(request, by_host=False)
            yield Sending(self.tokens.inject(request), edit_headers)

    def redactions(self) -> tuple[Mapping[bytes, bytes], ...]:
        """What the proxy replaces in every response. Each is the same object until it changes."""
        echoes = self._cookies.echoes
        return echoes.redactions(), self.session.headers.redactions, self.tokens.redactions()

    def scrub(self, text: str) -> str:
        """Removes the session's values from a text for a log, a result or the model."""
        hidden = {**self._cookies.echoes.scrubbed(), **self.session.headers.redactions}
        data = (text := self.tokens.scrub(text)).encode(errors="surrogatepass")
        scrubbed = StreamRedactor(hidden).whole(data)
        return text if scrubbed == data else scrubbed.decode(errors="replace")

    def take_notes(self) -> list[str]:
        """What the model has not yet been told of placeholders that a page sent in vain."""
        names = self._cookies.echoes.not_restored - self._told_of
        self._told_of |= names
        return [f"Note: {_explain_placeholder(name)}." for name in sorted(names)]

    def advice(self) -> str | None:
        """What the operator can change, if the session's placeholders may have failed the run."""
        names = sorted(self._cookies.echoes.not_restored)
        return _explain_placeholder(names[0]) if names else self.tokens.advice()

    # The browser's state

    def browser_state(self) -> BrowserState:
        """What to restore in the guest before the start page."""
        kept = self.session.browser
        state = replace(kept, cookies=self._cookies.for_browser(kept.cookies))
        return self.tokens.current(state)

    def keep_browser_state(self, state: BrowserState) -> None:
        """Takes the state in which the login left its browser. A large one takes a while."""
        self.session.browser = self.tokens.keep(state)
        self._cookies.keep(self.session.browser.cookies)

    # The host's requests

    def has_credentials_for(self, request: Request) -> bool:
        return self._authorise(request) != request

    async def fetch(self, request: Request, send: Send) -> Response:
        """Sends one of the host's own reads with the session, and keeps what the site sets.

        A bearer token that has expired or is refused is renewed, and the read is sent again.
        """
        if self._role == "trial":
            return await self._fetch(request, send)
        send_refresh = partial(self._fetch, send=send, is_refresh=True)
        if self.tokens.is_stale:
            await self.tokens.renew(send_refresh)
        response = await self._fetch(request, send)
        if response.status in (401, 403) and await self.tokens.renew(send_refresh):
            return await self._fetch(request, send)
        return response

    async def _fetch(self, request: Request, send: Send, *, is_refresh: bool = False) -> Response:
        async with self._request(request, by_host=True, is_refresh=is_refresh) as shared:
            authorise = self._cookies.authorise if is_refresh else self._authorise
            response = await send(authorise(request))
            self._cookies.observe_response(request, response.headers, shared)
        return response

    def _authorise(self, request: Request) -> Request:
        request = self.session.headers.add_to(self._cookies.authorise(request), by_host=True)
        return self.tokens.authorise(request)

    def _request(
        self, request: Request, *, by_host: bool, is_refresh: bool = False
    ) -> AbstractAsyncContextManager[Cookies]:
        if self._role != "run":
            return nullcontext({})
        is_refresh = is_refresh or is_refresh_path(request) or self.tokens.is_refresh(request)
        rotation = self.session.rotation
        return rotation.request(self._sharer, request, by_host=by_host, is_refresh=is_refresh)


def _explain_placeholder(name: str) -> str:
    return (
        f"the page sent a placeholder for the cookie {json.dumps(name)} in an ordinary field, or "
        "to another site, where its value is never put. If the site needs it there, the operator "
        "can add the cookie to the login's `in_guest`"
    )
