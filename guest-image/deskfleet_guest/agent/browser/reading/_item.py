"""A rendered element or piece of text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from deskfleet_guest.agent._windows import Box
from deskfleet_guest.agent.browser._pipe import Json
from deskfleet_guest.agent.browser._records import Records
from deskfleet_guest.agent.browser._refs import Place

FIELDS = {"textbox", "searchbox", "combobox", "listbox", "slider", "spinbutton"}
CONTROLS = FIELDS | {
    *("button", "link", "checkbox", "radio", "switch", "option", "tab", "treeitem"),
    *("menuitem", "menuitemcheckbox", "menuitemradio"),
}

_UNDRAWN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff"
    "\ud800-\udfff\U000e0000-\U000e0fff]|[\u200c\u200d\ufe00-\ufe0f]{3,}"
)
"""Characters that draw nothing. A model can read a whole sentence in Unicode's tag block."""


@dataclass(eq=False)
class Item:
    facts: Json
    """As the survey's script gave them."""
    place: Place | None = None
    """None for text."""
    box: Box | None = None
    """The part of it that is on the screen."""
    parent: "Item | None" = None
    position: int = 0
    """Among its parent's children."""
    children: list["Item"] = field(default_factory=list)
    labels: list["Item"] = field(default_factory=list)
    records: Records = field(default_factory=Records)
    role: str = ""
    name: str = ""
    text: str = ""
    """A text's own characters; for an element, all that it shows, once it has been named."""
    clickable: bool = False
    """It takes clicks, though its role does not say so."""
    labelled: "Item | None" = None
    """For a `label`, the control that it names."""

    @property
    def is_control(self) -> bool:
        return self.clickable or self.role in CONTROLS

    def fact(self, key: str) -> str:
        return drawn(self.facts.get(key) or "")

    def walk(self) -> Iterator["Item"]:
        """Itself and all inside it, in the page's order."""
        waiting = [self]
        while waiting:
            yield (item := waiting.pop())
            waiting += reversed(item.children)

    def earlier(self, most: int) -> list["Item"]:
        """Its nearest elder siblings."""
        siblings = self.parent.children if self.parent else []
        return siblings[max(0, self.position - most) : self.position]

    def ancestors(self) -> Iterator["Item"]:
        item = self.parent
        while item:
            yield item
            item = item.parent


def drawn(text: str) -> str:
    return _UNDRAWN.sub("", text)


def folded(text: str) -> str:
    return " ".join(text.split())


def capped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
