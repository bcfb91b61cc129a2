"""Makes a routine's steps from several passes through the same work."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from deskfleet.routines._values import NotCovered
from deskfleet.routines.learning._addresses import opened_address, page_pattern
from deskfleet.routines.learning._alignment import Slot, align
from deskfleet.routines.learning._constants import Constants
from deskfleet.routines.learning._elements import Seen, name_element
from deskfleet.routines.learning._lines import Pass
from deskfleet.routines.learning._origins import common, likeliest, references

StepData = dict[str, object]
"""A step as a routine's file has it."""

_JUDGE = "Do what the task needs here, if anything."
_CHOICES = ("option", "radio", "menuitemradio")
_SPARE_SECONDS = 5


@dataclass
class Merger:
    """Merges the passes of each part of one routine, and notes what it has had to assume."""

    constants: Constants
    start_url: str
    may_be_empty: set[str] = field(default_factory=set)

    def steps(self, passes: Sequence[Pass]) -> list[StepData]:
        """The steps. Where the passes differ and no column says why, the model is asked."""
        slots, steps = align(passes), []
        for is_common, group in groupby(enumerate(slots), lambda s: len(s[1]) == len(passes)):
            indexes = [index for index, _ in group]
            if is_common:
                steps += [self._step(slots[n]) or _ask(slots[n]) for n in indexes]
            else:
                steps += self._uncommon(slots, indexes, passes)
        return list(_joined_asks(steps))

    def _uncommon(
        self, slots: Sequence[Slot], indexes: Sequence[int], passes: Sequence[Pass]
    ) -> list[StepData]:
        """Steps that only some passes took: for a column's sake, or for what a page put up."""
        gap = [slots[n] for n in indexes]
        steps = [
            self._toggle(slot, passes)
            or self._preset(slot, passes)
            or self._conditional(slot, gap, passes)
            for slot in gap
        ]
        unexplained = [n for n, step in zip(indexes, steps, strict=True) if not step]
        # If each pass did something else here, that was a choice, and not an obstacle.
        if len({number for n in unexplained for number in slots[n]}) < len(passes):
            for n in unexplained:
                if _was_absent(slots, n, passes) and (step := self._step(slots[n])):
                    steps[indexes.index(n)] = step | {"optional": True}
        return [step or _ask(slot) for step, slot in zip(steps, gap, strict=True)]

    def _toggle(self, slot: Slot, passes: Sequence[Pass]) -> StepData | None:
        """A checkbox that was changed just where a column's yes or no called for it."""
        seen = list(slot.values())
        values = {each.step.values[0] for each in seen if each.step.values}
        if seen[0].step.role not in ("checkbox", "switch") or values not in ({True}, {False}):
            return None
        value = values == {True}
        columns = common(p.origins.of_truth(value == (n in slot)) for n, p in enumerate(passes))
        return self._step(slot, columns[0]) if len(columns) == 1 else None

    def _preset(self, slot: Slot, passes: Sequence[Pass]) -> StepData | None:
        """A field that was left alone just where the form's own default was the row's value."""
        seen = list(slot.values())
        first, others = seen[0].step, [each for n, each in enumerate(passes) if n not in slot]
        if first.kind != "fill" or not first.element:
            return None
        template = self._value(seen)
        defaults = {each.step.element.value for each in seen if each.step.element}
        if first.role == "radio" and (element := name_element(seen)):
            template = element.name or element.label
            choices = {name for role, name in first.before.controls if role == "radio"}
            defaults = {*(choices - {each.step.name for each in seen})}
        elif len(defaults) > 1:
            return None
        if not (template and references(template)):
            return None
        try:
            left = {each.origins.values.fill(template).casefold() for each in others}
        except NotCovered:
            return None
        is_default = len(left) == 1 and left <= {str(d).casefold() for d in defaults if d}
        return self._step(slot) if is_default else None

    def _conditional(
        self, slot: Slot, gap: Sequence[Slot], passes: Sequence[Pass]
    ) -> StepData | None:
        """A step that was taken just where a column has a value."""
        columns = common(
            [s.column for s in each.origins.spellings if s.column and bool(s.text) == (n in slot)]
            for n, each in enumerate(passes)
        )
        alike = [slot, *(other for other in gap if other.keys() == slot.keys())]
        entered = [
            seen.origins.values.column_of(reference)
            for each in alike
            for seen in [*each.values()][:1]
            for reference in references(self._value(list(each.values())) or "")
        ]
        fitting = list(dict.fromkeys(c for c in entered if c in columns)) or [*{*columns}]
        step = self._step(slot) if fitting and (entered or len(fitting) == 1) else None
        if step and (fitting[0] in entered or isinstance(step.get("value"), bool)):
            return step | {"when": fitting[0]}
        return None

    def _step(self, slot: Slot, value: str | None = None) -> StepData | None:
        """None if only judgement can tell what it is to act on, or to enter."""
        seen = list(slot.values())
        first = seen[0].step
        if first.kind == "unnamed":
            return None
        step: StepData = {"action": first.kind}
        if first.element:
            if not (element := name_element(seen, self.constants.prompt)):
                return None
            is_constant_choice = first.role in _CHOICES and not element.is_keyed
            if is_constant_choice and not self.constants.may_keep(
                element.name or element.label or "", seen
            ):
                return None
            step["element"] = element.as_data()
        if first.values and not self._add_value(step, seen, value):
            return None
        step |= first.options
        if first.before.dialog is not None:
            texts = (s.origins.templates(s.step.before.dialog or "") for s in seen)
            if (dialog := likeliest(common(texts), seen[0].origins)) is None:
                return None
            step["dialog"] = dialog
        if first.element and (waited := max(each.step.waited for each in seen)):
            step["wait"] = math.ceil(2 * waited) + _SPARE_SECONDS
        return step | {"page": page_pattern(seen)}

    def _add_value(self, step: StepData, seen: Sequence[Seen], template: str | None) -> bool:
        first = seen[0].step
        if first.kind == "navigate":
            step["url"] = opened_address(seen, self.start_url)
            return step["url"] is not None
        values = {each.step.values[0] for each in seen}
        if template is None and values in ({True}, {False}):
            step["value"] = values.pop()
            return not self.constants.is_conditional(first.name)
        if (template := template or self._value(seen)) is None:
            return False
        if not self.constants.may_keep(template, seen):
            return False
        self.may_be_empty.update(
            each.origins.values.column_of(reference) or reference
            for each in seen
            for reference in references(template)
            if not each.origins.values[reference]
        )
        step |= {"files": template.split("\n")} if first.kind == "upload" else {"value": template}
        return True

    def _value(self, seen: Sequence[Seen]) -> str | None:
        """The template of what all of these entered."""
        values = [each.step.values[0] for each in seen if each.step.values]
        if len(values) < len(seen) or seen[0].step.kind == "navigate":
            return None
        if all(isinstance(value, bool) for value in values):
            columns = common(s.origins.of_truth(bool(v)) for s, v in zip(seen, values, strict=True))
            return columns[0] if len(columns) == 1 and len(set(values)) > 1 else None
        origins = seen[0].origins
        shown, typed = (
            likeliest(common(each.value_templates(all_forms=more) for each in seen), origins)
            for more in (False, True)
        )
        return typed if shown is None or (len(seen) == 1 and not references(shown)) else shown


