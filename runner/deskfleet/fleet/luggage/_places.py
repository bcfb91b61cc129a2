"""Where a task names host paths, and which of them travel.

No working folder is ever rewritten. It is part of a check, and so of what the ledger and
`--skip-verified` compare.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from deskfleet.manifest import Task

_LABEL = "carried:"


def label(digest: str) -> Path:
    """What a stored task has in place of a path. A manifest's are absolute, so none is like it."""
    return Path(_LABEL + digest)


def labelled(path: Path) -> str | None:
    return str(path).removeprefix(_LABEL) if str(path).startswith(_LABEL) else None


def carried(task: Task) -> list[Path]:
    return [*task.inputs.values(), *task.image.files.values(), *task.image.authorities]


def relocated(task: Task, move: Callable[[Path], Path]) -> Task:
    files = {guest: move(path) for guest, path in task.image.files.items()}
    authorities = tuple(map(move, task.image.authorities))
    image = task.image.model_copy(update={"files": files, "authorities": authorities})
    inputs = {name: move(path) for name, path in task.inputs.items()}
    return task.model_copy(update={"inputs": inputs, "image": image})


def working_folders(task: Task) -> Iterator[Path]:
    """Those of every program that the task runs on its host."""
    checks = [*task.verify, *(write.receipt for write in task.writes if write.receipt)]
    commands = [*task.setup, *task.teardown, *(check.command for check in checks if check.command)]
    yield from (command.cwd for command in commands if command.cwd)
    yield from (secret.cwd for secret in task.secrets.values() if secret.command and secret.cwd)
