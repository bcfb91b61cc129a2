"""Names a step's element in a way that holds in every teaching run, by its record if it has one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from deskfleet.actions import Locator
from deskfleet.checks import contains_word
from deskfleet.routines._values import INDEX, NUMBER
from deskfleet.routines.learning._origins import Origins, is_telling, likeliest, references
from deskfleet.routines.learning._steps import TakenStep
from deskfleet.screen import NamedElement

_MAX_TEMPLATES = 4
"""For each text of a locator."""
_MAX_WITHIN = 8
_COUNT = re.compile(r"(?<=\w) ?\([0-9]+\)$")


class ElementTemplate(NamedTuple):
    """A locator whose texts are templates."""

    role: str | None
    name: str | None
    label: str | None
    column: str | None
    within: tuple[tuple[str, str], ...]
    """Each with its header, which may be empty."""
    nth: str | None

    @property
    def texts(self) -> list[str]:
        return [*filter(None, (self.name, self.label, self.column)), *(t for _, t in self.within)]

    @property
    def is_keyed(self) -> bool:
        """Whether a column's value names it."""
        return any(map(_has_column, self.texts))

    def as_data(self) -> dict[str, object]:
        data = {k: v for k, v in self._asdict().items() if v and k != "within"}
        within = [{header: text} if header else text for header, text in self.within]
        return data | ({"within": within if within[1:] else within[0]} if within else {})


@dataclass(eq=False)
class Seen:
    """A step that one run took, with the values that it may have come from."""

    step: TakenStep
    origins: Origins

    @cached_property
    def by_locator(self) -> list[list[ElementTemplate]]:
        """For each name that its element had, the templates of that name."""
        locators = self.step.element.locators if self.step.element else ()
        return [list(_templates(each, self.origins)) for each in locators]

    @cached_property
    def elements(self) -> frozenset[ElementTemplate]:
        return frozenset(each for some in self.by_locator for each in some)

    def value_templates(self, *, all_forms: bool) -> list[str]:
        """Those of what it entered and, with `all_forms`, of what was typed for that."""
        is_free_text = self.step.role in ("textbox", "searchbox", None)
        return [
            template
            for value in self.step.values[: None if all_forms else 1]
            if isinstance(value, str)
            for template in self.origins.templates(value, is_shown=not is_free_text)
        ]


def are_alike(seen: Sequence[Seen]) -> bool:
    """Whether these may be the same step: one kind of action, on elements that share a name."""
    first, *others = seen
    kind = first.step.kind, {**first.step.options, "choose": None}
    if any((each.step.kind, {**each.step.options, "choose": None}) != kind for each in others):
        return False
    return first.step.element is None or bool(first.elements.intersection(*_elements(others)))


def name_element(seen: Sequence[Seen], prompt: str | None = None) -> ElementTemplate | None:
    """None if only a position could tell it from others, or it is a record that no column names.

    One run cannot show that a section is the same for every row, but the `prompt` may name it.
    """
    first, element = seen[0], seen[0].step.element
    assert element
    shared = first.elements.intersection(*_elements(seen))
    named = [best for each in first.by_locator if (best := _best(each, shared, first.origins))]
    plain = [each for each in named if not each.nth]
    keyed = [e for e in plain if e.is_keyed and (element.record or not e.within)]
    if keyed:
        return _with_every_key(keyed)
    is_one_record = _is_one_record([each.step.element for each in seen if each.step.element])
    usable = [e for e in plain if is_one_record or (element.is_field and e.label and not e.within)]
    usable += [e for e in plain if any(set(references(t)) & {NUMBER, INDEX} for t in e.texts)]
    if len(seen) == 1 and element.record and _names(prompt or "", element.record[0]):
        usable += [e for e in plain if e.within == (("", element.record[0]),)]
    usable.sort(key=lambda each: _may_hold_a_figure(each, element))
    new_line = (each for each in named if each.nth and is_one_record)
    return next(iter(usable), None) or next(new_line, None)


def _names(prompt: str, title: str) -> bool:
    return contains_word(re.sub(r"\$\{[^}]*\}", " ", prompt).casefold(), title.casefold())


def _may_hold_a_figure(template: ElementTemplate, element: NamedElement) -> bool:
    """Whether it has a digit that may change. That of a form's label, as in `Phone 2`, will not."""
    if element.is_field and template.label and not (template.within or element.record):
        return False
    return any(re.search("[0-9]", text) for text in template.texts)


def _is_one_record(elements: Sequence[NamedElement]) -> bool:
    """Whether all are in no record, or in the same: a row by its texts, or a card by its title."""
    records = {each.record for each in elements}
    if elements[0].is_field:  # a new line may show its number
        records = {tuple(t for t in record if any(map(str.isalpha, t))) for record in records}
    places = (place for each in elements[0].locators for place in each.within or ())
    if all(isinstance(place, str) for place in places):  # which has no headers
        records = {record[:1] for record in records}
    return len(records) == 1 and (len(elements) > 1 or not any(records))


def _elements(seen: Iterable[Seen]) -> list[frozenset[ElementTemplate]]:
    return [each.elements for each in seen]


def _best(
    templates: Sequence[ElementTemplate], shared: frozenset[ElementTemplate], origins: Origins
) -> ElementTemplate | None:
    by_text = {"\n".join(each.texts): each for each in templates if each in shared}
    if len(by_text) > 1 and not references(last := [*by_text][-1]):
        # A short value that equals a whole name in every run, as `1` may, is no more than chance.
        by_text = {t: e for t, e in by_text.items() if t == last or is_telling(t, origins)}
    chosen = likeliest(list(by_text), origins)
    return None if chosen is None else by_text[chosen]


def _with_every_key(keyed: Sequence[ElementTemplate]) -> ElementTemplate:
    """Another record may share any one value, so all that the row has are asked for."""
    first = keyed[0]
    same = (each for each in keyed if each._replace(within=()) == first._replace(within=()))
    headers = {text: header for header, text in first.within}
    for header, text in (pair for each in same for pair in each.within if _has_column(pair[1])):
        headers[text] = headers.get(text) or header
    within = tuple((header, text) for text, header in headers.items())
    return first._replace(within=within[:_MAX_WITHIN])


def _has_column(template: str) -> bool:
    return bool(set(references(template)) - {NUMBER, INDEX})


def _templates(locator: Locator, origins: Origins) -> Iterable[ElementTemplate]:
    def of(text: str | None) -> Sequence[str | None]:
        if not text:
            return [text]
        return list(
            dict.fromkeys(
                [*origins.templates(text, is_shown=True)[:_MAX_TEMPLATES], origins.literal(text)]
            )
        )

    line = origins.values.line
    if locator.nth and (line is None or locator.nth != line + 1):
        return
    names = list(of(locator.name))
    if locator.name and _COUNT.search(locator.name) and not locator.within:
        names[-1] = origins.literal(_COUNT.sub(" (*)", locator.name))
    pairs = [("", each) if isinstance(each, str) else each for each in locator.within or ()]
    within = [[(origins.literal(h), t or "") for t in of(text)] for h, text in pairs]
    nth = f"${{{NUMBER}}}" if locator.nth else None
    for name, label, column, *held in product(
        names, of(locator.label), of(locator.column), *within
    ):
        yield ElementTemplate(locator.role, name, label, column, tuple(held), nth)  # type: ignore[arg-type]
