"""Finding the regular files that glob patterns name."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent.files._home import opened
from deskfleet_guest.protocol import MAX_FILES

_Parts = tuple[str, ...]

_DEEPEST = 32
_UNFINISHED = ("*.crdownload", ".org.chromium.Chromium.*")


@dataclass(frozen=True)
class Found:
    parts: _Parts
    size: int
    inode: int

    @property
    def path(self) -> str:
        return "/".join(self.parts)


class Search:
    """As in a shell, `**` is any number of folders and no wildcard matches a leading dot."""

    def __init__(self, home: int, patterns: Sequence[str]) -> None:
        self._found: dict[_Parts, Found] = {}
        self.unfinished: str | None = None
        """A download that is under way in a folder where files were looked for."""
        for pattern in patterns:
            parts = PurePosixPath(pattern).parts
            self._look(home, (), (*parts, "*") if parts[-1] == "**" else parts)

    @property
    def files(self) -> list[Found]:
        """One more than MAX_FILES at most, which is enough to show that there are too many."""
        return [self._found[parts] for parts in sorted(self._found)]

    def _look(self, folder: int, here: _Parts, pattern: _Parts) -> None:
        if len(here) > _DEEPEST:
            raise Failed(f"folders in ~/{here[0]} are nested more than {_DEEPEST} deep")
        first, rest = pattern[0], pattern[1:]
        if first == "**":
            self._look(folder, here, rest)
            rest = pattern
        with os.scandir(folder) as entries:
            listed = list(entries)
        for entry in listed:
            if len(self._found) > MAX_FILES:
                return
            parts = (*here, entry.name)
            with suppress(FileNotFoundError):  # it has just been renamed or removed
                if not rest:
                    self._consider(entry, parts, first)
                elif _matches(entry.name, first) and entry.is_dir(follow_symlinks=False):
                    with opened(folder, entry.name, os.O_DIRECTORY) as inner:
                        self._look(inner, parts, rest)

    def _consider(self, entry: os.DirEntry[str], parts: _Parts, pattern: str) -> None:
        if not entry.is_file(follow_symlinks=False):
            return
        if any(fnmatchcase(entry.name, sign) for sign in _UNFINISHED):
            self.unfinished = "/".join(parts)
        elif _matches(entry.name, pattern):
            facts = entry.stat(follow_symlinks=False)
            self._found[parts] = Found(parts, facts.st_size, facts.st_ino)


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) and (pattern.startswith(".") or not name.startswith("."))
