"""One account's session in one process: probed before each use, and renewed once for all."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from deskfleet.checks import CheckContext
from deskfleet.errors import HostError
from deskfleet.logins._account_hold import AccountHold
from deskfleet.logins._kept import KeptLogin
from deskfleet.logins._probe import check_probe, probe
from deskfleet.logins._sign_in import SignInRequest, SignInRunner
from deskfleet.logins._turns import Turns
from deskfleet.manifest import Account, Login
from deskfleet.sessions import RunSession, Session, SessionUnavailable
from deskfleet.settings import Settings
from deskfleet.store import Run
from deskfleet.util.aio import first_of

MAX_EXPIRIES = 5
"""How many runs of one task may end with their session."""
_MAX_FRUITLESS = MAX_EXPIRIES + 1
"""Sessions in a row that end before any task does. One task alone cannot use up this many."""
_MAX_UNUSED = 2
"""Sessions in a row that end before any run has had them."""
_CONFIRM_SECONDS = 0.25
"""Before a second probe. The first may have crossed a response that rotates the cookie."""


@dataclass
class LiveSession:
    """A session that has not been found to have ended."""

    session: Session
    run: str | None
    """The run that signed in."""
    probing: asyncio.Lock = field(default_factory=asyncio.Lock)
    probes_begun: int = 0
    last_probe: tuple[int, bool | SessionUnavailable] | None = None
    """Its number, and what it found."""


class SharedSession:
    """The session of one account, for all the runs of one batch in this process."""

    def __init__(
        self,
        login: Login,
        account: Account,
        settings: Settings,
        runner: SignInRunner,
        hold: AccountHold,
    ) -> None:
        self.login = login
        self.account = account
        self.kept = KeptLogin(settings, login, account)
        self.turns = Turns()
        self.live: LiveSession | None = None
        self._hold = hold
        self._runner = runner
        self._context = CheckContext.from_settings(account.task, settings)
        self._renewal: tuple[asyncio.Task[None], SignInRequest] | None = None
        self._waiters: set[object] = set()
        self._unused = self._fruitless = 0

    # Probing

    async def is_alive(self, live: LiveSession) -> bool:
        """Whether a probe that began after this call passes. Those who ask together share one."""
        asked_after, asked_at = live.probes_begun, time.monotonic()
        async with live.probing:
            if live is not self.live or await self.kept.is_outdated(live.session):
                return False
            if not live.last_probe or live.last_probe[0] <= asked_after:
                live.probes_begun += 1
                try:
                    live.last_probe = live.probes_begun, await _twice(live.session.is_alive)
                except SessionUnavailable as error:
                    live.last_probe = live.probes_begun, error
            if isinstance(found := live.last_probe[1], SessionUnavailable):
                raise found
            if found:
                self._unused = 0
                self._hold.seen_alive(asked_at)
                await self.kept.save(live.session, alive=True)
            return found

    async def has_expired(self, session: RunSession) -> bool:
        """Whether one run's view of a session, this one or an earlier one, is signed out."""
        return await self.kept.has_ended(session.session) or not await _twice(session.is_alive)

    def drop(self, live: LiveSession) -> bool:
        """Forgets a session that has ended. True for the first who finds that."""
        if is_first := live is self.live:
            self.live = None
        return is_first

    async def close(self) -> None:
        if live := self.live:
            self.live = None
            await live.session.close()
            await self.kept.save(live.session)
        await self._hold.close()

    def note_progress(self) -> None:
        """A task has come to its end with a session."""
        self._fruitless = 0

    # Renewing

    async def wait_for_renewal(self, waiter: object, run: Run | None) -> None:
        """Starts a sign-in unless one is under way, and waits for it. It may leave no session.

        The sign-in goes on if this is cancelled, until `leave` is called for every waiter.
        """
        if not self._renewal or self._renewal[0].done():
            if self.live:
                return
            request = SignInRequest(self.login, self.account, run, self._hold.signed_in)
            started = asyncio.create_task(self._renew(request))
            # Every waiter may be cancelled before it reads the error.
            started.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._renewal, self._waiters = (started, request), set()
        self._waiters.add(waiter)
        renewal = self._renewal[0]
        await asyncio.wait([renewal])
        renewal.result()

    async def leave(self, waiter: object) -> None:
        """The last waiter to leave stops the sign-in and waits for its end, so none is left."""
        if self._renewal and waiter in self._waiters:
            self._waiters.remove(waiter)
            if not self._waiters:
                renewal, request = self._renewal
                request.abandoned.set()
                await asyncio.gather(asyncio.shield(renewal), return_exceptions=True)

    async def _renew(self, request: SignInRequest) -> None:
        await first_of(
            check_probe(self.login, self.account, self._context), _wait(request.abandoned)
        )
        while not request.abandoned.is_set():
            try:
                if session := await self.kept.load():
                    self._adopt(session, self.kept.run)
                    return
            except HostError as error:
                why = " ".join(str(error).splitlines()).rstrip(".")
                raise await self._runner.give_up(request, why) from None
            if self._unused >= _MAX_UNUSED or self._fruitless >= _MAX_FRUITLESS:
                why, self._unused, self._fruitless = self._short_lived_reason(), 0, 0
                raise await self._runner.give_up(request, why)
            await self._hold.before_sign_in()
            if signed_in := await self._runner.try_once(request):
                self._adopt(signed_in.session, signed_in.run)
                self._unused += 1
                self._fruitless += 1
                return

    def _adopt(self, session: Session, run: str | None) -> None:
        session.probe = partial(probe, self._context)
        self.live = LiveSession(session, run)

    def _short_lived_reason(self) -> str:
        count = self._unused if self._unused >= _MAX_UNUSED else self._fruitless
        return (
            f"{count} sessions of `{self.login.name}` in a row ended before any task was done "
            "(session_expired). Check that nothing else signs in to the account, and that a "
            "session outlasts a task. If the site allows an account one session, write "
            "`one_session: true`"
        )


async def _twice(is_alive: Callable[[], Awaitable[bool]]) -> bool:
    if await is_alive():
        return True
    await asyncio.sleep(_CONFIRM_SECONDS)
    return await is_alive()


async def _wait(event: asyncio.Event) -> None:
    await event.wait()
