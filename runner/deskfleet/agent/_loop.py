"""Turns of the model, until it finishes or runs out of steps."""

from collections.abc import Sequence
from dataclasses import asdict

from deskfleet.actions import Action
from deskfleet.agent._egress import EgressWatch
from deskfleet.agent._hands import Hands
from deskfleet.agent._job import Ended, Ending, Job
from deskfleet.evidence import Recorder
from deskfleet.providers import Conversation, Feedback, Invalid, Outcome, Turn

_UNSETTLED = "The screen was still changing, or the page still loading, when it was captured."
_RELEASED = "The mouse button was still down, so it was released where it had been pressed."


class Loop:
    def __init__(self, job: Job, hands: Hands, recorder: Recorder, egress: EgressWatch) -> None:
        self._job = job
        self._hands = hands
        self._recorder = recorder
        self._egress = egress
        self._notes: list[str] = []

    async def run(self, conversation: Conversation) -> Ending:
        outcomes: list[Outcome] = []
        while True:
            feedback = await self._feedback(outcomes)
            await self._job.doing("thinking")
            turn = await conversation.next(feedback)
            self._count(turn)
            if turn.stop == "done":
                return Ending("unverified", answer=turn.text or None)
            if turn.stop == "refused":
                self._job.progress.count_refusal("the model refused")
                return Ending("failed", "the model refused", turn.text)
            outcomes = await self._play(turn.requests)

    async def _feedback(self, outcomes: Sequence[Outcome]) -> Feedback:
        seen = await self._hands.look()
        notes, self._notes = self._notes + self._egress.take_notes(), []
        return Feedback(seen, outcomes, notes if seen.settled else [*notes, _UNSETTLED])

    def _count(self, turn: Turn) -> None:
        progress = self._job.progress
        if progress.cost_usd is not None:
            progress.cost_usd = None if turn.cost_usd is None else progress.cost_usd + turn.cost_usd
        self._recorder.note(
            "turn",
            stop=turn.stop,
            proposed=[getattr(request, "action", "invalid") for request in turn.requests],
            usage=asdict(turn.usage),
            cost_usd=turn.cost_usd,
        )

    async def _play(self, requests: Sequence[Action | Invalid]) -> list[Outcome]:
        """Halts at the first failure, and answers every request all the same."""
        outcomes: list[Outcome] = []
        for request in requests:
            await self._begin_step(request)
            outcomes.append(await self._hands.take(request))
            if outcomes[-1].status == "failed":
                if await self._hands.let_go():
                    self._notes.append(_RELEASED)
                break
        return outcomes + [Outcome("skipped")] * (len(requests) - len(outcomes))

    async def _begin_step(self, request: Action | Invalid) -> None:
        """A refused or invalid request is a step too, so that no model can go on for ever."""
        limit = self._job.task.limits.steps
        if self._job.progress.steps >= limit:
            raise Ended("limit", f"out of steps (limits.steps is {limit})")
        self._job.progress.steps += 1
        await self._job.doing(getattr(request, "action", "invalid action"))
