"""The session of a task's login, as its checks and its sandbox use it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from deskfleet.sessions import RunSession, SessionSource, SessionUnavailable


class TaskSession:
    """One task's session. It is asked for when first needed, and again once it has ended.

    While a sandbox holds it, it is not replaced, since the page's own tokens belong to it. A call
    that needs the site raises SessionUnavailable if it gets no answer.
    """

    def __init__(self, source: SessionSource) -> None:
        self._source = source
        self._session: RunSession | None = None
        self._last_held: RunSession | None = None
        self.is_held = False
        self.seems_expired = False
        """What the latest probe said. A page may still renew its session by itself."""

    @property
    def account(self) -> str | None:
        """The identity of the account, once a session has been asked for."""
        return self._session.session.account.identity if self._session else None

    def may_see_less_than(self, account: str | None) -> bool:
        """Whether records that were entered as that account may be hidden from this session.

        None is the account of a task that signed in by itself, which may be any of a pool's.
        """
        if self._session is None:
            return False
        is_pool = len(self._session.session.login.accounts) > 1
        return account != self.account if account else is_pool

    async def current(self) -> RunSession:
        """The session to send."""
        if self._session is None or (self.seems_expired and not self.is_held):
            self._session, self.seems_expired = await self._source.signed_in(), False
        return self._session

    def forget(self) -> None:
        """Makes the next use probe the session first, after something that may have ended it."""
        self._session = None

    async def has_expired(self) -> bool:
        """Asks the site now."""
        assert self._session, "only a session that was used can have expired"
        self.seems_expired = await self._source.has_expired(self._session)
        return self.seems_expired

    async def has_surely_expired(self) -> bool:
        """Asks the site now, and takes no answer for a no."""
        with suppress(SessionUnavailable):
            return await self.has_expired()
        return False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps the current session for the life of a sandbox."""
        self._last_held, self.is_held = self._session, True
        try:
            yield
        finally:
            self.is_held = False

    async def held_one_has_expired(self) -> bool:
        """Whether a sandbox had a session that has ended, and has perhaps been replaced since."""
        if self._last_held is None:
            return False
        return self._last_held is not self._session or await self.has_expired()

    def scrub(self, text: str) -> str:
        return self._session.scrub(text) if self._session else text
