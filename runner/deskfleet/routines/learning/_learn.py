"""Chooses the traces that agree, and puts a routine together from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

from deskfleet.errors import InputError
from deskfleet.manifest import Task
from deskfleet.manifest.parse.loops import LOOP
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.providers import provider_of
from deskfleet.routines._routine import BETWEEN, read_routine
from deskfleet.routines._trace import Trace
from deskfleet.routines._values import COUNTERS, LineValues, each_line
from deskfleet.routines.learning._assumptions import assumptions
from deskfleet.routines.learning._constants import Constants
from deskfleet.routines.learning._dead_ends import without_dead_ends
from deskfleet.routines.learning._lines import Parts, RunSteps, find_loop
from deskfleet.routines.learning._merging import Merger, StepData
from deskfleet.routines.learning._origins import Origins, infer_types, references
from deskfleet.routines.learning._reproduction import would_reproduce
from deskfleet.routines.learning._requests import is_ordinary, required_fields
from deskfleet.routines.learning._steps import TakenStep, taken_steps
from deskfleet.routines.learning._text import routine_text

_MAX_LEFT_OUT = 2
_MAX_CHOICES = 16


class NotLearnt(Exception):
    """These traces give no routine. The message says why, and names no value of a row."""


@dataclass(frozen=True)
class Learnt:
    """A routine, and what it was learnt from."""

    text: str
    traces: tuple[int, ...]
    """The indexes of those that it was learnt from."""
    steps: int
    asks: int
    """How many of its steps are left to the model."""
    cautions: tuple[str, ...]
    """What it takes for granted, for a person to check."""


def learn(task: Task, traces: Sequence[Trace], *, from_one: bool = False) -> Learnt:
    """The routine that leaves the least to the model. Raises NotLearnt.

    A run that went its own way is left out only if the routine would have saved just what it did.
    `from_one` takes a single trace's columns at their word, for a draft.
    """
    fewest, taken = 1 if from_one else 2, [_steps_of(trace, task) for trace in traces]
    best: Learnt | None = None
    failure = NotLearnt("it takes two verified rows")
    for chosen in islice(_choices(traces, fewest), _MAX_CHOICES):
        try:
            learnt = _learn_from(task, traces, taken, chosen)
        except NotLearnt as error:
            failure = error
            continue
        others = (n for n in range(len(traces)) if n not in chosen)
        if (best is None or learnt.asks < best.asks) and all(
            would_reproduce(learnt.text, task, traces[n], taken[n]) for n in others
        ):
            best = learnt
        if best and not best.asks:
            break
    single = tuple(n for n, trace in enumerate(traces) if len(trace.row.lines) == 1)
    if best is None and fewest <= len(single) < len(traces):  # it then covers only such rows
        return _learn_from(task, traces, taken, single)
    if best is None:
        raise failure
    return best


def _choices(traces: Sequence[Trace], fewest: int) -> Iterator[tuple[int, ...]]:
    """The sets of traces to try, the largest first."""
    every = range(len(traces))
    for size in range(len(traces), max(fewest, len(traces) - _MAX_LEFT_OUT) - 1, -1):
        for chosen in combinations(every, size):
            kept = [traces[n].requests for n in chosen]
            if all(is_ordinary(traces[n].requests, kept) for n in every if n not in chosen):
                yield chosen


def _learn_from(
    task: Task, traces: Sequence[Trace], taken: Sequence[list[TakenStep]], chosen: tuple[int, ...]
) -> Learnt:
    assert task.routine
    columns = infer_types([(traces[n].row, _texts(traces[n], taken[n])) for n in chosen])
    runs = [_run(traces[n], taken[n], columns, task) for n in chosen]
    is_script = provider_of(task).operator_written and len(runs) > 1
    prompt = None if is_script else f"{task.routine.prompt}\n\n{task.model.system or ''}"
    merger = Merger(Constants(prompt, len(runs)), traces[chosen[0]].start_url)
    loop = find_loop(runs)
    steps, flat = _merged(merger, runs, loop)
    asks = sum("ask" in step for step in flat)
    if asks == len(flat):
        raise NotLearnt("the runs have no step in common that can be named")
    if asks and is_script:
        raise NotLearnt("a step needs judgement, which a script does not have")
    by_run = [run.lines if loop else [run.shared] for run in runs]
    require = required_fields(
        [(traces[n].requests, own) for n, own in zip(chosen, by_run, strict=True)]
    )
    lines = [line for own in by_run for line in own]
    assumed = assumptions(_used(flat), _used(require), lines, of_one_run=len(runs) == 1)
    empty = {each for each in assumed.untried if not all(line.values[each] for line in lines)}
    header = {
        "prompt": task.routine.prompt_digest,
        "columns": {n: kind.model_dump(exclude_defaults=True) for n, kind in columns.items()},
        "untried": assumed.untried,
        "agree": assumed.agree,
        "may_be_empty": sorted(merger.may_be_empty | (empty - _used(flat))),
        "require": require,
    }
    cautions = tuple(_cautions(merger.constants, assumed.ignored, asks))
    text = routine_text(header, steps, cautions)
    try:
        read_routine(task.routine.file, text)
    except InputError:  # which would quote the page
        raise NotLearnt("a page has a name that a routine cannot hold") from None
    return Learnt(text, chosen, len(flat), asks, cautions)


def _cautions(constants: Constants, ignored: Sequence[str], asks: int) -> Iterator[str]:
    if constants.assumed:
        listed = ", ".join(map(repr, dict.fromkeys(constants.assumed)))
        yield f"It always enters {listed}, as every teaching run did, though no prompt says so."
    if ignored and not asks:
        yield f"No step uses {', '.join(map(repr, ignored))}, which made no difference so far."
    if constants.has_condition and asks:
        yield "What the prompt says only under a condition is left to the model."
    elif constants.has_condition:
        yield "The prompt has a condition. Only the cases that the teaching rows met were learnt."


def _merged(
    merger: Merger, runs: Sequence[RunSteps], parts: Parts | None
) -> tuple[list[StepData], list[StepData]]:
    """The steps as the file nests them, and all in one list."""
    if parts is None:
        if any(len(run.lines) > 1 for run in runs):
            raise NotLearnt("the runs did not take the same steps for each line")
        steps = merger.steps([run.part(0, len(run.steps)) for run in runs])
        return steps, steps
    before, each_row, between, after = (
        merger.steps(each) for each in (parts.before, parts.each_row, parts.between, parts.after)
    )
    if _used(between) - _used([each_row, after]) - set(COUNTERS):
        raise NotLearnt("a value was entered between lines, and never after the last")
    loop: StepData = {LOOP: each_row, BETWEEN: between}
    return [*before, loop, *after], [*before, *each_row, *between, *after]


def _steps_of(trace: Trace, task: Task) -> list[TakenStep]:
    sent = max((each.writes_sent for each in trace.actions), default=0)
    last_write = None if task.verify or task.outputs else sent
    steps = taken_steps(trace.actions)
    return without_dead_ends(steps, last_write=last_write, sees_writes=bool(trace.requests))


def _texts(trace: Trace, steps: Sequence[TakenStep]) -> list[str]:
    entered = [value for step in steps for value in step.values if isinstance(value, str)]
    return [*entered, *(step.name for step in steps)] + [
        value for fields in trace.requests.values() for _, value in fields
    ]


def _run(
    trace: Trace, steps: Sequence[TakenStep], columns: dict[str, ColumnType], task: Task
) -> RunSteps:
    lines = [Origins(line, task.secrets) for line in each_line(trace.row, columns)]
    return RunSteps(steps, Origins(LineValues(trace.row, columns), task.secrets), lines)


def _used(data: object) -> set[str]:
    """The references in some steps. A column that only a `page` or a `when` names is not used."""
    if isinstance(data, dict):
        return _used([value for key, value in data.items() if key not in ("page", "when")])
    if isinstance(data, list):
        return {reference for each in data for reference in _used(each)}
    return set(references(data)) if isinstance(data, str) else set()
