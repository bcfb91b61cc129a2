"""What the host's requests for files do."""

import base64
import os
import pwd
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._loop import Deadline, Loop
from deskfleet_guest.agent.files._home import home_of, make_folder, opened_below
from deskfleet_guest.agent.files._search import Found, Search

_INPUTS = "Documents"
_PATH_END = 1000
"""Characters that are sent of a path, so that the longest listing fits in one message."""


class Files:
    def __init__(self, loop: Loop, user: pwd.struct_passwd) -> None:
        self._loop = loop
        self._user = user
        self._listed: list[Found] = []

    def write(self, name: str, offset: int, chunk: str) -> None:
        if "/" in name or "\0" in name:
            raise Failed(f"{name!r} is not a file's name")
        flags = os.O_WRONLY | (0 if offset else os.O_CREAT | os.O_TRUNC)
        with self._home(f"~/{_INPUTS}/{name} cannot be written") as home:
            make_folder(home, _INPUTS)
            with (
                opened_below(home, (_INPUTS, name), flags) as descriptor,
                open(descriptor, "wb", closefd=False) as file,
            ):
                file.seek(offset)
                file.write(base64.b64decode(chunk))

    def input_path(self, path: str) -> str:
        """The full path, if it is that of a regular file in the inputs' folder and of no link."""
        folder, _, name = path.rpartition("/")
        inputs = f"{self._user.pw_dir}/{_INPUTS}"
        if folder not in (inputs, f"~/{_INPUTS}") or "\0" in name:
            raise Failed(f"Only the files in ~/{_INPUTS} can be uploaded.")
        with (
            self._home(f"~/{_INPUTS}/{name} cannot be read") as home,
            opened_below(home, (_INPUTS, name), os.O_RDONLY) as descriptor,
        ):
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise Failed(f"~/{_INPUTS}/{name} is not a file.")
        return f"{inputs}/{name}"

    def find(self, patterns: Sequence[str], patience: float) -> dict[str, object]:
        self._loop.poll(lambda: not self._search(patterns).unfinished, Deadline(patience))
        search = self._search(patterns)
        if search.unfinished:
            raise Failed(
                f"the download ~/{search.unfinished} was unfinished, or held back by the browser, "
                f"after `timeouts.start` ({patience:g} s)"
            )
        self._listed = search.files
        return {"files": [{"path": f.path[-_PATH_END:], "size": f.size} for f in self._listed]}

    def read(self, number: int, offset: int, length: int) -> bytes:
        """A file that has grown since it was listed, such as a log, is read as it was then."""
        found = self._listed[number]
        with (
            self._home(f"~/{found.path} cannot be read") as home,
            opened_below(home, found.parts, os.O_RDONLY) as descriptor,
        ):
            facts = os.fstat(descriptor)
            same = stat.S_ISREG(facts.st_mode) and facts.st_ino == found.inode
            if not same or len(chunk := os.pread(descriptor, length, offset)) != length:
                raise Failed(f"~/{found.path} changed while it was being read")
            return chunk

    def _search(self, patterns: Sequence[str]) -> Search:
        with self._home("a folder cannot be searched") as home:
            return Search(home, patterns)

    @contextmanager
    def _home(self, failure: str) -> Iterator[int]:
        try:
            with home_of(self._user) as home:
                yield home
        except OSError as error:
            raise Failed(f"{failure} ({error.strerror})") from None
