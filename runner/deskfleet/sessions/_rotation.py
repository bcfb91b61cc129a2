"""Decides when a cookie that one run was given replaces the one that all runs share.

A changed cookie stays with its run, since it may carry that task's state or another user. It is
shared only if the site no longer takes the old value, and `signed_in` passes with the new one. On a
site that is seen to rotate its cookie so, requests take turns, and none carries a spent value.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from weakref import WeakSet

from deskfleet.errors import DeskfleetError
from deskfleet.http.cookie_jar import Cookie, CookieJar, CookieKey, cookie_pairs
from deskfleet.sessions._cookie_kinds import (
    has_session_name,
    is_opaque_id,
    may_be_credential,
    may_carry_state,
    plain_value,
    renews_session,
    signed_data,
)
from deskfleet.sessions._turns import Turns
from deskfleet_network.proxy import Request

Cookies = Mapping[CookieKey, Cookie]
Trial = Callable[[CookieJar], Awaitable[bool]]
"""Asks `signed_in` with a jar, without waiting for a turn. Raises DeskfleetError for no answer."""

_TURNS_AFTER_A_ROTATION = 500
"""Then requests go side by side again, since a page that signs in anew looks like a rotation."""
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
    """How often its browser, or another run, may have revived a session that it had found dead."""
    has_signed_in: bool = False
    """Whether it sent a password of its own, after which its cookies may be another user's."""

    @property
    def missed_rotation(self) -> bool:
        """Whether its page or its latest check may have been answered as one who is signed out."""
        return self.browser.may_have_been_signed_out or self.host.may_have_been_signed_out


@dataclass(frozen=True)
class _Exchange:
    """One request of a run's."""

    sharer: Sharer
    request: Request
    sent: Cookies
    """The shared cookies that it carried."""
    started: int
    had_turn: bool
    is_refresh: bool


