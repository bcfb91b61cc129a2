"""The only path to the guest's input.

A model's request is gated, recorded, executed and looked at. The input of a person who has taken
over is neither gated nor recorded, and passes the same ledger.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import cast

from deskfleet.actions import (
    Action,
    ButtonUp,
    Click,
    CursorPosition,
    Fill,
    Input,
    InvalidAction,
    Locator,
    Move,
    PageInput,
    PageRead,
    Screenshot,
    ScrollTo,
    SwitchTab,
    Upload,
    Wait,
    Zoom,
    locator_of,
)
from deskfleet.agent._aim import (
    Aim,
    check_possible,
    context_if_there,
    context_of,
    identified,
    whereabouts,
    with_guest_paths,
    within_reach,
)
from deskfleet.agent._approval import Approver
from deskfleet.agent._customs import NOT_WHILE_TAKEN_OVER, Customs
from deskfleet.agent._eyes import Eyes
from deskfleet.agent._fingers import Fingers
from deskfleet.agent._job import Job
from deskfleet.agent._race import first_of
from deskfleet.agent._scene import Scene
from deskfleet.agent._seat import Overtaken, Seat
from deskfleet.evidence import Recorder
from deskfleet.policy import Gate, Verdict
from deskfleet.providers import Feedback, Invalid, Outcome
from deskfleet.sandbox.desktop import ActionFailed, Desktop, Missed
from deskfleet.screen import Context, looks_same


class _AimAgain(Exception):
    def __init__(self, aim: Aim) -> None:
        self.aim = aim


class Hands:
    def __init__(
        self,
        job: Job,
        desktop: Desktop,
        recorder: Recorder,
        approver: Approver,
        customs: Customs,
        seat: Seat,
    ) -> None:
        self.eyes = Eyes(job, desktop, recorder, customs)
        self._seat = seat
        self._job = job
        self._desktop = desktop
        self._recorder = recorder
        self._approver = approver
        self._customs = customs
        self._gate = Gate(job.task.policy)
        self._fingers = Fingers(desktop, recorder, self._gate, customs.vault)
        self._withheld = self._gate.denied_outright()
        self._scene: Scene | None = None
        self._acted = False

    @property
    def _step(self) -> int:
        return self._job.progress.steps

    async def show_model(self) -> Feedback:
        """What the model chooses its next turn on. That turn is tied to it."""
        view = await self.eyes.view()
        self._scene, self._acted = Scene.of(view.observation.context), False
        return view

    async def outdated(self) -> Outcome | None:
        """After a pause of any length, the same window and site are not enough to act on."""
        before = await self.eyes.look()
        self.eyes.forget_screen()
        if await asyncio.to_thread(looks_same, before.frame, (await self.eyes.look()).frame):
            return None
        self._recorder.note("result", step=self._step, status="stale", changed="screen")
        return Outcome("failed", "Not run: you were paused, and the screen has changed since.")

    async def take(self, request: Action | Invalid) -> Outcome:
        self.eyes.forget_screen()
        try:
            if isinstance(request, Invalid):
                raise InvalidAction(request.problem)
            check_possible(request, self._job.task)
            if isinstance(request, Upload) and request.action not in self._withheld:
                request = with_guest_paths(request, self._job.task.inputs)
        except InvalidAction as error:
            self._recorder.note("result", step=self._step, status="invalid")
            return Outcome("failed", f"Invalid action: {error}")
        outcome = await self._gated(request)
        if outcome.status == "ok" and self._job.task.interface == "browser":
            return replace(outcome, browser=outcome.browser or await self.eyes.browser())
        return outcome

    def overtaken(self) -> Outcome:
        self._recorder.note("result", step=self._step, status="stale", changed="driver")
        return Outcome("failed", "Not done: a person took over the desktop.")

    async def take_from_person(self, inputs: Sequence[Input]) -> str | None:
        """Why one did not go, if so. Those after it are dropped."""
        for action in inputs:
            context = await context_of(self._desktop, action)
            try:
                if objection := await self._customs.before_input(action, context):
                    return objection
            except Overtaken:
                return f"Refused: {NOT_WHILE_TAKEN_OVER}."
            try:
                await self._fingers.relay(action, context)
            except ActionFailed as error:
                return self._failure(error)
        return None

    async def take_back(self) -> None:
        """Let go of all that a person held, and let what they set going come to rest."""
        await self._fingers.release()
        self.eyes.forget_screen()
        await self._desktop.settle()
        await self.eyes.wait_for_writes()

    async def _gated(self, action: Action) -> Outcome:
        try:
            self._seat.check()
            return await self._aim_and_go(action)
        except Overtaken:
            return self.overtaken()
        except ActionFailed as error:
            self._recorder.note("result", step=self._step, status="failed")
            return Outcome("failed", self._failure(error))

    def _failure(self, error: ActionFailed) -> str:
        return self._customs.vault.scrub(f"The action failed: {error}")

    async def _aim_and_go(self, action: Action) -> Outcome:
        """The gate judges an action with its element found, and any scrolling that this takes."""
        if isinstance(action, SwitchTab) and await self._is_active(action.tab):
            self._recorder.note("result", step=self._step, status="ok")
            return Outcome("ok")
        if locator_of(action) is None or action.action in self._withheld:
            return await self._judge_and_execute(action)
        await self._job.doing(action.action)
        action = await identified(self._desktop, action)
        try:
            return await self._reach_and_go(action)
        except _AimAgain as miss:
            self._recorder.note("result", step=self._step, status="stale", changed="element")
            return await self._reach_and_go(action, missed=miss.aim)

    async def _reach_and_go(self, action: Action, missed: Aim | None = None) -> Outcome:
        if (aimed := await within_reach(self._desktop, action)) is None:
            scroll = ScrollTo(element=cast(Locator, locator_of(action)))
            if (scrolled := await self._judge_and_execute(scroll)).status != "ok":
                return replace(scrolled, message=f"Its element is out of view. {scrolled.message}")
            if (aimed := await within_reach(self._desktop, action)) is None:
                raise ActionFailed("scrolling does not bring its element into view")
        return await self._judge_and_execute(aimed, missed)

    async def _is_active(self, tab: str) -> bool:
        return any(t.id == tab and t.active for t in (await self._desktop.pages.state()).tabs)

    async def _judge_and_execute(self, action: Action, missed: Aim | None = None) -> Outcome:
        self._seat.check()
        self.eyes.forget_screen()
        if isinstance(action, PageRead):
            await self.eyes.look()  # the page that is judged and read has come to rest
        sense = context_if_there if action.action in self._withheld else context_of
        context, _ = await asyncio.gather(
            sense(self._desktop, action), self._job.doing(action.action)
        )
        changes = isinstance(action, Input | PageInput)
        if changes and (change := self._change_to(context)):
            self._recorder.note("result", step=self._step, status="stale", changed=change)
            return Outcome("failed", f"Not run: the {change} has changed since you looked.")
        verdict = self._gate.judge(action, context)
        secret = verdict.then != "deny" and self._customs.vault.needs_pieces(action)
        if (verdict.blind or secret) and len(pieces := self._gate.pieces_of(action, context)) > 1:
            return await self._piece_by_piece(pieces)
        self._recorder.verdict(
            self._step, action, **asdict(verdict), **whereabouts(action, context)
        )
        objection = await self._objection(action, context, verdict)
        write = self._write_among((action, context), missed) if changes else None
        may_repeat = not missed and isinstance(action, Click | Move)
        try:
            if not objection and changes:
                await self._job.before_input()
                self._seat.check()
                if write:  # once it is in the ledger, a miss could not be made good
                    await self._fingers.rehearse(self._step, action)
                    self._seat.check()
                    may_repeat = False
                objection = await self._customs.before_input(action, context, write)
            if objection:
                self._recorder.note("result", step=self._step, status="refused")
                return Outcome("failed", objection)
            outcome = await self._execute(action, context)
        except Missed:
            if may_repeat:
                raise _AimAgain((action, context)) from None
            raise
        self._recorder.note("result", step=self._step, status=outcome.status)
        return outcome

    def _write_among(self, *aims: Aim | None) -> Aim | None:
        """A control that the hover has renamed is still the write that it was."""
        return next((aim for aim in aims if aim and self._customs.guard.is_write(*aim)), None)

    def _change_to(self, context: Context) -> str | None:
        return self._scene.change_to(Scene.of(context)) if self._scene else "screen"

    async def _objection(self, action: Action, context: Context, verdict: Verdict) -> str | None:
        if verdict.then == "allow":
            return None
        if verdict.then == "ask":
            if isinstance(action, ButtonUp) and context.pointer == self._fingers.pressed_at:
                return None  # the press was judged as the whole click, and cannot be taken back
            return await self._approver.for_action(action, context, verdict)
        self._job.progress.count_refusal(f"{action.action} refused by {verdict.rule}", action=True)
        blind = ", which needs to know more than the screen tells" if verdict.blind else ""
        reason = f": {verdict.reason.rstrip('. ')}" if verdict.reason else ""
        return f"Refused by {verdict.rule}{blind}{reason}. Do not work around this."

    async def _piece_by_piece(self, pieces: list[Action]) -> Outcome:
        for done, piece in enumerate(pieces):
            outcome = await self._gated(piece)
            if outcome.status != "ok" and done:
                sent = f"The first {done} of this action's {len(pieces)} lines, fields or presses"
                return Outcome(
                    "failed", f"{sent} went through, and the rest not. {outcome.message}"
                )
            if outcome.status != "ok":
                break
        return outcome

    async def let_go(self) -> bool:
        """Free a button whose release a halt has skipped. True if one was down."""
        if was_down := await self._fingers.let_go(self._step):
            self.eyes.forget_screen()
        return was_down

    async def _execute(self, action: Action, context: Context) -> Outcome:
        match action:
            case Screenshot():
                return Outcome("ok", frame=(await self.eyes.look()).frame)
            case Zoom():
                whole = (await self.eyes.look()).frame
                return Outcome("ok", frame=await asyncio.to_thread(whole.cropped, action.region))
            case CursorPosition():
                return Outcome("ok", pointer=context.pointer)
            case Wait():
                await first_of(asyncio.sleep(action.seconds), self._seat.wanted())
                self._seat.check()
                if self._acted:  # what it waited for is the work of the turn's own input
                    self._scene = Scene.of((await self.eyes.look()).context)
                return Outcome("ok")
            case _ if isinstance(action, PageRead):
                return await self.eyes.read(action)
            case _:
                return await self._send(action, context)

    async def _send(self, action: Input | PageInput, context: Context) -> Outcome:
        if isinstance(action, Fill) and (ref := action.element.ref):
            # Asked apart, since the words in which a secret's own fill fails are withheld.
            await self._desktop.pages.confirm_last_fill(ref)
        report = await self._fingers.send(self._step, action, context)
        # The next action is judged on a screen that has come to rest, and tied to that one.
        self._scene, self._acted = Scene.of((await self.eyes.look()).context), True
        return Outcome("ok", text=report)
