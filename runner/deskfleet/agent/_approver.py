"""Asks a person to approve an action, a declared write or a vendor's safety check."""

import asyncio
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal

from deskfleet.actions import Action, ButtonDown
from deskfleet.agent._approval_screen import ApprovalScreenMonitor
from deskfleet.agent._context import AttemptContext
from deskfleet.agent._limits import RunClock
from deskfleet.agent._pause import wait_while_paused
from deskfleet.agent._result import AbortRun
from deskfleet.agent._targeting import read_context_or_unknown
from deskfleet.approvals import (
    TAKEOVER,
    ApprovalPrompt,
    ApprovalService,
    PendingApproval,
    ProposedAction,
)
from deskfleet.evidence import Recorder
from deskfleet.evidence.events import DeclinedEvent
from deskfleet.live.takeover_lock import Preempted, TakeoverLock
from deskfleet.policy import Verdict
from deskfleet.providers import InvalidRequest, SafetyCheck
from deskfleet.sandbox.desktop import DesktopClient
from deskfleet.screen import Frame, Observation, ScreenContext
from deskfleet.secrets import Vault
from deskfleet.store import Approval
from deskfleet.writes import Allowed, Blocked

NO_APPROVAL_DURING_TAKEOVER = (
    "the write needs approval, which cannot be asked for during a take-over. It was not sent, "
    "and can be submitted once the desktop is handed back"
)

_ANSWERED = ("approved", "denied")
_MAX_SAFETY_CHECK_PROMPTS = 3
"""A safety check whose approval is void is asked again, up to this many times in all."""


@dataclass(frozen=True)
class ApprovalDecision:
    """Whether an action that a person was asked about may run."""

    status: Literal["approved", "denied", "void"]
    """`void` was approved, but the screen has changed since or the approval came too late."""
    message: str = ""
    """For the model: why it may not."""


@dataclass(frozen=True)
class _Void:
    """An approval that was given and cannot be used."""

    why: str


