"""Which key gives which keysym. A keysym that no key gives is put on a spare one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

_ASCII = range(0x20, 0x7F)


class Stroke(NamedTuple):
    keycode: int
    shifted: bool = False


class Keymap:
    def __init__(self, display: Any) -> None:
        self._display = display
        self._fixed: dict[int, Stroke] = {}
        self._spare: list[int] = []
        self._lent: dict[int, Stroke] = {}
        first, last = display.display.info.min_keycode, display.display.info.max_keycode
        rows = display.get_keyboard_mapping(first, last - first + 1)
        for keycode, (plain, shifted, *others) in enumerate(rows, first):
            if plain:
                self._fixed.setdefault(plain, Stroke(keycode))
            if shifted in _ASCII:
                self._fixed.setdefault(shifted, Stroke(keycode, shifted=True))
            if not any((plain, shifted, *others)) and keycode != first:  # the first means "no key"
                self._spare.append(keycode)

    def find(self, keysym: int) -> Stroke | None:
        return self._fixed.get(keysym) or self._lent.get(keysym)

    def __getitem__(self, keysym: int) -> Stroke:
        return self._fixed.get(keysym) or self._lent[keysym]

    def lend(self, upcoming: Sequence[int]) -> None:
        """Put as many of these as fit, from the first on, onto the spare keys.

        A program looks a key up when it reads the event, not when the key was pressed. So it must
        have read every earlier press of a spare key before this is called.
        """
        needed = dict.fromkeys(keysym for keysym in upcoming if keysym not in self._fixed)
        wanted = list(needed)[: len(self._spare)]
        self._lent = {keysym: self._lent[keysym] for keysym in wanted if keysym in self._lent}
        free = [keycode for keycode in self._spare if Stroke(keycode) not in self._lent.values()]
        for keysym in wanted:
            if keysym not in self._lent:
                stroke = self._lent[keysym] = Stroke(free.pop())
                self._display.change_keyboard_mapping(stroke.keycode, [(keysym, keysym)])

    def forget_loans(self) -> None:
        """No spare key is found until it has been lent anew."""
        self._lent = {}
