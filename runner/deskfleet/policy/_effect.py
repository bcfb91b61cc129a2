"""One thing that an action would do."""

from dataclasses import dataclass, replace
from typing import Literal

from deskfleet.actions import Point
from deskfleet.screen import Element

TEXT_ROLES = {"textbox", "searchbox", "spinbutton"}
AMOUNTS_TO = {"fill": "type", "scroll_to": "scroll"}
"""A rule on the second is also one on the first, whether it permits or restricts."""


@dataclass(frozen=True)
class Effect:
    kind: str
    """The name of the action that it amounts to."""
    implied: bool = False
    """Another way to see the same input. Only rules with its kind or a condition judge it."""
    is_input: bool = True
    only_for: Literal["keys", "text", "action"] | None = None
    """The condition that a rule must have to judge it: a rule on keys at large is not on typing."""
    point: Point | None = None
    """Where it lands: under the pointer, or in the middle of its element."""
    keys: frozenset[str] = frozenset()
    element: Element | None = None
    """What receives it. None when that cannot be told."""
    later: bool = False
    """It follows a press in the same action that may have led to another page or window."""
    from_menu: bool = False
    """The choice of Paste in a context menu."""
    url: str | None = None
    """The address that it is about, if not the active tab's. Empty when that cannot be told."""

    @property
    def role(self) -> str | None:
        return self.element.role if self.element else None

    def placed(self) -> "Effect":
        if self.element is None or (box := self.element.box) is None:
            return self
        return replace(self, point=Point((box.left + box.right) // 2, (box.top + box.bottom) // 2))
