"""The Prometheus metrics of runs, and how a run's audit events update them."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily, Metric

from deskfleet.evidence.events import (
    AuditEvent,
    EndEvent,
    LoginEvent,
    RetryEvent,
    SandboxEvent,
    TokenUsage,
    TurnEvent,
)
from deskfleet.evidence.summary import LatencyKind, RefusalSource, RunSummary, refusal_of
from deskfleet.status import FINAL_STATUSES, Driver

_TOKEN_CLASSES = tuple(field.name for field in fields(TokenUsage))


class Metrics:
    """The metrics that all runs of a process share.

    Each label has a closed set of values, all present from the start. So nothing from a task, a
    page or a model can become a label, and `increase()` sees the first event.
    """

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        counter, gauge, histogram = self._counter, self._gauge, self._histogram

        self.runs = self._labelled_counters(
            "runs", "Runs that have ended.", "status", FINAL_STATUSES
        )
        self.driven_runs = self._labelled_counters(
            "driven_runs", "Ended runs, by what chose their actions.", "driver", get_args(Driver)
        )
        self.refusals = self._labelled_counters(
            "refusals", "Refusals, by who refused.", "source", get_args(RefusalSource)
        )
        self.tokens = self._labelled_counters("tokens", "Tokens reported.", "class", _TOKEN_CLASSES)
        self.logins = self._labelled_counters(
            "logins", "Sign-ins, by how they ended.", "outcome", ("signed_in", "failed")
        )
        self.expiries = counter("session_expiries", "Sessions that were found to have ended.")
        self.steps = counter("steps", "Actions begun, refused and invalid ones included.")
        self.cost = counter("cost_usd", "Dollars spent on requests whose price is known.")
        self.unpriced = counter("unpriced_requests", "Model requests whose price is unknown.")
        self.unreported = counter("unreported_requests", "Model requests that reported no usage.")
        self.retries = counter("model_retries", "Model requests that were to be tried again.")
        self.duplicates = counter("duplicate_writes_stopped", "Writes kept from being repeated.")
        self.warm_starts = counter("warm_starts", "Runs whose sandbox came from the pool.")
        self.faults = counter("monitoring_faults", "Events or readings that monitoring has lost.")

        self.sandboxes = gauge("live_sandboxes", "Runs that have booted a sandbox and not ended.")
        self.spares = gauge("spare_sandboxes", "Sandboxes in the pool, ready or being prepared.")
        self.approvals_waiting = gauge("approvals_waiting", "Questions that wait for a person.")
        self.queue_depth = gauge("queue_depth", "Runs of this batch that wait to start.")
        self.unknown_writes = gauge("unknown_writes", "Unsettled writes of this home's ended runs.")
        self.batch_ended = gauge(
            "batch_ended_timestamp_seconds", "When the batch ended; 0 until then."
        )

        self.run_steps = histogram("run_steps", "Steps of a run.", (1, 2, 5, 10, 20, 50, 100, 200))
        self.run_cost = histogram(
            "run_cost_usd",
            "Cost of a run whose price is known.",
            (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
        )
        self.latencies: dict[LatencyKind, Histogram] = {
            "first_screen": histogram(
                "start_seconds",
                "From a run's start to its first frame.",
                (0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120),
            ),
            "action": histogram(
                "action_seconds",
                "From an input's dispatch to the screen after it.",
                (0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30),
            ),
            "model": histogram(
                "model_seconds",
                "A model's turn, retries included.",
                (0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300),
            ),
            "approval": histogram(
                "approval_seconds",
                "From a question to its answer or its lapse.",
                (1, 5, 15, 30, 60, 120, 300, 900, 3600),
            ),
        }

    def _counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(name, description, labels, "deskfleet", registry=self.registry)

    def _labelled_counters(
        self, name: str, description: str, label: str, values: Iterable[str]
    ) -> dict[str, Counter]:
        family = self._counter(name, description, label)
        return {value: family.labels(value) for value in values}

    def _gauge(self, name: str, description: str) -> Gauge:
        return Gauge(name, description, (), "deskfleet", registry=self.registry)

    def _histogram(self, name: str, description: str, buckets: Sequence[float]) -> Histogram:
        return Histogram(
            name, description, (), "deskfleet", registry=self.registry, buckets=buckets
        )


class RunMetrics:
    """Updates the shared metrics from one run's events, by what each adds to the run's summary."""

    def __init__(self, metrics: Metrics, is_login: bool) -> None:
        self._metrics = metrics
        self._is_login = is_login
        self._summary = RunSummary()

    def add(self, event: AuditEvent) -> None:
        self._add_to_summary(event)
        metrics = self._metrics
        if refusal := refusal_of(event):
            metrics.refusals[refusal.source].inc()
        match event:
            case SandboxEvent():
                metrics.sandboxes.inc()
                metrics.warm_starts.inc(event.warm)
            case RetryEvent():
                metrics.retries.inc()
            case LoginEvent(phase="signed_in" | "failed"):
                metrics.logins[event.phase].inc()
            case LoginEvent(phase="expired"):
                metrics.expiries.inc()
            case TurnEvent():
                self._add_turn(event)
            case EndEvent():
                self._add_end(event)

    def _add_to_summary(self, event: AuditEvent) -> None:
        metrics, summary = self._metrics, self._summary
        steps, duplicates = summary.steps, summary.duplicates_stopped
        waiting, measured = len(summary.pending_approvals), len(summary.latencies)
        summary.add(event, time.monotonic())
        metrics.steps.inc(summary.steps - steps)
        metrics.duplicates.inc(summary.duplicates_stopped - duplicates)
        metrics.approvals_waiting.inc(len(summary.pending_approvals) - waiting)
        for kind, seconds in summary.latencies[measured:]:
            metrics.latencies[kind].observe(seconds)

    def _add_turn(self, turn: TurnEvent) -> None:
        metrics = self._metrics
        for token_class, tokens in asdict(turn.usage).items():
            metrics.tokens[token_class].inc(tokens)
        if turn.cost_usd is None:
            metrics.unpriced.inc()
        else:
            metrics.cost.inc(turn.cost_usd)

    def _add_end(self, end: EndEvent) -> None:
        metrics = self._metrics
        metrics.sandboxes.dec(self._summary.booted)
        metrics.approvals_waiting.dec(len(self._summary.pending_approvals))
        if totals := end.totals:
            metrics.unreported.inc(totals.unreported_requests)
        if self._is_login:  # which is none of the batch's tasks
            return
        if totals:
            metrics.run_steps.observe(totals.steps)
            if totals.cost_usd is not None:
                metrics.run_cost.observe(totals.cost_usd)
        if driver := self._summary.driver:
            metrics.driven_runs[driver].inc()
        metrics.runs[end.status].inc()


def gauge_sample(name: str, description: str, value: float) -> Metric:
    """A gauge whose value is read for one scrape."""
    return GaugeMetricFamily(f"deskfleet_{name}", description, value)
