"""Where a home's workers list their keepers, for a kill that cannot ask the database."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


class KeeperList:
    """One worker's. An address is never used twice, so what a dead worker leaves does no harm."""

    def __init__(self, home: Path, worker: str) -> None:
        self._path = home / "keepers" / worker
        self._posted: list[str] = []

    def post(self, keepers: Iterable[str]) -> None:
        """A full disk must not stop a run for this."""
        if (keepers := sorted(keepers)) != self._posted:
            with suppress(OSError):
                self._path.parent.mkdir(0o700, exist_ok=True)
                draft = self._path.with_suffix(".new")
                draft.write_text("\n".join(keepers))
                draft.rename(self._path)
                self._posted = keepers


def listed_keepers(home: Path) -> set[str]:
    keepers: set[str] = set()
    for path in home.glob("keepers/*"):
        with suppress(OSError):
            keepers.update(path.read_text().split())
    return keepers
