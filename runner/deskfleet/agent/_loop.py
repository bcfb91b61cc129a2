"""The agent loop: ask the model for a turn, execute its actions, and show it the results."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from deskfleet.actions import Action, Read
from deskfleet.agent._answer import BadAnswer, PersonNeeded, end_without_answer, parse_answer
from deskfleet.agent._approver import Approver
from deskfleet.agent._context import AttemptContext
from deskfleet.agent._executor import ActionExecutor
from deskfleet.agent._limits import StallDetector
from deskfleet.agent._observer import ScreenObserver
from deskfleet.agent._result import AbortRun, AttemptResult, Finished
from deskfleet.agent._takeover import Takeover
from deskfleet.manifest import Task
from deskfleet.providers import ActionResult, Conversation, InvalidRequest, Turn, TurnInput

_MAX_IDLE_TURNS = 8
"""Turns with no action, beyond one for each step. They cost tokens, and no step limit ends them."""
_MAX_CORRECTIONS = 2
"""How often the model is asked again for an answer that fits the task's schema."""
_MAX_REMINDERS = 3
"""For empty replies in a row. Each is an idle turn too."""

_UNSETTLED_NOTE = "The screen was still changing, or the page still loading, when it was captured."
_RELEASED_NOTE = "The mouse button was still down, so it was released where it had been pressed."
_HANDED_BACK_NOTE = (
    "A person took over the desktop and has handed it back. Anything may have changed, and they "
    "may have done part of the task. Look at the screen afresh before you act or answer."
)
_GO_ON_NOTE = "A person has seen your call and says to go on. Look at the screen afresh first."
_EMPTY_REPLY_NOTE = (
    "Your reply was empty. If the task is not finished, go on with it, without repeating what is "
    "already done. If it is finished, give your final answer."
)


def max_model_requests(task: Task) -> int:
    """How many requests a run can make before its step limit ends it."""
    return 2 * task.limits.steps + _MAX_IDLE_TURNS + _MAX_CORRECTIONS + 1


