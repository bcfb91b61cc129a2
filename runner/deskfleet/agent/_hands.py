"""The only path to the guest's input.

A model's request is gated, recorded, executed and looked at. The input of a person who has taken
over is neither gated nor recorded, and passes the same ledger.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict
from typing import cast

from deskfleet.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    CursorPosition,
    Input,
    InvalidAction,
    Move,
    Point,
    Screenshot,
    Wait,
    Zoom,
    check_on_screen,
)
from deskfleet.agent._approval import Approver
from deskfleet.agent._customs import NOT_WHILE_TAKEN_OVER, Customs
from deskfleet.agent._job import Job
from deskfleet.agent._race import first_of
from deskfleet.agent._scene import Scene
from deskfleet.agent._seat import Overtaken, Seat
from deskfleet.evidence import Recorder
from deskfleet.policy import Gate, Verdict, aims_at_pointer, points_touched
from deskfleet.providers import Invalid, Outcome
from deskfleet.sandbox.desktop import ActionFailed, Desktop
from deskfleet.screen import Context, Observation, looks_same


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
        self._seat = seat
        self._job = job
        self._desktop = desktop
        self._recorder = recorder
        self._approver = approver
        self._customs = customs
        self._gate = Gate(job.task.policy)
        self._scene: Scene | None = None
        self._acted = False
        self._fresh: Observation | None = None
        self._pressed_at: Point | None = None

    @property
    def _step(self) -> int:
        return self._job.progress.steps

    async def look(self) -> Observation:
        """The screen since the last request was dealt with."""
        if self._fresh is None:
            self._fresh = await self._desktop.observe()
            if await self.wait_for_writes():
                self._fresh = await self._desktop.observe()
            await self._recorder.observation(self._step, self._fresh)
        return self._fresh

    def forget_screen(self) -> None:
        self._fresh = None

    async def wait_for_writes(self) -> bool:
        """Nothing goes on while a write is held or in flight. True if there was one."""
        idle = asyncio.ensure_future(self._customs.guard.idle())
        await asyncio.sleep(0)
        busy = not idle.done()
        await idle
        return busy

    async def show_model(self) -> Observation:
        """The same, for the model to choose its next turn on. That turn is tied to it."""
        seen = await self.look()
        self._scene, self._acted = Scene.of(seen.context), False
        return seen

    async def outdated(self) -> Outcome | None:
        """After a pause of any length, the same window and site are not enough to act on."""
        before, self._fresh = await self.look(), None
        if await asyncio.to_thread(looks_same, before.frame, (await self.look()).frame):
            return None
        self._recorder.note("result", step=self._step, status="stale", changed="screen")
        return Outcome("failed", "Not run: you were paused, and the screen has changed since.")

    async def take(self, request: Action | Invalid) -> Outcome:
        self._fresh = None
        try:
            if isinstance(request, Invalid):
                raise InvalidAction(request.problem)
            check_on_screen(request, self._job.task.screen)
        except InvalidAction as error:
            self._recorder.note("result", step=self._step, status="invalid")
            return Outcome("failed", f"Invalid action: {error}")
        return await self._gated(request)

    def overtaken(self) -> Outcome:
        self._recorder.note("result", step=self._step, status="stale", changed="driver")
        return Outcome("failed", "Not done: a person took over the desktop.")

    async def take_from_person(self, inputs: Sequence[Input]) -> str | None:
        """Why one did not go, if so. Those after it are dropped."""
        for action in inputs:
            context = await self._context(action)
            try:
                if objection := await self._customs.before_input(action, context):
                    return objection
            except Overtaken:
                return f"Refused: {NOT_WHILE_TAKEN_OVER}."
            if failure := await self._perform(action, context, action):
                return failure
        return None

    async def take_back(self) -> None:
        """Let go of all that a person held, and let what they set going come to rest."""
        await self._release()
        await self._desktop.settle()
        await self.wait_for_writes()

    async def _gated(self, action: Action) -> Outcome:
        try:
            return await self._judge_and_execute(action)
        except Overtaken:
            return self.overtaken()

    async def _judge_and_execute(self, action: Action) -> Outcome:
        self._seat.check()
        self._fresh = None
        context, _ = await asyncio.gather(self._context(action), self._job.doing(action.action))
        if isinstance(action, Input) and (change := self._change_to(context)):
            self._recorder.note("result", step=self._step, status="stale", changed=change)
            return Outcome("failed", f"Not run: the {change} has changed since you looked.")
        verdict = self._gate.judge(action, context)
        secret = verdict.then != "deny" and self._customs.vault.needs_pieces(action)
        if (verdict.blind or secret) and len(pieces := self._gate.pieces_of(action, context)) > 1:
            return await self._piece_by_piece(pieces)
        self._recorder.verdict(self._step, action, **asdict(verdict))
        objection = await self._objection(action, context, verdict)
        if not objection and isinstance(action, Input):
            self._seat.check()
            objection = await self._customs.before_input(action, context)
        if objection:
            self._recorder.note("result", step=self._step, status="refused")
            return Outcome("failed", objection)
        outcome = await self._execute(action, context)
        self._recorder.note("result", step=self._step, status=outcome.status)
        return outcome

    def _change_to(self, context: Context) -> str | None:
        return self._scene.change_to(Scene.of(context)) if self._scene else "screen"

    async def _objection(self, action: Action, context: Context, verdict: Verdict) -> str | None:
        if verdict.then == "allow":
            return None
        if verdict.then == "ask":
            if isinstance(action, ButtonUp) and context.pointer == self._pressed_at:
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
        """Free a button whose release a halt has skipped. True if one was down.

        It goes up where it went down, since the gate allowed a click there and nowhere else.
        """
        if self._pressed_at is None:
            return False
        await self._recorder.dispatch(self._step, release_at=self._pressed_at)
        await self._desktop.perform(Move(to=self._pressed_at))
        await self._release()
        self._recorder.note("result", step=self._step, status="released")
        return True

    async def _release(self) -> None:
        await self._desktop.release()
        self._gate.released()
        self._pressed_at = self._fresh = None

    async def _context(self, action: Action) -> Context:
        pointer = Point(0, 0)
        if aims_at_pointer(action):
            pointer = (await self._desktop.context()).pointer
        return await self._desktop.context(points_touched(action, pointer))

    async def _execute(self, action: Action, context: Context) -> Outcome:
        match action:
            case Screenshot():
                return Outcome("ok", frame=(await self.look()).frame)
            case Zoom():
                whole = (await self.look()).frame
                return Outcome("ok", frame=await asyncio.to_thread(whole.cropped, action.region))
            case CursorPosition():
                return Outcome("ok", pointer=context.pointer)
            case Wait():
                await first_of(asyncio.sleep(action.seconds), self._seat.wanted())
                self._seat.check()
                if self._acted:  # what it waited for is the work of the turn's own input
                    self._scene = Scene.of((await self.look()).context)
                return Outcome("ok")
            case _:
                return await self._send(action, context)

    async def _send(self, action: Input, context: Context) -> Outcome:
        with_secrets = await self._customs.vault.for_keyboard(action, context)
        await self._recorder.dispatch(self._step)
        if failure := await self._perform(action, context, cast(Input, with_secrets)):
            return Outcome("failed", failure)
        if isinstance(action, ButtonDown | ButtonUp):
            self._pressed_at = context.pointer if isinstance(action, ButtonDown) else None
        # The next action is judged on a screen that has come to rest, and tied to that one.
        self._scene, self._acted = Scene.of((await self.look()).context), True
        return Outcome("ok")

    async def _perform(self, action: Input, context: Context, as_sent: Input) -> str | None:
        """The gate hears of a person's input too, since Caps Lock or an open menu outlasts them."""
        self._gate.sent(action, context)
        try:
            await self._desktop.perform(as_sent)
        except ActionFailed as error:
            return self._customs.vault.scrub(f"The action failed: {error}")
        return None
