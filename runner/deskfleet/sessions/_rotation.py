"""Decides when a cookie that one run was given replaces the one that all runs share.

A changed cookie stays with its run, since it may carry that task's state or another user. It is
shared only if the site no longer takes the old value, and `signed_in` passes with the new one. On a
site that is seen to rotate its cookie so, requests take turns, and none carries a spent value.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from weakref import WeakSet

from deskfleet.errors import DeskfleetError
from deskfleet.http.cookie_jar import Cookie, CookieJar, CookieKey
from deskfleet.sessions._cookie_kinds import (
    has_session_name,
    is_opaque_id,
    is_secret,
    plain_value,
    renews_session,
)
from deskfleet_network.proxy import Request

Cookies = Mapping[CookieKey, Cookie]
Trial = Callable[[CookieJar], Awaitable[bool]]
"""Asks `signed_in` with a jar, without waiting for a turn. Raises DeskfleetError for no answer."""

_REFRESH_PATH = re.compile(
    r"(?:/refresh[-_]?tokens?|/(?:auth|tokens?|sessions?|jwt|oauth2?)/(?:refresh|renew|token)"
    r"|^(?:/api)?(?:/v\d+)?/refresh)/?$",
    re.IGNORECASE,
)
_MAX_TURN_SECONDS = 10
"""A request that takes longer is taken for a long poll, and its address for one that has them."""
_MAX_LONG_POLLS = 256
_MAX_SPARES = 4
_LENGTH_TOLERANCE = 2
"""A cookie that was only signed or dated again is about as long as it was."""


@dataclass
class _Activity:
    """When a run's requests with a shared cookie were last under way."""

    in_flight: int = 0
    answered_at: int = -1
    may_have_been_signed_out: bool = False

    def note_if_since(self, tick: int) -> None:
        self.may_have_been_signed_out |= self.in_flight > 0 or self.answered_at > tick


@dataclass(eq=False)
class Sharer:
    """One run, as the rotation sees it."""

    jar: CookieJar
    trial: Trial
    """It uses the run's own tokens."""
    browser: _Activity = field(default_factory=_Activity)
    host: _Activity = field(default_factory=_Activity)
    renewals: int = 0
    """How many responses to its browser have changed what may be a session cookie."""

    @property
    def missed_rotation(self) -> bool:
        """Whether its page or its latest check may have been answered as one who is signed out."""
        return self.browser.may_have_been_signed_out or self.host.may_have_been_signed_out


