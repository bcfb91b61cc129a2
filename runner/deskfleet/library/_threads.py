"""Sets up a batch's thread for the Python API, and waits for it on the program's event loop."""

import asyncio
import logging
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deskfleet.agent import Program
from deskfleet.manifest import Manifest
from deskfleet.routines import RoutineFiles
from deskfleet.scheduler.background import BatchThread
from deskfleet.scheduler.preflight import BatchPlan, prepare
from deskfleet.settings import load_settings

_log = logging.getLogger("deskfleet")
_log.addHandler(logging.NullHandler())  # or `logging` would print warnings by itself


def batch_thread(
    manifest: Manifest,
    *,
    backend: str,
    dry_run: bool,
    parallel: int = 1,
    metrics: str | None = None,
    program: Program | None = None,
    routines: RoutineFiles | None = None,
) -> BatchThread:
    """A thread, not yet started, that runs the manifest and logs to the `deskfleet` logger."""
    settings = load_settings()

    def make_plan() -> BatchPlan:
        plan = prepare(manifest, backend, settings, _log.info, program, routines)
        return replace(plan, dry_run=dry_run)

    return BatchThread(settings, make_plan, parallel=parallel, metrics=metrics, notify=_log.info)


def stop_reason(error: BaseException) -> str:
    """Why the program stopped its batch, for the audit log. The error's message stays out."""
    if isinstance(error, asyncio.CancelledError):
        return "cancelled by the program"
    return f"the program raised {type(error).__name__}"


class Waker:
    """Lets coroutines wait for another thread's futures.

    Unlike `asyncio.wrap_future`, it passes no cancellation to them and takes no exception back.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._woken = asyncio.Event()

    def watch(self, future: Future[Any]) -> None:
        future.add_done_callback(self._wake)

    async def wait_for_any(self, *futures: Future[Any]) -> None:
        """Return once one of them is done. Each must have been given to `watch`."""
        while not any(future.done() for future in futures):
            self._woken.clear()
            await self._woken.wait()

    def _wake(self, _: object) -> None:
        with suppress(RuntimeError):  # the program has closed its loop
            self._loop.call_soon_threadsafe(self._woken.set)


async def until_done(future: Future[Any]) -> None:
    waker = Waker()
    waker.watch(future)
    await waker.wait_for_any(future)
