"""`Session`, which is one sign-in, and `RunSession`, which is one run's view of it."""

import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

from pydantic import JsonValue, TypeAdapter

from deskfleet.http import UrlPattern
from deskfleet.http.cookie_jar import Cookie, CookieJar, CookieKey
from deskfleet.manifest import Account, Login, Task
from deskfleet.sandbox.desktop import BrowserState
from deskfleet.sessions._cookies import RunCookies
from deskfleet.sessions._login_headers import LoginHeader, LoginHeaders
from deskfleet.sessions._placeholders import Placeholders
from deskfleet.sessions._rotation import Cookies, Rotation, Sharer
from deskfleet.sessions._sign_out import looks_like_sign_out, matches_rule, names_sign_out
from deskfleet.sessions._source import SessionUnavailable
from deskfleet.sessions._tokens import RunTokens, Tokens
from deskfleet_network.proxy import (
    Headers,
    Request,
    Response,
    Send,
    Sending,
    StreamRedactor,
)

_HAS_FIELDS = re.compile(r"form-|json|graphql|[/+]xml\b|text/plain", re.IGNORECASE)
_Role = Literal["sign_in", "run", "trial"]
"""A trial is a probe by which the rotation decides, so it waits for no turn and renews nothing."""


@dataclass(frozen=True)
class _Dump:
    """A session as it is kept for later batches."""

    version: Literal[1]
    salt: str
    cookies: list[Cookie]
    rotating: list[CookieKey]
    headers: list[LoginHeader]
    tokens: JsonValue
    browser: str


class Session:
    """One sign-in to one account, which many runs share. It is held in memory only."""

    def __init__(self, login: Login, account: Account) -> None:
        self.login, self.account = login, account
        self.probe: Callable[[RunSession], Awaitable[bool]] = _cannot_probe
        """Asks `signed_in` with a run's session. It raises DeskfleetError if it cannot tell.

        It is also called in the background, whenever a run is given another cookie.
        """
        urls = account.task.start_url, account.signed_in.http and account.signed_in.http.url
        self._tokens = Tokens(login.in_guest, [url for url in urls if url])
        self._jar = CookieJar()
        self._placeholders = Placeholders(os.urandom(16), login.in_guest)
        self._headers = LoginHeaders(account.task.secrets.values())
        self._browser = BrowserState()
        self._rotation = Rotation(self._jar, self._trial)

    def open(self, *, signing_in: bool = False) -> "RunSession":
        """The login's own run fills the session. Any other keeps its changes to itself."""
        tokens = self._tokens.open(signing_in=signing_in)
        if signing_in:
            return RunSession(self, "sign_in", self._jar, tokens)
        return RunSession(self, "run", CookieJar(self._jar), tokens)

    async def is_alive(self) -> bool:
        """Whether a new run would be signed in. It keeps what the site renews in answering."""
        run = self.open()
        return await self._rotation.is_alive(run._cookies.jar, partial(self.probe, run))

    async def close(self) -> None:
        """Waits until the last cookie that a run was given has been shared, or has not."""
        await self._rotation.wait_until_decided()

    def dump(self) -> bytes:
        """The session with its real values, for the caller to encrypt."""
        dump = _Dump(
            1,
            self._placeholders.salt.hex(),
            [cookie for cookie in self._jar.own.values() if cookie.is_live],
            sorted(self._rotation.rotating),
            list(self._headers.known.values()),
            self._tokens.dump(),
            self._browser.to_json(),
        )
        return json.dumps(dump, default=vars).encode()

    @classmethod
    def load(cls, login: Login, account: Account, data: bytes) -> Self:
        """Reads what `dump` wrote. Raises ValueError, which quotes nothing."""
        session = cls(login, account)
        try:
            dump = TypeAdapter(_Dump).validate_python(json.loads(data))
            session._placeholders.salt = bytes.fromhex(dump.salt)
            session._tokens.load(dump.tokens)
            session._browser = BrowserState.from_json(dump.browser)
        except ValueError:
            raise ValueError("the session is damaged, or was kept by a newer version") from None
        for cookie in dump.cookies:
            session._jar.store(cookie)
        for header in dump.headers:
            session._headers.store(header)
        session._rotation.rotating.update(dump.rotating)
        return session

    async def _trial(self, jar: CookieJar, tokens: RunTokens | None = None) -> bool:
        tokens = tokens or self._tokens.open(signing_in=False)
        return await self.probe(RunSession(self, "trial", jar, tokens))


