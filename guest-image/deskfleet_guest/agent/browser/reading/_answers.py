"""The answers to the host's questions about a page."""

import re
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser._node import View
from deskfleet_guest.agent.browser._pipe import CannotTell, Json
from deskfleet_guest.agent.browser._refs import Refs, owners
from deskfleet_guest.agent.browser._tabs import Tabs
from deskfleet_guest.agent.browser.reading._item import FIELDS, Item, capped, folded
from deskfleet_guest.agent.browser.reading._lines import detail, line, quoted
from deskfleet_guest.agent.browser.reading._matching import around, best, candidates, exactly
from deskfleet_guest.agent.browser.reading._outline import Outline, plain_text
from deskfleet_guest.agent.browser.reading._survey import Scope, Survey
from deskfleet_guest.protocol import MAX_CONTROLS, MAX_ERROR, MAX_ERRORS, MAX_READING

_MOST_FOUND, _MOST_SUGGESTED = 20, 5
_GLANCE = 0.2
_SILENT = "The page did not answer in time. It may be loading or busy: wait, then try again."
_CUT = "(Cut short: the page has more. Scroll, use find, or read one element by its reference.)"
_TOO_DEEP = "(Deeper levels are left out. Raise the depth, or read one element by its reference.)"
_PARTLY = "(The page is very large, so not all of it was searched.)"


