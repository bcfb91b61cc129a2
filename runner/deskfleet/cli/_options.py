"""Arguments and options that several commands share, and shell completion of ids."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from deskfleet.errors import DeskfleetError

if TYPE_CHECKING:
    from deskfleet.store import Store

_MAX_IDS = 100


# Shell completion


def run_ids(incomplete: str) -> list[str]:
    from deskfleet.store import RunFilter

    run_filter = RunFilter(finished_too=True, search=incomplete)
    return _query_ids(lambda store: (run.id for run in store.reports.runs(run_filter, _MAX_IDS)))


def batch_ids() -> list[str]:
    return _query_ids(lambda store: (each.batch.id for each in store.reports.batches(_MAX_IDS)))


def run_and_batch_ids(incomplete: str) -> list[str]:
    return batch_ids() + run_ids(incomplete)


def approval_ids() -> list[str]:
    return _query_ids(lambda store: (approval.id for approval in store.approvals.waiting()))


def _query_ids(query: "Callable[[Store], Iterable[str]]") -> list[str]:
    """Reads ids for completion, without creating a home or printing an error.

    Only a local database is read, since a server could keep the shell waiting.
    """
    from deskfleet.settings import load_settings
    from deskfleet.store import Store

    try:
        settings = load_settings()
        if settings.database_url or not settings.home.is_dir():
            return []
        with Store(settings) as store:
            return list(query(store))
    except (DeskfleetError, OSError):
        return []


# Arguments and options

BackendName = Literal["firecracker", "container"]

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]
ManifestArgument = Annotated[Path, typer.Argument(metavar="MANIFEST", help="A YAML manifest.")]
ParallelOption = Annotated[int, typer.Option(min=1, metavar="N", help="Tasks at a time.")]
MetricsOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics while it runs.")
]
BackendOption = Annotated[
    BackendName, typer.Option(help="container needs no KVM, but shares the host's kernel.")
]
OnlyOption = Annotated[
    list[str] | None, typer.Option(metavar="ID", help="Run this task alone. Repeatable.")
]
LimitOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Run the first N tasks alone.")
]
LearnOption = Annotated[
    bool, typer.Option("--learn", help="Learn missing routines from the first rows, and save them.")
]
ConsolePortOption = Annotated[
    int, typer.Option(min=0, max=65535, metavar="N", help="The console's. 0 takes any.")
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Stop each declared write, and show its fields.")
]
WaitOption = Annotated[
    bool, typer.Option("--wait", help="Wait for a submitted batch, and show its result.")
]
LogFormatOption = Annotated[Literal["text", "json"], typer.Option(help="Of the log on stderr.")]
RunOrPathArgument = Annotated[
    str,
    typer.Argument(
        metavar="RUN|PATH", help="A run's id, or its folder or log.", autocompletion=run_ids
    ),
]


def configure_logging(log_format: str) -> None:
    """Applies `--log-format`."""
    if log_format == "json":
        from deskfleet.monitoring import log_as_json

        log_as_json()
