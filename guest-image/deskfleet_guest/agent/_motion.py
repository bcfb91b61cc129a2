"""Telling what an action has changed on the screen from what never stops moving there.

X damage says when something was drawn, but the browser reports one box around all that it draws
in a frame. So on a screen that is known to move by itself, pixels are compared.
"""

import time
from collections import Counter
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from deskfleet_guest.agent._loop import Timeouts
from deskfleet_guest.protocol import PIXEL_BYTES

_CELL = 16
"""The side, in pixels, of the squares that the screen is judged in."""
_CHANGES_OF_MOTION = 3
"""Fewer may be something that came and went."""
_LOOKS_REMEMBERED = 5
"""A bar that sweeps to and fro does not pass every place during one look."""
_MOST_OVERLOOKED = 0.25
"""Of the screen. Behind more motion than this, an action's effect could well be hiding."""


class Cell(NamedTuple):
    column: int
    row: int


class Motion:
    def __init__(self, read: Callable[[], bytes], width: int, timeouts: Timeouts) -> None:
        self._read = read
        self._stride = width * PIXEL_BYTES
        self._timeouts = timeouts
        self._pixels = b""
        self._began = self._compared_at = self._stirred_at = 0.0
        self._changes: Counter[Cell] = Counter()
        self._restless: dict[Cell, int] = {}
        """Places that moved until a look gave up, each with the looks since it last changed."""
        self._background: set[Cell] = set()
        """Those places and their surroundings, which no look waits for."""
        self._grew_since_input = False

    def before_input(self) -> None:
        """What moves already is not this input's effect."""
        self._grew_since_input = False

    def before_look(self) -> None:
        self._began = time.monotonic()
        self._changes.clear()

    def stirred_at(self, drawn_at: float) -> float:
        """When the screen last changed outside the background. Each call may compare all pixels."""
        may_give_up = time.monotonic() - self._began > self._timeouts.settle / 2
        if drawn_at >= self._compared_at and (self._background or may_give_up):
            self._compare()
        return self._stirred_at if self._background else drawn_at

    def after_rest(self, since: float, drawn_at: float) -> bool:
        """End a look that found all but the background still. Whether the screen is final."""
        moving = drawn_at > since
        final = not (moving and (self._grew_since_input or self._hides_much()))
        self._remember(self._aged() if moving else {})
        return final

    def after_giving_up(self, drawn_at: float) -> None:
        """End a look that ran out of time. The next will not wait for what kept moving."""
        moving = drawn_at > time.monotonic() - self._timeouts.settle / 2
        found = {cell: 0 for cell, n in self._changes.items() if n >= _CHANGES_OF_MOTION}
        self._grew_since_input |= not found.keys() <= self._background
        self._remember(self._aged() | found if moving else {})

    def _hides_much(self) -> bool:
        overlooked = len(self._background) * _CELL**2 * PIXEL_BYTES
        return overlooked > _MOST_OVERLOOKED * len(self._pixels)

    def _aged(self) -> dict[Cell, int]:
        changed = _with_neighbours(set(self._changes))
        return {cell: 0 if cell in changed else age + 1 for cell, age in self._restless.items()}

    def _remember(self, ages: dict[Cell, int]) -> None:
        self._restless = {cell: age for cell, age in ages.items() if age < _LOOKS_REMEMBERED}
        self._background = _with_neighbours(set(self._restless))
        self._grew_since_input &= bool(self._background)

    def _compare(self) -> None:
        self._compared_at = time.monotonic()
        before, self._pixels = self._pixels, self._read()
        changed = _changed_cells(before, self._pixels, self._stride)
        self._changes.update(changed)
        if not changed <= self._background:
            self._stirred_at = time.monotonic()


def _changed_cells(before: bytes, now: bytes, stride: int) -> set[Cell]:
    changed: set[Cell] = set()
    view, step = memoryview(now), _CELL * PIXEL_BYTES
    for row, top in enumerate(range(0, len(now), _CELL * stride)):
        same = set(range(0, stride, step))
        for line in range(top, min(top + _CELL * stride, len(now)), stride):
            if same and not before.startswith(view[line : line + stride], line):
                pixels = view[line : line + stride]
                same = {x for x in same if before.startswith(pixels[x : x + step], line + x)}
        changed.update(Cell(x // step, row) for x in range(0, stride, step) if x not in same)
    return changed


def _with_neighbours(cells: set[Cell]) -> set[Cell]:
    around = list(product((-1, 0, 1), repeat=2))
    return {Cell(column + right, row + down) for column, row in cells for right, down in around}