class Reading:
    """For one request, within the view's deadline."""

    def __init__(self, tabs: Tabs, refs: Refs, top: View) -> None:
        self._tabs = tabs
        self._refs = refs
        self._top = top

    def answer(self, what: str, arguments: Json) -> object:
        questions: dict[str, Callable[..., object]] = {
            "outline": self._outline,
            "find": self._find,
            "text": self._text,
            "controls": self._controls,
            "errors": self._errors,
            "identify": self._identify,
        }
        try:
            return questions[what](**arguments)
        except CannotTell:
            raise Failed(_SILENT) from None
        except (LookupError, TypeError, ValueError):  # no page, however odd, may end the run
            traceback.print_exc()
            raise Failed("The page's structure could not be read. Take a screenshot.") from None

    def _outline(self, filter: str, depth: int, ref: str | None) -> str:
        """An element that is asked for by reference is read whole, in view or not."""
        in_view = filter != "all" and not ref
        scope = Scope(in_view=in_view)
        if ref:
            node = self._refs.node(ref, self._top)
            scope = Scope(focus={n.frame: n.id for n in (node, *owners(node, self._top))})
        survey = self._survey(scope)
        items = survey.root.children
        if ref:
            place = self._refs.place(ref, self._top.target)
            items = [item for item in survey.root.walk() if item.place == place]
        outline = Outline(
            self._refs, in_view=in_view, controls_only=filter == "interactive", depth=depth
        )
        lines, cut = _fitting(outline.lines(items))
        notes = [_CUT] * (cut or survey.cut) + [_TOO_DEEP] * outline.too_deep
        what = "no controls" if filter == "interactive" else "nothing"
        where = f"{ref} shows {what}" if ref else f"The page shows {what}{' in view' * in_view}"
        return "\n".join((lines or [f"({where}.)"]) + notes)

    def _text(self) -> str:
        survey = self._survey(Scope(letters=MAX_READING))
        text, room = plain_text(survey.root), MAX_READING - len(_CUT) - 1
        if survey.cut or len(text) > MAX_READING:
            return f"{text[:room]}\n{_CUT}"
        return text or "(The page shows no text.)"

    def _controls(self) -> list[Json]:
        shown = self._survey(Scope(in_view=True, covers=True)).root.walk()
        items = [i for i in shown if i.is_control and i.box and not i.facts.get("covered")]
        return [
            {
                "ref": self._refs.name(item.place, item.records),
                "role": item.role,
                "name": capped(item.name, 200),
                "box": item.box,
                "detail": capped(detail(item), 400),
            }
            for item in items[:MAX_CONTROLS]
            if item.place
        ]

    def _errors(self) -> list[str]:
        """Of messages inside one another, the innermost."""
        messages = []
        for item in self._survey(Scope(errors=True)).root.walk():
            if invalid := folded(item.fact("invalid")):
                messages.append(f"{item.name.rstrip(' :*')}: {invalid}".removeprefix(": "))
            elif item.facts.get("error") and not any(
                inner.facts.get("error") and inner.text.strip()
                for inner in item.walk()
                if inner is not item
            ):
                messages.append(folded(item.text))
        worded = (capped(text, MAX_ERROR) for text in messages if any(map(str.isalpha, text)))
        return list(dict.fromkeys(worded))[:MAX_ERRORS]

    def _find(self, query: str) -> str:
        survey, partly = self._search(query)
        found = best(candidates(survey.root), query)
        lines = [self._match(item) for item in found[:_MOST_FOUND]]
        if len(found) > _MOST_FOUND:
            lines.append(f"({len(found) - _MOST_FOUND} more match. Describe it more closely.)")
        lines = lines or ["(Nothing matches. Try words that the page shows, or read the page.)"]
        return "\n".join(_fitting(lines)[0] + [_PARTLY] * partly)

    def _identify(
        self, role: str | None, name: str | None, nth: int | None, patience: float, field: bool
    ) -> str:
        waiting = Deadline(patience)
        items: list[Item] | None = None
        while True:
            with suppress(CannotTell):  # as when one page gives way to the next
                survey, partly = self._search(None if nth else name, spoken=bool(name))
                items = candidates(survey.root)
                found = exactly(items, role, name)
                if field and not (nth and any(map(_takes_value, found[nth - 1 : nth]))):
                    fields = [item for item in items if _takes_value(item)]
                    if among_fields := exactly(fields, role, name):
                        items, found = fields, among_fields
                settled = len(found) >= nth if nth else len(found) == 1
                if settled and (item := found[(nth or 1) - 1]).place:
                    return self._refs.name(item.place, item.records)
            if not waiting.left or self._top.target.blocked:
                break
            self._top.target.pipe.wait(lambda: False, waiting.within(_GLANCE))
        if items is None:
            raise CannotTell
        raise Failed(self._why_not(items, role, name, nth) + f" {_PARTLY}" * partly)

    def _why_not(
        self, items: Sequence[Item], role: str | None, name: str | None, nth: int | None
    ) -> str:
        what = (role or "element") + ("" if name is None else f" named {quoted(name)}")
        if not (found := exactly(items, role, name)):
            near = self._listed(best(items, f"{name or ''} {role or ''}"))
            return f"The page shows no {what}." + (f" The nearest: {near}." if near else "")
        if nth:
            return f"`nth` is {nth}, but there are only {len(found)}: {self._listed(found)}."
        cure = "Give `nth`, or use a reference"
        return f"There are {len(found)} matches for {what}. {cure}: {self._listed(found)}."

    def _listed(self, items: Sequence[Item]) -> str:
        lines = [capped(self._match(item), 400) for item in items[:_MOST_SUGGESTED]]
        return "; ".join(lines + ["…"] * (len(items) > _MOST_SUGGESTED))

    def _match(self, item: Item) -> str:
        near = around(item) if item.is_control else ""
        words = [line(replace(item, name=capped(item.name, 200)), self._refs)]
        words += [f"near={quoted(capped(near, 80))}"] * bool(near)
        return " ".join(words + ["offscreen"] * (not item.box))

    def _search(self, text: str | None, *, spoken: bool = False) -> tuple[Survey, bool]:
        """The whole page or, if that is too much, the parts of it that have these words."""
        survey = self._survey(Scope(spoken=spoken))
        if not survey.cut or not text:
            return survey, survey.cut
        words = re.findall(r"\w+", text.lower())[:20]
        return self._survey(Scope(words=words, spoken=spoken)), True

    def _survey(self, scope: Scope) -> Survey:
        return Survey(self._tabs, self._top, scope)


def _takes_value(item: Item) -> bool:
    return item.role in FIELDS or item.role.endswith(("checkbox", "radio", "switch"))


def _fitting(lines: Iterable[str]) -> tuple[list[str], bool]:
    """As many as leave room for the notes, and whether there were more."""
    kept: list[str] = []
    room = MAX_READING - len(_CUT) - len(_TOO_DEEP) - 2
    for text in lines:
        room -= len(text) + 1
        if room < 0:
            return kept, True
        kept.append(text)
    return kept, False
