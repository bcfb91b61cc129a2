"""An account's kept session: how `deskfleet login` keeps it, and how a later batch uses it."""

import asyncio
import logging
import shlex
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from deskfleet.errors import HostError
from deskfleet.manifest import Account, Login
from deskfleet.sessions import Session
from deskfleet.settings import Settings
from deskfleet.store.kept_sessions import KeptHeader, KeptSessions, kept_id
from deskfleet.util.aio import finish_in_thread

_POLL_SECONDS = 1

_log = logging.getLogger(__name__)


@dataclass
class _Stored:
    """What the file held when a session was last read from it or written to it."""

    header: KeptHeader
    revision: bytes
    data: bytes = field(repr=False)


class KeptLogin:
    """One batch's use of an account's kept session. Other batches may use it at the same time."""

    def __init__(self, settings: Settings, login: Login, account: Account) -> None:
        self._files = KeptSessions(settings.home)
        self._login, self._account = login, account
        self._identity = account.identity
        self._loaded: WeakKeyDictionary[Session, _Stored] = WeakKeyDictionary()
        self._revision: bytes | None = None
        self._one_at_a_time = asyncio.Lock()
        self._has_warned = False
        self.run: str | None = None
        """The run that signed in for the session that was loaded last."""

    async def load(self) -> Session | None:
        """The kept session, unless it is as this object last read or wrote it. Raises HostError."""
        async with self._one_at_a_time:
            kept = await asyncio.to_thread(self._files.read, self._identity)
            if kept is None or kept.revision == self._revision:
                return None
            try:
                session = await asyncio.to_thread(
                    Session.load, self._login, self._account, kept.data
                )
            except ValueError:
                raise HostError(
                    f"This deskfleet cannot read the kept session {kept_id(self._identity)}.",
                    "Sign in again with `deskfleet login`.",
                ) from None
            self._loaded[session] = _Stored(kept.header, kept.revision, session.dump())
            self._revision, self.run = kept.revision, kept.header.run
            return session

    async def save(self, session: Session, *, alive: bool = False) -> None:
        """Writes back what the site has changed in a session that `load` gave.

        Only one that has just been shown `alive` replaces what another batch wrote meanwhile.
        """
        if not (stored := self._loaded.get(session)):
            return
        async with self._one_at_a_time:
            if (data := session.dump()) == stored.data:
                return
            try:
                await finish_in_thread(self._write, stored, data, alive)
            except (HostError, OSError) as error:
                if not self._has_warned:
                    _log.warning("Warning: a kept session could not be updated. %s", error)
                self._has_warned = True

    async def has_ended(self, session: Session) -> bool:
        """Whether a session that `load` gave has been revoked or has expired.

        One that `deskfleet login` has replaced has not, so the runs that have it may finish.
        """
        return session in self._loaded and not await self._current()

    async def is_outdated(self, session: Session) -> bool:
        """Whether it has ended or been replaced, so that no further run may have it."""
        stored = self._loaded.get(session)
        return stored is not None and await self._current() != stored.header

    async def wait_ended(self, session: Session) -> None:
        while not await self.has_ended(session):  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)

    async def _current(self) -> KeptHeader | None:
        return await asyncio.to_thread(self._files.current, self._identity)

    def _write(self, stored: _Stored, data: bytes, alive: bool) -> None:
        only = None if alive else stored.revision
        if revision := self._files.update(self._identity, stored.header, data, only_revision=only):
            stored.data = data
            stored.revision = self._revision = revision


def keep_session(
    settings: Settings,
    login: Login,
    account: Account,
    session: Session,
    *,
    run: str,
    by: str,
    seconds: float,
) -> KeptHeader:
    """Keeps a session for later batches, in place of the account's earlier one. It blocks."""
    now = time.time()
    header = KeptHeader(
        login=login.name,
        account=login.accounts.index(account) + 1,
        site=urlsplit(account.task.start_url or "").netloc.rpartition("@")[2],
        run=run,
        by=by,
        created=now,
        expires=now + seconds,
    )
    KeptSessions(settings.home).keep(account.identity, header, session.dump())
    return header


def check_kept(login: Login, settings: Settings) -> None:
    """Raises unless a login that needs a person has a kept session on this host. It blocks."""
    files = KeptSessions(settings.home)
    if login.by == "person" and not any(files.read(each.identity) for each in login.accounts):
        raise HostError(
            f"The login `{login.name}` is made by a person, and this host keeps no session for it.",
            f"Run `{login_command(login, login.accounts[0])}` on it.",
        )


def login_command(login: Login, account: Account, manifest: str = "MANIFEST") -> str:
    """The command with which a person signs in to an account."""
    words = ["deskfleet", "login", manifest, login.name]
    if len(login.accounts) > 1:
        words += ["--account", str(login.accounts.index(account) + 1)]
    return shlex.join(words)