class AgentLoop:
    """Runs the turns of one conversation, until it finishes or reaches a limit.

    The model is any `Conversation`: a vendor's model, a script, a program, or a wrapper that hands
    over from one to another. `take_notes` collects messages for it from the proxy and the ledger.
    """

    def __init__(
        self,
        attempt: AttemptContext,
        *,
        model: Conversation,
        executor: ActionExecutor,
        observer: ScreenObserver,
        approver: Approver,
        takeover: Takeover,
        take_notes: Callable[[], list[str]],
        wait_while_paused: Callable[[], Awaitable[bool]],
    ) -> None:
        self._task = attempt.task
        self._progress = attempt.progress
        self._dry_run = attempt.batch.dry_run
        self._model = model
        self._executor = executor
        self._observer = observer
        self._approver = approver
        self._takeover = takeover
        self._take_notes = take_notes
        self._wait_while_paused = wait_while_paused
        self._stalls = StallDetector()
        self._notes: list[str] = []
        self._idle_turns = self._corrections = self._reminders = 0

    async def run(self) -> Finished | AttemptResult:
        turn_input = await self._next_input([], Turn("act"))
        while True:
            turn = await self._takeover.allow_during(self._model.next(turn_input))
            if outcome := await self._outcome_of(turn):
                return outcome
            await self._approve_safety_checks(turn)
            results = await self._execute_all(turn.requests)
            turn_input = await self._next_input(results, turn)
            await self._check_progress(turn, turn_input)

    async def _outcome_of(self, turn: Turn) -> Finished | AttemptResult | None:
        """How this turn ends the loop, or None if the loop goes on."""
        self._reminders = self._reminders + 1 if turn.stop == "empty" else 0
        match turn.stop:
            case "empty" if self._reminders > _MAX_REMINDERS:
                return end_without_answer(self._task, dry_run=self._dry_run)
            case "done" if self._takeover.model_unaware:
                return None  # the answer is from before a take-over
            case "done":
                return await self._accept_answer(turn.text)
            case "refused":
                self._progress.note_refusal("the model refused")
                return AttemptResult("failed", "model_refused", "the model refused", turn.text)
            case "out_of_tokens":
                reason = "the model ran out of tokens"
                return AttemptResult("limit", "out_of_budget", reason, turn.text)
            case "stuck":
                reason = "the script could not go on"
                return AttemptResult("failed", "script_stuck", reason, turn.text)
            case "broken":
                reason = "the model's reply cannot be used"
                return AttemptResult("error", "bad_reply", reason, turn.text)
            case _ if not turn.requests:
                if turn.stop == "empty":
                    self._notes.append(_EMPTY_REPLY_NOTE)
                self._idle_turns += 1
                if self._idle_turns > _MAX_IDLE_TURNS + self._progress.steps:
                    reason = "the model keeps pausing without acting"
                    return AttemptResult("error", "bad_reply", reason)
        return None

    async def _accept_answer(self, text: str) -> Finished | AttemptResult | None:
        """None if the model is to go on: to correct its answer, or because a person has come."""
        try:
            answer = parse_answer(text, self._task)
        except BadAnswer as problem:
            self._corrections += 1
            if self._corrections > _MAX_CORRECTIONS:
                reason = "the answer does not fit its schema"
                return AttemptResult("failed", "bad_answer", reason, str(problem))
            self._notes.append(f"Your answer was not accepted: {problem}. Give it again.")
            return None
        if not isinstance(answer, PersonNeeded):
            return answer
        response = await self._approver.call_person(answer.reason or "none was given")
        if response == "approved":
            self._notes.append(_GO_ON_NOTE)
            self._observer.invalidate()
        return answer.unanswered() if response == "not_approved" else None

    async def _approve_safety_checks(self, turn: Turn) -> None:
        """Asks again after a takeover: the vendor needs an answer even for a dropped turn."""
        checks, requests = turn.safety_checks, turn.requests
        while checks and await self._approver.approve_safety_checks(checks, requests) != "approved":
            await self._takeover.yield_to_operator()

    async def _execute_all(self, requests: Sequence[Action | InvalidRequest]) -> list[ActionResult]:
        """Halts at the first request that fails or is refused, and marks the rest as skipped."""
        results: list[ActionResult] = []
        for request in requests:
            self._count_step()
            results.append(result := await self._execute(request))
            if isinstance(request, Read):
                self._progress.reads.record(request, result)
            if result.is_error:
                if await self._executor.release_button():
                    self._notes.append(_RELEASED_NOTE)
                break
        return results + [ActionResult("skipped")] * (len(requests) - len(results))

    def _count_step(self) -> None:
        """A refused, invalid or dropped request is a step too, so no model goes on for ever."""
        limit = self._task.limits.steps
        if self._progress.steps >= limit:
            raise AbortRun("limit", "out_of_steps", f"out of steps (limits.steps is {limit})")
        self._progress.steps += 1

    async def _execute(self, request: Action | InvalidRequest) -> ActionResult:
        """A pause comes before the gate, so that nothing is judged on a screen from before it."""
        if missing := await self._executor.wait_for_element(request):
            return missing
        was_paused = await self._wait_while_paused()
        if self._takeover.model_unaware:
            return self._executor.drop_for_takeover()
        if was_paused:
            return await self._executor.execute_after_pause(request)
        return await self._executor.execute(request)

    async def _next_input(self, results: Sequence[ActionResult], turn: Turn) -> TurnInput:
        """The screen, the results of the last turn, and the notes that have gathered since."""
        await self._takeover.yield_to_operator()
        turn_input = await self._executor.observe_for_turn()
        while await self._takeover.yield_to_operator():  # one came while the screen settled
            turn_input = await self._executor.observe_for_turn()
        turn_input = replace(turn_input, was_taken_over=self._takeover.model_unaware)
        # A paused turn is resumed as it stands, so the rest of it is from before the takeover too.
        if self._takeover.model_unaware and turn.stop != "pause":
            self._takeover.model_unaware = False
            self._notes.append(_HANDED_BACK_NOTE)
            results = [replace(result, frame=None) for result in results]
        notes, self._notes = [*self._notes, *self._take_notes(), *turn_input.notes], []
        if not turn_input.observation.settled:
            notes.append(_UNSETTLED_NOTE)
        approved = bool(turn.safety_checks)
        return replace(turn_input, results=results, notes=notes, checks_approved=approved)

    async def _check_progress(self, turn: Turn, next_input: TurnInput) -> None:
        """Ends a run that is refused too often, or that repeats itself to no effect."""
        limits = self._task.limits
        if self._progress.refused_actions >= limits.refusals:
            reason = f"refused too often (limits.refusals is {limits.refusals})"
            raise AbortRun("limit", "refused_too_often", reason)
        frame = next_input.observation.frame
        if (
            await asyncio.to_thread(self._stalls.count_repeats, turn.requests, frame)
            >= limits.repeats
        ):
            why = f"repeating itself with no change on screen (limits.repeats is {limits.repeats})"
            raise AbortRun("limit", "no_progress", why)
