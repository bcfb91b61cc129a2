"""Tries a routine against a run that it was not learnt from."""

from collections.abc import Sequence

from deskfleet.actions import Fill, Locator
from deskfleet.manifest import Task
from deskfleet.routines._plan import plan_replay
from deskfleet.routines._routine import read_routine
from deskfleet.routines._trace import Trace
from deskfleet.routines._values import NotCovered
from deskfleet.routines.learning._requests import has_required
from deskfleet.routines.learning._steps import TakenStep


def would_reproduce(text: str, task: Task, trace: Trace, steps: Sequence[TakenStep]) -> bool:
    """Whether a replay of the run's row would have entered and sent what the run did."""
    assert task.routine
    its_task = task.model_copy(
        update={"routine": task.routine.model_copy(update={"row": trace.row})}
    )
    try:
        plan = plan_replay(read_routine(task.routine.file, text), its_task, [trace.row])
    except NotCovered:
        return False
    planned = [(s.action, s.optional) for s in plan.steps if isinstance(s.action, Fill)]
    fills = [step for step in steps if step.kind == "fill"]
    required = {
        text.casefold()
        for fields in plan.require.values()
        for value in fields.values()
        for text in ([value] if isinstance(value, str) else value)
    }

    def is_same(fill: Fill, step: TakenStep) -> bool:
        """A required value may be in another field: a replay would then be stopped."""
        names = {_name(each) for each in (step.element.locators if step.element else ())}
        value = str(fill.value).casefold()
        return value in _values(step) and (value in required or _name(fill.element) in names)

    needed = (fill for fill, is_optional in planned if not is_optional and fill.value is not False)
    if not all(any(is_same(fill, step) for step in fills) for fill in needed):
        return False
    sent = "\n".join(value for fields in trace.requests.values() for _, value in fields).casefold()
    extra = (step for step in fills if not any(is_same(fill, step) for fill, _ in planned))
    has_sent_more = any(value and value in sent for step in extra for value in _values(step))
    return not has_sent_more and has_required(trace.requests, plan.require)


def _name(locator: Locator) -> str:
    return (locator.label or locator.name or locator.column or "").casefold()


def _values(step: TakenStep) -> set[str]:
    return {str(value).casefold() for value in step.values}
