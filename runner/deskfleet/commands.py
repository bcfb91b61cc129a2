"""Programs that a manifest runs on the host: checks, sources of secrets, setup and teardown."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import IO

from deskfleet.blocking import entered_in_thread

MAX_OUTPUT = 2**20
"""Bytes kept of each stream. The rest is read and dropped, so that the program never blocks."""

_MODEL_SETTINGS = ("ANTHROPIC_", "OPENAI_", "AZURE_OPENAI_", "AWS_BEARER_TOKEN_BEDROCK")
_DRAIN_SECONDS = 2


@dataclass(frozen=True)
class Finished:
    status: int | None
    """None if it could not start, ran out of time or died of a signal. `stderr` then says which."""
    stdout: str
    stderr: str
    cut: bool = False
    """`stdout` is only the beginning of what it printed."""

    @property
    def complaint(self) -> str:
        """How it ended, with its last words."""
        last = self.stderr.strip().rpartition("\n")[2]
        if self.status is None:
            return last
        return f"exit status {self.status}: {last}" if last else f"exit status {self.status}"


async def run_command(
    argv: Sequence[str],
    *,
    seconds: float,
    cwd: Path | None = None,
    env: Mapping[str, str] = MappingProxyType({}),
) -> Finished:
    """Runs without a shell or a terminal. A timeout or a cancellation kills its process group.

    What a program that ends by itself has left running, such as a server, is left alone.
    """
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_MODEL_SETTINGS)}
    loop, program = asyncio.get_running_loop(), _program(argv, cwd, {**inherited, **env})
    exited, stdout, stderr = asyncio.Event(), _Stream(), _Stream()
    async with AsyncExitStack() as cleanup:
        try:
            process, exit_notice = await cleanup.enter_async_context(entered_in_thread(program))
        except OSError as error:
            return Finished(None, "", f"cannot run {error.filename or argv[0]}: {error.strerror}")
        except ValueError as error:
            return Finished(None, "", f"cannot run {argv[0]}: {error}")
        cleanup.callback(await stdout.follow(process.stdout))
        cleanup.callback(await stderr.follow(process.stderr))
        loop.add_reader(exit_notice, exited.set)
        try:
            in_time = await _within(seconds, exited)
        finally:
            loop.remove_reader(exit_notice)
        if in_time:  # A child of the program may still hold its pipes.
            await _within(_DRAIN_SECONDS, stdout.closed, stderr.closed)
    cut = len(stdout.data) > MAX_OUTPUT
    if in_time and process.returncode >= 0:
        return Finished(process.returncode, stdout.text, stderr.text, cut)
    if in_time:
        why = f"{argv[0]} was ended by signal {-process.returncode}"
    else:
        why = f"{argv[0]} did not end within {seconds:g} s"
    return Finished(None, stdout.text, f"{stderr.text.rstrip()}\n{why}".lstrip(), cut)


@contextmanager
def _program(
    argv: Sequence[str], cwd: Path | None, env: Mapping[str, str]
) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
    """The process and its pidfd. asyncio's own subprocesses load their program on the loop."""
    process = subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        cwd=cwd, env=env, start_new_session=True,
    )  # fmt: skip
    with ExitStack() as cleanup:
        cleanup.callback(_reap, process)
        exit_notice = os.pidfd_open(process.pid)
        cleanup.callback(os.close, exit_notice)
        yield process, exit_notice


def _reap(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_DRAIN_SECONDS)


async def _within(seconds: float, *events: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for event in events:
                await event.wait()
    return all(event.is_set() for event in events)


class _Stream(asyncio.Protocol):
    """What a program prints on one of its pipes."""

    def __init__(self) -> None:
        self.closed = asyncio.Event()
        self.data = bytearray()

    @property
    def text(self) -> str:
        return self.data[:MAX_OUTPUT].decode(errors="replace")

    async def follow(self, pipe: IO[bytes] | None) -> Callable[[], None]:
        """Returns what closes the pipe."""
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self, pipe)
        return transport.close

    def data_received(self, data: bytes) -> None:
        if len(self.data) <= MAX_OUTPUT:
            self.data += data

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