def _was_absent(slots: Sequence[Slot], index: int, passes: Sequence[Pass]) -> bool:
    """Whether the step's element was not there for any pass that did not take it."""
    step = next(iter(slots[index].values())).step
    control = step.role, step.name
    if step.before.dialog is None and control not in step.before.controls:
        return False
    for number, each in enumerate(passes):
        later = (slot[number].step for slot in slots[index:] if number in slot)
        taken = next(later, each.following)
        if number not in slots[index]:
            state = taken.before if taken else each.seen[-1].step.after if each.seen else None
            if state is None or state.digest is None or control in state.controls:
                return False
    return True


def _ask(slot: Slot) -> StepData:
    seen = list(slot.values())
    first = seen[0].step
    is_field = first.kind == "fill" and first.element and first.role not in _CHOICES
    element = name_element(seen) if is_field else None
    name = element and (element.label or element.column or element.name)
    text = f'Set "{name}" as the task needs.' if name else _JUDGE
    return {"ask": text, "page": page_pattern(seen) if len(seen) > 1 else "/**"}


def _joined_asks(steps: Sequence[StepData]) -> Iterator[StepData]:
    for asks, group in groupby(steps, lambda step: "ask" in step):
        first, *others = group
        if asks:
            texts = dict.fromkeys(str(step["ask"]) for step in (first, *others))
            yield first | {"ask": " ".join(texts)}
        else:
            yield from (first, *others)
