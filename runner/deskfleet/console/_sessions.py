"""Browsers that have signed in. A session only points at a token, so it ends when that does."""

import secrets
import threading
import time
from dataclasses import dataclass, field

from deskfleet.store import Token

LIFE_SECONDS = 12 * 3600
_MOST_FOR_A_TOKEN = 32


@dataclass(frozen=True)
class Session:
    digest: str
    """Its token's."""
    id: str = field(default_factory=secrets.token_urlsafe, repr=False)
    csrf: str = field(default_factory=secrets.token_urlsafe, repr=False)
    began: float = field(default_factory=time.time)


class Sessions:
    def __init__(self) -> None:
        self._open: dict[str, Session] = {}
        self._lock = threading.Lock()

    def begin(self, token: Token) -> Session:
        """One too many ends that token's oldest, and never somebody else's."""
        session = Session(token.digest)
        with self._lock:
            self._open[session.id] = session
            own = [each for each in self._open.values() if each.digest == token.digest]
            for old in own[:-_MOST_FOR_A_TOKEN]:
                del self._open[old.id]
        return session

    def find(self, cookie: str) -> Session | None:
        session = self._open.get(cookie)
        return session if session and time.time() < session.began + LIFE_SECONDS else None

    def end(self, cookie: str) -> None:
        with self._lock:
            self._open.pop(cookie, None)
