"""Plays a routine as a run's conversation, and hands over to the model when a page has drifted."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from deskfleet.actions import Action, Fill, Key, Wait, locator_of
from deskfleet.agent import RunProgress, calls_for_person
from deskfleet.manifest import Task
from deskfleet.providers import (
    Conversation,
    HandoverConversation,
    Turn,
    TurnInput,
    element_name,
    leaving_suggestions_to,
    provider_of,
)
from deskfleet.routines._plan import Plan, PlannedStep
from deskfleet.writes import LearntRequirements, WriteGuard

_MAX_WAITS = 2
"""How many seconds a page or a write that is late gets, after the screen has settled."""
_WAIT = Turn("act", (Wait(seconds=1),))
_OUTCOMES = {"failed": "failed", "refused": "was refused"}
_DONE = re.compile(r"\A\W*(?i:done)\b|(?<!(?i:not) )\bDONE\W*\Z")
_ASK_NOTE = (
    "A routine is doing this task, and has done it up to a step that needs your judgement. "
    "Do only this{line}: {ask} {stop}Then answer DONE, and the routine goes on. "
    "If it cannot be done, say why instead."
)


class RoutineReplay:
    """One replay: the run's `Replay`, and the first of its conversations.

    It gives one step a turn, so that each is checked against the page that the last has led to.
    """

    def __init__(self, plan: Plan, task: Task, text: str | None = None) -> None:
        self.text = text
        """That of the routine."""
        self.requirements = LearntRequirements(plan.require)
        self.is_playing = True
        self.has_drifted = False
        self.stop_reason: str | None = None
        self._task = task
        self._is_script = provider_of(task).operator_written
        self._left = list(plan.steps)
        self._last: PlannedStep | None = None
        """The step whose result comes next."""
        self._waits = 0
        self._page_warned = False
        self._asked: Conversation | None = None

    def open(self, progress: RunProgress, open_model: Callable[[], Conversation]) -> Conversation:
        self._progress, self._open_model = progress, open_model
        progress.driver = "routine"
        return HandoverConversation(self, self._take_over)

    def attach(self, guard: WriteGuard, is_unfinished: Callable[[], Awaitable[bool]]) -> None:
        self._guard, self._is_unfinished = guard, is_unfinished

    async def next(self, turn_input: TurnInput) -> Turn:
        if self._asked:
            return await self._models_turn(self._asked, turn_input)
        self.is_playing = True
        if turn_input.was_taken_over:
            return self._stop("a person took over", is_drift=False)
        if ending := self._check_last_step(turn_input):
            return ending
        while self._left:
            step = self._left[0]
            if not (problem := _wrong_page(step, turn_input)):
                return await self._play(self._left.pop(0), turn_input)
            if not step.optional:
                return self._wait_or_stop(f"step {step.number}: {problem}")
            self._left.pop(0)
        return await self._end()

    async def close(self) -> None:
        if asked := self._asked:
            self._asked = None
            await asked.close()

    def _check_last_step(self, turn_input: TurnInput) -> Turn | None:
        """The turn that ends the replay, if the last step has failed or left nothing to do."""
        step, self._last = self._last, None
        result = next(iter(turn_input.results), None)
        if self._guard.progress == "over":
            return Turn("done")
        if self._guard.progress == "failed":
            return self._stop("its write was stopped, or the site did not accept it")
        if step and step.action and result:
            self._page_warned = bool(result.change and result.change.errors)
            if result.is_error and not (step.optional and result.timed_out):
                problem = f"step {step.number}, {step.action.action}, {_OUTCOMES[result.status]}"
                detail = f"{_describe(step.action)}: {result.message}"
                return self._stop(problem, detail, is_drift=result.status != "refused")
        return None

    async def _play(self, step: PlannedStep, turn_input: TurnInput) -> Turn:
        self._waits = 0
        following = self._left[0].action if self._left else None
        if step.action is None:
            return await self._ask(step, following, turn_input)
        action, self._last = leaving_suggestions_to(step.action, following), step
        if isinstance(action, Fill) and isinstance(following, Key):
            action = action.model_copy(update={"choose": False})  # the key is for the text as it is
        if step.optional and locator_of(action) and getattr(action, "wait", 0) is None:
            action = action.model_copy(update={"wait": 0})
        return Turn("act", (action,))

    async def _ask(
        self, step: PlannedStep, following: Action | None, turn_input: TurnInput
    ) -> Turn:
        if self._is_script:
            return self._stop(f"step {step.number} needs a model", is_drift=False)
        note = _ASK_NOTE.format(
            line="" if step.line is None else f", for line {step.line + 1}",
            ask=step.ask,
            stop=f"Leave the next step to it: {_describe(following)}. " if following else "",
        )
        self._asked = asked = await asyncio.to_thread(self._open_model)
        self._progress.driver = "routine+model"
        first = replace(turn_input, results=(), notes=[note, *turn_input.notes])
        return await self._models_turn(asked, first)

    async def _models_turn(self, asked: Conversation, turn_input: TurnInput) -> Turn:
        self.is_playing = False
        turn = await asked.next(turn_input)
        if turn.stop != "done" or calls_for_person(turn.text):
            return turn
        await self.close()
        if self._has_done_all:  # the model has gone on by itself
            self._left = []
        elif not _DONE.search(turn.text):
            stuck = self._stop("the model did not do its step", turn.text, is_drift=False)
            return replace(turn, stop=stuck.stop, text=stuck.text)
        return replace(turn, stop="pause", text="")

    @property
    def _has_done_all(self) -> bool:
        """Whether the task consists of its writes, and they have been sent."""
        task = self._task
        has_more = task.verify or task.outputs or any(write.optional for write in task.writes)
        return bool(task.writes) and not has_more and self._guard.progress == "sent"

    async def _end(self) -> Turn:
        task = self._task
        if self._guard.progress == "pending":
            return self._wait_or_stop("its steps are done, but its write has not been sent")
        if await self._is_unfinished():
            return self._wait_or_stop("its steps are done, but nobody is signed in")
        if self._page_warned and not task.writes:
            return self._stop("the page warned after its last step")
        if task.answer is not None or any(check.kind == "answer" for check in task.verify):
            return self._stop("its steps are done, and only the answer is left", is_drift=False)
        return Turn("done")

    def _wait_or_stop(self, problem: str) -> Turn:
        self._waits += 1
        return _WAIT if self._waits <= _MAX_WAITS else self._stop(problem)

    def _stop(self, problem: str, detail: str = "", *, is_drift: bool = True) -> Turn:
        """Only `detail` may quote the row or the page."""
        self.has_drifted, self.stop_reason = is_drift, f"the routine stopped: {problem}"
        self._problem = f"{self.stop_reason} ({detail})" if detail else self.stop_reason
        return Turn("stuck", text=self._problem)

    def _take_over(self) -> Conversation:
        """A script can only start from its beginning, so it takes over only before any input."""
        if self._is_script and (self._progress.sent_input or not self._task.model.turns):
            return _Stuck(self._problem)
        self.is_playing = False
        self.requirements.lift()
        self._progress.driver = "script" if self._is_script else "routine+model"
        return self._open_model()


class _Stuck:
    """The conversation that follows a routine for which nothing can take over."""

    def __init__(self, problem: str) -> None:
        self._problem = problem

    async def next(self, turn_input: TurnInput) -> Turn:
        return Turn("stuck", text=self._problem)

    async def close(self) -> None:
        """It holds nothing open."""


def _wrong_page(step: PlannedStep, turn_input: TurnInput) -> str | None:
    """How the browser differs from what the step expects, if it does."""
    if (page := turn_input.observation.context.page) is None:
        return "no page is in front" if step.page or step.dialog is not None else None
    if page.dialog != step.dialog and step.action:
        return "its dialog is not open" if page.dialog is None else "another dialog is open"
    if step.page and not step.page.matches(page.url):
        return "this is not its page"
    return None


def _describe(action: Action) -> str:
    keys = "+".join(action.keys) if isinstance(action, Key) else ""
    return f"{action.action} {element_name(action) or keys}".rstrip()
