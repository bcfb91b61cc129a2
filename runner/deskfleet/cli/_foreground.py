"""Runs a batch in the foreground, or follows one that was submitted to the fleet.

It imports the whole scheduler, so commands import it only once their arguments are checked.
"""

import asyncio
import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from deskfleet.cli._app import permanent_imports
from deskfleet.cli._approver import TerminalApprover
from deskfleet.cli._output import format_count, print_json, print_stderr, print_stdout
from deskfleet.cli._stderr import stderr_in_background
from deskfleet.cli.views.cost_forecast import CostForecast
from deskfleet.cli.views.progress import LiveProgress
from deskfleet.cli.views.runs import print_outcome
from deskfleet.errors import HostError
from deskfleet.fleet.remote_kill import close_unattended_batches
from deskfleet.manifest import Manifest, with_sign_ins
from deskfleet.providers import import_sdks, provider_of
from deskfleet.routines import RoutineFiles, choose_routines, finish_routines
from deskfleet.scheduler.local import LocalScheduler
from deskfleet.scheduler.preflight import BatchPlan, prepare
from deskfleet.scheduler.results import BatchOutcome, load_batch_outcome
from deskfleet.scheduler.resume import ResumeFilter, plan_resume
from deskfleet.settings import Settings
from deskfleet.status import ExitCode
from deskfleet.store import Store

_SIGNAL_NAMES = {signal.SIGINT: "Ctrl-C", signal.SIGTERM: "SIGTERM", signal.SIGHUP: "SIGHUP"}


@dataclass(frozen=True)
class RunOptions:
    """The command-line options that `run` and `resume` share."""

    parallel: int
    as_json: bool
    metrics: str | None = None
    wait: bool = False
    """Whether to wait for a resumed batch that the fleet runs."""
    learn: bool = False
    """Whether to learn the missing routines, and to save what is learnt."""


def run_batch(
    manifest: Manifest, settings: Settings, options: RunOptions, *, backend: str, dry_run: bool
) -> BatchOutcome:
    """Runs a manifest's tasks on this host, and prints the outcome."""
    with Store(settings) as store:
        routines = choose_routines(manifest, learn=options.learn, dry_run=dry_run)
        plan = replace(prepare_here(manifest, backend, settings, routines), dry_run=dry_run)
        outcome = run_locally(plan, store, settings, options)
        _finish_routines(store, outcome.batch)
    print_outcome(outcome, as_json=options.as_json, dry_run=dry_run)
    return outcome


def resume_batch(
    prefix: str, settings: Settings, options: RunOptions, resume_filter: ResumeFilter
) -> int:
    """Resumes a batch where it first ran, on this host or on the fleet. Returns the exit code."""
    with Store(settings) as store:
        close_unattended_batches(store, settings)
        resumes = plan_resume(store, settings, prefix, resume_filter)
        batch = resumes.batch
        if not resumes.runs:
            print_stderr(f"Nothing to resume: no task of {batch.id} is {resume_filter}.")
            outcome = load_batch_outcome(store, settings.home, batch.id)
        elif batch.submitted:
            from deskfleet.fleet.submission import resubmit  # needs the `fleet` extra

            asyncio.run(resubmit(resumes, store, settings))
            tasks = len(resumes.runs)
            return follow_submitted_batch(
                store, settings, batch.id, tasks, wait=options.wait, as_json=options.as_json
            )
        else:
            plan = prepare_here(resumes.manifest, batch.backend, settings)
            plan = replace(plan, dry_run=batch.dry_run, resumes=resumes)
            outcome = run_locally(plan, store, settings, options)
            _finish_routines(store, batch.id)
    print_outcome(outcome, as_json=options.as_json, dry_run=batch.dry_run)
    return outcome.exit_code


def follow_submitted_batch(
    store: Store,
    settings: Settings,
    batch: str,
    tasks: int,
    *,
    wait: bool,
    as_json: bool,
    learn: bool = False,
) -> int:
    """Confirms a submission and, with `wait`, prints its outcome. Returns the exit code."""
    from deskfleet.fleet.submission import wait_for_batch  # needs the `fleet` extra

    if not any(worker.alive for worker in store.workers.list_all()):
        print_stderr("Warning: no worker is running. `deskfleet worker` starts one.", "yellow")
    submitted = f"Batch {batch}: {format_count(tasks, 'task')} submitted."
    if not wait:
        if as_json:
            print_json({"batch": batch, "tasks": tasks})
        else:
            print_stdout(submitted)
        if learn:
            print_stderr(f"`deskfleet routines {batch} --save` saves what it has learnt.")
        return ExitCode.OK
    print_stderr(submitted)
    try:
        outcome = asyncio.run(wait_for_batch(store, settings, batch, print_stderr))
    except KeyboardInterrupt:
        print_stderr(f"The batch goes on. `deskfleet kill --batch {batch}` stops it.")
        return ExitCode.INTERRUPTED
    _finish_routines(store, batch)
    print_outcome(outcome, as_json=as_json, dry_run=store.batches.find(batch).dry_run)
    return outcome.exit_code


def _finish_routines(store: Store, batch: str) -> None:
    for line in finish_routines(store, batch):
        print_stderr(line)


def prepare_process() -> None:
    """Raises the limit on open files, which the proxies need, and warns if running as root."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    if os.geteuid() == 0:
        warning = "Warning: the runner is root. Run it as an ordinary user in production."
        print_stderr(warning, "yellow")


def prepare_here(
    manifest: Manifest, backend: str, settings: Settings, routines: RoutineFiles | None = None
) -> BatchPlan:
    with permanent_imports():
        import_sdks(with_sign_ins(manifest.tasks))
    return prepare(manifest, backend, settings, print_stderr, routines=routines)


def run_locally(
    plan: BatchPlan, store: Store, settings: Settings, options: RunOptions
) -> BatchOutcome:
    tasks = plan.manifest.tasks
    has_model = not all(provider_of(task).operator_written for task in tasks)
    forecast = CostForecast(len(tasks)) if has_model else None
    with stderr_in_background():
        prepare_process()
        with LiveProgress(len(tasks), settings.home, forecast) as progress:
            scheduler = LocalScheduler(plan, store, settings, progress.update, progress.notify)
            approver = TerminalApprover(store, scheduler.batch, settings.home, progress)
            return asyncio.run(_run_with_signal_handlers(scheduler, approver, options))


def on_stop_signal(interrupt: Callable[[str], object]) -> None:
    """The first signal calls `interrupt` with the reason, and the second exits at once."""
    loop = asyncio.get_running_loop()

    def stop(number: signal.Signals) -> None:
        interrupt(f"stopped by {_SIGNAL_NAMES[number]}")
        # Exiting at once is safe: each keeper destroys its sandbox when this process is gone.
        loop.add_signal_handler(number, os._exit, ExitCode.INTERRUPTED)
        print_stderr("Stopping. Once more leaves at once.")

    for number in _SIGNAL_NAMES:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            loop.add_signal_handler(number, stop, number)


async def _run_with_signal_handlers(
    scheduler: LocalScheduler, approver: TerminalApprover, options: RunOptions
) -> BatchOutcome:
    on_stop_signal(scheduler.interrupt)
    approver_task = asyncio.create_task(approver.run())
    try:
        attended = os.isatty(0) and os.isatty(2)
        return await scheduler.run(options.parallel, attended=attended, metrics=options.metrics)
    finally:
        approver_task.cancel()
        with suppress(asyncio.CancelledError, HostError):  # the scheduler reports a lost store
            await approver_task
