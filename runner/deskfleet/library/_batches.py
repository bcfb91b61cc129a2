"""`run` and `run_async`: they run a manifest, as the `deskfleet run` command does."""

import asyncio
import logging
import os
from collections.abc import Sequence
from concurrent.futures import wait
from pathlib import Path

from deskfleet.errors import InputError
from deskfleet.library._results import Backend, BatchResult, to_batch_result
from deskfleet.library._threads import batch_thread, stop_reason, until_done
from deskfleet.manifest import load_selected
from deskfleet.routines import choose_routines, finish_routines
from deskfleet.scheduler.background import BatchThread
from deskfleet.settings import load_settings
from deskfleet.store import Store


def run(
    manifest: str | os.PathLike[str],
    *,
    backend: Backend = "firecracker",
    parallel: int = 1,
    only: Sequence[str] | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    learn: bool = False,
    metrics: str | None = None,
) -> BatchResult:
    """Run a manifest's tasks to the end, each in a fresh sandbox.

    A task that goes wrong is a result. Raises InputError for bad input and HostError for a host
    that is not ready. A KeyboardInterrupt is re-raised once the runs are stopped and recorded.
    """
    thread = _prepare_thread(manifest, backend, parallel, only, limit, dry_run, learn, metrics)
    try:
        thread.start()
        wait([thread.ended])
    except BaseException as error:
        if thread.stop(stop_reason(error)):
            error.add_note(_resume_hint(thread))
            wait([thread.ended])
        raise
    return _result_of(thread)


async def run_async(
    manifest: str | os.PathLike[str],
    *,
    backend: Backend = "firecracker",
    parallel: int = 1,
    only: Sequence[str] | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    learn: bool = False,
    metrics: str | None = None,
) -> BatchResult:
    """The same as `run`. A cancellation is re-raised once the runs are stopped and recorded."""
    thread = await asyncio.to_thread(
        _prepare_thread, manifest, backend, parallel, only, limit, dry_run, learn, metrics
    )
    try:
        thread.start()
        await until_done(thread.ended)
    except BaseException as error:
        if thread.stop(stop_reason(error)):
            error.add_note(_resume_hint(thread))
            await until_done(thread.ended)
        raise
    return await asyncio.to_thread(_result_of, thread)


def _prepare_thread(
    path: str | os.PathLike[str],
    backend: str,
    parallel: int,
    only: Sequence[str] | None,
    limit: int | None,
    dry_run: bool,
    learn: bool,
    metrics: str | None,
) -> BatchThread:
    """Check the arguments and load the manifest. The thread is not started."""
    _check_count("parallel", parallel)
    if limit is not None:
        _check_count("limit", limit)
    ids = [only] if isinstance(only, str) else list(only or ())
    if only is not None and not ids:
        raise InputError("`only` names no task.", "Leave it out to run them all.")
    manifest = load_selected(Path(path), ids, limit, dry_run)
    routines = choose_routines(manifest, learn=learn, dry_run=dry_run)
    return batch_thread(
        manifest,
        backend=backend,
        dry_run=dry_run,
        parallel=parallel,
        metrics=metrics,
        routines=routines,
    )


def _result_of(thread: BatchThread) -> BatchResult:
    outcome = thread.ended.result()
    with Store(load_settings()) as store:
        for line in finish_routines(store, outcome.batch):
            logging.getLogger("deskfleet").info("%s", line)
    return to_batch_result(outcome)


def _check_count(name: str, value: object) -> None:
    if type(value) is not int or value < 1:
        raise InputError(f"`{name}` is {value!r}.", "Give a whole number from 1.")


def _resume_hint(thread: BatchThread) -> str:
    return f"`deskfleet resume {thread.batch}` runs what is left."
