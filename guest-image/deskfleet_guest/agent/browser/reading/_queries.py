"""The host's reading queries: outline, text, find, controls, errors, locators and surveys."""

import re
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from deskfleet_guest.agent._errors import ActionFailed
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser.cdp import DomNode, FrameNode, Json, PageViewport, QueryFailed
from deskfleet_guest.agent.browser.elements import ElementFinder, RefRegistry, frame_owners
from deskfleet_guest.agent.browser.pdf import ShownPdfs
from deskfleet_guest.agent.browser.reading._format import (
    format_item,
    format_place,
    format_state,
    place_attributes,
    quote_inline,
)
from deskfleet_guest.agent.browser.reading._item import (
    TABLE_ROLES,
    SnapshotItem,
    collapse_spaces,
    strip_invisible,
    truncate,
)
from deskfleet_guest.agent.browser.reading._locator import ElementQuery, LocatorMatches
from deskfleet_guest.agent.browser.reading._matching import (
    candidates,
    nearby_text,
    rank_matches,
    words,
)
from deskfleet_guest.agent.browser.reading._outline import Outline
from deskfleet_guest.agent.browser.reading._plain_text import plain_text
from deskfleet_guest.agent.browser.reading._snapshot import (
    PageSearch,
    PageSnapshot,
    ScriptFailed,
    SnapshotScope,
)
from deskfleet_guest.agent.browser.reading._survey import FieldReader, PageSurveyor
from deskfleet_guest.agent.browser.reading._tables import read_table
from deskfleet_guest.agent.browser.reading._values import shown_value
from deskfleet_guest.agent.browser.tabs import TabTracker
from deskfleet_guest.protocol import MAX_CONTROLS, MAX_ERROR, MAX_ERRORS, MAX_READING

_MAX_MATCHES = 20
_USUAL_DEPTH = 15
_RETRY_SECONDS = 0.2
_NO_ANSWER = "The page did not answer in time. It may be loading or busy: wait, then try again."
_TRUNCATED_NOTE = (
    "(Cut short: the page has more. Scroll, use find, or read one element by its reference.)"
)
_TOO_DEEP_NOTE = (
    "(Deeper levels are left out. Raise the depth, or read one element by its reference.)"
)
_REPEATS_NOTE = "(A bare ref is named as the one above it.)"
_MORE_NOTE = "(More lies {}. Scroll, or read with the filter `all`.)"
_SIDES = {"above": "above", "below": "below", "left": "to the left", "right": "to the right"}
_NOTES_ROOM = 400
_HAS_OPEN_PICKER = "function () { return this.matches('select:open, input:open') }"
_PARTIAL_SEARCH_NOTE = "(The page is very large, so not all of it was searched.)"


