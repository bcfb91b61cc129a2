"""What a check may look at."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import JsonValue

from deskfleet.manifest import Task
from deskfleet.outbound import Outbound
from deskfleet.outcomes._cookies import SessionCookies
from deskfleet.screen import PageText
from deskfleet.secrets import Vault


@dataclass(frozen=True)
class Surroundings:
    task: Task
    timeout: float
    """Seconds for one request."""
    vault: Vault
    outbound: Outbound = field(default_factory=Outbound)
    cookies: SessionCookies = field(default_factory=SessionCookies)
    late_commit: float = 0
    """Seconds for which a record may still appear."""
    answer: JsonValue = None
    page: PageText | None = None
    files: Path | None = None
    """The folder of the collected files. None if they could not be collected."""
