"""The sessions of browsers that have signed in, and the tokens that are good for one run."""

import secrets
import threading
import time
from dataclasses import dataclass, field

from deskfleet.store import Run, Token, token_digest

SESSION_SECONDS = 12 * 3600
_MAX_SESSIONS_PER_TOKEN = 32
_LAST_POLL_SECONDS = 10


@dataclass(frozen=True)
class RunToken(Token):
    """A token that can watch and take over one run, and nothing else."""

    run: str


class RunTokens:
    """The run tokens that this server has given out. They are in memory, so they end with it."""

    def __init__(self) -> None:
        self._by_digest: dict[str, RunToken] = {}
        self._was_seen_running = False
        self._was_seen_ended = threading.Event()

    def create(self, run: str, name: str) -> str:
        """Returns the token's secret."""
        secret = secrets.token_urlsafe()
        digest = token_digest(secret)
        self._by_digest[digest] = RunToken(digest, name, "operate", time.time(), name, None, run)
        return secret

    def valid(self, digest: str) -> RunToken | None:
        return self._by_digest.get(digest)

    def note_seen(self, run: Run) -> None:
        """Notes that a token's holder has been shown the run."""
        self._was_seen_running = True
        if run.ended:
            self._was_seen_ended.set()

    def wait_until_end_is_seen(self) -> None:
        """Gives a page that has shown the run time to learn how it ended, unless it was closed."""
        if self._was_seen_running:
            self._was_seen_ended.wait(_LAST_POLL_SECONDS)


@dataclass(frozen=True)
class BrowserSession:
    """A browser's sign-in. It only refers to a token, so it ends when that is revoked."""

    digest: str
    """The digest of its token."""
    id: str = field(default_factory=secrets.token_urlsafe, repr=False)
    csrf: str = field(default_factory=secrets.token_urlsafe, repr=False)
    created: float = field(default_factory=time.time)


class BrowserSessions:
    """The open sessions. They are kept in memory, so they end with the server."""

    def __init__(self) -> None:
        self._by_id: dict[str, BrowserSession] = {}
        self._lock = threading.Lock()

    def begin(self, token: Token) -> BrowserSession:
        """Opens a session. Over the limit, the same token's oldest ends, and never another's."""
        session = BrowserSession(token.digest)
        with self._lock:
            self._by_id[session.id] = session
            own = [each for each in self._by_id.values() if each.digest == token.digest]
            for old in own[:-_MAX_SESSIONS_PER_TOKEN]:
                del self._by_id[old.id]
        return session

    def find(self, cookie: str) -> BrowserSession | None:
        session = self._by_id.get(cookie)
        return session if session and time.time() < session.created + SESSION_SECONDS else None

    def end(self, cookie: str) -> None:
        with self._lock:
            self._by_id.pop(cookie, None)
