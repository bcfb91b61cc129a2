"""A manifest's routine files, as they are read and checked before a batch."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from deskfleet.errors import InputError
from deskfleet.manifest import Manifest, RoutineUse, Task, with_sign_ins
from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.errors import ErrorCollector, ManifestError
from deskfleet.manifest.parse.files import decode, read_bytes
from deskfleet.routines._routine import Routine, check_fits, read_routine


@dataclass(frozen=True)
class RoutineFile:
    """One routine of a manifest, as its file has it now."""

    use: RoutineUse
    is_login: bool
    text: str | None
    """None if there is no such file."""
    routine: Routine | None
    """None too if it was learnt for another prompt."""
    is_to_be_learnt: bool = False
    is_to_be_saved: bool = False

    def with_text(self, text: str | None) -> Self:
        """As if the file held this. Without a text, it is to be learnt."""
        routine = read_routine(self.use.file, text) if text else None
        return replace(self, text=text or self.text, routine=routine, is_to_be_learnt=not text)

    def require_playable(self) -> None:
        """A login's routine may be missing, since its model signs in only once a batch."""
        if self.routine or self.is_login:
            return
        learn = "Run `deskfleet learn` on the manifest, or pass `--learn` to `run` or `submit`."
        if self.text is None:
            raise InputError(f"The routine {self.use.file} does not exist.", learn)
        raise InputError(
            f"The routine {self.use.file} was learnt for another prompt.",
            f'{learn} If its steps still do the task, write `prompt: "{self.use.prompt_digest}"`.',
        )

    def require_writable(self) -> None:
        if not os.access(self.use.file.parent, os.W_OK | os.X_OK):
            cause = f"The routine {self.use.file} could not be saved: its folder cannot be written."
            raise InputError(cause, "Make the folder, or name another in `routine`.")


RoutineFiles = Mapping[str, RoutineFile]
"""By the routine's name."""


def choose_routines(manifest: Manifest, *, learn: bool, dry_run: bool) -> RoutineFiles:
    """A dry run plays the routines that exist, and leaves the other tasks to the model."""
    if learn and dry_run:
        raise InputError("A dry run verifies nothing, so it cannot teach.", "Leave out one option.")
    if dry_run:
        return read_routine_files(manifest.tasks)
    return routines_to_learn(manifest) if learn else routines_to_play(manifest)


def routines_to_play(manifest: Manifest) -> RoutineFiles:
    """Those of a new batch that learns none. Raises InputError unless all can be played."""
    files = {} if manifest.is_stored else read_routine_files(manifest.tasks)
    for file in files.values():
        file.require_playable()
    return files


def routines_to_learn(manifest: Manifest) -> RoutineFiles:
    """Those of a batch that learns the missing ones. Raises InputError for none."""
    if not (files := read_routine_files(manifest.tasks)):
        raise InputError(
            f"No task of {manifest.path} names a routine.",
            f"Name the file in its task, like `routine: {manifest.path.stem}.routine.yaml`.",
        )
    for file in files.values():
        file.require_writable()
    return {
        name: replace(file, is_to_be_learnt=not file.routine, is_to_be_saved=True)
        for name, file in files.items()
    }


def read_routine_files(tasks: Iterable[Task]) -> dict[str, RoutineFile]:
    """The routines of these tasks and their logins, by name. Raises InputError for a bad file."""
    own = list(tasks)
    found: dict[str, RoutineFile] = {}
    names: dict[Path, tuple[str, str]] = {}
    for number, task in enumerate(with_sign_ins(own)):
        if not (use := task.routine) or use.name in found:
            continue
        if (first := names.setdefault(use.file, (use.name, task.id)))[0] != use.name:
            raise InputError(
                f"`{first[1]}` and `{task.id}` have one routine for two prompts: {use.file}.",
                "Give each a file of its own, or write `routine: null`.",
            )
        text = read_text(use.file)
        routine = None if text is None else read_routine(use.file, text)
        if routine and routine.header.prompt not in (None, use.prompt_digest):
            routine = None
        if routine:
            check_fits(routine, task, use.row)
        found[use.name] = RoutineFile(use, number >= len(own), text, routine)
    return found


def read_text(path: Path) -> str | None:
    """None if there is no such file."""
    errors, text = ErrorCollector(), None
    try:
        if os.path.lexists(path):
            text = decode(path, read_bytes(path, bounds.MAX_MANIFEST_BYTES))
    except ManifestError as error:
        errors.add(error)
    errors.raise_if_any()
    return text
