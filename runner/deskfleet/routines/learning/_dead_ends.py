"""Leaves out those of a run's steps that made no difference to what it saved."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from deskfleet.actions import Locator
from deskfleet.routines.learning._steps import TakenStep, has_moved

_WAY_BACK = re.compile(r"\b(back|cancel|close|discard|return)\b|[×✕←]", re.IGNORECASE)


def without_dead_ends(
    steps: Sequence[TakenStep], *, last_write: int | None, sees_writes: bool
) -> list[TakenStep]:
    """The steps that mattered, which end with the write number `last_write`, if one is given.

    Without `sees_writes`, any button may have changed the target.
    """
    steps = _without_detours(_without_failed_saves(steps), sees_writes)
    steps = [step for n, step in enumerate(steps) if not _is_undone(step, steps[n + 1 :])]
    ends = (n for n, s in enumerate(steps, 1) if s.writes_sent == last_write and s.wrote)
    end = next((n for n in ends if not steps[n - 1].was_objected_to), len(steps))
    return steps if any(step.kind == "read" for step in steps[end:]) else steps[:end]


def _without_failed_saves(steps: Sequence[TakenStep]) -> list[TakenStep]:
    """Leaves out a click that was objected to, and made again once the form was corrected."""
    kept: list[TakenStep] = []
    addresses: dict[str, str] = {}
    for n, step in enumerate(steps):
        before = replace(step.before, url=addresses.get(step.before.url, step.before.url))
        is_repeated = any((s.kind, s.name) == (step.kind, step.name) for s in steps[n + 1 :])
        if step.was_objected_to and step.kind in ("click", "key") and is_repeated:
            addresses[step.after.url] = before.url
            corrected = {_field(each) for each in _fills(steps[n + 1 :])} - {()}
            wrong = [id(each) for each in _fills(kept[::-1]) if _field(each) in corrected]
            kept = [each for each in kept if id(each) not in wrong]
        else:
            kept.append(replace(step, before=before))
            addresses = addresses if step.kind == "fill" else {}
    return kept


def _fills(steps: Sequence[TakenStep]) -> Iterator[TakenStep]:
    """The fills that these steps begin with."""
    return takewhile(lambda step: step.kind == "fill" and not step.wrote, steps)


def _field(step: TakenStep) -> tuple[Locator, ...]:
    """Its plainest name, which outlasts a reload."""
    return step.element.locators[:1] if step.element else ()


def _without_detours(steps: Sequence[TakenStep], sees_writes: bool) -> list[TakenStep]:
    """Leaves out steps that wrote nothing, and went back to a page exactly as it was."""
    kept: list[TakenStep] = []
    for step in steps:
        kept.append(step)
        if step.after.digest is None or not _may_lead_back(step):
            continue
        for start in reversed(range(len(kept))):
            first = kept[start]
            is_look = first is step or first.kind in ("navigate", "move") or first.role == "link"
            if first.wrote or first.kind in ("read", "tab") or not (sees_writes or is_look):
                break
            if first.before == step.after and (first is not step or step.kind == "navigate"):
                del kept[start:]
                break
    return kept


def _may_lead_back(step: TakenStep) -> bool:
    """Any other click may have had an effect that the page's text does not show."""
    if step.kind == "click":
        is_link = step.role == "tab" or (step.role == "link" and has_moved(step))
        return is_link or bool(_WAY_BACK.search(step.name))
    return step.kind == "navigate" or has_moved(step) or step.options.get("keys") == "Escape"


def _is_undone(step: TakenStep, later: Sequence[TakenStep]) -> bool:
    """Whether it is a fill whose field is filled again before anything else is done."""
    if step.kind != "fill" or step.wrote or not step.element:
        return False
    for other in later:
        if other.kind != "fill" or other.wrote or not other.element:
            break
        is_reloaded = other.element.locators[:1] == step.element.locators[:1] != ()
        if other.element.ref == step.element.ref or (is_reloaded and not step.element.record):
            return True
    return False
