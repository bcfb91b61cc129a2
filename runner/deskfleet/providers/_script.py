"""Plays the turns that a task lists, through the same gate and log as a model's."""

from collections.abc import Iterable

from deskfleet.manifest import ScriptTurn
from deskfleet.providers._base import Feedback, Turn


class ScriptConversation:
    """A script is blind: it plays its next turn whatever became of the last one."""

    def __init__(self, turns: Iterable[ScriptTurn]) -> None:
        self._turns = iter(turns)

    async def next(self, feedback: Feedback) -> Turn:
        turn = next(self._turns, ScriptTurn())
        return Turn("act" if turn.actions else "done", turn.actions, turn.say, cost_usd=0.0)

    async def close(self) -> None:
        """A script holds nothing open."""
