"""Runs a `deskfleet` command in a fork of a process that has already imported deskfleet.

Imports take a command two or three seconds of CPU, and the suites run hundreds.
"""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from functools import cache
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from tempfile import TemporaryFile

import pytest

processes = multiprocessing.get_context("forkserver")
_preloaded = []


def preload(*modules):
    """Add to what the server imports when it starts. A process has only one server."""
    _preloaded.extend(modules)
    processes.set_forkserver_preload(_preloaded)


preload(
    *(f"deskfleet.cli.commands.{name}" for name in ("approvals", "kill", "ps", "run", "show")),
    *("deskfleet.cli._foreground", "deskfleet.scheduler.local", "alembic.command"),
    *("httpcore2", "anyio._backends._asyncio", "sqlalchemy.dialects.sqlite"),
    __name__,
)


@cache
def _start_server():
    """Without the first test's home, of which it would count as a leftover."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DESKFLEET_HOME", raising=False)
        forkserver.ensure_running()


class ForkedCommand:
    """A running command, with as much of `subprocess.Popen` as the tests use. Its pipes are text.

    `stdout` and `stderr` are open files, or None for a pipe.
    """

    def __init__(self, args, env, stdout=None, stderr=None):
        _start_server()
        self.args, self._reading = args, None
        (self.stdout, out), (self.stderr, err) = _output(stdout), _output(stderr)
        self._process = processes.Process(target=_command, args=(args, env, (out, err)))
        with out, err:
            self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        self.terminate = self._process.terminate

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        self._reading = self._reading or [
            _read_in_thread(self.stdout),
            _read_in_thread(self.stderr),
        ]
        self.wait(timeout)
        return tuple(text.result() for text in self._reading)


def _output(file):
    """Our end of a new pipe, or None, and the descriptor for the command in a form that is sent."""
    if file:
        return None, Connection(os.dup(file.fileno()))
    ours, theirs = os.pipe()
    return os.fdopen(ours), Connection(theirs)


def _read_in_thread(pipe):
    def read():
        try:
            with pipe:
                text.set_result(pipe.read())
        except Exception as error:
            text.set_exception(error)

    text = Future()
    if pipe and not pipe.closed:
        threading.Thread(target=read, daemon=True).start()
    else:
        text.set_result(None)
    return text


def run_forked(args, env):
    """Like `subprocess.run` with its output captured as text."""
    with TemporaryFile("a+") as stdout, TemporaryFile("a+") as stderr:
        command = ForkedCommand(args, env, stdout, stderr)
        try:
            command.wait()
        finally:
            command.kill()
        for output in (stdout, stderr):
            output.seek(0)
        return subprocess.CompletedProcess(args, command.returncode, stdout.read(), stderr.read())


def _command(args, env, outputs):
    from deskfleet.cli import main

    gc.freeze()  # or the collector would copy all the memory that the fork shares
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, output in enumerate(outputs, 1):
        with output:
            os.dup2(output.fileno(), descriptor)
    # The server's streams remember that they could seek, which a pipe cannot.
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    sys.argv = ["deskfleet", *args]
    main()