class Rotation:
    """Keeps a session's shared jar up to date with what its runs are given."""

    def __init__(self, jar: CookieJar, trial: Trial) -> None:
        self.rotating: set[CookieKey] = set()
        """Cookies whose old value the site has refused after giving out a new one."""
        self._lasting: set[CookieKey] = set()
        """Cookies whose old value it went on taking."""
        self._jar = jar
        self._trial = trial
        self._sharers: WeakSet[Sharer] = WeakSet()
        self._spares: dict[Sharer, Cookies] = {}
        """The latest runs' own values, for when the shared ones have grown too old."""
        self._turn = asyncio.Lock()
        self._deciding = asyncio.Lock()
        self._decisions: set[asyncio.Task[None]] = set()
        self._long_polls: set[tuple[str, str]] = set()
        self._clock = count()
        self._alive_at = -1
        """When the shared jar was last shown to be signed in."""

    async def wait_until_decided(self) -> None:
        while self._decisions:
            await asyncio.wait(self._decisions)

    @asynccontextmanager
    async def request(
        self, sharer: Sharer, request: Request, *, by_host: bool, is_refresh: bool
    ) -> AsyncIterator[Cookies]:
        """Surrounds a request and the reading of its Set-Cookie. Yields its shared cookies."""
        self._sharers.add(sharer)
        if by_host:
            sharer.host.may_have_been_signed_out = False
        is_refresh |= bool(_REFRESH_PATH.search(_address_of(request)[1]))
        async with self._taking_turns(sharer, request, is_refresh=is_refresh):
            sent, started = self._shared_in(sharer, request), next(self._clock)
            before = dict(sharer.jar.own)
            try:
                with self._under_way(sharer.host if by_host else sharer.browser, request, sent):
                    yield sent
            finally:
                changed = (c for key, c in sharer.jar.own.items() if c is not before.get(key))
                if any(map(_may_be_credential, changed)) or sent.keys() & sharer.jar.own.keys():
                    sharer.renewals += not by_host
                    self._note_changes(sharer, sent, started, is_refresh=is_refresh)

    async def is_alive(self, jar: CookieJar, probe: Callable[[], Awaitable[bool]]) -> bool:
        """Whether new runs would be signed in. `probe` asks that of a new run, which has `jar`.

        What that run is given holds no task's state, so all of it is shared.
        """
        await self.wait_until_decided()
        before, started = self._jar.all(), next(self._clock)
        is_alive = await probe()
        await self.wait_until_decided()
        if not is_alive:
            async with self._deciding:
                has_changed = self._jar.all() != before
                return (has_changed and await self._share({})) or await self._share_a_spare()
        self._alive_at = max(self._alive_at, started)
        for key, cookie in jar.own.items():
            if self._jar.get(key) == before.get(key):
                self._jar.store(cookie)
        return True

    @asynccontextmanager
    async def _taking_turns(
        self, sharer: Sharer, request: Request, *, is_refresh: bool
    ) -> AsyncIterator[None]:
        """A run's own value takes turns too, as it may be about to be shared."""
        keys = {c.key for c in sharer.jar.for_request(request) if self._is_shared_credential(c.key)}
        address = _address_of(request)
        if keys:
            await self.wait_until_decided()
        if not (keys & self.rotating or (keys and is_refresh)) or address in self._long_polls:
            yield
            return
        await self._turn.acquire()
        holds_turn, timer = True, None

        def end_turn(*, is_late: bool) -> None:
            nonlocal holds_turn
            if holds_turn:
                holds_turn = False
                self._turn.release()
            if is_late and not is_refresh and len(self._long_polls) < _MAX_LONG_POLLS:
                self._long_polls.add(address)

        try:
            await self.wait_until_decided()
            loop = asyncio.get_running_loop()
            timer = loop.call_later(_MAX_TURN_SECONDS, lambda: end_turn(is_late=True))
            yield
        finally:
            if timer:
                timer.cancel()
            end_turn(is_late=False)

    @contextmanager
    def _under_way(self, activity: _Activity, request: Request, sent: Cookies) -> Iterator[None]:
        if not sent or _address_of(request) in self._long_polls:
            yield
            return
        activity.in_flight += 1
        try:
            yield
        finally:
            activity.in_flight -= 1
            activity.answered_at = next(self._clock)

    def _is_shared_credential(self, key: CookieKey) -> bool:
        return key in self._jar.own and _may_be_credential(self._jar.own[key])

    def _shared_in(self, sharer: Sharer, request: Request) -> Cookies:
        cookies = sharer.jar.for_request(request)
        return {c.key: c for c in cookies if c.key not in sharer.jar.own and _may_be_credential(c)}

    def _note_changes(
        self, sharer: Sharer, sent: Cookies, started: int, *, is_refresh: bool
    ) -> None:
        own = {
            key: cookie
            for key, cookie in sharer.jar.own.items()
            if cookie.is_live and self._is_shared_credential(key)
        }
        self._spares.pop(sharer, None)
        if own:
            self._spares = dict([*self._spares.items(), (sharer, own)][-_MAX_SPARES:])
        old = {key: sent[key] for key in own.keys() & sent.keys()}
        is_refresh |= any(map(renews_session, old.values()))
        if old and (is_refresh or old.keys() - self._lasting):
            new = {key: own[key] for key in old}
            task = asyncio.create_task(self._decide(sharer, old, new, started, is_refresh))
            self._decisions.add(task)
            task.add_done_callback(self._decisions.discard)

    async def _decide(
        self, sharer: Sharer, old: Cookies, new: Cookies, started: int, is_refresh: bool
    ) -> None:
        """If the site does not answer, the new values stay spare, for `is_alive` to try."""
        async with self._deciding:
            if any(self._jar.own[key].value != cookie.value for key, cookie in old.items()):
                return
            known = [old[key] for key in old.keys() & self.rotating]
            with suppress(DeskfleetError):
                if is_refresh:
                    await self._share_refreshed(sharer, new)
                elif known and all(map(is_opaque_id, known)):
                    await self._share_fewest(new)
                elif await self._share({}):
                    self._lasting |= old.keys()
                    self.rotating -= old.keys()
                elif shared := await self._share_fewest(new):
                    if not known:
                        self._note_missed(shared, started, but=sharer)
                    self.rotating.update(shared)

    async def _share_refreshed(self, sharer: Sharer, new: Cookies) -> None:
        """The old value is never tried, since a site takes its second use for a theft."""
        jar = CookieJar(self._jar, sharer.jar.own.values())
        if await sharer.trial(jar):
            self._adopt({key: jar.get(key) or cookie for key, cookie in new.items()}, new)

    async def _share_a_spare(self) -> bool:
        while self._spares:
            sharer, spare = next(reversed(self._spares.items()))
            renewed = {k: c for k, c in spare.items() if _is_only_renewed(self._jar.own[k], c)}
            alive_at = self._alive_at
            shared = await self._share_fewest(renewed) if renewed else ()
            self._spares.pop(sharer, None)
            if shared:
                self._note_missed(shared, alive_at, but=sharer)
                ids = {key for key in shared if is_opaque_id(renewed[key])}
                self.rotating |= ids
                self._lasting -= ids
                return True
        return False

    async def _share_fewest(self, new: Cookies) -> Collection[CookieKey]:
        """Shares those that are named like a session if that is enough, or else all."""
        named = {key: cookie for key, cookie in new.items() if has_session_name(cookie)}
        if named and named != new and await self._share(named):
            return named.keys()
        return new.keys() if await self._share(new) else ()

    async def _share(self, new: Cookies) -> bool:
        """Shares these cookies, if the shared jar is signed in with them."""
        jar = CookieJar(self._jar, new.values())
        if is_signed_in := await self._trial(jar):
            self._adopt(jar.own, new)
        return is_signed_in

    def _adopt(self, cookies: Cookies, given: Cookies) -> None:
        """Stores `cookies`, which are `given` as the probe left them."""
        for cookie in cookies.values():
            self._jar.store(cookie)
        for sharer in self._sharers:
            for key, cookie in given.items():
                if (own := sharer.jar.own.get(key)) and own.value == cookie.value:
                    sharer.jar.forget(key)
                    self._spares.pop(sharer, None)

    def _note_missed(self, keys: Collection[CookieKey], since: int, *, but: Sharer) -> None:
        """Marks the runs that may have sent a dead value, whose probes would now pass."""
        for sharer in self._sharers:
            if sharer is not but and not sharer.jar.own.keys() >= set(keys):
                sharer.browser.note_if_since(since)
                sharer.host.note_if_since(self._alive_at)


def _may_be_credential(cookie: Cookie) -> bool:
    return has_session_name(cookie) or is_secret(cookie)


def _is_only_renewed(old: Cookie, new: Cookie) -> bool:
    """A cookie that has grown or shrunk holds a task's state, and a new sign-in is better."""
    difference = abs(len(plain_value(old)) - len(plain_value(new)))
    return old.value != new.value and difference <= _LENGTH_TOLERANCE


def _address_of(request: Request) -> tuple[str, str]:
    return request.host, request.target.partition("?")[0]
