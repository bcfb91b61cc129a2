"""What the guest reports of a page for a routine to be learnt from. All of it is untrusted."""

from dataclasses import dataclass

from deskfleet.actions import Locator


@dataclass(frozen=True)
class NamedElement:
    """An element, with each way in which a routine could name it."""

    ref: str
    role: str
    locators: tuple[Locator, ...]
    """The plainest first. Each finds this element and no other, and none has a `ref`."""
    record: tuple[str, ...] = ()
    """The texts of the row or card that holds it, if that is one record of a list."""
    is_field: bool = False
    """Whether a `fill` can set it."""
    value: str | bool | None = None
    """What a `fill` would be given to set it as it is now. None for a password."""


@dataclass(frozen=True)
class PageSurvey:
    """One page at one moment, and the element that was asked about."""

    digest: str
    """The same for two moments at which the page shows the same texts and values."""
    controls: frozenset[tuple[str, str]]
    """The role, and the name or else the label, of each control that no dialog covers."""
    element: NamedElement | None = None
