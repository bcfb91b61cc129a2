"""Searching a running guest's memory, which only root can read.

In the emulated host, root runs this module beside the ordinary user's tests. It answers on a
socket, and only about the Firecrackers that the asking process has started.
"""

import json
import mmap
import os
import re
import socket
import struct
from pathlib import Path

from tests.support.leftovers import descendants

VARIABLE = "DESKFLEET_TEST_MEMORY"
"""The path of the socket, where there is one."""
_CHUNK = 4096 * mmap.PAGESIZE
_OVERLAP = mmap.PAGESIZE
_PRESENT = re.compile(rb"[\x80-\xff]+")


def in_guest_memory(*words):
    """Those of the words that a guest of this process holds, in UTF-8 or UTF-16."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ[VARIABLE])
        connection.sendall(json.dumps(words).encode() + b"\n")
        return json.loads(connection.makefile().read())


def search(pid, words):
    spellings = {word: (word.encode(), word.encode("utf-16-le")) for word in words}
    found = set()
    for chunk in _resident(Path("/proc", str(pid))):
        found |= {w for w in spellings.keys() - found if any(s in chunk for s in spellings[w])}
    return found


def _resident(process):
    """A page that was never touched holds nothing, and reading it would be slow."""
    ranges = re.findall(r"^(\w+)-(\w+) rw", (process / "maps").read_text(), re.MULTILINE)
    with (process / "pagemap").open("rb", 0) as pages, (process / "mem").open("rb", 0) as memory:
        for low, high in ((int(low, 16), int(high, 16)) for low, high in ranges):
            first, count = low // mmap.PAGESIZE, (high - low) // mmap.PAGESIZE
            flags = os.pread(pages.fileno(), 8 * count, 8 * first)[7::8]
            for run in _PRESENT.finditer(flags):
                start, end = (low + page * mmap.PAGESIZE for page in run.span())
                for at in range(start, end, _CHUNK):
                    yield os.pread(memory.fileno(), min(_CHUNK + _OVERLAP, end - at), at)


def _serve():
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(os.environ[VARIABLE])
        Path(os.environ[VARIABLE]).chmod(0o666)
        listener.listen()
        while True:
            with listener.accept()[0] as connection:
                words = json.loads(connection.makefile().readline())
                peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                family = descendants(struct.unpack("3i", peer)[0])
                guests = [process.pid for process in family if process.name == "firecracker"]
                found = {word for pid in guests for word in search(pid, words)}
                connection.sendall(json.dumps(sorted(found)).encode())


if __name__ == "__main__":
    _serve()
