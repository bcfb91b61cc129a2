"""What a batch has learnt: how it differs from a routine's file, and saving it there."""

import difflib
from collections.abc import Iterator
from pathlib import Path

from deskfleet.errors import HostError
from deskfleet.routines._files import read_text
from deskfleet.routines._routine import read_routine
from deskfleet.store import RoutineState, Store
from deskfleet.util.files import atomic_write


def finish_routines(store: Store, batch: str) -> list[str]:
    """Saves an ended batch's routines if it was to, and returns what to tell its user."""
    states = store.routines.of_batch(batch).values()
    return [line for state in states for line in finish_routine(state, batch)]


def finish_routine(state: RoutineState, batch: str) -> Iterator[str]:
    if not has_changed(state):
        if state.text is None and (state.is_to_be_saved or state.problem):
            yield f"{state.file} was not learnt, since {why_not_learnt(state)}."
        elif state.taught_by and state.is_to_be_saved:
            yield f"{state.file} needs no change."
        return
    if state.original is not None:
        yield difference(state).rstrip("\n")
    if state.is_to_be_saved:
        yield save_routine(state, batch)
    else:
        yield f"{state.file} was not written. `deskfleet routines {batch} --save` writes it."


def has_changed(state: RoutineState) -> bool:
    """Whether the batch has learnt something other than its file had."""
    if state.text is None or state.original is None:
        return state.text is not None
    new, old = (read_routine(Path(state.file), text) for text in (state.text, state.original))
    return new.content != old.content


def difference(state: RoutineState) -> str:
    """What the batch has learnt, as a unified diff against its file."""
    old, new = ((text or "").splitlines(keepends=True) for text in (state.original, state.text))
    return "".join(difflib.unified_diff(old, new, state.file, f"{state.file} (learnt)"))


def why_not_learnt(state: RoutineState) -> str:
    count = len(state.traced)
    return state.problem or f"it needs more verified runs to learn from, and has had {count}"


def save_routine(state: RoutineState, batch: str) -> str:
    """Writes what was learnt, and says so. A person's edits are never lost."""
    path = Path(state.file).resolve()
    if (now := read_text(path)) not in (None, state.original, state.text):
        shows = f"`deskfleet routines {batch}` shows what was learnt."
        return f"{state.file} has been edited since the batch began, so it was left alone. {shows}"
    backup = Path(f"{state.file}.bak")
    if old := now if now != state.text else None:
        _write(backup, old)
    _write(path, state.text or "")
    return f"Wrote {state.file}." + (f" The old one is in {backup.name}." if old else "")


def _write(path: Path, text: str) -> None:
    try:
        with atomic_write(path, mode=path.stat().st_mode if path.exists() else 0o644) as file:
            file.write(text.encode())
    except OSError as error:
        cure = "`deskfleet routines BATCH` prints what was learnt, and `--save` tries again."
        raise HostError(f"{path} cannot be saved: {error.strerror}.", cure) from None
