"""A run's model, with each request checked against the budgets, and then charged and logged."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

from deskfleet.agent._context import AttemptContext
from deskfleet.agent._limits import Budget, RunClock, add_cost
from deskfleet.agent._prompt import system_prompt
from deskfleet.agent._result import AbortRun
from deskfleet.errors import ProviderError
from deskfleet.evidence import Recorder
from deskfleet.evidence.events import RetryEvent, TokenUsage
from deskfleet.policy import Gate
from deskfleet.providers import (
    ContentRefused,
    Conversation,
    ConversationConfig,
    InvalidRequest,
    RateLimitError,
    Retrier,
    TransientError,
    Turn,
    TurnInput,
    Usage,
    WrapperConversation,
    open_conversation,
    pricing_for,
    provider_of,
)

_MAX_TOKENS_A_SECOND = 300
_LEAST_UNREPORTED_TOKENS = 16_000
"""The output that is charged for an unanswered request, which may have gone on after it was cut."""


class MeteredModel(WrapperConversation):
    """Wraps a run's conversation with the run's and the batch's budgets, and logs its turns."""

    def __init__(self, attempt: AttemptContext, recorder: Recorder, clock: RunClock) -> None:
        task, settings = attempt.task, attempt.settings
        self._attempt = attempt
        self._progress = attempt.progress
        self._recorder = recorder
        self._pricing = pricing_for(task.model, settings)
        self._budgets = Budget(task.limits, "limits"), attempt.batch.budget
        self._last_request_tokens = 0
        retrier = Retrier(
            settings.model_retries,
            attempt.throttle,
            on_wait=self._on_retry,
            request_context=self._within_budget,
            delay_context=clock.paused,
            max_wait=self._max_retry_wait,
        )
        super().__init__(_choose_conversation(attempt, retrier))

    async def next(self, turn_input: TurnInput) -> Turn:
        await self._attempt.set_activity("thinking")
        started = time.monotonic()
        try:
            turn = await self.wrapped.next(turn_input)
        except ContentRefused as error:
            turn = Turn(error.stop, text=str(error))
        except RateLimitError as error:
            reason = "the model's vendor is limiting the rate"
            raise AbortRun("error", "rate_limited", reason, str(error)) from None
        except TransientError as error:
            reason = "the model's vendor is failing"
            raise AbortRun("error", "vendor_down", reason, str(error)) from None
        self._last_request_tokens = turn.usage.total
        cost = self._charge(turn.usage)
        self._progress.tokens += turn.usage.total
        self._progress.cost_usd = add_cost(self._progress.cost_usd, cost)
        self._log_turn(turn, cost, time.monotonic() - started)
        return turn

    def _log_turn(self, turn: Turn, cost: float | None, seconds: float) -> None:
        if turn.text and turn.stop != "done":
            self._recorder.add_remark(self._progress.steps, turn.text)
        self._recorder.record_turn(
            self._progress.steps + 1,
            [None if isinstance(each, InvalidRequest) else each for each in turn.requests],
            stop=turn.stop,
            safety_checks=[check.code for check in turn.safety_checks],
            image=turn.image,
            usage=TokenUsage(**asdict(turn.usage)),
            cost_usd=cost,
            seconds=round(seconds, 3),
        )

    @contextmanager
    def _within_budget(self) -> Iterator[None]:
        """Surrounds each request, retries included, and ends the run if a budget is spent.

        A request that reports no usage may still be billed, so it is charged at an estimate.
        """
        for budget in self._budgets:
            if reason := budget.exhausted_reason:
                if unreported := self._progress.unreported_requests:
                    reason += f", counting an estimate for unanswered requests ({unreported})"
                raise AbortRun("limit", "out_of_budget", reason)
        started = time.monotonic()
        try:
            yield
        except BaseException as error:
            if not (isinstance(error, ProviderError) and error.free):
                self._progress.unreported_requests += 1
                in_that_time = int((time.monotonic() - started) * _MAX_TOKENS_A_SECOND)
                cap = self._attempt.task.model.output_cap
                longest = min(cap, max(_LEAST_UNREPORTED_TOKENS, in_that_time))
                self._charge(Usage(input=self._last_request_tokens, output=longest))
            raise

    def _charge(self, usage: Usage) -> float | None:
        cost = self._pricing.cost(usage) if self._pricing else None
        for budget in self._budgets:
            budget.spend(usage.total, cost)
        return cost

    def _max_retry_wait(self) -> float:
        """A run that has sent no input waits less: it loses nothing by going back to the queue."""
        outage = self._attempt.settings.outage
        return max(outage.longest_pause, outage.patience if self._progress.sent_input else 0)

    async def _on_retry(self, error: TransientError, seconds: float) -> None:
        self._recorder.record(
            RetryEvent(cause=error.summary, detail=error.detail, seconds=round(seconds, 3))
        )
        limited = isinstance(error, RateLimitError)
        await self._attempt.set_activity("rate limited" if limited else "retrying the model")


def _choose_conversation(attempt: AttemptContext, retrier: Retrier) -> Conversation:
    """Decides who chooses the run's actions.

    A conversation that is wrapped here, as by `HandoverConversation`, gets the same loop, gate and
    budgets as any other.
    """
    attempt.progress.driver = "script" if provider_of(attempt.task).operator_written else "model"
    if program := attempt.program:
        program.attach(attempt.run)
        return program
    task = attempt.task
    denied = Gate(task.policy).always_denied()
    system = system_prompt(task, denied)
    config = ConversationConfig(task, attempt.settings, system, retrier, denied)
    if attempt.replay:
        return attempt.replay.open(attempt.progress, partial(open_conversation, config))
    return open_conversation(config)
