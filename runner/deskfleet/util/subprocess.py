"""Runs a manifest's programs on the host: checks, secret sources, setup and teardown."""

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

from deskfleet.util.aio import entered_in_thread

MAX_OUTPUT = 2**20
"""Bytes kept of each stream. The rest is read and dropped, so that the program never blocks."""

_WITHHELD_VARIABLES = (
    "ANTHROPIC_",
    "OPENAI_",
    "AZURE_OPENAI_",
    "AWS_BEARER_TOKEN_BEDROCK",
    "DESKFLEET_SESSION_KEY",
)
_DRAIN_SECONDS = 2


@dataclass(frozen=True)
class CommandResult:
    """How a host command ended, and what it printed."""

    status: int | None
    """None if it could not start, ran out of time or died of a signal. `stderr` then says which."""
    stdout: str
    stderr: str
    truncated: bool = False
    """`stdout` is only the beginning of what it printed."""

    @property
    def exit_message(self) -> str:
        """The exit status with the last line of `stderr`, for an error message."""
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
) -> CommandResult:
    """Runs a program with no shell or terminal. A timeout or cancellation kills its process group.

    The keys of model vendors and of kept sessions are removed from its environment. If the program
    exits by itself, what it left running, such as a server, is left alone.
    """
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_WITHHELD_VARIABLES)}
    loop, program = asyncio.get_running_loop(), _spawn(argv, cwd, {**inherited, **env})
    exited, stdout, stderr = asyncio.Event(), _PipeReader(), _PipeReader()
    async with AsyncExitStack() as cleanup:
        try:
            process, exit_notice = await cleanup.enter_async_context(entered_in_thread(program))
        except OSError as error:
            return CommandResult(
                None, "", f"cannot run {error.filename or argv[0]}: {error.strerror}"
            )
        except ValueError as error:
            return CommandResult(None, "", f"cannot run {argv[0]}: {error}")
        cleanup.callback(await stdout.follow(process.stdout))
        cleanup.callback(await stderr.follow(process.stderr))
        loop.add_reader(exit_notice, exited.set)
        try:
            in_time = await _wait_for_all(seconds, exited)
        finally:
            loop.remove_reader(exit_notice)
        if in_time:  # A child of the program may still hold its pipes.
            await _wait_for_all(_DRAIN_SECONDS, stdout.closed, stderr.closed)
    cut = len(stdout.data) > MAX_OUTPUT
    if in_time and process.returncode >= 0:
        return CommandResult(process.returncode, stdout.text, stderr.text, cut)
    if in_time:
        why = f"{argv[0]} was ended by signal {-process.returncode}"
    else:
        why = f"{argv[0]} did not end within {seconds:g} s"
    return CommandResult(None, stdout.text, f"{stderr.text.rstrip()}\n{why}".lstrip(), cut)


@contextmanager
def _spawn(
    argv: Sequence[str], cwd: Path | None, env: Mapping[str, str]
) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
    """Starts the process, and yields it with its pidfd. asyncio's own would exec on the loop."""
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


async def _wait_for_all(seconds: float, *events: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for event in events:
                await event.wait()
    return all(event.is_set() for event in events)


class _PipeReader(asyncio.Protocol):
    """Collects the start of what a program prints on one pipe."""

    def __init__(self) -> None:
        self.closed = asyncio.Event()
        self.data = bytearray()

    @property
    def text(self) -> str:
        return self.data[:MAX_OUTPUT].decode(errors="replace")

    async def follow(self, pipe: IO[bytes] | None) -> Callable[[], None]:
        """Starts reading, and returns the function that closes the pipe."""
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: self, pipe)
        return transport.close

    def data_received(self, data: bytes) -> None:
        if len(self.data) <= MAX_OUTPUT:
            self.data += data

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
