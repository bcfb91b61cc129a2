"""The inputs of a check: its task, its way to the target, and what a finished run left behind."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import JsonValue

from deskfleet.checks._session import TaskSession
from deskfleet.http.client import HostHttp
from deskfleet.http.cookies import SessionCookies
from deskfleet.manifest import Task
from deskfleet.screen import PageText
from deskfleet.secrets import Vault
from deskfleet.sessions import RunSession, SessionSource
from deskfleet.settings import Settings


@dataclass(frozen=True)
class CheckContext:
    """Everything that a check may use. `answer`, `page` and `files` are set only after a run."""

    task: Task
    timeout: float
    """Seconds for one request."""
    vault: Vault
    http: HostHttp = field(default_factory=HostHttp)
    cookies: SessionCookies = field(default_factory=SessionCookies)
    """Those of a task that signs in by itself, and so has no `login`."""
    login: TaskSession | None = None
    """Where `session: true` gets the session of the task's `login`."""
    session: RunSession | None = None
    """The session that is in use: by the run's sandbox, or by one request."""
    late_commit: float = 0
    """Seconds for which a record may still appear after its write was sent."""
    answer: JsonValue = None
    """The model's final answer."""
    page: PageText | None = None
    """The browser's last page."""
    files: Path | None = None
    """The folder of the collected files. None if they could not be collected."""

    @classmethod
    def from_settings(
        cls, task: Task, settings: Settings, source: SessionSource | None = None
    ) -> Self:
        """The context for a check outside any run. `source` is that of the task's login."""
        return cls(
            task,
            settings.timeouts.check,
            Vault(task, settings),
            HostHttp.from_settings(settings),
            login=TaskSession(source) if source else None,
            late_commit=settings.timeouts.late_commit,
        )

    def scrub(self, text: str) -> str:
        """Removes secrets and the session's values from what the target said."""
        return self.vault.scrub(self.login.scrub(text) if self.login else text)
