"""Text, chords and held keys. Every press is inside a block that ends with its release."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from Xlib import X

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._keymap import Keymap
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent._pace import Pace
from deskfleet_guest.agent._xserver import XServer

_SHIFT = 0xFFE1
_CAPS_LOCK = 0xFFE5
_NOT_RESPONDING = "the program is not responding, so some or all of the keys were not sent"


class Keyboard:
    def __init__(self, x: XServer, pace: Pace) -> None:
        self._x = x
        self._pace = pace
        self._keymap = Keymap(x.display)

    def type(self, keysyms: Sequence[int]) -> None:
        self._auto_repeat(False)
        with self._caps_lock_off():
            for index, keysym in enumerate(keysyms):
                if not self._keymap.find(keysym):
                    self._remap(keysyms[index:])
                self._tap(keysym)

    def key(self, keysyms: Sequence[int], repeat: int) -> None:
        self._auto_repeat(False)
        for _ in range(repeat):
            self._tap(*keysyms)

    def hold(self, keysyms: Sequence[int], seconds: float) -> None:
        self._auto_repeat(True)
        try:
            with self.holding(keysyms):
                self._pace.pause(seconds)
        finally:
            self._auto_repeat(False)

    @contextmanager
    def holding(self, keysyms: Sequence[int]) -> Iterator[None]:
        if not all(map(self._keymap.find, keysyms)):
            self._remap(keysyms)
        down: list[int] = []
        for stroke in (self._keymap[keysym] for keysym in keysyms):
            keycodes = [self._keymap[_SHIFT].keycode] if stroke.shifted else []
            down += [keycode for keycode in (*keycodes, stroke.keycode) if keycode not in down]
        try:
            for keycode in down:
                self._x.fake(X.KeyPress, keycode)
            yield
        finally:
            for keycode in reversed(down):
                self._x.fake(X.KeyRelease, keycode)

    def release(self) -> None:
        for index, bits in enumerate(self._x.display.query_keymap()):
            for bit in range(8):
                if bits >> bit & 1:
                    self._x.fake(X.KeyRelease, index * 8 + bit)

    def _tap(self, *keysyms: int) -> None:
        with self.holding(keysyms):
            pass

    def _remap(self, upcoming: Sequence[int]) -> None:
        """Earlier presses must be read with the old keymap, and later ones with the new."""
        deadline = Deadline(self._pace.timeouts.action / 2)
        if not self._pace.consumed(deadline):
            raise Failed(_NOT_RESPONDING)
        self._keymap.lend(upcoming)
        if not self._pace.knows_keymap(deadline):
            self._keymap.forget_loans()
            raise Failed(_NOT_RESPONDING)

    def _auto_repeat(self, on: bool) -> None:
        """Only a held key repeats. On a stalled host, any other might be down for long enough."""
        mode = X.AutoRepeatModeOn if on else X.AutoRepeatModeOff
        self._x.display.change_keyboard_control(auto_repeat_mode=mode)

    @contextmanager
    def _caps_lock_off(self) -> Iterator[None]:
        locked = self._x.pointer().mask & X.LockMask
        if locked:
            self._tap(_CAPS_LOCK)
        try:
            yield
        finally:
            if locked:
                self._tap(_CAPS_LOCK)
