"""`Session`, which is one sign-in that many runs share."""

import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

from pydantic import JsonValue, TypeAdapter

from deskfleet.http.cookie_jar import Cookie, CookieJar, CookieKey
from deskfleet.manifest import Account, Check, Login
from deskfleet.sandbox.desktop import BrowserState
from deskfleet.sessions._login_headers import LoginHeader, LoginHeaders
from deskfleet.sessions._placeholders import Placeholders
from deskfleet.sessions._rotation import Rotation
from deskfleet.sessions._run_session import RunSession
from deskfleet.sessions._source import SessionUnavailable
from deskfleet.sessions._tokens import RunTokens, Tokens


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
        self.last_read: dict[str, Check] = {}
        """By host, the latest check that could be read with it."""
        self.has_lapsed = False
        """Such a check has since been turned away, so it has ended whatever `signed_in` says."""
        urls = account.task.start_url, account.signed_in.http and account.signed_in.http.url
        self.tokens = Tokens(login.in_guest, [url for url in urls if url])
        self.jar = CookieJar()
        self.placeholders = Placeholders(os.urandom(16), login.in_guest)
        self.headers = LoginHeaders(account.task.secrets.values())
        self.browser = BrowserState()
        self.rotation = Rotation(self.jar, self.try_jar)

    def open(self, *, signing_in: bool = False) -> "RunSession":
        """The login's own run fills the session. Any other keeps its changes to itself."""
        tokens = self.tokens.open(signing_in=signing_in)
        if signing_in:
            return RunSession(self, "sign_in", self.jar, tokens)
        return RunSession(self, "run", CookieJar(self.jar), tokens)

    async def is_alive(self) -> bool:
        """Whether a new run would be signed in. It keeps what the site renews in answering."""
        if self.has_lapsed:
            return False
        jar = CookieJar(self.jar)
        run = RunSession(self, "run", jar, self.tokens.open())
        return await self.rotation.is_alive(jar, partial(self.probe, run))

    async def close(self) -> None:
        """Waits until the last cookie that a run was given has been shared, or has not."""
        await self.rotation.wait_until_decided()

    def dump(self) -> bytes:
        """The session with its real values, for the caller to encrypt."""
        dump = _Dump(
            1,
            self.placeholders.salt.hex(),
            [cookie for cookie in self.jar.own.values() if cookie.is_live],
            sorted(self.rotation.rotating),
            list(self.headers.known.values()),
            self.tokens.dump(),
            self.browser.to_json(),
        )
        return json.dumps(dump, default=vars).encode()

    @classmethod
    def load(cls, login: Login, account: Account, data: bytes) -> Self:
        """Reads what `dump` wrote. Raises ValueError, which quotes nothing."""
        session = cls(login, account)
        try:
            dump = TypeAdapter(_Dump).validate_python(json.loads(data))
            session.placeholders.salt = bytes.fromhex(dump.salt)
            session.tokens.load(dump.tokens)
            session.browser = BrowserState.from_json(dump.browser)
        except ValueError:
            raise ValueError("the session is damaged, or was kept by a newer version") from None
        for cookie in dump.cookies:
            session.jar.store(cookie)
        for header in dump.headers:
            session.headers.store(header)
        session.rotation.rotating.update(dump.rotating)
        return session

    async def try_jar(self, jar: CookieJar, tokens: RunTokens | None = None) -> bool:
        """Asks `signed_in` for the rotation, with these cookies."""
        tokens = tokens or self.tokens.open()
        return await self.probe(RunSession(self, "trial", jar, tokens))


async def _cannot_probe(run: RunSession) -> bool:
    raise SessionUnavailable("check_unavailable", "nothing can ask whether the session is alive")
