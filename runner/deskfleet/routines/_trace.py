"""A teaching run's trace as it is stored: its row, its actions and its requests."""

from typing import Literal, Self

from pydantic import BaseModel

from deskfleet.agent import TracedAction, Tracer
from deskfleet.manifest import RoutineRow, Task

Fields = tuple[tuple[str, str], ...]


class Trace(BaseModel):
    """What one verified run did for its row."""

    version: Literal[1] = 1
    row: RoutineRow
    actions: tuple[TracedAction, ...]
    requests: dict[str, Fields] = {}
    """By the name of their write, in the order in which they were sent."""
    start_url: str = ""

    @classmethod
    def of(cls, task: Task, tracer: Tracer) -> Self:
        assert task.routine
        by_request = {write.name for write in task.writes if write.match.url}
        return cls(
            row=task.routine.row,
            actions=tuple(tracer.actions),
            requests={name: each for name, each in tracer.requests.items() if name in by_request},
            start_url=task.start_url or "",
        )
