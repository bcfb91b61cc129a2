"""`ps` and `kill`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

import typer

from deskfleet.cli._output import JsonOption, show, show_json, show_table
from deskfleet.cli._views import runs_table
from deskfleet.errors import InputError
from deskfleet.fleet import control
from deskfleet.fleet.results import RunResult
from deskfleet.fleet.retention import tidy
from deskfleet.settings import Settings, load_settings
from deskfleet.store import Store


@contextmanager
def opened() -> Iterator[tuple[Store, Settings]]:
    """The store, in which nothing of a dead runner still claims to be running, or is overdue."""
    settings = load_settings()
    with Store(settings) as store:
        tidy(store, settings)
        yield store, settings


def ps(
    everything: Annotated[bool, typer.Option("--all", "-a", help="Finished runs too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List the unfinished runs, and what each is doing.

    Example: deskfleet ps --all
    """
    with opened() as (store, settings):
        rows = store.runs.listed(finished_too=everything)
    runs = [RunResult.of(run, settings.home) for run in rows]
    if as_json:
        show_json({"runs": [asdict(run) for run in runs]})
    elif runs:
        show_table(runs_table(runs, with_batch=True))
    else:
        show("Nothing has run yet." if everything else "Nothing is running.")


def kill(
    run: Annotated[str | None, typer.Argument(help="A run's id, or the start of it.")] = None,
    batch: Annotated[str | None, typer.Option(metavar="ID", help="Kill this whole batch.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Kill every run in this home.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why, for the record.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Destroy a run's sandbox at once, or those of a batch, or all. Queued runs never start.

    Example: deskfleet kill r-3f9a --reason "wrong account"
    """
    if (run is not None) + (batch is not None) + everything != 1:
        raise InputError("Say what to kill.", "Give one of a run's id, --batch ID and --all.")
    settings = load_settings()
    with Store(settings) as store:
        killed = control.kill(
            store,
            settings,
            reason,
            run=None if run is None else store.runs.find(run).id,
            batch=None if batch is None else store.batches.find(batch).id,
        )
    if as_json:
        show_json({"killed": [{"id": each.id, "task": each.task} for each in killed]})
    elif len(killed) == 1:
        show(f"Killed {killed[0].id} ({killed[0].task}).")
    else:
        show(f"Killed {len(killed)} runs." if killed else "Nothing to kill: it has all ended.")
