"""A second pytest, on a host where Firecracker runs, and its results as they arrive."""

import json
import os
import shlex
import subprocess
import sys
import time
import warnings
from dataclasses import dataclass

from tests.firecracker import memory
from tests.firecracker.emulator.disks import USER
from tests.firecracker.emulator.host import JOB_ENDED, PROJECT

DEADLINE = 1500
"""Seconds for a whole suite. On an idle machine it needs a fraction of that."""
_RESTARTS = 2
"""Now and then QEMU dies or freezes under nested VMs. A test that has failed is never run again."""
_FROZEN_SECONDS = 75

# Plugins are named, because finding and rewriting all that are installed is slow.
_PYTEST = [
    *("-m", "pytest", "--disable-plugin-autoload", "-p", "no:cacheprovider"),
    *("-p", "pytest_asyncio.plugin", "-p", "pytest_timeout", "-p", "tests.firecracker.reporter"),
    *("--backend=firecracker", "--timeout=900", "--tb=short", "--color=no", "--durations=15"),
]
_SETUP = f"DESKFLEET_FIRECRACKER_DIR=/opt/project/binaries python -m deskfleet setup --user {USER}"
_MEMORY = f"export {memory.VARIABLE}=/run/memory; python -m {memory.__name__} &"
_AS_USER = f"HOME=/home/{USER} setpriv --reuid {USER} --regid {USER} --init-groups"


@dataclass(frozen=True)
class Suite:
    name: str
    selection: tuple[str, ...]
    cgroups: str
    as_root: bool
    cpus: int
    """Of the emulated host. Two are quicker, but QEMU's threads can then race each other."""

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
        return "\n".join([home, _MEMORY, _SETUP, f"{_AS_USER} {pytest}"])


class SuiteRun:
    """`host` is an EmulatedHost, or None to run on this machine."""

    def __init__(self, suite, tests, host, work):
        self._suite, self._tests, self._host, self._work = suite, tests, host, work
        self._deadline = time.monotonic() + DEADLINE
        self._faults = {}
        self._starts = 0
        self._start()

    def _start(self):
        self._starts += 1
        work = self._work / str(self._starts)
        work.mkdir()
        self._console, self._reports = work / "console.log", work / "reports.jsonl"
        self._reports.touch()
        tests = [test for test in self._tests if test not in self._faults]
        if self._host:
            job, cgroups = self._suite.job(tests), self._suite.cgroups
            self._process = self._host.start(
                job,
                cgroups,
                cpus=self._suite.cpus,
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

    def _status(self):
        """A host whose console has lost its pulse is ended, and so counts as crashed."""
        silent = time.time() - self._console.stat().st_mtime
        if self._host and self._process.poll() is None and silent > _FROZEN_SECONDS:
            self._process.kill()
            self._process.wait()
        return self._process.poll()

    def fault(self, test):
        """Waits for the test. Returns why it failed, or nothing if it passed."""
        while True:
            status = self._status()
            *lines, _unfinished = self._reports.read_text().split("\n")
            self._faults |= {line["test"]: line["fault"] for line in map(json.loads, lines)}
            if test in self._faults:
                return self._faults[test]
            if status is None and time.monotonic() < self._deadline:
                time.sleep(0.2)
                continue
            output = self._console.read_text(errors="replace")
            how = f"ran for over {DEADLINE} s" if status is None else f"ended with status {status}"
            story = f"The suite {how} before {test} finished. {self._console}:\n{output[-6000:]}"
            crashed = self._host and status is not None and JOB_ENDED not in output
            if not crashed or self._starts > _RESTARTS:
                return story
            warnings.warn(f"The emulator crashed, and is started again. {story}", stacklevel=1)
            self._start()

    def stop(self):
        try:
            self._process.wait(10)  # for the summary, which holds the durations
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
