"""A routine with one row filled in, or the reason why it cannot be played for that row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from deskfleet.actions import Action
from deskfleet.manifest import RoutineRow, Task
from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.routines._pages import PagePattern
from deskfleet.routines._routine import Loop, Routine, Step
from deskfleet.routines._values import LineValues, NotCovered, Untried, each_line
from deskfleet.writes import RequiredFields


@dataclass(frozen=True)
class PlannedStep:
    """One step of one replay."""

    number: int
    action: Action | None
    ask: str | None = None
    page: PagePattern | None = None
    dialog: str | None = None
    optional: bool = False
    line: int | None = None


@dataclass(frozen=True)
class Plan:
    """All that one replay does, and requires of its requests."""

    steps: tuple[PlannedStep, ...]
    require: dict[str, RequiredFields]


def plan_replay(routine: Routine, task: Task, taught_by: Sequence[RoutineRow] = ()) -> Plan:
    """Fills in the task's row, given the rows that the routine was learnt from.

    Raises NotCovered for a row about which those rows leave a doubt.
    """
    assert task.routine
    row, header = task.routine.row, routine.header
    lines = each_line(row, header.columns)
    if len(lines) > 1 and not any(isinstance(item, Loop) for item in routine.items):
        raise NotCovered("it has several lines, and the routine has no loop")
    _check_assumptions(routine, lines, taught_by)
    steps = tuple(
        _planned(routine, step, values, task.start_url or "")
        for step, values in _unrolled(routine, row, lines)
        if not step.options.when or values[step.options.when]
    )
    if len(steps) > task.limits.steps:  # it would stop halfway
        raise NotCovered(f"it takes {len(steps)} steps, which is more than `limits.steps`")
    return Plan(steps, _required(routine, lines))


def _check_assumptions(
    routine: Routine, lines: Sequence[LineValues], taught_by: Sequence[RoutineRow]
) -> None:
    header = routine.header
    tried = [line for row in taught_by for line in each_line(row, header.columns)]
    for reference in header.untried:
        known = {line[reference] for line in tried} | (
            {""} if reference in header.may_be_empty else set()
        )
        if not {line[reference] for line in lines} <= known:
            raise Untried(f"no teaching row had its `{reference}`")
    for references in header.agree:
        if any(len({line[each] for each in references}) > 1 for line in lines):
            raise NotCovered(f"`{'` and `'.join(references)}` differ in it")


def _unrolled(
    routine: Routine, row: RoutineRow, lines: Sequence[LineValues]
) -> Iterator[tuple[Step, LineValues]]:
    shared = LineValues(row, routine.header.columns)
    for item in routine.items:
        if isinstance(item, Step):
            yield item, shared
            continue
        for line in lines:
            between = () if line is lines[-1] else item.between
            yield from ((step, line) for step in item.each_row + between)


def _planned(routine: Routine, step: Step, values: LineValues, start_url: str) -> PlannedStep:
    options = step.options
    may_be_empty = set(map(values.column_of, routine.header.may_be_empty))
    for reference in step.references:
        if not values[reference] and values.column_of(reference) not in may_be_empty:
            raise NotCovered(f"its `{reference}` is empty")
    try:
        action = step.action(values, start_url) if step.template else None
    except (ManifestError, ValidationError):
        raise NotCovered(f"step {step.number} cannot take its value") from None
    return PlannedStep(
        step.number,
        action,
        options.ask and values.fill(options.ask),
        PagePattern.fill(options.page, values) if options.page else None,
        options.dialog and values.fill(options.dialog),
        options.optional,
        values.line,
    )


def _required(routine: Routine, lines: Sequence[LineValues]) -> dict[str, RequiredFields]:
    """An empty value is not required, since a site may leave its field out."""
    found: dict[str, dict[str, str | Sequence[str]]] = {}
    for write, fields in routine.header.require.items():
        for line in lines:
            required = found.setdefault(line.fill(write), {})
            for name, template in fields.items():
                value: str | Sequence[str]
                if isinstance(template, str):
                    value = line.fill(template)
                else:
                    value = tuple(each.fill(text) for each in lines for text in template)
                if any(value) and required.setdefault(line.fill(name), value) != value:
                    raise NotCovered(f"its lines differ in the required field `{name}`")
    return dict(found)
