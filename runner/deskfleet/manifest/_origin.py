"""Where a task came from. No run needs it, but a report does."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from deskfleet.manifest._task import Task
from deskfleet.manifest._url import origin_of

Cells = tuple[tuple[str, str], ...]
"""A row's columns with their values, named and ordered as in its file."""


@dataclass(frozen=True, slots=True)
class Origin:
    trial_of: str
    """The task's id without the marks of `repeat` and `matrix`."""
    model: str
    application: str
    """The host that it starts at, or the program that it launches."""
    cells: Cells = ()

    @classmethod
    def of(cls, task: Task, model: str | None = None, cells: Cells = ()) -> Self:
        model = model or task.model.name or task.model.provider
        if task.launch:
            return cls(task.id, model, PurePosixPath(task.launch[0]).name, cells)
        start = origin_of(task.start_url or "")
        return cls(task.id, model, start.host if start.port in (80, 443) else str(start), cells)
