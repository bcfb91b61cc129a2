"""The executor: the one path that a click, a key or any other action takes to the guest.

     1. validate          `ActionExecutor.execute`
     2. find its target   `ActionExecutor._run_pass`, from here on
     3. observe
     4. gate              `policy.Gate.judge` allows, denies or asks, by the task's policy
     5. approval          `Approver.approve_action` asks a person
     6. ledger            `writes.WriteGuard.check_input` stops a duplicate write
     7. log the intent
     8. send
     9. settle
    10. log the result

The path is the same whoever chose the action: a model, a script or a program. Input from an
operator who has taken over skips the gate and the log, but not the ledger.
"""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from deskfleet.actions import (
    Action,
    ButtonUp,
    Click,
    CursorPosition,
    Fill,
    Input,
    Move,
    PageInput,
    PageRead,
    Screenshot,
    SwitchTab,
    Upload,
    Wait,
    Zoom,
    locator_of,
)
from deskfleet.agent._approver import NO_APPROVAL_DURING_TAKEOVER, Approver
from deskfleet.agent._changes import ChangeTracker, with_change
from deskfleet.agent._choosing import PendingChoice, repeats_choice
from deskfleet.agent._context import AttemptContext
from deskfleet.agent._file_chooser import TypedFileNames, aim_upload
from deskfleet.agent._input import InputSender, Missed
from deskfleet.agent._observer import ScreenIdentity, ScreenObserver
from deskfleet.agent._passes import Pass, after_pieces, piece_by_piece, scroll_first
from deskfleet.agent._targeting import (
    AimedAction,
    is_active_tab,
    read_context,
    read_context_or_unknown,
    resolve_point,
    resolve_ref,
    validate,
)
from deskfleet.agent._tracer import regroup_for_trace, split_for_trace
from deskfleet.agent._waiting import wait_for_element
from deskfleet.evidence import Recorder
from deskfleet.evidence.events import ABSENT, DispatchEvent, ResultEvent, StepStatus
from deskfleet.live.takeover_lock import Preempted, TakeoverLock
from deskfleet.policy import Gate, Verdict
from deskfleet.providers import ActionResult, InvalidRequest, TurnInput
from deskfleet.sandbox.desktop import ActionFailed, DesktopClient
from deskfleet.screen import ScreenContext, looks_same
from deskfleet.secrets import Vault
from deskfleet.util.aio import first_of
from deskfleet.writes import Allowed, Blocked, WriteGuard


