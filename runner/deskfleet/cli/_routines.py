"""What `run`, `submit` and `learn` do with routine files before and after a batch."""

from deskfleet.cli._output import print_stderr
from deskfleet.errors import InputError
from deskfleet.manifest import Manifest
from deskfleet.routines import (
    RoutineFiles,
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


def report_routines(store: Store, batch: str, *, save: bool) -> None:
    """Prints how what the batch has learnt differs from each file, and with `save` writes that."""
    for state in store.routines.of_batch(batch).values():
        if has_changed(state):
            if state.original is not None:
                print_stderr(difference(state).rstrip("\n"))
            print_stderr(save_and_describe(state, batch) if save else _unsaved(state, batch))
        elif save and state.text is None:
            print_stderr(f"{state.file} was not written, since {why_not_learnt(state)}.", "yellow")


def save_and_describe(state: RoutineState, batch: str) -> str:
    if save_routine(state):
        return f"Wrote {state.file}."
    shows = f"`deskfleet routines {batch}` shows what was learnt."
    return f"{state.file} has been edited since the batch began, so it was left alone. {shows}"


def why_not_learnt(state: RoutineState) -> str:
    count = len(state.traced)
    return state.problem or f"it needs more verified runs to learn from, and has had {count}"


def _unsaved(state: RoutineState, batch: str) -> str:
    return f"{state.file} is unchanged. `deskfleet routines {batch} --save` writes what was learnt."
