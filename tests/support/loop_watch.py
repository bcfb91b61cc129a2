"""The `deskfleet` command, telling of each call that makes an event loop wait for SQL or a file.

    python -m tests.support.loop_watch REPORT ARGUMENTS...

Audit hooks see files being opened, changed and executed. They do not see a read, a write, a sync or
a stat, so a profile function watches the calls into C. Imports are let pass.
"""

import asyncio
import io
import os
import stat
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine, Pool, event

import deskfleet
import deskfleet_network
from deskfleet.cli import main

_EVENTS = {"open", "sqlite3.connect", "subprocess.Popen", "fcntl.flock", "os.listdir", "os.scandir"}
_EVENTS |= {f"os.{name}" for name in ("mkdir", "remove", "rename", "rmdir", "chmod", "truncate")}
_CALLS = {os.fsync, os.fdatasync, os.stat, os.lstat, os.statvfs, os.access}
_FILE_METHODS = {"read", "readline", "readlines", "readinto", "write", "flush", "close", "__exit__"}
_TLS_LOADS = {"load_verify_locations", "set_default_verify_paths"}
_IN_MEMORY = ("/proc/", "/sys/", "/dev/", "/memfd:")
_OURS = tuple(f"{package.__path__[0]}/" for package in (deskfleet, deskfleet_network))


class LoopWatch:
    def __init__(self, report):
        self._report = report
        self._busy = threading.local()

    def start(self):
        sys.addaudithook(self._audit)
        sys.setprofile(self._profile)
        event.listen(Pool, "checkout", lambda *_: self._found("a database connection"))
        event.listen(Engine, "before_cursor_execute", lambda *_: self._found("SQL"))

    def _audit(self, name, arguments):
        if name in _EVENTS and not _is_elsewhere(arguments[0]):
            self._found(f"{name} {arguments[0]}")

    def _profile(self, frame, kind, function):
        if kind != "c_call":
            return
        owner, name = function.__self__, function.__name__
        if name in _FILE_METHODS and isinstance(owner, io.IOBase):
            with suppress(OSError, ValueError):
                if not _is_elsewhere(owner.fileno()):
                    self._found(f"{name} {getattr(owner, 'name', owner)}")
        elif name in _TLS_LOADS or (owner is os.stat.__self__ and function in _CALLS):
            self._found(name)

    def _found(self, what):
        if asyncio._get_running_loop() is None or getattr(self._busy, "now", False):
            return
        self._busy.now = True
        try:
            stack = [(f.f_code.co_filename, line) for f, line in traceback.walk_stack(None)]
            if not any("importlib._bootstrap" in file for file, _ in stack):
                ours = [f"{f.rpartition('/deskfleet/')[2]}:{n}" for f, n in stack if _is_ours(f)]
                os.write(self._report, f"{' < '.join(ours[:3])}\t{what}\n".encode())
        finally:
            self._busy.now = False


def _is_ours(file):
    """The store is left out, since the fault is its caller's."""
    return file.startswith(_OURS) and "/store/" not in file


def _is_elsewhere(file):
    """Whether this path or descriptor is known to be on no disk."""
    if isinstance(file, int):
        if not stat.S_ISREG(os.fstat(file).st_mode):
            return True
        file = Path(f"/proc/self/fd/{file}").readlink()
    return str(file).startswith(_IN_MEMORY)


if __name__ == "__main__":
    LoopWatch(os.open(sys.argv.pop(1), os.O_WRONLY | os.O_CREAT | os.O_APPEND)).start()
    main()