class ActionExecutor:
    """Validates, gates, records and runs the actions of one run, one at a time."""

    def __init__(
        self,
        attempt: AttemptContext,
        *,
        desktop: DesktopClient,
        observer: ScreenObserver,
        approver: Approver,
        guard: WriteGuard,
        vault: Vault,
        recorder: Recorder,
        takeover_lock: TakeoverLock,
    ) -> None:
        self._attempt = attempt
        self._task = attempt.task
        self._progress = attempt.progress
        self._desktop = desktop
        self._observer = observer
        self._approver = approver
        self._guard = guard
        self._vault = vault
        self._recorder = recorder
        self._takeover_lock = takeover_lock
        self._gate = Gate(attempt.task.policy)
        self._always_denied = self._gate.always_denied()
        self._sender = InputSender(desktop, self._gate, vault)
        self._tracer = attempt.tracer
        self._file_names = TypedFileNames()
        self._expected_screen: ScreenIdentity | None = None
        """The screen that the next input was chosen for. On any other it is not sent."""
        self._turn_sent_input = False
        self._changes = ChangeTracker(desktop, vault)
        self._last_run: AimedAction | None = None
        """The current action's latest input or wait."""
        self._last_choice: str | None = None
        """The label of the option that the last action chose."""

    async def observe_for_turn(self) -> TurnInput:
        """Observes the screen for the model's next turn, and ties that turn's input to it."""
        turn_input = await self._observer.turn_input()
        self._expected_screen = ScreenIdentity.of(turn_input.observation.context)
        self._turn_sent_input = False
        await self._changes.start_from(turn_input.observation)
        return turn_input

    async def wait_for_element(self, request: Action | InvalidRequest) -> ActionResult | None:
        """Waits as long as the request's own `wait` allows. Returns its failure, if that is all.

        It comes before `execute`, so that a pause or a takeover meanwhile still stops the action.
        """
        if getattr(request, "wait", None) is None:
            return None
        action = self._validate(request)
        if isinstance(action, InvalidRequest) or action.action in self._always_denied:
            return None
        seconds, locator = getattr(action, "wait", None), locator_of(action)
        if seconds is None or locator is None:
            return None
        await self._attempt.set_activity(action.action)
        self._observer.invalidate()
        try:
            if await wait_for_element(self._desktop, action, locator, seconds, self._takeover_lock):
                # It was chosen for the screen on which its element would appear.
                self._expected_screen = ScreenIdentity.of((await self._observer.observe()).context)
        except Preempted:
            return self.drop_for_takeover()
        except ActionFailed as error:
            self._log_result("failed")
            failure = replace(self._failure(error), timed_out=True)
            return with_change(failure, await self._changes.after_failure(), action)
        return None

    async def execute(self, request: Action | InvalidRequest) -> ActionResult:
        """Runs one request of a turn. Its refusal or failure is a status of the result."""
        self._observer.invalidate()

        # 1. Validate. Names that are typed into a file chooser are an upload once Enter follows.
        if (meant := self._file_names.interpret(request, self._observer.prompt)) is None:
            self._log_result("ok")
            return ActionResult("ok")
        action = self._validate(meant)
        if isinstance(action, InvalidRequest):
            self._log_result("invalid")
            return ActionResult("failed", f"Invalid action: {action.problem}")

        self._last_run = None
        result = await self._skip_if_chosen(action) or await self._run_passes(action)
        if result.status == "ok" and self._last_run:
            change = await self._changes.after(self._last_run, await self._observer.observe())
            result = with_change(result, change, action)
        if self._tracer:
            self._tracer.note_change(result.change)
        if self._task.interface == "browser" and result.status == "ok" and result.browser is None:
            return replace(result, browser=await self._observer.browser_state())
        return result

    async def _run_passes(self, action: Action) -> ActionResult:
        """Runs passes until all are done, or one is not `ok`."""
        passes, result = deque([Pass(action)]), ActionResult("ok")
        while passes:
            current = passes.popleft()
            try:
                outcome = await self._run_pass(current)
            except Preempted:
                return after_pieces(current, self.drop_for_takeover())
            except ActionFailed as error:
                self._log_result("failed")
                change = await self._changes.after_failure()
                outcome = with_change(self._failure(error), change, action)
            if isinstance(outcome, list):
                passes.extendleft(reversed(outcome))
            elif outcome.status == "ok":
                result = outcome
            else:
                if any(each.choice for each in (current, *passes)):
                    await self._sender.withdraw_choice()
                    self._observer.invalidate()
                return after_pieces(current, outcome)
        return result

    async def _run_pass(self, current: Pass) -> ActionResult | list[Pass]:
        """Takes an action along the path. Returns its result, or the passes to run in its place.

        Raises Preempted if an operator claims the desktop before the input is sent, and
        ActionFailed if the guest cannot do what is asked.
        """
        action = current.action
        self._takeover_lock.raise_if_claimed()

        # 2. Find its target. An action that is always denied is refused whatever its target.
        if isinstance(action, SwitchTab) and await is_active_tab(self._desktop, action.tab):
            self._log_result("ok")
            return ActionResult("ok")
        needs_click = False
        if isinstance(action, Upload) and action.action not in self._always_denied:
            action, needs_click = await aim_upload(self._desktop, action, clicked=current.clicked)
            current = replace(current, action=action)
        if locator_of(action) and action.action not in self._always_denied:
            await self._attempt.set_activity(action.action)
            current = replace(current, action=await resolve_ref(self._desktop, action))
            if (aimed := await resolve_point(self._desktop, current.action)) is None:
                return scroll_first(current)
            action = aimed
        if self._tracer and not current.choice:
            await self._tracer.begin(action)
        self._takeover_lock.raise_if_claimed()

        # 3. Observe what it would act on.
        context = await self._observe_target(action)
        if isinstance(action, Input | PageInput) and (change := self._screen_change(context)):
            self._log_result("stale", changed=change)
            message = f"Not run: the {change} has changed since you looked."
            return ActionResult("failed", current.purpose + message)

        # 4. Gate: judge it by the policy.
        verdict = self._gate.judge(action, context)
        if len(pieces := self._split_if_needed(action, context, verdict)) > 1:
            return piece_by_piece(pieces)
        if needs_click and verdict.decision != "deny":
            click = Pass(Click(element=locator_of(action)), purpose="It has to be clicked first. ")
            return [click, replace(current, clicked=True, already_sent="Its element was clicked. ")]
        self._log_verdict(action, context, verdict)
        if verdict.decision == "deny":
            self._progress.note_refusal(f"{action.action} refused by {verdict.rule}", action=True)
            return self._refuse(current, _denial_message(verdict))

        # 5. Approval: ask a person, if the policy says so.
        asks = verdict.rule if verdict.decision == "ask" else None
        if asks and not self._is_approved(current, action, context, asks):
            decision = await self._approver.approve_action(action, context, verdict)
            if decision.status != "approved":
                return self._refuse(current, decision.message)

        if not isinstance(action, Input | PageInput):  # it only looks or waits: nothing to send
            result = await self._read_or_wait(action, context)
            self._last_run = AimedAction(action, context) if isinstance(action, Wait) else None
            if self._tracer and result.status == "ok":
                await self._tracer.end()
            self._log_result(result.status)
            return result

        # 6. Ledger: record a declared write, or stop a duplicate.
        await self._attempt.mark_input_sent()
        self._takeover_lock.raise_if_claimed()
        target = AimedAction(action, context)
        judged = current.choice.as_fill(target) if current.choice else target
        write = self._declared_write(judged, current.missed)
        if write and (miss := await self._precheck(action)):
            return self._after_miss(current, judged, miss)
        if not self._is_in_ledger(current.choice, target):
            ledger = await self._check_ledger(target, write or judged)
            if isinstance(ledger, Blocked):
                return self._refuse(current, f"Refused: {ledger.reason}.")

        # 7. Log the intent. It is signed and on the disk before any input leaves.
        prepared = await self._sender.prepare(action, context)
        await self._recorder.record_checkpoint(DispatchEvent(step=self._progress.steps))

        # 8. Send.
        report = await self._sender.send(action, prepared, context)
        if isinstance(report, Missed):
            return self._after_miss(current, judged, report, in_ledger=write is not None)
        self._last_run = target
        may_choose = isinstance(action, Fill) and isinstance(action.value, str)
        if may_choose and (option := await self._desktop.pages.offered_option()):
            self._log_result("ok")
            choice = PendingChoice(target, option, asks, in_ledger=write is not None)
            return [Pass(choice.click, purpose="Its option was not clicked. ", choice=choice)]
        if current.choice:
            self._observer.invalidate()
            report = await self._sender.confirm_choice()
            self._last_run, self._last_choice = current.choice.fill, current.choice.option.label

        # 9. Settle. The next action is judged on a screen that has come to rest.
        self._expected_screen = ScreenIdentity.of((await self._observer.observe()).context)
        self._turn_sent_input = True
        if self._tracer:
            await self._tracer.end()

        # 10. Log the result.
        self._log_result("ok")
        return ActionResult("ok", text=report)

    # Details of the stages

    def _validate(self, request: Action | InvalidRequest) -> Action | InvalidRequest:
        by_routine = bool(self._attempt.replay and self._attempt.replay.is_playing)
        return validate(request, self._task, self._always_denied, by_routine=by_routine)

    async def _observe_target(self, action: Action) -> ScreenContext:
        self._observer.invalidate()
        if isinstance(action, PageRead):
            await self._observer.observe()  # so that the page is at rest when judged and read
        read = read_context_or_unknown if action.action in self._always_denied else read_context
        context, _ = await asyncio.gather(
            read(self._desktop, action), self._attempt.set_activity(action.action)
        )
        return context

    def _screen_change(self, context: ScreenContext) -> str | None:
        """The name of what has changed since the action was chosen, if anything has."""
        if self._expected_screen is None:
            return "screen"
        return self._expected_screen.first_difference(ScreenIdentity.of(context))

    def _split_if_needed(
        self, action: Action, context: ScreenContext, verdict: Verdict
    ) -> list[Action]:
        """Cuts input where the focus may move, if a rule, secret or trace depends on that."""
        has_secret = verdict.decision != "deny" and self._vault.must_split(action, context)
        if verdict.uncertain or has_secret:
            return self._gate.split(action, context)
        judges_text = verdict.decision != "allow" or any(r.text for r in self._task.policy.rules)
        return split_for_trace(action) if self._tracer and not judges_text else [action]

    def _is_approved(
        self, current: Pass, action: Action, context: ScreenContext, rule: str
    ) -> bool:
        """A press is approved as a whole click, and a fill with the click on its option."""
        if current.choice:
            return current.choice.approved_under == rule
        return isinstance(action, ButtonUp) and context.pointer == self._sender.pressed_at

    def _is_in_ledger(self, choice: PendingChoice | None, click: AimedAction) -> bool:
        """Whether an option's click only completes the one write that its fill has begun."""
        if not (choice and choice.in_ledger):
            return False
        return self._guard.is_write(*choice.as_fill(click, with_field=True))

    async def _skip_if_chosen(self, action: Action) -> ActionResult | None:
        """A click on the option that the last fill has chosen is done, if its list has closed."""
        label, self._last_choice = self._last_choice, None
        if not (element := repeats_choice(action, label)):
            return None
        try:
            first = element.model_copy(update={"nth": 1})  # several matches are not none
            await self._desktop.reader.resolve_locator(first, timeout=0)
        except ActionFailed:
            self._log_result("ok")
            return ActionResult("ok", text="The fill has already chosen that option.")
        return None

    async def _read_or_wait(
        self, action: Screenshot | Zoom | CursorPosition | Wait | PageRead, context: ScreenContext
    ) -> ActionResult:
        match action:
            case Screenshot():
                return ActionResult("ok", frame=(await self._observer.observe()).frame)
            case Zoom():
                frame = (await self._observer.observe()).frame
                return ActionResult(
                    "ok", frame=await asyncio.to_thread(frame.cropped, action.region)
                )
            case CursorPosition():
                return ActionResult("ok", pointer=context.pointer)
            case Wait():
                await first_of(asyncio.sleep(action.seconds), self._takeover_lock.wait_claimed())
                self._takeover_lock.raise_if_claimed()
                if self._turn_sent_input:  # so a change of screen is that input's own doing
                    observation = await self._observer.observe()
                    self._expected_screen = ScreenIdentity.of(observation.context)
                return ActionResult("ok")
            case _:
                return await self._observer.read_page(action)

    def _declared_write(
        self, target: AimedAction, missed: AimedAction | None
    ) -> AimedAction | None:
        """The target by which an input is a declared write, if it is one.

        The first try counts too: a control that renames itself on hover is still the same write.
        """
        targets = (target, missed) if missed else (target,)
        return next((each for each in targets if self._guard.is_write(*each)), None)

    async def _precheck(self, action: Input | PageInput) -> Missed | None:
        """Tries a write short of the press or the change.

        Once the write is in the ledger, a miss could not be made good.
        """
        if isinstance(action, Click) and locator_of(action):  # hovering is input too
            await self._recorder.record_checkpoint(DispatchEvent(step=self._progress.steps))
        if miss := await self._sender.precheck(action):
            return miss
        self._takeover_lock.raise_if_claimed()
        return None

    async def _check_ledger(
        self, target: AimedAction, write: AimedAction | None = None
    ) -> Allowed | Blocked:
        """After Allowed the input must be sent, since the ledger may hold its intent."""
        approve = partial(self._approver.approve_write_input, *target)
        return await self._guard.check_input(*(write or target), approve)

    def _after_miss(
        self, current: Pass, target: AimedAction, miss: Missed, *, in_ledger: bool = False
    ) -> ActionResult | list[Pass]:
        """A click or hover whose element has moved pressed nothing, so it gets one more try."""
        if in_ledger or current.missed or not isinstance(current.action, Click | Move):
            self._log_result("failed")
            return self._failure(miss.error)
        self._log_result("stale", changed="element")
        return [Pass(current.action, missed=target, choice=current.choice)]

    def _refuse(self, current: Pass, message: str) -> ActionResult:
        self._log_result("refused")
        return ActionResult("refused", current.purpose + message)

    def _failure(self, error: ActionFailed) -> ActionResult:
        return ActionResult("failed", self._vault.scrub(f"The action failed: {error}"))

    def _log_verdict(self, action: Action, context: ScreenContext, verdict: Verdict) -> None:
        """Adds the role of an element that the action names, and its box if there is no point."""
        element = context.targets[0] if locator_of(action) and context.targets else None
        self._recorder.record_verdict(
            self._progress.steps,
            action,
            decision=verdict.decision,
            rule=verdict.rule,
            uncertain=verdict.uncertain,
            reason=verdict.reason,
            role=element.role if element else None,
            box=element.box if element and isinstance(action, PageInput) else None,
        )

    def _log_result(self, status: StepStatus, changed: str | None = None) -> None:
        step = self._progress.steps
        self._recorder.record(ResultEvent(step=step, status=status, changed=changed or ABSENT))

    # Interruptions: a pause, a takeover, and a turn that halts

    async def execute_after_pause(self, request: Action | InvalidRequest) -> ActionResult:
        """Runs a request only if the screen looks as it did before the pause, but for a caret.

        After a pause of any length, the same window and site are not enough to act on.
        """
        before = await self._observer.observe()
        self._observer.invalidate()
        after = await self._observer.observe()
        if await asyncio.to_thread(looks_same, before.frame, after.frame):
            return await self.execute(request)
        self._log_result("stale", changed="screen")
        return ActionResult("failed", "Not run: you were paused, and the screen has changed since.")

    def drop_for_takeover(self) -> ActionResult:
        """Logs and returns the result of an action that a takeover has kept from running."""
        self._log_result("stale", changed="driver")
        return ActionResult("failed", "Not done: a person took over the desktop.")

    async def release_button(self) -> bool:
        """Releases a mouse button that a halted turn has left down. True if there was one.

        It goes up where it went down, since the gate allowed a click there and nowhere else.
        """
        if (point := self._sender.pressed_at) is None:
            return False
        intent = DispatchEvent(step=self._progress.steps, release_at=point)
        await self._recorder.record_checkpoint(intent)
        await self._sender.release_at(point)
        self._log_result("released")
        self._observer.invalidate()
        return True

    async def send_operator_input(self, inputs: Sequence[Input]) -> ActionResult:
        """Sends the input of an operator who has taken over, up to the first that cannot go."""
        if self._tracer and self._tracer.follows_person:
            inputs = regroup_for_trace(inputs)
        await self._desktop.pages.intercept_choosers(enabled=False)  # a person needs the dialog
        for action in inputs:
            if self._tracer:
                await self._tracer.before_operator_input(action)
            context = await read_context(self._desktop, action)
            try:
                ledger = await self._check_ledger(AimedAction(action, context))
            except Preempted:
                return ActionResult("refused", f"Refused: {NO_APPROVAL_DURING_TAKEOVER}.")
            if isinstance(ledger, Blocked):
                return ActionResult("refused", f"Refused: {ledger.reason}.")
            try:
                await self._sender.send_ungated(action, context)
            except ActionFailed as error:
                return self._failure(error)
        return ActionResult("ok")

    async def end_takeover(self) -> None:
        """Releases every key and button that the operator held, and lets the screen settle."""
        await self._sender.release_all()
        await self._desktop.pages.intercept_choosers(enabled=True)
        self._changes.forget()
        self._observer.invalidate()
        await self._desktop.settle()
        await self._observer.wait_for_writes()
        if self._tracer and self._tracer.follows_person:
            await self._tracer.end()


def _denial_message(verdict: Verdict) -> str:
    uncertain = ", which needs to know more than the screen tells" if verdict.uncertain else ""
    reason = f": {verdict.reason.rstrip('. ')}" if verdict.reason else ""
    return f"Refused by {verdict.rule}{uncertain}{reason}. Do not work around this."
