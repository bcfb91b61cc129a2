"""The session of a task's login, as its checks and its sandbox use it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from deskfleet.errors import DeskfleetError

if TYPE_CHECKING:
    from deskfleet.sessions import RunSession, SessionSource


class SessionExpired(DeskfleetError):
    """A check could not be read, since the site ended one session after another."""


class TaskSession:
    """One task's session. It is asked for when first needed, and again once it has ended.

    While a sandbox holds it, it is not replaced: the page's own tokens belong to it.
    """

    def __init__(self, source: "SessionSource") -> None:
        self._source = source
        self._session: RunSession | None = None
        self.is_held = False
        self.seems_expired = False
        """What the latest probe said. A page may still renew its session by itself."""

    async def current(self) -> "RunSession":
        """The session to send. Raises DeskfleetError if there is none, and the login fails."""
        if self._session is None or (self.seems_expired and not self.is_held):
            self._session, self.seems_expired = await self._source.signed_in(), False
        return self._session

    async def has_expired(self) -> bool:
        """Asks the site now. Raises DeskfleetError if it cannot tell."""
        assert self._session, "only a session that was used can have expired"
        self.seems_expired = await self._source.has_expired(self._session)
        return self.seems_expired

    @asynccontextmanager
    async def held(self) -> AsyncIterator["RunSession"]:
        """A session that has just been probed, for the life of a sandbox."""
        self._session = None
        session = await self.current()
        self.is_held = True
        try:
            yield session
        finally:
            self.is_held = False

    def scrub(self, text: str) -> str:
        return self._session.scrub(text) if self._session else text
