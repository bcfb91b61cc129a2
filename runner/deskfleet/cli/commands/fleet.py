"""The `submit` and `worker` commands, which run batches on a fleet."""

import asyncio
import os
import signal
import socket
from typing import TYPE_CHECKING, Annotated

import typer

from deskfleet.cli._options import (
    BackendOption,
    DryRunOption,
    JsonOption,
    LearnOption,
    LimitOption,
    LogFormatOption,
    ManifestArgument,
    MetricsOption,
    OnlyOption,
    WaitOption,
    configure_logging,
)
from deskfleet.cli._output import print_stderr
from deskfleet.cli._stderr import stderr_in_background
from deskfleet.errors import InputError
from deskfleet.manifest import load_selected
from deskfleet.settings import load_settings
from deskfleet.status import ExitCode

if TYPE_CHECKING:
    from deskfleet.fleet.worker import Worker


def submit(
    manifest: ManifestArgument,
    backend: BackendOption = "firecracker",
    only: OnlyOption = None,
    limit: LimitOption = None,
    dry_run: DryRunOption = False,
    learn: LearnOption = False,
    wait: WaitOption = False,
    as_json: JsonOption = False,
) -> None:
    """Queue a manifest's tasks for the fleet's workers, with the files that they need.

    Example: deskfleet submit shipments.yaml --wait
    """
    selected, settings = load_selected(manifest, only or (), limit, dry_run), load_settings()

    from deskfleet.cli._foreground import follow_submitted_batch
    from deskfleet.fleet.remote_kill import close_unattended_batches
    from deskfleet.fleet.submission import check_configured
    from deskfleet.fleet.submission import submit as submit_batch
    from deskfleet.routines import choose_routines
    from deskfleet.store import Store

    check_configured(settings)
    routines = choose_routines(selected, learn=learn, dry_run=dry_run)
    with Store(settings) as store:
        close_unattended_batches(store, settings)
        batch = asyncio.run(
            submit_batch(
                selected, store, settings, backend=backend, dry_run=dry_run, routines=routines
            )
        )
        exit_code = follow_submitted_batch(
            store, settings, batch, len(selected.tasks), wait=wait, as_json=as_json, learn=learn
        )
    raise typer.Exit(exit_code)


def worker(
    backend: BackendOption = "firecracker",
    slots: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Tasks at a time, if there is room.")
    ] = 16,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The host's name, unless given.")
    ] = None,
    metrics: MetricsOption = None,
    log_format: LogFormatOption = "text",
) -> None:
    """Run submitted tasks on this host. SIGTERM lets its runs end; Ctrl-C hands them to others.

    Example: deskfleet worker --slots 8 --metrics 9477
    """
    configure_logging(log_format)
    settings, name = load_settings(), socket.gethostname() if name is None else name
    if not (name.isprintable() and 0 < len(name.strip()) <= 200):
        raise InputError("--name is not a name.", "Give 1 to 200 printable characters.")

    from deskfleet.cli._foreground import prepare_process
    from deskfleet.fleet.submission import check_configured
    from deskfleet.fleet.worker import Worker, wait_for_store
    from deskfleet.scheduler.preflight import ready_backend

    check_configured(settings)
    ready = ready_backend(backend, settings)
    prepare_process()
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # there is nothing to drain yet
    with wait_for_store(settings, name, metrics, print_stderr) as store:
        fleet_worker = Worker(
            settings, store, ready, name=name, slots=slots, metrics=metrics, notify=print_stderr
        )
        with stderr_in_background():
            asyncio.run(_run_with_signal_handlers(fleet_worker))


async def _run_with_signal_handlers(worker: "Worker") -> None:
    """SIGTERM drains, then stops, then exits. SIGINT stops, then exits."""
    loop = asyncio.get_running_loop()

    def drain() -> None:
        worker.drain()
        loop.add_signal_handler(signal.SIGTERM, stop)
        print_stderr("Draining. Once more hands the runs to other workers.")

    def stop() -> None:
        worker.stop("it was told to stop")
        for number in (signal.SIGINT, signal.SIGTERM):
            # Exiting at once is safe: each keeper destroys its sandbox.
            loop.add_signal_handler(number, os._exit, ExitCode.INTERRUPTED)
        print_stderr("Stopping. Once more leaves at once.")

    loop.add_signal_handler(signal.SIGTERM, drain)
    loop.add_signal_handler(signal.SIGINT, stop)
    await worker.run()
