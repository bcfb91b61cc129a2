"""The `learn` and `routines` commands."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from deskfleet.cli._options import (
    BackendOption,
    JsonOption,
    LogFormatOption,
    ManifestArgument,
    OnlyOption,
    batch_ids,
    configure_logging,
)
from deskfleet.cli._output import print_json, print_stderr, print_stdout
from deskfleet.errors import InputError
from deskfleet.manifest import load_selected
from deskfleet.settings import load_settings

if TYPE_CHECKING:
    from deskfleet.scheduler.results import BatchOutcome
    from deskfleet.store import RoutineState


def learn(
    manifest: ManifestArgument,
    backend: BackendOption = "firecracker",
    only: OnlyOption = None,
    limit: Annotated[int, typer.Option(min=2, metavar="N", help="The most tasks to run.")] = 8,
    log_format: LogFormatOption = "text",
    as_json: JsonOption = False,
) -> None:
    """Run the first rows with the model, and write the routine that does the others.

    The rows are really entered. It takes two, and more only where those leave a doubt.

    Example: deskfleet learn orders.yaml
    """
    configure_logging(log_format)
    settings, loaded = load_settings(), load_selected(manifest, only or (), None, dry_run=False)

    from deskfleet.cli._foreground import RunOptions, prepare_here, run_locally
    from deskfleet.routines import finish_routine, routines_to_learn
    from deskfleet.scheduler.teaching import TeachingRounds
    from deskfleet.store import Store

    files, outcomes = routines_to_learn(loaded), list["BatchOutcome"]()
    with Store(settings) as store:
        rounds = TeachingRounds(loaded, files, store)
        while limit and (tasks := rounds.next_tasks()[:limit]):
            some = replace(loaded, tasks=tuple(tasks))
            plan = prepare_here(some, backend, settings, rounds.files_for(tasks))
            outcomes.append(last := run_locally(plan, store, settings, RunOptions(1, as_json)))
            rounds.add(last.batch)
            limit -= sum(run.cause != "already_done" for run in last.runs)
            if last.interrupted or last.fatal or not all(run.started for run in last.runs):
                break
    if not outcomes:
        raise InputError("Every row has been entered, so none can teach.", "Add two new rows.")
    for state in rounds.states.values():
        for line in finish_routine(state, last.batch):
            print_stderr(line)
        if state.text and state.original is None and not as_json:
            print_stdout(state.text)
    if as_json:
        runs = [run.as_json() for each in outcomes for run in each.runs]
        logins = [run.as_json() for each in outcomes for run in each.logins]
        learnt = list(map(_as_json, rounds.states.values()))
        print_json({"routines": learnt, "runs": runs, "logins": logins})
    if last.fatal:
        raise last.fatal
    raise typer.Exit(max(int(not rounds.is_complete), *(each.exit_code for each in outcomes)))


def routines(
    batch: Annotated[
        str,
        typer.Argument(
            metavar="BATCH", help="A batch's id, or its start.", autocompletion=batch_ids
        ),
    ],
    save: Annotated[bool, typer.Option("--save", help="Write them to their files.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show how the routines that a batch has learnt differ from the files that it began with.

    Example: deskfleet routines b-3f9a --save
    """
    from deskfleet.cli._store import open_store
    from deskfleet.routines import difference, has_changed, save_routine, why_not_learnt

    with open_store() as (store, _):
        found = store.batches.find(batch).id
        states = list(store.routines.of_batch(found).values())
    for state in filter(has_changed, states if save else ()):
        print_stderr(save_routine(state, found))
    if as_json:
        print_json({"routines": list(map(_as_json, states))})
        return
    if not states:
        print_stdout(f"Batch {found} has no routine.")
    for state in states:
        if has_changed(state):
            print_stdout(difference(state))
        elif state.problem or state.is_learning:
            print_stdout(f"{state.file}: nothing was learnt, since {why_not_learnt(state)}.")
        else:
            print_stdout(f"{state.file}: nothing new was learnt.")


def _as_json(state: "RoutineState") -> dict[str, object]:
    from deskfleet.routines import difference, has_changed

    return {
        "file": state.file,
        "text": state.text,
        "difference": difference(state) if has_changed(state) else None,
        "taught_by": state.taught_by,
        "problem": state.problem,
    }