class Approver:
    """Asks for one run's approvals, one at a time, with the run's clock stopped.

    If nobody answers in time, the run ends. If an operator takes over, the request is withdrawn.
    """

    def __init__(
        self,
        attempt: AttemptContext,
        desktop: DesktopClient,
        recorder: Recorder,
        clock: RunClock,
        vault: Vault,
        takeover_lock: TakeoverLock,
    ) -> None:
        self._attempt = attempt
        self._policy = attempt.task.policy
        self._progress = attempt.progress
        self._desktop = desktop
        self._recorder = recorder
        self._clock = clock
        self._takeover_lock = takeover_lock
        self._one_at_a_time = asyncio.Lock()
        self._denials: dict[Hashable, Approval] = {}
        """By the identity of the action that was denied."""
        self._service = ApprovalService(
            run=attempt.run,
            home=attempt.settings.home,
            store=attempt.store,
            recorder=recorder,
            webhooks=attempt.webhooks,
            scrub_secrets=vault.scrub,
        )

    async def approve_action(
        self, action: Action, context: ScreenContext, verdict: Verdict
    ) -> ApprovalDecision:
        """Asks about an action for which the gate's verdict is `ask`. Raises Preempted.

        An approval is for one action on one screen. After a denial, the same action on the same
        target is refused without asking.
        """
        proposal = ProposedAction(action, context)
        if denial := self._denials.get(proposal.identity):
            return self._deny(denial, "has already declined")
        details = proposal.describe()
        if verdict.reason:
            details["reason"] = verdict.reason
        if isinstance(action, ButtonDown):
            details["effect"] = "A press cannot be taken back: this approves a whole click there."
        if verdict.uncertain:
            details["note"] = (
                "The screen does not tell all that the rule needs, so it may not apply."
            )
        answer = await self._ask_with_screen(action.action, verdict.rule, details, [proposal])
        if isinstance(answer, _Void):
            message = f"Not run: it was approved, but {answer.why}. Look again before you act."
            return ApprovalDecision("void", message)
        if answer.state == "approved":
            return ApprovalDecision("approved")
        self._denials[proposal.identity] = answer
        return self._deny(answer, "declined")

    async def approve_write_input(
        self, action: Action, context: ScreenContext, name: str, key: Sequence[tuple[str, str]]
    ) -> Allowed | Blocked:
        """Asks about an input that is a declared write, as for any action. Raises Preempted."""
        reason = ", ".join(f"{field} = {value}" for field, value in key)
        verdict = Verdict("ask", f"the write {name}", reason=reason)
        decision = await self.approve_action(action, context, verdict)
        return Allowed() if decision.status == "approved" else Blocked("declined", decision.message)

    async def approve_write_request(
        self, title: str, fields: Sequence[tuple[str, str]]
    ) -> Allowed | Blocked:
        """Asks about a request that the proxy holds. It cannot change, so no screen is compared."""
        details = {"request": title} | {
            f"{number}. {name}": value for number, (name, value) in enumerate(fields, 1)
        }
        details |= self._earlier_denials()
        prompt = ApprovalPrompt("write", "a write that needs approval", details)
        try:
            async with self._open_request(self._policy.approval_seconds) as pending:
                answer = await self._require_answer(pending, prompt, None)
                if answer.state == "denied":
                    why = f": {answer.why}" if answer.why else ""
                    return Blocked("declined", f"a person declined it{why}")
                used = await self._use(pending, answer, None)
        except Preempted:
            return Blocked("approval_unavailable", NO_APPROVAL_DURING_TAKEOVER)
        if isinstance(used, _Void):
            return Blocked("declined", f"it was approved, but {used.why}")
        return Allowed()

    async def approve_safety_checks(
        self, checks: Sequence[SafetyCheck], requests: Sequence[Action | InvalidRequest]
    ) -> Literal["approved", "preempted"]:
        """Asks about a vendor's safety checks, for a whole turn.

        A denial ends the run, since the vendor's API has no way to decline one and go on.
        """
        rule = f"the vendor's safety check ({', '.join(check.code for check in checks)})"
        warning = "; ".join(f"{check.code}: {check.message}" for check in checks)
        actions = [request for request in requests if not isinstance(request, InvalidRequest)]
        for _ in range(_MAX_SAFETY_CHECK_PROMPTS):
            proposals = [
                ProposedAction(action, await read_context_or_unknown(self._desktop, action))
                for action in actions
            ]
            details = {"warning": warning} | {
                f"{name} {number}": value
                for number, proposal in enumerate(proposals, 1)
                for name, value in proposal.describe().items()
            }
            try:
                answer = await self._ask_with_screen("turn", rule, details, proposals)
            except Preempted:
                return "preempted"
            if isinstance(answer, _Void):
                continue
            if answer.state == "approved":
                return "approved"
            self._record_denial(answer, "a safety check was denied")
            raise AbortRun(
                "failed", "declined", f"a safety check was {answer.description}", warning
            )
        reason = "the screen kept changing while a safety check was asked"
        raise AbortRun("failed", "no_progress", reason, warning)

    async def call_person(self, reason: str) -> Literal["approved", "preempted", "not_approved"]:
        """Passes on the model's call for a person, who may take over or just say to go on."""
        if not (seconds := self._policy.wait_for_person):
            return "not_approved"
        try:
            async with self._open_request(seconds) as pending:
                observation = await self._observe()
                details, png = {"reason": reason}, None
                if not self._recorder.is_private:
                    details |= _describe_screen(observation.context)
                    png = await asyncio.to_thread(_highlighted_png, observation.frame, [])
                asker = "the login" if self._attempt.sign_in else "the model"
                prompt = ApprovalPrompt(TAKEOVER, asker, details, png)
                monitor = ApprovalScreenMonitor(self._desktop, observation, [])
                answer = await self._wait_for_answer(pending, prompt, monitor)
                if answer.state != "approved":
                    return "not_approved"
                used = await self._use(pending, answer, None)
        except Preempted:
            return "preempted"
        return "not_approved" if isinstance(used, _Void) else "approved"

    # One request: open it, wait for the answer, use it

    async def _ask_with_screen(
        self, action: str, rule: str, details: dict[str, str], proposals: Sequence[ProposedAction]
    ) -> Approval | _Void:
        """Returns a denial, an approval that has been used up, or why an approval is void."""
        async with self._open_request(self._policy.approval_seconds) as pending:
            observation = await self._observe()
            monitor = ApprovalScreenMonitor(self._desktop, observation, proposals)
            png = await asyncio.to_thread(_highlighted_png, observation.frame, proposals)
            details = details | _describe_screen(observation.context) | self._earlier_denials()
            prompt = ApprovalPrompt(action, rule, details, png)
            answer = await self._require_answer(pending, prompt, monitor)
            return answer if answer.state == "denied" else await self._use(pending, answer, monitor)

    @asynccontextmanager
    async def _open_request(self, seconds: float) -> AsyncIterator[PendingApproval]:
        async with self._one_at_a_time:
            with self._clock.paused():
                async with self._service.open_request(seconds) as pending:
                    try:
                        yield pending
                    except Preempted as why:
                        await pending.withdraw(str(why))
                        raise

    async def _observe(self) -> Observation:
        self._takeover_lock.raise_if_claimed()  # first, so that an operator's screen is not stored
        observation = await self._desktop.observe()
        await self._recorder.record_observation(self._progress.steps, observation)
        return observation

    async def _require_answer(
        self,
        pending: PendingApproval,
        prompt: ApprovalPrompt,
        monitor: ApprovalScreenMonitor | None,
    ) -> Approval:
        """Returns an approval or a denial. With neither, the run ends."""
        answer = await self._wait_for_answer(pending, prompt, monitor)
        if answer.state in _ANSWERED:
            return answer
        raise AbortRun(
            "failed",
            "nobody_approved",
            f"a person was needed, for {answer.rule}, and none answered "
            f"(policy.approval_seconds is {self._policy.approval_seconds:g})",
        )

    async def _wait_for_answer(
        self,
        pending: PendingApproval,
        prompt: ApprovalPrompt,
        monitor: ApprovalScreenMonitor | None,
    ) -> Approval:
        self._takeover_lock.raise_if_claimed()
        await pending.ask(prompt, self._progress.steps)
        if prompt.action == TAKEOVER:
            waiting = self._attempt.waiting(f"waiting for a person {pending.id}", "person")
        else:
            waiting = self._attempt.waiting(f"waiting for approval {pending.id}", "approval")
        async with waiting:
            answer = await pending.wait_for_answer(partial(self._poll, monitor))
        # A kill cancels the request too, and is then the reason why the run ends.
        if answer.state not in _ANSWERED and (stop := await self._attempt.pending_stop()):
            raise AbortRun(stop.status, stop.cause, stop.reason or stop.status)
        return answer

    async def _use(
        self, pending: PendingApproval, approval: Approval, monitor: ApprovalScreenMonitor | None
    ) -> Approval | _Void:
        """Uses up an approval. It waits out any pause, and compares the screen only after that."""
        poll = partial(self._poll, monitor)
        while True:
            await wait_while_paused(self._attempt, self._recorder, self._clock, poll)
            change = await monitor.find_change() if monitor else None
            self._takeover_lock.raise_if_claimed()
            use = None if change else await pending.use()
            if use == "used":
                return approval
            if use != "paused":
                break
        why = f"the {change} has changed since it was shown" if change else "it came too late"
        await pending.withdraw(why)
        return _Void(why)

    async def _poll(self, monitor: ApprovalScreenMonitor | None) -> None:
        self._takeover_lock.raise_if_claimed()
        if monitor:
            await monitor.poll()

    # Denials

    def _deny(self, denial: Approval, declined: str) -> ApprovalDecision:
        self._record_denial(denial, f"{denial.action} denied by {denial.by}", action=True)
        why = f" Their reason: {denial.why}" if denial.why else ""
        message = f"Refused: a person {declined} this action. Do not work around this.{why}"
        return ApprovalDecision("denied", message)

    def _record_denial(self, denial: Approval, what: str, *, action: bool = False) -> None:
        """Logs and counts a refusal, also when an earlier denial is applied without asking."""
        self._recorder.record(DeclinedEvent(step=self._progress.steps, approval=denial.id))
        self._progress.note_refusal(what, action=action)

    def _earlier_denials(self) -> dict[str, str]:
        """A line for the prompt, so that the approver sees what this run was already refused."""
        denials = [
            f"{denial.action} at step {denial.step} was {denial.description}"
            for denial in self._denials.values()
        ]
        return {"declined earlier": "; ".join(denials)} if denials else {}


def _describe_screen(context: ScreenContext) -> dict[str, str]:
    window, page = context.window, context.page
    details = {
        "window": f"{window.title} ({window.application})" if window else "unknown",
        "page": page.url if page else None,
        "dialog": page.dialog if page else None,
    }
    return {name: value for name, value in details.items() if value is not None}


def _highlighted_png(frame: Frame, proposals: Sequence[ProposedAction]) -> bytes:
    for proposal in proposals:
        frame = proposal.highlight(frame)
    return frame.png
