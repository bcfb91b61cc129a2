"""Finds the one element that a locator names, or says why there is none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from deskfleet_guest.agent.browser.reading._columns import is_in_column
from deskfleet_guest.agent.browser.reading._format import quote_inline
from deskfleet_guest.agent.browser.reading._item import CELL_ROLES, SnapshotItem, truncate
from deskfleet_guest.agent.browser.reading._matching import (
    ANY_COUNT,
    candidates,
    exact_matches,
    innermost,
    label_matches,
    rank_matches,
)
from deskfleet_guest.agent.browser.reading._snapshot import PageSearch, PageSnapshot
from deskfleet_guest.agent.browser.reading._values import labelled_texts
from deskfleet_guest.agent.browser.reading._within import Within, WithinText, text_of

_MAX_SUGGESTIONS = 5
_NARROW = "Add `within`, `label` or `column`"


@dataclass(frozen=True)
class ElementQuery:
    """An element as a person would name it. These are the fields of the host's `Locator`."""

    role: str | None = None
    name: str | None = None
    label: str | None = None
    within: Sequence[WithinText] = ()
    column: str | None = None
    nth: int | None = None
    field: bool = False
    """Whether a value is to be entered, so that fields are preferred to all else."""
    value: bool = False
    """Whether a value is to be read, so that a label may name plain text, and a column a cell."""

    @property
    def search(self) -> PageSearch | None:
        """What a large page is searched for. To count to `nth`, nothing may be skipped."""
        own = [text.removesuffix(ANY_COUNT) for text in (self.name, self.label) if text]
        role = "any" if self.role in (None, "generic", "text") else self.role
        return (
            None
            if self.nth or (self.value and self.label)
            else PageSearch([*own, *map(text_of, self.within)], None if own else role)
        )

    def __str__(self) -> str:
        words = [self.role or "element"]
        for key, text in ("named", self.name), ("labelled", self.label), ("in column", self.column):
            words += [] if text is None else [key, quote_inline(text)]
        if self.within:
            words += ["within", " and ".join(map(_phrase, self.within))]
        return " ".join(words)


class LocatorMatches:
    """What a locator matches in one snapshot. Under a modal, only if nothing else does.

    Whoever tries many locators on one snapshot gives its `candidates` as `items`.
    """

    def __init__(
        self, snapshot: PageSnapshot, locator: ElementQuery, items: list[SnapshotItem] | None = None
    ) -> None:
        self._locator = locator
        self._items = items or candidates(snapshot.root)
        uncovered = [item for item in self._items if item.covered != "modal"]
        self.found: list[SnapshotItem] = []
        if len(uncovered) < len(self._items) and not locator.nth:
            self._within = Within(snapshot.lines, locator.within, uncovered=True)
            self.found = self._match(uncovered)
        if not self.found or (locator.field and not any(i.takes_value for i in self.found)):
            self._within = Within(snapshot.lines, locator.within, uncovered=False)
            self.found = self._match(self._items)
        skipped = [child for item in snapshot.abridged for child in item.children if child.address]
        self._abridged = bool(self._within.narrow(sorted(skipped, key=attrgetter("start"))))
        self._partial = snapshot.truncated or self._abridged or self._within.too_many

    @property
    def needs_whole_page(self) -> bool:
        """Whether what a search has skipped could change the result."""
        return self._abridged and len(self.found) < 2

    @property
    def chosen(self) -> SnapshotItem | None:
        """The `nth` match, or else the one match if it is sure to be the only one."""
        if nth := self._locator.nth:
            return self.found[nth - 1] if len(self.found) >= nth else None
        if len(self.found) != 1 or self._partial or self._within.rivals(self.found[0]):
            return None
        return self.found[0]

    def complaint(self, describe: Callable[[SnapshotItem], str]) -> str:
        """Why none was chosen, with the elements or records that came nearest."""
        locator, found = self._locator, self.found
        listed = _listed([describe(item) for item in found[:_MAX_SUGGESTIONS]], len(found))
        if found and locator.nth:
            return f"`nth` is {locator.nth}, but there are only {len(found)}: {listed}."
        if len(found) > 1:
            count = f"{'at least ' * self._partial}{len(found)}"
            return f"There are {count} matches for {locator}. {_NARROW}: {listed}."
        if found and (rivals := self._within.rivals(found[0])):
            listed = _quoted([record.summary for record in rivals])
            return f"{len(rivals)} records fit {locator}. Add another text to `within`: {listed}."
        if self._partial:
            unsure = f"be sure that this is the only one: {listed}" if found else "search all of it"
            return f"Looking for {locator}, the page was too large to {unsure}. {_NARROW}."
        for text in locator.within:
            if not self._within.is_shown(text):
                near = _quoted(self._within.mentions(text_of(text)))
                cure = (
                    " Give the whole text of a cell or title, or a map from a column to its text. "
                    f"These only have it in them: {near}."
                )
                missing = f"The page shows no record or section {_phrase(text)}."
                return missing + cure * bool(near)
        items = self._within.narrow(self._items) or self._items
        words = (locator.name, locator.label, locator.column, locator.role)
        nearest = rank_matches(items, " ".join(filter(None, words)))
        near = _listed([describe(item) for item in nearest[:_MAX_SUGGESTIONS]], len(nearest))
        return f"The page shows no {locator}." + (f" The nearest: {near}." if near else "")

    def _match(self, items: list[SnapshotItem]) -> list[SnapshotItem]:
        locator = self._locator
        found = self._among(items)
        nth = locator.nth
        if locator.field and not (nth and any(i.takes_value for i in found[nth - 1 : nth])):
            return self._among([item for item in items if item.takes_value]) or found
        return found

    def _among(self, items: list[SnapshotItem]) -> list[SnapshotItem]:
        locator = self._locator
        if locator.column is not None:
            items = [item for item in items if is_in_column(item, locator.column)]
        if (locator.role, locator.name, locator.label) != (None, None, None):
            found = exact_matches(items, locator.role, locator.name)
            if locator.label is not None and locator.value:
                fields = [i for i in label_matches(found, locator.label) if i.takes_value]
                found = fields + (
                    labelled_texts(items, locator.label) if locator.role is None else []
                )
            elif locator.label is not None:
                found = label_matches(found, locator.label)
            return self._within.narrow(found)
        if locator.column is not None:
            inside = self._within.narrow(items)
            controls = innermost([item for item in inside if item.is_control])
            cells = [item for item in inside if item.role in CELL_ROLES]
            if locator.value and cells:
                return cells
            return controls if len(cells) <= 1 and controls else cells or innermost(inside)
        if locator.field:
            return self._within.narrow([item for item in items if item.takes_value])
        return self._within.holders()


def _phrase(text: WithinText) -> str:
    return quote_inline(text) if isinstance(text, str) else ": ".join(map(quote_inline, text))


def _quoted(texts: Sequence[str]) -> str:
    shown = [quote_inline(truncate(text, 120)) for text in texts[:_MAX_SUGGESTIONS]]
    return _listed(shown, len(texts))


def _listed(shown: Sequence[str], count: int) -> str:
    return "; ".join([truncate(text, 400) for text in shown] + ["…"] * (count > len(shown)))
