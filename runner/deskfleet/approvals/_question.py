"""What an approver is shown. It waits in the database, so that any host can show it."""

from dataclasses import dataclass, field
from pathlib import Path

from deskfleet.evidence import put_out_screen
from deskfleet.store import Approval, Store

TAKEOVER = "takeover"
"""The `action` of a model's call for a person."""


@dataclass(frozen=True)
class Question:
    action: str
    rule: str
    """With `action`, all that outlasts the answer, and all that the log and the webhook learn."""
    details: dict[str, str] = field(repr=False)
    png: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Exhibit:
    """A question's private part, as another process finds it."""

    details: dict[str, str]
    screen: Path | None


def read_exhibit(store: Store, home: Path, approval: Approval) -> Exhibit | None:
    """None once it is gone. The screen becomes a file in this home."""
    if (shown := store.exhibits.get(approval.id)) is None:
        return None
    screen = put_out_screen(home, approval.id, shown.png) if shown.png else None
    return Exhibit(shown.details, screen)
