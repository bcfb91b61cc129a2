"""Plays the turns that a task lists, through the same gate and log as a model's."""

from collections.abc import Iterable

from deskfleet.manifest import ScriptTurn, Task
from deskfleet.providers._base import Brief, Feedback, Turn
from deskfleet.settings import Settings


class ScriptConversation:
    """A script is blind: it plays its next turn whatever became of the last one."""

    def __init__(self, turns: Iterable[ScriptTurn]) -> None:
        self._turns = iter(turns)

    async def next(self, feedback: Feedback) -> Turn:
        turn = next(self._turns, ScriptTurn())
        return Turn("act" if turn.actions else "done", turn.actions, turn.say)

    async def close(self) -> None:
        """A script holds nothing open."""


def check_ready(task: Task, settings: Settings) -> None:
    """A script needs nothing from the host."""


def open_conversation(brief: Brief) -> ScriptConversation:
    return ScriptConversation(brief.task.model.turns)
