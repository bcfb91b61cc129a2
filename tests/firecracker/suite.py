"""A second pytest, on a host where Firecracker runs, and its results as they arrive."""

import json
import os
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass

from tests.firecracker.emulator.disks import USER
from tests.firecracker.emulator.host import PROJECT

DEADLINE = 2400
"""Seconds for a whole suite. On an idle machine it needs a fraction of that."""

# Plugins are named, because finding and rewriting all that are installed is slow.
_PYTEST = [
    *("-m", "pytest", "--disable-plugin-autoload", "-p", "no:cacheprovider"),
    *("-p", "pytest_asyncio.plugin", "-p", "pytest_timeout", "-p", "tests.firecracker.reporter"),
    *("--backend=firecracker", "--timeout=900", "--tb=short", "--color=no", "--durations=15"),
]
_SETUP = f"DESKFLEET_FIRECRACKER_DIR=/opt/project/binaries python -m deskfleet setup --user {USER}"
_AS_USER = f"HOME=/home/{USER} setpriv --reuid {USER} --regid {USER} --init-groups"


@dataclass(frozen=True)
class Suite:
    name: str
    selection: tuple[str, ...]
    cgroups: str
    as_root: bool

    def collect(self):
        done = subprocess.run(
            [sys.executable, *_PYTEST, "--collect-only", "-q", *self.selection],
            env=os.environ | {"DESKFLEET_TEST_REPORTS": os.devnull},
            cwd=PROJECT,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return [line for line in done.stdout.splitlines() if "::" in line]

    def job(self, tests):
        """For the emulated host. Root needs no `setup`; anybody else gets the real one."""
        pytest = shlex.join(["python", *_PYTEST, "-v", *tests])
        if self.as_root:
            return f"DESKFLEET_FIRECRACKER_DIR=/opt/project/binaries {pytest}"
        home = f"install -d -o {USER} -g {USER} /home/{USER}"
        return "\n".join([home, _SETUP, f"{_AS_USER} {pytest}"])


class SuiteRun:
    """`host` is an EmulatedHost, or None to run on this machine."""

    def __init__(self, suite, tests, host, work):
        self._console, self._reports = work / "console.log", work / "reports.jsonl"
        self._reports.touch()
        self._deadline = time.monotonic() + DEADLINE
        if host:
            self._process = host.start(
                suite.job(tests),
                suite.cgroups,
                work=work,
                console=self._console,
                reports=self._reports,
            )
            return
        with self._console.open("w") as console:
            self._process = subprocess.Popen(
                [sys.executable, *_PYTEST, "-v", *tests],
                env=os.environ | {"DESKFLEET_TEST_REPORTS": str(self._reports)},
                cwd=PROJECT,
                stdout=console,
                stderr=console,
            )

    def fault(self, test):
        """Waits for the test. Returns why it failed, or nothing if it passed."""
        while True:
            over = self._process.poll() is not None or time.monotonic() > self._deadline
            *lines, _unfinished = self._reports.read_text().split("\n")
            for report in map(json.loads, lines):
                if report["test"] == test:
                    return report["fault"]
            if over:
                output = self._console.read_text(errors="replace")[-6000:]
                return f"It never finished. The end of {self._console}:\n{output}"
            time.sleep(0.2)

    def stop(self):
        try:
            self._process.wait(10)  # for the summary, which holds the durations
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
