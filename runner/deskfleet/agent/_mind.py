"""A run's model, with every request checked against the budgets first and accounted for after."""

from dataclasses import asdict

from deskfleet.agent._budget import Budget
from deskfleet.agent._job import Ended, Job
from deskfleet.agent._prompt import system_prompt
from deskfleet.evidence import Recorder
from deskfleet.policy import Gate
from deskfleet.providers import (
    Brief,
    Feedback,
    RateLimited,
    Retrier,
    Transient,
    Turn,
    open_conversation,
    tariff_of,
)


class Mind:
    def __init__(self, job: Job, recorder: Recorder) -> None:
        task, settings = job.task, job.settings
        self._job = job
        self._recorder = recorder
        self._tariff = tariff_of(task.model, settings)
        self._budget = Budget(task.limits, "limits")
        retrier = Retrier(settings.model_retries, job.throttle, self._waiting)
        withheld = Gate(task.policy).denied_outright()
        brief = Brief(task, settings, system_prompt(task), retrier, withheld)
        self._conversation = open_conversation(brief)

    async def next(self, feedback: Feedback) -> Turn:
        budgets = self._budget, self._job.batch_budget
        for budget in budgets:
            if reason := budget.exhausted:
                raise Ended("limit", reason)
        await self._job.doing("thinking")
        turn = await self._conversation.next(feedback)
        cost = self._tariff.cost(turn.usage) if self._tariff else None
        for budget in budgets:
            budget.spend(turn.usage.total, cost)
        progress = self._job.progress
        progress.tokens, progress.cost_usd = self._budget.tokens, self._budget.usd
        self._recorder.note(
            "turn",
            stop=turn.stop,
            proposed=[getattr(request, "action", "invalid") for request in turn.requests],
            safety_checks=[check.code for check in turn.safety_checks],
            image=turn.image,
            usage=asdict(turn.usage),
            cost_usd=cost,
        )
        return turn

    async def close(self) -> None:
        await self._conversation.close()

    async def _waiting(self, fault: Transient, seconds: float) -> None:
        self._recorder.note("retry", cause=fault.cause, seconds=round(seconds, 3))
        limited = isinstance(fault, RateLimited)
        await self._job.doing("rate limited" if limited else "retrying the model")
