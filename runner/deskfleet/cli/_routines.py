"""What `run`, `submit` and `learn` do with routine files before and after a batch."""

from deskfleet.cli._output import print_stderr
from deskfleet.errors import InputError
from deskfleet.manifest import Manifest
from deskfleet.routines import (
    RoutineFiles,
    back_up,
    difference,
    has_changed,
    read_routine_files,
    routines_to_learn,
    routines_to_play,
    save_routine,
)
from deskfleet.store import RoutineState, Store


def choose_routines(manifest: Manifest, *, learn: bool, dry_run: bool) -> RoutineFiles:
    """A dry run plays the routines that exist, and leaves the other tasks to the model."""
    if learn and dry_run:
        raise InputError("A dry run verifies nothing, so it cannot teach.", "Leave out one option.")
    if dry_run:
        return read_routine_files(manifest.tasks)
    return routines_to_learn(manifest) if learn else routines_to_play(manifest)


def report_routines(store: Store, batch: str) -> None:
    for state in store.routines.of_batch(batch).values():
        report_routine(state, batch)


def report_routine(state: RoutineState, batch: str) -> None:
    """Prints how what was learnt differs from the file. Under `--learn`, it writes that."""
    if has_changed(state):
        if state.original is not None:
            print_stderr(difference(state).rstrip("\n"))
        print_stderr((save_and_describe if state.is_to_be_saved else _unsaved)(state, batch))
    elif state.text is None and (state.is_to_be_saved or state.problem):
        print_stderr(f"{state.file} was not learnt, since {why_not_learnt(state)}.", "yellow")
    elif state.taught_by and state.is_to_be_saved:
        print_stderr(f"{state.file} needs no change.")


def save_and_describe(state: RoutineState, batch: str) -> str:
    if save_routine(state):
        old = back_up(state)
        return f"Wrote {state.file}." + (f" The old one is in {old.name}." if old else "")
    shows = f"`deskfleet routines {batch}` shows what was learnt."
    return f"{state.file} has been edited since the batch began, so it was left alone. {shows}"


def why_not_learnt(state: RoutineState) -> str:
    count = len(state.traced)
    return state.problem or f"it needs more verified runs to learn from, and has had {count}"


def _unsaved(state: RoutineState, batch: str) -> str:
    return (
        f"{state.file} was not written. `deskfleet routines {batch} --save` writes what was learnt."
    )
