"""`AccountHold`: one holder's right to sign in to an account, and what its sessions show.

A site may allow an account only one session. Two holders would then end each other's sessions for
ever, so such an account has one holder at a time. Unless the login says `one_session`, that is
found out: twice in a row a session ended with the next sign-in, and none was seen to outlive one.
Ordinary expiry does not look like that, since older sessions live on beside the new one.
"""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Self

from deskfleet.errors import HostError
from deskfleet.manifest import Account, Login
from deskfleet.sessions import SessionUnavailable
from deskfleet.settings import Settings
from deskfleet.store import AccountClaim, Holder, Store
from deskfleet.util.aio import finish_in_thread

_RENEWAL_SECONDS = 1

_log = logging.getLogger(__name__)


class AccountInUse(SessionUnavailable):
    """The account allows one session, and another holder has it. No sign-in was tried."""

    def __init__(self, login: Login) -> None:
        super().__init__(
            "session_expired",
            f"the login `{login.name}` allows one session, and another batch or worker has it",
        )


def one_session_warning(login: Login) -> str:
    return (
        f"Warning: the site of the login `{login.name}` seems to allow one session for each "
        "account, so one worker or batch at a time now uses an account. Write `one_session: true` "
        "to spare the extra sign-ins, and add `accounts` to use more workers."
    )


class AccountHold:
    """Keeps an account for one batch in this process or, without a `batch`, for a command."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        login: Login,
        account: Account,
        *,
        batch: str | None = None,
        lease: str | None = None,
    ) -> None:
        self._accounts = store.accounts
        self._login = login
        self._claim = AccountClaim.of(login, account, Holder.of(batch, lease), settings.fleet.lease)
        self._renewals: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()
        self._sign_in: int | None = None
        """The number of the sign-in that made its session."""
        self._newest = (0, 0.0)
        """The number of the account's last known sign-in, and when it was first known here."""
        self._outlived = 0
        """The last sign-in that its session is known to have outlived."""
        self._outlived_is_stored = True

    async def open(self) -> None:
        self._renewals = asyncio.create_task(self._renew_until_closed())

    async def close(self) -> None:
        self._closing.set()
        if self._renewals:
            await self._renewals
        with suppress(HostError):  # the hold lapses by itself
            await finish_in_thread(self._accounts.release, self._claim)

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def before_sign_in(self) -> None:
        """Raises AccountInUse if signing in would end the session of the account's holder."""
        if not await finish_in_thread(self._accounts.take, self._claim):
            raise AccountInUse(self._login)

    async def signed_in(self) -> None:
        await self._store_outlived()
        ended = self._sign_in
        is_suspect = ended and self._outlived <= ended and not self._login.one_session
        self._sign_in, allows_one = await asyncio.to_thread(
            self._accounts.add_sign_in, self._claim, ended if is_suspect else None
        )
        if allows_one:
            _log.warning("%s", one_session_warning(self._login))

    def seen_alive(self, asked_at: float) -> None:
        """Notes that the session passed a probe, which began at this monotonic time."""
        newest, known_at = self._newest
        if self._sign_in and newest > max(self._sign_in, self._outlived) and known_at < asked_at:
            self._outlived, self._outlived_is_stored = newest, False

    async def _renew_until_closed(self) -> None:
        interval = min(_RENEWAL_SECONDS, self._claim.seconds / 8)
        while not self._closing.is_set():
            with suppress(HostError):  # whoever runs the tasks reports a lost database
                newest = await asyncio.to_thread(self._accounts.renew, self._claim)
                if newest > self._newest[0]:
                    self._newest = newest, time.monotonic()
                await self._store_outlived()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), interval)

    async def _store_outlived(self) -> None:
        if not self._outlived_is_stored:
            self._outlived_is_stored = True
            await asyncio.to_thread(self._accounts.add_survivor, self._claim.account)
