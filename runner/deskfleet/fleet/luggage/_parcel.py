"""A file or a folder as blobs: its pieces, and a listing whose digest names the whole.

A listing holds what an image's digest depends on, and no more: names, contents, links and which
files are programs. So a copy has the digest of its original on any host.
"""

import json
import os
import stat
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

PIECE_BYTES = 2**20

Put = Callable[[bytes], str]
"""From content to its digest."""
Get = Callable[[str], bytes]


def wrap(path: Path, put: Put) -> str:
    return put(json.dumps(_listing(path, put), sort_keys=True).encode())


def unwrap(digest: str, path: Path, get: Get) -> None:
    """Only ever creates, so it follows no link and replaces nothing."""
    _create(json.loads(get(digest)), path, get)


def _listing(path: Path, put: Put) -> dict[str, Any]:
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return {"link": str(path.readlink())}
    if stat.S_ISDIR(mode):
        return {"folder": {child.name: _listing(child, put) for child in path.iterdir()}}
    if not stat.S_ISREG(mode):
        raise OSError(0, "it is not a file, a folder or a link", str(path))
    with path.open("rb") as file:
        pieces = [put(piece) for piece in iter(partial(file.read, PIECE_BYTES), b"")]
    return {"pieces": pieces, "program": bool(mode & 0o111)}


def _create(listing: dict[str, Any], path: Path, get: Get) -> None:
    if "link" in listing:
        path.symlink_to(listing["link"])
    elif "folder" in listing:
        path.mkdir(0o700)
        for name, child in listing["folder"].items():
            if "/" in name:
                raise OSError(0, f"{name!r} is not a file's name", str(path))
            _create(child, path / name, get)
    else:
        opener = partial(os.open, mode=0o700 if listing["program"] else 0o600)
        with open(path, "xb", opener=opener) as file:
            file.writelines(map(get, listing["pieces"]))
