"""Waiting until an element can be acted on, and making sure of it at the last moment."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn, TypeVar

from deskfleet_guest.agent._errors import Failed, Missed
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser._describe import Element, describe_target
from deskfleet_guest.agent.browser._front import NEXT_FRAME, Front
from deskfleet_guest.agent.browser._hit import Hit, hit_at
from deskfleet_guest.agent.browser._node import Held, View
from deskfleet_guest.agent.browser._pipe import CannotTell
from deskfleet_guest.agent.browser._refs import OtherRecord, Refs
from deskfleet_guest.agent.browser._surface import (
    Rect,
    Surface,
    scroll_into_view,
    shift,
    surface_of,
)
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._words import named

T = TypeVar("T")

_A_WINDOW = "a menu or another window, which Escape may close"
_HEIGHTS = 16

_UNANNOUNCED = """function () {
    const field = this.control ?? this;
    if (field.localName != "input") return null;
    const role = {file: "button", checkbox: "checkbox", radio: "radio"}[field.type];
    const labels = [...field.labels ?? []].map(label => label.textContent).join(" ");
    return role && [role, (field.ariaLabel || labels || field.title || field.name).slice(0, 500)];
}"""
"""A hidden input has no place in the accessibility tree, though its label still works it."""


class _NotYet(Exception):
    """Completes a sentence that begins with the reference."""


@dataclass(frozen=True)
class Reach:
    element: Element
    point: tuple[int, int] | None
    inner: int | None = None
    """The node at the point, if that is in another control, which fills the element."""


class Reacher:
    def __init__(self, front: Front, refs: Refs) -> None:
        self._front = front
        self._refs = refs
        self._promised: dict[str, Reach] = {}
        """The latest answer, which is what the gate has judged."""
        self._scrolled: tuple[str, list[Rect]] | None = None
        """Where the latest scroll left its element. Another would not move it."""

    def reach(self, tab: Target, ref: str) -> Reach:
        reach = self._patiently(tab, ref, lambda: self._reach(tab, ref))
        self._promised = {ref: reach}
        return reach

    def scroll_to(self, tab: Target, ref: str) -> None:
        node, _, _ = self._patiently(tab, ref, lambda: self._shown(tab, ref))
        scroll_into_view(node)
        tab.evaluate(Deadline(self._front.timeouts.settle), NEXT_FRAME)
        with suppress(CannotTell, OtherRecord):
            self._clear_of_bars(tab, ref)
        _, _, surface = self._patiently(tab, ref, lambda: self._measure(tab, ref))
        self._scrolled = ref, surface.boxes

    def bring(self, tab: Target, ref: str) -> None:
        """Like `reach`, but it scrolls if it has to."""
        if not self.reach(tab, ref).point:
            self.scroll_to(tab, ref)
            self.reach(tab, ref)

    def confirm(self, tab: Target, ref: str, x: int, y: int, *, hovered: bool) -> None:
        """Raises Failed unless input at this point would get to the element as it was reached.

        A name that changed before the pointer came may be another record's, so that is no miss.
        """

        def refuse(why: str, kind: type[Failed] = Failed) -> NoReturn:
            raise kind(f"{ref} {why}, so nothing was done. Look again, then retry.")

        node, top, surface = self._measure(tab, ref, follow=False)
        promised = self._promised.get(ref)
        if not surface.boxes:
            refuse("is no longer visible")
        if surface.disabled:
            refuse("is now disabled")
        renamed = promised and _renaming(promised.element, describe(node))
        if renamed and not hovered:
            refuse(renamed)
        if not any(box.holds(x, y) for box in surface.in_view):
            refuse("has moved", Missed)
        if not self._front.shows_page_at(x, y):
            refuse(f"is now covered by {_A_WINDOW}")
        hit = hit_at(self._front.tabs, top, node, x, y)
        if hit.relation != "itself" and not (
            promised and promised.inner == _inner(hit) is not None
        ):
            refuse(f"is now covered by {hit}")
        if renamed:
            refuse(renamed, Missed)

    def _clear_of_bars(self, tab: Target, ref: str) -> None:
        """If a bar lies over the middle of the view, try the nearest heights that none covers."""
        node, top, surface = self._measure(tab, ref)

        def relation_at(x: int, y: int) -> str:
            return hit_at(self._front.tabs, top, node, x, y).relation

        if not surface.in_view or relation_at(*(spot := surface.spots()[0])) != "bar":
            return
        heights = (Rect(*top.visible).spot(0, step / _HEIGHTS)[1] for step in range(1, _HEIGHTS))
        for y in sorted(heights, key=lambda y: abs(y - spot[1])):
            if relation_at(spot[0], y) != "bar":
                shift(node, top, surface.boxes[0].spot(0.5, 0.5)[1] - y)
                tab.evaluate(top.deadline, NEXT_FRAME)
                node, top, surface = self._measure(tab, ref)
                if not surface.boxes or (
                    surface.in_view and relation_at(*surface.spots()[0]) != "bar"
                ):
                    return
        scroll_into_view(node)

    def _patiently(self, tab: Target, ref: str, attempt: Callable[[], T]) -> T:
        timeouts = self._front.timeouts
        patience, redraw = Deadline(timeouts.settle), Deadline(timeouts.lasting)
        while True:
            try:
                return attempt()
            except _NotYet as reason:
                if not patience.left:
                    raise Failed(f"{ref} {reason} (waited {timeouts.settle:g} s).") from None
            except OtherRecord:  # a grid may show blank rows for a moment after a scroll
                if not redraw.left:
                    raise
            except CannotTell:
                if tab.blocked or not patience.left:
                    raise
            tab.pipe.wait(lambda: tab.blocked, patience.within(timeouts.quiet))

    def _measure(self, tab: Target, ref: str, *, follow: bool = True) -> tuple[Held, View, Surface]:
        top = self._front.view(tab)
        node = self._refs.node(ref, top, follow=follow)
        return node, top, surface_of(node, top)

    def _shown(self, tab: Target, ref: str) -> tuple[Held, View, Surface]:
        node, top, surface = self._measure(tab, ref)
        if not surface.boxes:
            raise _NotYet("is not visible")
        return node, top, surface

    def _reach(self, tab: Target, ref: str) -> Reach:
        _, top, before = self._shown(tab, ref)
        if before.disabled:
            raise _NotYet("is disabled")
        tab.evaluate(top.deadline, NEXT_FRAME)
        node, top, surface = self._shown(tab, ref)
        if surface != before:
            raise _NotYet("keeps moving")
        may_scroll = self._scrolled != (ref, surface.boxes)
        misses: dict[tuple[int, int], Hit] = {}
        for spot in surface.spots():
            if self._front.shows_page_at(*spot):
                misses[spot] = hit = hit_at(self._front.tabs, top, node, *spot)
                if hit.relation == "itself":
                    return Reach(describe(node), spot)
        for spot, hit in misses.items():
            if hit.relation == "inner":
                return Reach(describe(node), spot, _inner(hit))
        under_bar = surface.scrolls and any(hit.relation == "bar" for hit in misses.values())
        if may_scroll and (under_bar or not surface.in_view):
            return Reach(describe(node), None)
        if not surface.in_view:
            raise _NotYet("is out of view, and scrolling does not bring it in")
        raise _NotYet(f"is covered by {next(iter(misses.values()), _A_WINDOW)}")


def describe(node: Held) -> Element:
    element = describe_target(node, whole=True)
    if element.role in ("generic", "none") and (found := node.call(_UNANNOUNCED)):
        return replace(element, role=found[0], name=" ".join(found[1].split()))
    return element


def _renaming(was: Element, now: Element) -> str | None:
    same = (was.role, was.name, was.shown) == (now.role, now.name, now.shown)
    return None if same else f"has changed from {named(was)} to {named(now)}"


def _inner(hit: Hit) -> int | None:
    return hit.node.id if hit.relation == "inner" else None
