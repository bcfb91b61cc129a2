"""The logins of one batch in one process, and each run's way to its session."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Literal, Protocol

from deskfleet.evidence.events import ABSENT, LoginEvent
from deskfleet.logins._account_hold import AccountHold
from deskfleet.logins._shared import LiveSession, SharedSession
from deskfleet.logins._sign_in import SignInRunner
from deskfleet.manifest import Account, Login
from deskfleet.sessions import RunSession
from deskfleet.settings import Settings
from deskfleet.store import Run, Store

_EXPIRIES_IN_COMPANY = 2
"""After this many, a task runs alone: it may be what ends the session, or be beside that one."""


class Waiter(Protocol):
    """A run that may have to wait for a sign-in."""

    @property
    def run(self) -> Run: ...

    def waiting_for_session(self, activity: str) -> AbstractAsyncContextManager[None]: ...


class RunLogin:
    """The `SessionSource` of one run, or of one command that reads receipts."""

    def __init__(self, shared: SharedSession, waiter: Waiter | None, alone: bool) -> None:
        self.was_refused = False
        """Whether it asked for a session, and there was none to be had."""
        self._shared = shared
        self._waiter = waiter
        self._alone = alone
        self._entering = asyncio.Lock()
        self._record: Callable[[LoginEvent], object] = lambda _: None
        self._used: LiveSession | None = None

    def log_to(self, record: Callable[[LoginEvent], object]) -> None:
        self._record = record

    async def signed_in(self) -> RunSession:
        shared, waiter = self._shared, self._waiter
        await self._take_turn()
        while True:
            if not (live := shared.live):
                async with self._waiting(f"waiting for the login {shared.login.name}"):
                    self.was_refused = True
                    await shared.wait_for_renewal(self, waiter.run if waiter else None)
                    self.was_refused = False
            elif await shared.is_alive(live):
                if live is not self._used:
                    self._used = live
                    self._log("used", live)
                return live.session.open()
            elif shared.drop(live):
                self._log("expired", live)
                await live.session.close()

    async def has_expired(self, session: RunSession) -> bool:
        return await self._shared.has_expired(session)

    async def wait_revoked(self, session: RunSession) -> None:
        await self._shared.kept.wait_ended(session.session)

    def note_progress(self) -> None:
        """Its task has come to an end, for a reason other than the session."""
        if self._used:
            self._shared.note_progress()

    async def close(self) -> None:
        self._shared.turns.leave(self)
        await self._shared.leave(self)
        if self._used:
            await self._shared.kept.save(self._used.session)

    async def _take_turn(self) -> None:
        turns = self._shared.turns
        async with self._entering:
            if turns.must_wait(self, alone=self._alone):
                async with self._waiting("waiting for its turn with the session"):
                    await turns.enter(self, alone=self._alone)
            await turns.enter(self, alone=self._alone)

    def _waiting(self, activity: str) -> AbstractAsyncContextManager[None]:
        return self._waiter.waiting_for_session(activity) if self._waiter else nullcontext()

    def _log(self, phase: Literal["used", "expired"], live: LiveSession) -> None:
        login = self._shared.login
        number = login.accounts.index(self._shared.account) + 1
        self._record(
            LoginEvent(name=login.name, account=number, phase=phase, run=live.run or ABSENT)
        )


class Logins:
    """The sessions that one batch has in this process. They are in memory only."""

    def __init__(
        self, store: Store, settings: Settings, runner: SignInRunner, batch: str | None = None
    ) -> None:
        """Without a `batch` they are those of a command."""
        self._store = store
        self._batch = batch
        self._settings = settings
        self._runner = runner
        self._sessions: dict[str, SharedSession] = {}

    @asynccontextmanager
    async def source(
        self, login: Login, account: int = 0, waiter: Waiter | None = None, expiries: int = 0
    ) -> AsyncIterator[RunLogin]:
        """A source for one of the login's accounts, by its index. It does nothing until asked.

        `expiries` is how many runs of its task in a row have ended with their session.
        """
        shared = await self._shared(login, login.accounts[account], waiter.run if waiter else None)
        source = RunLogin(shared, waiter, alone=expiries >= _EXPIRIES_IN_COMPANY)
        try:
            yield source
        finally:
            await source.close()

    async def _shared(self, login: Login, account: Account, run: Run | None) -> SharedSession:
        if account.identity not in self._sessions:
            settings, lease = self._settings, run.lease if run else None
            hold = AccountHold(
                self._store, settings, login, account, batch=self._batch, lease=lease
            )
            shared = SharedSession(login, account, settings, self._runner, hold)
            self._sessions[account.identity] = shared
            await hold.open()
        return self._sessions[account.identity]

    async def close(self) -> None:
        """Forgets every session."""
        while self._sessions:
            await self._sessions.popitem()[1].close()
