"""Where a task came from. Reports group by it, and it tells the same work in two batches."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from deskfleet.manifest._proofs import Proofs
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
    proofs: Proofs | None = None
    """For each of those columns."""

    @classmethod
    def of(
        cls, task: Task, model: str | None = None, cells: Cells = (), proofs: Proofs | None = None
    ) -> Self:
        model = model or task.model.name or task.model.provider
        if task.launch:
            return cls(task.id, model, PurePosixPath(task.launch[0]).name, cells, proofs)
        start = origin_of(task.start_url or "")
        return cls(
            task.id, model, start.host if start.port in (80, 443) else str(start), cells, proofs
        )

    def identity(self, task: Task) -> str:
        """What finds a task's runs in other batches, whatever has been mended in its manifest."""
        return f"{self.application} {task.id}"

    def lock(self, task: Task) -> str | None:
        """Its own, or else one against the same work, so that two batches never do it at once."""
        if task.lock:
            return task.lock
        if task.writes:
            work = json.dumps([[w.name, w.key, w.scope, w.match.url] for w in task.writes])
        elif task.repeatable or task.model.provider == "python":
            return None
        else:
            work = self.identity(task)
        return hashlib.sha256(work.encode()).hexdigest()