class Rotation:
    """Keeps a session's shared jar up to date with what its runs are given."""

    def __init__(self, jar: CookieJar, trial: Trial) -> None:
        self.rotating: set[CookieKey] = set()
        """Cookies whose old value the site has refused after giving out a new one."""
        self._lasting: set[CookieKey] = set()
        """Signed cookies whose old value it went on taking, and which need no more probes."""
        self._jar = jar
        self._trial = trial
        self._sharers: WeakSet[Sharer] = WeakSet()
        self._spares: dict[Sharer, Cookies] = {}
        """The latest runs' own values, for when the shared ones have grown too old."""
        self._turns, self._turns_left = Turns(), _TURNS_AFTER_A_ROTATION
        self._deciding = asyncio.Lock()
        self._decisions: set[asyncio.Task[None]] = set()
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
        names = None if by_host else {name for name, _ in cookie_pairs(request)}
        keys = {
            cookie.key
            for cookie in sharer.jar.for_request(request)
            if self._is_shared_credential(cookie.key) and (names is None or cookie.name in names)
        }
        is_long_poll = self._turns.is_long_poll(request) and not (by_host or is_refresh)
        async with AsyncExitStack() as stack:
            if keys:  # even the run's own value may be about to be shared
                await self.wait_until_decided()
            is_rotating = bool(keys & self.rotating) and self._turns_left > 0
            if has_turn := bool(keys) and (is_rotating or is_refresh) and not is_long_poll:
                await stack.enter_async_context(self._turns.take(request, self.wait_until_decided))
                self._turns_left -= 1
            before = dict(sharer.jar.own)
            sent = {key: self._jar.own[key] for key in keys - before.keys()}
            exchange = _Exchange(sharer, request, sent, next(self._clock), has_turn, is_refresh)
            if sent and not is_long_poll:
                stack.enter_context(self._under_way(sharer.host if by_host else sharer.browser))
            try:
                yield sent
            finally:
                changed = [c for key, c in sharer.jar.own.items() if c is not before.get(key)]
                if any(c.key in keys or may_be_credential(c) for c in changed):
                    sharer.renewals += not by_host
                    self._note_changes(exchange)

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

    @contextmanager
    def _under_way(self, activity: _Activity) -> Iterator[None]:
        activity.in_flight += 1
        try:
            yield
        finally:
            activity.in_flight -= 1
            activity.answered_at = next(self._clock)

    def _is_shared_credential(self, key: CookieKey) -> bool:
        return key in self._jar.own and may_be_credential(self._jar.own[key])

    def _note_changes(self, exchange: _Exchange) -> None:
        sharer = exchange.sharer
        own = {
            key: cookie
            for key, cookie in sharer.jar.own.items()
            if cookie.is_live and self._is_shared_credential(key) and not sharer.has_signed_in
        }
        self._spares.pop(sharer, None)
        if own:
            self._spares = dict([*self._spares.items(), (sharer, own)][-_MAX_SPARES:])
        if new := {key: own[key] for key in (own.keys() & exchange.sent.keys()) - self._lasting}:
            task = asyncio.create_task(self._decide(exchange, new))
            self._decisions.add(task)
            task.add_done_callback(self._decisions.discard)

    async def _decide(self, exchange: _Exchange, new: Cookies) -> None:
        """If the site does not answer, the new values stay spare, for `is_alive` to try."""
        async with self._deciding:
            if any(self._jar.own[key].value != exchange.sent[key].value for key in new):
                return
            is_refresh = exchange.is_refresh or any(map(renews_session, new.values()))
            renewed = {key: cookie for key, cookie in new.items() if not may_carry_state(cookie)}
            with suppress(DeskfleetError):
                if is_refresh and renewed:
                    await self._share_refreshed(exchange.sharer, renewed)
                else:
                    await self._share_if_rotated(exchange, new)

    async def _share_refreshed(self, sharer: Sharer, new: Cookies) -> None:
        """The old value is never tried, since a site takes its second use for a theft."""
        jar = CookieJar(self._jar, sharer.jar.own.values())
        if await sharer.trial(jar):
            self._adopt({key: jar.get(key) or cookie for key, cookie in new.items()}, new)

    async def _share_if_rotated(self, exchange: _Exchange, new: Cookies) -> None:
        is_known = any(is_opaque_id(new[key]) for key in new.keys() & self.rotating)
        if not is_known and await self._share({}):
            self._lasting |= {key for key, cookie in new.items() if not is_opaque_id(cookie)}
            self.rotating -= new.keys()
        elif shared := await self._share_fewest(new):
            checks_since = exchange.started if exchange.had_turn else self._alive_at
            self._note_missed(shared, exchange.sharer, exchange.started, checks_since)
            self._note_rotating(shared)
            self._turns.note_no_long_poll(exchange.request)

    def _note_rotating(self, keys: Collection[CookieKey]) -> None:
        self.rotating.update(keys)
        self._turns_left = _TURNS_AFTER_A_ROTATION

    async def _share_a_spare(self) -> bool:
        while self._spares:
            sharer, spare = next(reversed(self._spares.items()))
            renewed = {k: c for k, c in spare.items() if _is_only_renewed(self._jar.own[k], c)}
            shared = await self._share_fewest(renewed) if renewed else ()
            self._spares.pop(sharer, None)
            if shared:
                self._note_missed(shared, sharer, self._alive_at, self._alive_at)
                self._note_rotating([key for key in shared if is_opaque_id(renewed[key])])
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

    def _note_missed(
        self, keys: Collection[CookieKey], given_to: Sharer, pages_since: int, checks_since: int
    ) -> None:
        """Marks the runs that may have sent a dead value, whose probes would now pass."""
        for sharer in self._sharers:
            if sharer is not given_to and not sharer.jar.own.keys() >= set(keys):
                sharer.browser.note_if_since(pages_since)
                sharer.host.note_if_since(checks_since)
                sharer.renewals += sharer.host.may_have_been_signed_out


def _is_only_renewed(old: Cookie, new: Cookie) -> bool:
    """A cookie whose data has changed holds a task's state, and a new sign-in is better."""
    if may_carry_state(new) and signed_data(old) != signed_data(new):
        return False
    difference = abs(len(plain_value(old)) - len(plain_value(new)))
    return old.value != new.value and difference <= _LENGTH_TOLERANCE
