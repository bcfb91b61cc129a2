"""Noticing a model that goes round in circles."""

from collections.abc import Sequence

from deskfleet.actions import Action, Input, Move, PageInput, SwitchTab
from deskfleet.providers import Invalid
from deskfleet.screen import Frame, looks_same


class Rut:
    """Looking, reading and waiting are not counted: a slow page calls for exactly that."""

    def __init__(self) -> None:
        self._screen: Frame | None = None
        self._tried: set[tuple[Action | Invalid, ...]] = set()
        self._repeats = 0

    def repeats(self, turn: Sequence[Action | Invalid], screen_after: Frame) -> int:
        """How many turns have been tried again since the screen last changed. It blocks."""
        if self._screen is None or not looks_same(self._screen, screen_after):
            self._screen, self._tried, self._repeats = screen_after, set(), 0
        if any(map(_means_to_change, turn)):
            self._repeats += tuple(turn) in self._tried
            self._tried.add(tuple(turn))
        return self._repeats


def _means_to_change(step: Action | Invalid) -> bool:
    return isinstance(step, Input | PageInput | Invalid) and not isinstance(step, Move | SwitchTab)
