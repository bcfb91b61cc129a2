"""Moves, clicks, drags and the wheel."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from Xlib import X

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._keyboard import Keyboard
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent._pace import Pace
from deskfleet_guest.agent._xserver import XServer

Point = Sequence[int]
Keysyms = Sequence[int]

_LEFT, _WHEEL_UP, _WHEEL_DOWN, _WHEEL_LEFT, _WHEEL_RIGHT = 1, 4, 5, 6, 7
_DOUBLE_CLICK_SECONDS = 0.55
_DOUBLE_CLICK_PIXELS = 8
"""Both are a little more than Chromium, GTK and Qt allow between the halves of a double click."""
_CLICK_GAP_MS = 10
"""Timed by the X server. Chromium takes two presses in one millisecond for the same press."""
_DRAG_STEPS = 8


class Mouse:
    def __init__(self, x: XServer, keyboard: Keyboard, pace: Pace) -> None:
        self._x = x
        self._keyboard = keyboard
        self._pace = pace
        self._down: set[int] = set()
        self._pressed_at: Point = (0, 0)
        self._double_click = Deadline(0)

    @property
    def position(self) -> Point:
        pointer = self._x.pointer()
        return pointer.root_x, pointer.root_y

    def move(self, to: Point, held: Keysyms) -> None:
        """With a button down this is part of a drag, and moves as one."""
        with self._keyboard.holding(held):
            if self._down:
                self._glide([self.position, to])
            else:
                self._jump(to)

    def click(
        self,
        at: Point | None,
        button: int,
        count: int,
        held: Keysyms,
        last_check: Callable[[], None] = lambda: None,
    ) -> None:
        self._approach(at, button)
        last_check()
        with self._keyboard.holding(held):
            self._tap(button, 1)
            self._tap(button, count - 1, gap_ms=_CLICK_GAP_MS)
        deadline = Deadline(self._pace.timeouts.settle)
        for _ in range(count):  # it is shown each press only after it has let the last one go
            self._x.sync_window_manager(deadline)
        self._note_press()

    def button_down(self, button: int) -> None:
        if button in self._down:
            raise Failed("that button is already down")
        self._approach(None, button)
        self._press(button)

    def button_up(self, button: int) -> None:
        if button not in self._down:
            raise Failed("that button is not down")
        self._lift(button)

    def drag(self, path: Sequence[Point], held: Keysyms) -> None:
        self._approach(path[0], _LEFT)
        with self._keyboard.holding(held):
            try:
                self._press(_LEFT)
                self._glide(path)
            finally:
                self._lift(_LEFT)

    def scroll(self, at: Point | None, dx: int, dy: int, held: Keysyms) -> None:
        if at:
            self._jump(at)
        with self._keyboard.holding(held):
            self._tap(_WHEEL_DOWN if dy > 0 else _WHEEL_UP, abs(dy))
            self._tap(_WHEEL_RIGHT if dx > 0 else _WHEEL_LEFT, abs(dx))

    def release(self) -> None:
        for button in list(self._down):
            self._lift(button)

    def _approach(self, at: Point | None, button: int) -> None:
        """Get ready for a press that no program can take for the second half of an earlier one."""
        self._lift(button)
        if math.dist(at or self.position, self._pressed_at) <= _DOUBLE_CLICK_PIXELS:
            self._pace.pause(self._double_click.left)
        if at:
            self._jump(at)

    def _glide(self, path: Sequence[Point]) -> None:
        """A browser merges moves that arrive within one frame, and starts a drag in its own time.

        So each move is handled before the next is sent, for as long as the time limit allows.
        """
        timeouts = self._pace.timeouts
        deadline = Deadline(timeouts.action / 2)
        self._pace.handled(deadline.within(timeouts.settle))
        steps = list(_steps(path))
        for index, point in enumerate(steps):
            self._jump(point)
            if deadline.left:
                self._pace.handled(deadline.within(timeouts.settle))
            if index < _DRAG_STEPS or index == len(steps) - 1:
                self._pace.idle(deadline.within(timeouts.quiet))

    def _jump(self, to: Point) -> None:
        self._x.fake(X.MotionNotify, x=to[0], y=to[1])

    def _tap(self, button: int, count: int, gap_ms: int = 0) -> None:
        for _ in range(count):
            self._x.fake(X.ButtonPress, button, after_ms=gap_ms)
            self._x.fake(X.ButtonRelease, button)

    def _press(self, button: int) -> None:
        self._down.add(button)
        self._x.fake(X.ButtonPress, button)
        self._note_press()

    def _lift(self, button: int) -> None:
        if button in self._down:
            self._down.remove(button)
            self._x.fake(X.ButtonRelease, button)

    def _note_press(self) -> None:
        self._pressed_at = self.position
        self._double_click = Deadline(_DOUBLE_CLICK_SECONDS)


def _steps(path: Sequence[Point]) -> Iterator[Point]:
    """Every point after the first, and enough between them for a short path to show motion."""
    parts = math.ceil(_DRAG_STEPS / (len(path) - 1))
    for (x, y), (to_x, to_y) in pairwise(path):
        for part in range(1, parts + 1):
            yield x + round((to_x - x) * part / parts), y + round((to_y - y) * part / parts)
