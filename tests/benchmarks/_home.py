"""A home of a benchmark's own, and the commands that run in it."""

import os
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from deskfleet.settings import Settings
from deskfleet.store import Store

_ROOT = Path(__file__).parents[2]
_CLICK = [{"action": "click", "at": [4, 4]}, {"say": "Done."}]


@dataclass(frozen=True)
class Clocks:
    """Seconds. On a crowded machine, CPU time is the steadier of the two."""

    wall: float
    cpu: float
    """Of the commands that have ended."""

    @classmethod
    def now(cls):
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return cls(time.monotonic(), usage.ru_utime + usage.ru_stime)

    def __sub__(self, earlier):
        return Clocks(self.wall - earlier.wall, self.cpu - earlier.cpu)


class Home:
    def __init__(self, folder, database_url=None, **variables):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self._settings = Settings(home=folder, cache=folder, database_url=database_url)
        self._env = os.environ | variables
        self._env |= {"DESKFLEET_HOME": str(folder), "DESKFLEET_DATABASE_URL": database_url or ""}
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

    def store(self):
        return Store(self._settings)

    def manifest(self, tasks, turns=_CLICK):
        """One task for each row of a table, as a large batch has it."""
        rows = "".join(f"{number}\n" for number in range(tasks))
        (self.folder / "rows.csv").write_text(f"row\n{rows}")
        task = {
            "id": "task-${row}",
            "for_each": "rows.csv",
            "launch": ["xterm"],
            "prompt": "Enter row ${row}.",
            "policy": {"preset": "unattended"},
            "model": {"provider": "script", "turns": turns},
        }
        path = self.folder / "manifest.yaml"
        path.write_text(yaml.safe_dump({"version": 1, "tasks": [task]}))
        return path

    @contextmanager
    def started(self, *words, module="deskfleet"):
        """Its output goes to a file, since a pipe would fill up."""
        command = [sys.executable, "-m", module, *map(str, words)]
        with (
            self._log.open("a") as log,
            subprocess.Popen(
                command, cwd=_ROOT, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            ) as process,
        ):
            try:
                yield process
            finally:
                process.terminate()

    def run(self, *words, module="deskfleet", codes=(0,)):
        """Returns what it took."""
        began = Clocks.now()
        with self.started(*words, module=module) as process:
            assert process.wait() in codes, self.last_words()
        return Clocks.now() - began

    def last_words(self):
        return self._log.read_text()[-2000:]

    @property
    def _log(self):
        return self.folder / "output.log"
