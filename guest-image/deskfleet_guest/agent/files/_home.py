"""A home folder whose owner is not trusted: no link is followed, and no right is lent."""

import os
import pwd
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

_CAREFULLY = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
"""Without O_NONBLOCK, opening a FIFO would wait for its other end."""


@contextmanager
def home_of(user: pwd.struct_passwd) -> Iterator[int]:
    """The folder's descriptor. Meanwhile a root agent has only that user's rights.

    Its real and saved ids stay root's, so the user still cannot signal or trace it.
    """
    with _rights_of(user), opened(None, user.pw_dir, os.O_DIRECTORY) as home:
        yield home


@contextmanager
def opened(folder: int | None, name: str, flags: int) -> Iterator[int]:
    descriptor = os.open(name, flags | _CAREFULLY, 0o644, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def opened_below(folder: int, parts: Sequence[str], flags: int) -> Iterator[int]:
    """O_NOFOLLOW guards only a path's last part, so each part is opened by itself."""
    first, *rest = parts
    with opened(folder, first, os.O_DIRECTORY if rest else flags) as descriptor:
        if not rest:
            yield descriptor
            return
        with opened_below(descriptor, rest, flags) as inner:
            yield inner


def make_folder(folder: int, name: str) -> None:
    with suppress(FileExistsError):
        os.mkdir(name, 0o755, dir_fd=folder)


@contextmanager
def _rights_of(user: pwd.struct_passwd) -> Iterator[None]:
    if os.geteuid() != 0:
        yield
        return
    group, groups = os.getegid(), os.getgroups()
    try:
        os.setgroups([])
        os.setegid(user.pw_gid)
        os.seteuid(user.pw_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)
