"""Prompts for approvals at the terminal that runs a batch, or else announces them on stderr."""

import asyncio
import os
import select
import sys
import termios
from contextlib import suppress
from functools import partial
from pathlib import Path

from deskfleet.approvals import TAKEOVER, read_attachment
from deskfleet.cli._output import one_line, print_stderr, stderr_console
from deskfleet.cli._stderr import stderr_written
from deskfleet.cli.views.approvals import approval_details, approval_notice, pause_warning
from deskfleet.cli.views.progress import LiveProgress
from deskfleet.errors import InputError
from deskfleet.operations.identity import current_operator
from deskfleet.store import Approval, Pause, Store

_STDIN = 0
_POLL_SECONDS = 0.2
_IGNORE_INPUT_SECONDS = 1
"""How long input is ignored after a request appears. It was meant for the previous one."""
_PROMPT = "Approve? y, or n and a reason if you like: "


class _TerminalUnavailable(Exception):
    """The terminal is closed, or this process is no longer its foreground job."""


class TerminalApprover:
    """Presents a batch's requests for approval one at a time, and records the answers typed."""

    def __init__(
        self,
        store: Store,
        batch: str,
        home: Path,
        progress: LiveProgress,
        *,
        takeovers: bool = True,
    ) -> None:
        """Without `takeovers`, calls for a person are left to the console."""
        self._takeovers = takeovers
        self._store = store
        self._approvals = store.approvals
        self._batch = batch
        self._home = home
        self._progress = progress
        self._announced: set[str] = set()
        self._pause: Pause | None = None
        """The pause of the presented request's run, as last printed."""

    async def run(self) -> None:
        """Polls for requests until it is cancelled."""
        while True:
            waiting = await self._waiting()
            if unseen := [each for each in waiting if each.id not in self._announced]:
                await self._present(unseen[0])
            else:
                await asyncio.sleep(_POLL_SECONDS)

    async def _waiting(self) -> list[Approval]:
        waiting = await asyncio.to_thread(self._approvals.waiting, self._batch)
        return [each for each in waiting if self._takeovers or each.action != TAKEOVER]

    async def _pause_on(self, approval: Approval) -> Pause | None:
        return await asyncio.to_thread(self._store.pauses.on, approval.run)

    async def _present(self, approval: Approval) -> None:
        self._announced.add(approval.id)
        self._pause = await self._pause_on(approval)
        read = partial(read_attachment, self._store, self._home, approval)
        if _in_foreground() and (attachment := await asyncio.to_thread(read)):
            with suppress(_TerminalUnavailable), self._progress.suspended():
                print_stderr(approval_details(approval, attachment, self._pause))
                await asyncio.sleep(_IGNORE_INPUT_SECONDS)
                print_stderr(one_line(await self._ask(approval)))
                return
        print_stderr(approval_notice(approval))
        if self._pause:
            print_stderr(pause_warning(self._pause))

    async def _ask(self, approval: Approval) -> str:
        """Prompts until the request is answered or closes, and returns a line on the outcome."""
        while (line := await self._read_line(approval)) is not None:
            word, _, why = line.strip().partition(" ")
            word, why = word.lower().rstrip(",:"), why.strip()
            approved = word in ("y", "yes") and not why
            if approved or word in ("n", "no"):
                try:
                    decided = await asyncio.to_thread(
                        self._approvals.decide,
                        approval.id,
                        "approved" if approved else "denied",
                        current_operator(),
                        why or None,
                    )
                except InputError as error:
                    return error.cause
                return f"{decided.state.capitalize()} {decided.id}."
        closed = await asyncio.to_thread(self._approvals.expire, approval.id)
        return f"{approval.id} is no longer waiting ({closed.description})."

    async def _read_line(self, approval: Approval) -> str | None:
        """Prompts for one line. Returns None if the request closes first."""
        await stderr_written()  # Input typed before the request was visible is discarded.
        _discard_input()
        stderr_console.print(_PROMPT, style="bold", end="", soft_wrap=True)
        line = b""
        try:
            while approval in await self._waiting():
                if (pause := await self._pause_on(approval)) != self._pause:
                    self._pause = pause
                    print_stderr("")
                    print_stderr(pause_warning(pause) if pause else "The run is no longer paused.")
                    stderr_console.print(_PROMPT, style="bold", end="", soft_wrap=True)
                if (line := _read_available_line()).endswith(b"\n"):
                    return line.decode(errors="replace")
                await asyncio.sleep(_POLL_SECONDS)
            return None
        finally:
            if not line.endswith(b"\n"):
                print_stderr("")
                with suppress(_TerminalUnavailable):
                    _discard_input()  # half an answer must not reach the shell either


def _in_foreground() -> bool:
    """Whether this process is the foreground job of a terminal.

    A background job that touched its terminal would be stopped, and every run with it.
    """
    if not (os.isatty(_STDIN) and sys.stderr.isatty()):
        return False
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:  # not the controlling terminal, so there is no job control
        return True


def _discard_input() -> None:
    if _in_foreground():
        with suppress(termios.error):
            return termios.tcflush(_STDIN, termios.TCIFLUSH)
    raise _TerminalUnavailable


def _read_available_line() -> bytes:
    """Returns a typed line if one is ready, and otherwise nothing."""
    if _in_foreground():
        if not select.select([_STDIN], [], [], 0)[0]:
            return b""
        with suppress(OSError):
            if line := os.read(_STDIN, 4096):
                return line
    raise _TerminalUnavailable
