"""The `run` and `resume` commands."""

from enum import StrEnum
from typing import Annotated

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
    ParallelOption,
    WaitOption,
    batch_ids,
    configure_logging,
)
from deskfleet.manifest import load_selected
from deskfleet.settings import load_settings
from deskfleet.status import FINAL_STATUSES, RESUMABLE_STATUSES, parse_cause

# Typer takes the choices of a repeatable option only from an enum.
_StatusChoice = StrEnum("_StatusChoice", FINAL_STATUSES)  # type: ignore[misc]


def run(
    manifest: ManifestArgument,
    backend: BackendOption = "firecracker",
    parallel: ParallelOption = 1,
    only: OnlyOption = None,
    limit: LimitOption = None,
    dry_run: DryRunOption = False,
    learn: LearnOption = False,
    metrics: MetricsOption = None,
    log_format: LogFormatOption = "text",
    as_json: JsonOption = False,
) -> None:
    """Run a manifest's tasks to the end, each in a fresh sandbox.

    Example: deskfleet run shipments.yaml --parallel 4
    """
    configure_logging(log_format)
    settings = load_settings()
    selected = load_selected(manifest, only or (), limit, dry_run)

    from deskfleet.cli._foreground import RunOptions, run_batch

    options = RunOptions(parallel, as_json, metrics, learn=learn)
    outcome = run_batch(selected, settings, options, backend=backend, dry_run=dry_run)
    raise typer.Exit(outcome.exit_code)


def resume(
    batch: Annotated[
        str,
        typer.Argument(
            metavar="BATCH", help="A batch's id, or its start.", autocompletion=batch_ids
        ),
    ],
    status: Annotated[
        list[_StatusChoice] | None,
        typer.Option(metavar="S", help="Run tasks of this status instead. Repeatable."),
    ] = None,
    cause: Annotated[
        list[str] | None,
        typer.Option(metavar="C", help="Run tasks with this cause instead. Repeatable."),
    ] = None,
    only: OnlyOption = None,
    again: Annotated[
        bool, typer.Option("--again", help="Also run what may be done, if no check says it is.")
    ] = False,
    parallel: ParallelOption = 1,
    wait: WaitOption = False,
    metrics: MetricsOption = None,
    log_format: LogFormatOption = "text",
    as_json: JsonOption = False,
) -> None:
    """Take up a batch's queued, interrupted, `error` and `unknown` tasks.

    Each one's receipts and checks are asked first, so that nothing is done twice.

    Example: deskfleet resume b-3f9a --parallel 4
    """
    from deskfleet.cli._foreground import RunOptions, resume_batch
    from deskfleet.scheduler.resume import ResumeFilter

    causes = [parse_cause(each) for each in cause or ()]
    statuses = status or (FINAL_STATUSES if causes else RESUMABLE_STATUSES)
    resume_filter = ResumeFilter(statuses, causes, only or (), again)
    configure_logging(log_format)
    options = RunOptions(parallel, as_json, metrics, wait)
    raise typer.Exit(resume_batch(batch, load_settings(), options, resume_filter))
