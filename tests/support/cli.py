"""The `deskfleet` command, run as a user runs it, in a home of its own."""

import json
import os
import subprocess
import sys
import time
from io import IOBase
from pathlib import Path

import yaml

from tests.support.fork_server import ForkedCommand, run_forked

_READ_AT_STARTUP = ("PYTHON", "LC_", "LANG", "TMPDIR")
"""Variables that take effect only in a new interpreter."""


class Deskfleet:
    """Calling it runs a command to its end. `start` leaves one running."""

    def __init__(self, home, backend):
        self.home = home
        self.backend = backend
        self.env = {"DESKFLEET_HOME": str(home)}
        self._started = []

    def start(self, *args, env=None, **options):
        """In a fork, unless a variable or an option of `Popen` needs a new interpreter."""
        changed = self.env | (env or {})
        files = {k: v for k, v in options.items() if k != "stdin" and isinstance(v, IOBase)}
        if _needs_new_interpreter(changed) or files != options:
            process = self._start_interpreter(args, os.environ | changed, options)
        else:
            process = ForkedCommand([*map(str, args)], {**os.environ, **changed}, **files)
        self._started.append(process)
        return process

    def _start_interpreter(self, args, env, options):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | options
        command = [sys.executable, "-m", "deskfleet", *map(str, args)]
        return subprocess.Popen(command, env=env, text=True, **options)

    def __call__(self, *args, env=None):
        changed = self.env | (env or {})
        if _needs_new_interpreter(changed):
            return wait_for_exit(self.start(*args, env=env))
        return run_forked([*map(str, args)], {**os.environ, **changed})

    def json(self, *args, env=None, code=0):
        done = self(*args, "--json", env=env)
        assert done.returncode == code, done.stdout + done.stderr
        return json.loads(done.stdout)

    def manifest(self, tasks, **defaults):
        path = self.home.parent / "manifest.yaml"
        document = {"version": 1, "defaults": defaults, "tasks": tasks}
        path.write_text(yaml.safe_dump(json.loads(json.dumps(document)), sort_keys=False))
        return path

    def run(self, manifest, *args, env=None, code=0):
        """The runs of a whole batch, by task id."""
        result = self.json("run", manifest, "--backend", self.backend, *args, env=env, code=code)
        return {run["task"]: run for run in result["runs"]}

    def start_run(self, manifest, *args, **options):
        return self.start("run", manifest, "--backend", self.backend, "--json", *args, **options)

    def wait_for_activity(self, activity, count=1):
        """The runs that `ps` shows at this activity, once there are enough of them."""

        def found():
            runs = [run for run in self.json("ps")["runs"] if run["doing"] == activity]
            return runs if len(runs) >= count else None

        return wait_until(found)

    def stop_all(self):
        for process in self._started:
            if process.returncode is None:
                process.kill()
                process.communicate()


def _needs_new_interpreter(variables):
    return any(name.startswith(_READ_AT_STARTUP) for name in variables)


def wait_for_exit(process):
    stdout, stderr = process.communicate()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def read_audit(run, event=None):
    """The records in a run's log, or those of one event."""
    lines = (Path(run["dir"]) / "audit.jsonl").read_text().splitlines()
    return [record for record in map(json.loads, lines) if event in (None, record["event"])]


def wait_until(condition, timeout=90):
    """Poll for a true value and return it. A slow condition is polled less often."""
    polled = started = time.monotonic()
    while not (value := condition()):
        assert polled - started < timeout, "the condition never held"
        time.sleep(min(max(2 * (time.monotonic() - polled), 0.05), 2))
        polled = time.monotonic()
    return value
