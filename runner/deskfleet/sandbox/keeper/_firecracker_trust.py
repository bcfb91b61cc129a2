"""Root runs only what nobody but root can have changed."""

import stat
from pathlib import Path

from ._guest import KeeperError


def require_root_owned(path: Path) -> Path:
    """Returns the real path, which is the one to use: a link on the way there may be anybody's."""
    real = path.resolve()
    for part in (real, *real.parents):
        status = part.lstat()
        if status.st_uid != 0 or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise KeeperError(f"{part} can be changed by somebody other than root")
    return real
