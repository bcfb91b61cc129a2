"""What an action is tied to: it was chosen for one window, one site and one dialog."""

from dataclasses import dataclass, fields
from typing import Self
from urllib.parse import urlsplit

from deskfleet.screen import Context


@dataclass(frozen=True)
class Scene:
    window: int | None
    origin: str | None
    dialog: str | None

    @classmethod
    def of(cls, context: Context) -> Self:
        window, page = context.window, context.page
        return cls(
            window=window.id if window else None,
            origin=_origin(page.url) if page else None,
            dialog=page.dialog if page else None,
        )

    def change_to(self, other: "Scene") -> str | None:
        """The name of the first thing that differs."""
        names = (field.name for field in fields(self))
        return next((name for name in names if getattr(self, name) != getattr(other, name)), None)


def _origin(url: str) -> str:
    try:
        parts = urlsplit(url.removeprefix("blob:"))
    except ValueError:
        return url
    return f"{parts.scheme}://{parts.netloc}"