class PageQueries:
    """Runs one query on a fresh snapshot of the active tab, within the viewport's deadline."""

    def __init__(self, tabs: TabTracker, refs: RefRegistry, top: PageViewport) -> None:
        self._tabs = tabs
        self._refs = refs
        self._top = top

    def run(self, what: str, arguments: Json) -> object:
        queries: dict[str, Callable[..., object]] = {
            "outline": self._outline,
            "find": self._find,
            "text": self._text_with_pdfs,
            "pdf_text": lambda: self._pdfs().for_check(),
            "controls": self._controls,
            "errors": self._errors,
            "value": self._value,
            "identify": self._resolve_locator,
            "survey": self._survey,
        }
        try:
            return queries[what](**arguments)
        except (ScriptFailed, LookupError, TypeError, ValueError):  # no odd page may end the run
            traceback.print_exc()
            raise ActionFailed(
                "The page's structure could not be read. Take a screenshot."
            ) from None
        except QueryFailed:
            raise ActionFailed(_NO_ANSWER) from None

    def text_in(self, node: FrameNode) -> str:
        """The text that a person can read inside one element."""
        return plain_text(self._snapshot(replace(self._scope_of(node), records=False)).root)

    def _scope_of(self, node: FrameNode) -> SnapshotScope:
        return SnapshotScope(
            subtree={n.frame: n.id for n in (node, *frame_owners(node, self._top))}
        )

    def _outline(self, filter: str, depth: int, ref: str | None) -> str:
        """The outline. An element that is given by reference is read whole, in view or not."""
        in_view = filter != "all" and not ref
        scope = SnapshotScope(in_view=in_view)
        if ref:
            scope = self._scope_of(self._refs.node(ref, self._top))
        if filter != "interactive" and depth >= _USUAL_DEPTH:  # so all that is read is listed
            scope = replace(scope, max_characters=MAX_READING)
        snapshot = self._snapshot(scope)
        items = snapshot.root.children
        if ref:
            address = self._refs.address(ref, self._top.target)
            items = [item for item in snapshot.root.walk() if item.address == address]
        outline = Outline(
            self._refs, in_view=in_view, controls_only=filter == "interactive", depth=depth
        )
        lines, truncated = _lines_that_fit(outline.lines(items))
        notes = [_TRUNCATED_NOTE] * (truncated or snapshot.truncated) + [
            _TOO_DEEP_NOTE
        ] * outline.too_deep
        notes += [_REPEATS_NOTE] * outline.left_out_names
        if in_view and (sides := snapshot.root.props.get("more")):
            notes.append(_MORE_NOTE.format(" and ".join(_SIDES[side] for side in sides)))
        what = "no controls" if filter == "interactive" else "nothing"
        where = f"{ref} shows {what}" if ref else f"The page shows {what}{' in view' * in_view}"
        reading = "\n".join((lines or [f"({where}.)"]) + notes)
        if ref:
            return reading
        with_text = filter != "interactive"
        return strip_invisible(self._pdfs().after(reading, in_view=in_view, text=with_text))

    def _text_with_pdfs(self) -> str:
        text = self._text()  # first, since a long PDF may take all the time that is left
        return strip_invisible(self._pdfs().after(text))

    def _text(self) -> str:
        snapshot = self._snapshot(SnapshotScope(max_characters=MAX_READING, records=False))
        text, room = plain_text(snapshot.root), MAX_READING - len(_TRUNCATED_NOTE) - 1
        if snapshot.truncated or len(text) > MAX_READING:
            return f"{text[:room]}\n{_TRUNCATED_NOTE}"
        return text or "(The page shows no text.)"

    def _value(self, ref: str, partial: bool) -> str | list[dict[str, str]]:
        """An element's text or value, or a table's rows. A table's pager may lie anywhere."""
        scope = replace(self._scope_of(self._refs.node(ref, self._top)), records=False)
        address = self._refs.address(ref, self._top.target)

        def find(snapshot: PageSnapshot) -> SnapshotItem:
            if snapshot.truncated:
                raise ActionFailed("The page is too large to be read whole. Show fewer rows.")
            if not (item := next((i for i in snapshot.root.walk() if i.address == address), None)):
                raise ActionFailed("The element is no longer shown.")
            return item

        if (item := find(self._snapshot(scope))).role not in TABLE_ROLES:
            return shown_value(item)
        return read_table(find(self._snapshot(SnapshotScope(records=False))), partial=partial)

    def _controls(self) -> list[Json]:
        """The controls in view that nothing covers."""
        shown = self._snapshot(SnapshotScope(in_view=True, hit_test=True)).root.walk()
        items = [i for i in shown if i.is_control and i.box and not i.covered]
        items = [item for item in items if not item.props.get("blocked")]
        return [
            {
                "ref": self._refs.ref_for(item.address, item.records),
                "role": item.role,
                "name": truncate(item.name, 200),
                "box": item.box,
                "detail": truncate(format_state(item, without=("label",)), 400),
                "label": truncate(item.label, 200) if item.label != item.name else "",
                **place_attributes(item),
            }
            for item in items[:MAX_CONTROLS]
            if item.address
        ]

    def _errors(self) -> list[str]:
        """The error messages that the page shows. Of nested ones, the innermost."""
        messages = []
        scope = SnapshotScope(errors=True, records=False, search=PageSearch(()))
        for item in self._snapshot(scope).root.walk():
            if invalid := collapse_spaces(item.prop("invalid")):
                messages.append(
                    f"{(item.label or item.name).rstrip(' :*')}: {invalid}".removeprefix(": ")
                )
            elif item.props.get("error") and not any(
                inner.props.get("error") and inner.text.strip()
                for inner in item.walk()
                if inner is not item
            ):
                messages.append(collapse_spaces(item.text))
        worded = (truncate(text, MAX_ERROR) for text in messages if any(map(str.isalpha, text)))
        return list(dict.fromkeys(worded))[:MAX_ERRORS]

    def _find(self, query: str) -> str:
        search = PageSearch(re.findall(r"\w+", query)[:20])
        snapshot = self._snapshot(SnapshotScope(search=search))
        found = rank_matches(candidates(snapshot.root), query)
        lines = [self._format_match(item) for item in found[:_MAX_MATCHES]]
        if len(found) > _MAX_MATCHES:
            lines.append(f"({len(found) - _MAX_MATCHES} more match. Describe it more closely.)")
        lines += map(strip_invisible, self._pdfs().find(query, words))
        lines = lines or ["(Nothing matches. Try words that the page shows, or read the page.)"]
        partial = snapshot.truncated or bool(snapshot.abridged)
        return "\n".join(_lines_that_fit(lines)[0] + [_PARTIAL_SEARCH_NOTE] * partial)

    def _resolve_locator(self, timeout: float, **fields: Any) -> str:
        """Wait for exactly one match, or for the `nth`, and return its reference."""
        locator, deadline = ElementQuery(**fields), Deadline(timeout)
        scope = SnapshotScope(
            search=locator.search, accessible_names=bool(locator.name or locator.label)
        )
        matches: LocatorMatches | None = None
        failure = QueryFailed()
        while True:
            try:
                matches = LocatorMatches(self._snapshot(scope), locator)
                if scope.search and matches.needs_whole_page:
                    scope = replace(scope, search=None)
                    matches = LocatorMatches(self._snapshot(scope), locator)
                # What is under a modal is a last resort: the dialog may yet draw its own.
                if (item := matches.chosen) and (item.covered != "modal" or locator.nth):
                    break
            except QueryFailed as error:  # as when one page gives way to the next
                failure = error
            if not deadline.remaining or self._top.target.blocked:
                break
            self._top.target.connection.wait(lambda: False, deadline.at_most(_RETRY_SECONDS))
        if matches is None:
            raise failure
        if (item := matches.chosen) and item.address:
            return self._refs.ref_for(item.address, item.records)
        raise ActionFailed(matches.complaint(self._format_match))

    def _survey(
        self, read_field: FieldReader, ref: str | None, point: Sequence[int] | None, focus: bool
    ) -> Json:
        """The page, and the element with this reference, at this point or in focus."""
        if ref:
            self._refs.node(ref, self._top)  # which fails if it is stale
        node = self._node_for_input(point) if point or focus else None
        page = PageSurveyor(self._snapshot(SnapshotScope(accessible_names=True)), self._top)
        named = self._refs.address(ref, self._top.target) if ref else None
        item = page.element_of(named) if named else node and page.element_around(node)
        element = None
        if item and (address := item.address):
            ref = ref if address == named else self._refs.ref_for(address, item.records)
            element = {"ref": ref, **page.describe(item, address, read_field)}
        return {"digest": page.digest(), "controls": page.controls(), "element": element}

    def _node_for_input(self, point: Sequence[int] | None) -> DomNode | None:
        """The node at the point, or else in focus. A field's open picker takes every click."""
        top = self._top
        finder = ElementFinder(self._tabs, top.target, top.visible, top.deadline)
        focused = finder.focused_node()
        if not point or (focused and focused.call(_HAS_OPEN_PICKER)):
            return focused
        (x, y), (left, upper, right, bottom) = point, top.visible
        return finder.node_at(x, y) if left <= x < right and upper <= y < bottom else None

    def _format_match(self, item: SnapshotItem) -> str:
        parts = [format_item(replace(item, name=truncate(item.name, 200)), self._refs)]
        parts.append(format_place(item))
        if item.is_control and not (item.record or item.label) and (near := nearby_text(item)):
            parts.append(f"near={quote_inline(truncate(near, 80))}")
        parts += ["covered"] * bool(item.covered) + ["offscreen"] * (not item.box)
        return " ".join(filter(None, parts))

    def _pdfs(self) -> ShownPdfs:
        return ShownPdfs(self._tabs, self._top.target, self._top.deadline)

    def _snapshot(self, scope: SnapshotScope) -> PageSnapshot:
        return PageSnapshot(self._tabs, self._top, scope)


def _lines_that_fit(lines: Iterable[str]) -> tuple[list[str], bool]:
    """As many lines as leave room for the notes, and whether there were more."""
    kept: list[str] = []
    room = MAX_READING - _NOTES_ROOM
    for text in lines:
        room -= len(text) + 1
        if room < 0:
            return kept, True
        kept.append(text)
    return kept, False