class RunSession:
    """What one run sees of a session: the shared cookies and tokens, and its own changes."""

    def __init__(self, session: Session, role: _Role, jar: CookieJar, tokens: RunTokens) -> None:
        self.session = session
        self.tokens = tokens
        self._role = role
        self._cookies = RunCookies(jar, session._placeholders)
        self._sharer = Sharer(jar, partial(session._trial, tokens=tokens))
        self._told_of: set[str] = set()

    @property
    def version(self) -> object:
        """A value that changes when its page is given a session cookie, or tokens are renewed.

        Either may have revived a session that was dead a moment ago.
        """
        return self._sharer.renewals, self.session._tokens.known.version

    async def is_alive(self) -> bool:
        """Whether it is signed in, and was so when its pages and its latest check were read."""
        await self.session._rotation.wait_until_decided()
        if self._sharer.missed_rotation:
            return False
        return await self.session.probe(self) and not self._sharer.missed_rotation

    # The guest's requests

    def reads_body(self, request: Request) -> bool:
        """Whether a field may sign out, or be a placeholder. A file sent by itself streams."""
        media_type = request.header("content-type") or "text/plain"
        has_rule = any(rule.body for rule in self.session.login.sign_out)
        return has_rule or bool(_HAS_FIELDS.search(media_type))

    def would_sign_out(self, request: Request, task: Task) -> bool:
        """Whether a task's request could end the session for every run.

        A write that the task declares at such an address is meant: it signs out a visitor, say.
        """
        if self._role == "sign_in":
            return False
        if matches_rule(request, self.session.login.sign_out):
            return True
        if not self.session.account.task.egress.allow_list().permits(request.host, request.port):
            return False
        urls = (UrlPattern.parse(write.match.url) for write in task.writes if write.match.url)
        is_declared = any(names_sign_out(url.path) and url.matches(request) for url in urls)
        return not is_declared and looks_like_sign_out(request)

    @asynccontextmanager
    async def sending(self, original: Request, judged: Request) -> AsyncIterator[Sending]:
        """The proxy's hook, which puts the real values into a request as it leaves."""
        cookies, login_headers = self._cookies, self.session._headers
        async with self._request(original, by_host=False) as shared:

            def edit_headers(status: int, headers: Headers) -> Headers:
                if self._role == "sign_in":
                    login_headers.learn(original, judged, Response(status, headers))
                hide_tokens = partial(self.tokens.hide_in_cookie, original)
                return cookies.observe_response(original, headers, shared, hide_tokens)

            request = cookies.echoes.restore(judged)
            request = cookies.inject(request, self.session._rotation.rotating)
            if self._role != "sign_in":
                request = login_headers.add_to(request, by_host=False)
            yield Sending(self.tokens.inject(request), edit_headers)

    def redactions(self) -> tuple[Mapping[bytes, bytes], ...]:
        """What the proxy replaces in every response. Each is the same object until it changes."""
        echoes = self._cookies.echoes
        return echoes.redactions(), self.session._headers.redactions, self.tokens.redactions()

    def scrub(self, text: str) -> str:
        """Removes the session's values from a text for a log, a result or the model."""
        hidden = {**self._cookies.echoes.scrubbed(), **self.session._headers.redactions}
        data = StreamRedactor(hidden).whole(self.tokens.scrub(text).encode(errors="surrogatepass"))
        return data.decode(errors="replace") if hidden else self.tokens.scrub(text)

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
        kept = self.session._browser
        state = replace(kept, cookies=self._cookies.for_browser(kept.cookies))
        return self.tokens.current(state)

    def keep_browser_state(self, state: BrowserState) -> None:
        """Takes the state in which the login left its browser. A large one takes a while."""
        self.session._browser = self.tokens.keep(state)
        self._cookies.keep(self.session._browser.cookies)

    # The host's requests

    def has_credentials_for(self, request: Request) -> bool:
        return self._authorise(request) != request

    async def fetch(self, request: Request, send: Send) -> Response:
        """Sends one of the host's own requests with the session, and keeps what the site sets."""
        if self._role != "trial" and self.tokens.is_stale:
            await self.tokens.renew(partial(self._fetch, send=send, is_refresh=True))
        return await self._fetch(request, send)

    async def _fetch(self, request: Request, send: Send, *, is_refresh: bool = False) -> Response:
        async with self._request(request, by_host=True, is_refresh=is_refresh) as shared:
            authorise = self._cookies.authorise if is_refresh else self._authorise
            response = await send(authorise(request))
            self._cookies.observe_response(request, response.headers, shared)
        return response

    def _authorise(self, request: Request) -> Request:
        request = self.session._headers.add_to(self._cookies.authorise(request), by_host=True)
        return self.tokens.authorise(request)

    def _request(
        self, request: Request, *, by_host: bool, is_refresh: bool = False
    ) -> AbstractAsyncContextManager[Cookies]:
        if self._role != "run":
            return nullcontext({})
        is_refresh = is_refresh or self.tokens.is_refresh(request)
        rotation = self.session._rotation
        return rotation.request(self._sharer, request, by_host=by_host, is_refresh=is_refresh)


async def _cannot_probe(run: RunSession) -> bool:
    raise SessionUnavailable("check_unavailable", "nothing can ask whether the session is alive")


def _explain_placeholder(name: str) -> str:
    return (
        f"the page sent a placeholder for the cookie {json.dumps(name)} in an ordinary field, or "
        "to another site, where its value is never put. If the site needs it there, the operator "
        "can add the cookie to the login's `in_guest`"
    )
