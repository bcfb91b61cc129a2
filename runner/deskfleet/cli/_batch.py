"""Running a batch in the foreground."""

import asyncio
import os
import resource
import signal
from contextlib import suppress
from dataclasses import replace

from deskfleet.cli._output import complain, say, show_json
from deskfleet.cli._progress import LiveProgress
from deskfleet.cli._prompt import Attendant
from deskfleet.cli._views import show_result, show_stopped_writes
from deskfleet.errors import HostError
from deskfleet.fleet.local import LocalScheduler
from deskfleet.fleet.preflight import prepare
from deskfleet.fleet.results import BatchResult
from deskfleet.manifest import Manifest
from deskfleet.settings import Settings
from deskfleet.store import Store

_SIGNALS = {signal.SIGINT: "Ctrl-C", signal.SIGTERM: "SIGTERM", signal.SIGHUP: "SIGHUP"}


def run_batch(
    manifest: Manifest,
    *,
    settings: Settings,
    backend: str,
    parallel: int,
    as_json: bool,
    dry_run: bool,
) -> BatchResult:
    tasks = manifest.tasks
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # for the proxies
    with Store(settings) as store:
        plan = replace(prepare(manifest, backend, settings, say), dry_run=dry_run)
        if os.geteuid() == 0:
            say("Warning: the runner is root. Run it as an ordinary user in production.", "yellow")
        with LiveProgress(len(tasks), settings.home) as progress:
            scheduler = LocalScheduler(plan, store, settings, progress.update)
            count = f"{len(tasks)} task{'s' * (len(tasks) != 1)}"
            say(f"Batch {scheduler.batch}: {count} on {backend}, {parallel} at a time.")
            attendant = Attendant(store, scheduler.batch, settings.home, progress)
            result = asyncio.run(_until_signalled(scheduler, attendant, parallel))
    if as_json:
        show_json(result.as_json())
    else:
        show_result(result)
        if dry_run:
            show_stopped_writes(result)
    if result.fatal:
        complain(result.fatal)
    return result


async def _until_signalled(
    scheduler: LocalScheduler, attendant: Attendant, parallel: int
) -> BatchResult:
    loop = asyncio.get_running_loop()

    def stop(number: signal.Signals) -> None:
        scheduler.interrupt(f"stopped by {_SIGNALS[number]}")
        # Leaving at once is safe: each keeper destroys its sandbox when this process is gone.
        loop.add_signal_handler(number, os._exit, 130)
        say("Stopping. Once more leaves at once.")

    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            loop.add_signal_handler(number, stop, number)
    attending = asyncio.create_task(attendant.attend())
    try:
        return await scheduler.run(parallel)
    finally:
        attending.cancel()
        with suppress(asyncio.CancelledError, HostError):  # the scheduler tells of a lost store
            await attending
