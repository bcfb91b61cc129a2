"""Programs that a manifest runs on the host: checks, sources of secrets, setup and teardown."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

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
    try:
        transport, output = await asyncio.get_running_loop().subprocess_exec(
            _Output, *argv, stdin=subprocess.DEVNULL, cwd=cwd, env={**inherited, **env},
            start_new_session=True,
        )  # fmt: skip
    except OSError as error:
        return Finished(None, "", f"cannot run {error.filename or argv[0]}: {error.strerror}")
    except ValueError as error:
        return Finished(None, "", f"cannot run {argv[0]}: {error}")
    try:
        in_time = await _within(seconds, output.exited)
        if in_time:
            await _within(_DRAIN_SECONDS, output.closed)
    finally:
        if not output.exited.is_set():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(transport.get_pid(), signal.SIGKILL)
            await _within(_DRAIN_SECONDS, output.exited)
        transport.close()
    status = transport.get_returncode()
    if not in_time or status is None:
        return output.finished(None, f"{argv[0]} did not end within {seconds:g} s")
    if status < 0:
        return output.finished(None, f"{argv[0]} was ended by signal {-status}")
    return output.finished(status)


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


class _Output(asyncio.SubprocessProtocol):
    """Tells the program's exit from the closing of its pipes, which a child of it may hold."""

    def __init__(self) -> None:
        self.exited = asyncio.Event()
        self.closed = asyncio.Event()
        self._streams = {1: bytearray(), 2: bytearray()}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if len(self._streams[fd]) <= MAX_OUTPUT:
            self._streams[fd] += data

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def finished(self, status: int | None, why: str = "") -> Finished:
        stdout, stderr = (s[:MAX_OUTPUT].decode(errors="replace") for s in self._streams.values())
        if why:
            stderr = f"{stderr.rstrip()}\n{why}".lstrip()
        return Finished(status, stdout, stderr, cut=len(self._streams[1]) > MAX_OUTPUT)
