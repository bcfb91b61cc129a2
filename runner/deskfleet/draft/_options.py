"""What the user tells `deskfleet draft`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from deskfleet.util.urls import endpoint_of


@dataclass(frozen=True)
class DraftOptions:
    """The site, the rows, who enters one of them, and where the manifest goes."""

    url: str
    rows: Path
    out: Path
    overwrite: bool = False
    backend: str = "firecracker"

    row: int = 1
    """Which row, or group of rows, is entered. The first is 1."""
    key: Sequence[str] = ()
    group_by: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None

    allow: Sequence[str] = ()
    resolve: Mapping[str, str] = field(default_factory=dict)
    private: Sequence[str] = ()
    authorities: Sequence[Path] = ()

    model: str | None = None
    """The model that the manifest names. It enters the row too, unless `by_hand`."""
    by_hand: bool = True
    prompt: str | None = None
    interface: str = "browser"

    signs_in: bool = True
    login_url: str | None = None
    user: str | None = None
    secrets: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """The sources of `password` and `code`, as a manifest gives them."""
    password_url: str | None = None
    password_field: str | None = None

    @property
    def routine_files(self) -> dict[str, Path]:
        """Those of the `task` and of its `login`, beside the manifest."""
        ends = {"task": "routine.yaml", "login": "login.routine.yaml"}
        return {name: self.out.with_name(f"{self.out.stem}.{end}") for name, end in ends.items()}

    @property
    def site(self) -> str:
        """A name for the site and its login, such as `erp` for `erp.example`."""
        labels = endpoint_of(self.url).host.removeprefix("www.").split(".")
        return re.sub(r"\W", "_", labels[0])[:40] if labels[0][:1].isalpha() else "site"
