"""Members that use the keyboard."""

import re
from itertools import groupby
from typing import Annotated

from pydantic import Field

from deskfleet import actions
from deskfleet.actions import Action, InvalidAction
from deskfleet.providers._browser_inputs._fields import OnTab, Seconds
from deskfleet.providers._viewport import Viewport

_MOST_PRESSES = 100
_LOOSE_PLUS = re.compile(r"\b(ctrl|control|alt|shift|cmd|meta|super) +\+ *(?=\S)", re.IGNORECASE)


class Type(OnTab):
    text: str

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Type(text=self.text)]


class Key(OnTab):
    text: Annotated[str, Field(max_length=4000)]
    repeat: Annotated[int, Field(ge=1, le=_MOST_PRESSES)] = 1

    def actions(self, viewport: Viewport) -> list[Action]:
        names = _LOOSE_PLUS.sub(r"\1+", self.text).split() or [self.text]
        if len(names) * self.repeat > _MOST_PRESSES:
            raise InvalidAction(f"one call makes at most {_MOST_PRESSES} presses")
        chords = [actions.Key.model_validate({"keys": name}).keys for name in names] * self.repeat
        return [actions.Key(keys=keys, repeat=len(list(run))) for keys, run in groupby(chords)]


class HoldKey(OnTab):
    text: str
    duration: Seconds

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.Hold.model_validate({"keys": self.text, "seconds": self.duration})]
