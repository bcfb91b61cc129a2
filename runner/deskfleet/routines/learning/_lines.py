"""Finds the steps that a run repeated for each line of its task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from deskfleet.routines.learning._elements import Seen, are_alike
from deskfleet.routines.learning._origins import Origins, common, references
from deskfleet.routines.learning._steps import TakenStep


@dataclass(frozen=True)
class Pass:
    """The steps that one run took in one part of a routine: before, in or after its loop."""

    seen: Sequence[Seen]
    origins: Origins
    following: TakenStep | None
    """The step that the run took next."""


@dataclass(frozen=True)
class RunSteps:
    """One run's steps, with its row's values outside a loop, and in each line."""

    steps: Sequence[TakenStep]
    shared: Origins
    lines: Sequence[Origins]

    def part(self, start: int, end: int, line: int | None = None) -> Pass:
        origins = self.shared if line is None else self.lines[line]
        following = self.steps[end] if end < len(self.steps) else None
        return Pass([Seen(step, origins) for step in self.steps[start:end]], origins, following)


@dataclass(frozen=True)
class Parts:
    """The passes of all runs through each part of a routine with a loop."""

    before: list[Pass]
    each_row: list[Pass]
    between: list[Pass]
    after: list[Pass]


_Span = tuple[int, int]


def find_loop(runs: Sequence[RunSteps]) -> Parts | None:
    """None unless a run has several lines, and every run has the same first step for each line."""
    longest = max(runs, key=lambda run: len(run.lines))
    if len(longest.lines) < 2:
        return None
    seen = [[run.part(0, len(run.steps), n).seen for n in range(len(run.lines))] for run in runs]
    for first in seen[runs.index(longest)][0]:
        starts = [_starts(first, each) for each in seen] if _is_of_a_line(first) else [None]
        if all(starts):
            return _parts(runs, _spans(seen, [each or [] for each in starts]))
    return None


def _is_of_a_line(seen: Seen) -> bool:
    """Whether its element or its value may be from a column in which lines can differ."""
    values = seen.origins.values
    texts = [*seen.value_templates(all_forms=True), *(t for e in seen.elements for t in e.texts)]
    columns = {values.column_of(each) for text in texts for each in references(text)}
    return bool(columns - {None, *values.row.shared})


def _repeats(first: Seen, other: Seen) -> bool:
    if not (are_alike([first, other]) and _is_of_a_line(other)):
        return False
    values = [each.value_templates(all_forms=True) for each in (first, other)]
    return not values[0] or bool(common(values))


def _starts(first: Seen, by_line: Sequence[Sequence[Seen]]) -> list[int] | None:
    """The index of each line's repeat of this step."""
    starts: list[int] = []
    for seen in by_line:
        later = range(starts[-1] + 1 if starts else 0, len(seen))
        if (start := next((n for n in later if _repeats(first, seen[n])), None)) is None:
            return None
        starts.append(start)
    return starts


def _spans(
    seen: Sequence[Sequence[Sequence[Seen]]], starts: Sequence[Sequence[int]]
) -> list[list[_Span]]:
    """For each run and line, its steps: up to the last that has a value of that line."""
    known: list[Seen] = []
    spans: list[list[_Span]] = [[] for _ in seen]
    for run, own, found in zip(seen, starts, spans, strict=True):
        for line, (start, limit) in enumerate(pairwise(own)):
            of_line = [n for n in range(start, limit) if _is_of_a_line(run[line][n])]
            known += (run[line][n] for n in of_line)
            found.append((start, of_line[-1] + 1))
    longest = max(end - start for found in spans for start, end in found)
    for run, own, found in zip(seen, starts, spans, strict=True):
        steps, start = run[-1], own[-1]
        near = range(start, min(len(steps), start + longest + 2))
        repeated = [n for n in near if any(_repeats(each, steps[n]) for each in known)]
        found.append((start, max(repeated, default=start) + 1))
    while _widen(seen, spans, -1) or _widen(seen, spans, 1):
        pass
    return spans


def _widen(seen: Sequence[Sequence[Sequence[Seen]]], spans: list[list[_Span]], side: int) -> bool:
    """Takes in the step before each line's steps, or after them, if that is the same for all."""
    steps = []
    for run, own in zip(seen, spans, strict=True):
        for line, (start, end) in enumerate(own):
            lowest = own[line - 1][1] if line else 0
            limit = own[line + 1][0] if own[line + 1 :] else len(run[line])
            if not lowest <= (index := start - 1 if side < 0 else end) < limit:
                return False
            steps.append(run[line][index])
    if is_same := are_alike(steps):
        for own in spans:
            own[:] = [(start - (side < 0), end + (side > 0)) for start, end in own]
    return is_same


def _parts(runs: Sequence[RunSteps], spans: Sequence[Sequence[_Span]]) -> Parts:
    parts = Parts([], [], [], [])
    for run, own in zip(runs, spans, strict=True):
        parts.before.append(run.part(0, own[0][0]))
        parts.each_row.extend(run.part(*span, line) for line, span in enumerate(own))
        once: list[Seen] = []
        for line, ((_, end), (then, _)) in enumerate(pairwise(own)):
            gap = run.part(end, then, line)
            others = [each for each in gap.seen if not _is_set_once(each.step, run)]
            once += (Seen(each.step, run.shared) for each in gap.seen if each not in others)
            parts.between.append(replace(gap, seen=others))
        after = run.part(own[-1][1], len(run.steps))
        parts.after.append(replace(after, seen=[*once, *after.seen]))
    return parts


def _is_set_once(step: TakenStep, run: RunSteps) -> bool:
    """Whether it fills a field of the whole form, though it may have done so between two lines.

    It is then moved after the loop, or a task with one line would never take it.
    """
    if step.kind != "fill" or step.wrote or not step.element or step.element.record:
        return False
    return sum(each.kind == "fill" and each.name == step.name for each in run.steps) == 1
