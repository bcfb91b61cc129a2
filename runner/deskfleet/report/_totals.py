"""Adds up the summaries of a batch's runs: refusals, interventions, latencies and VM time."""

from collections import Counter
from dataclasses import dataclass, field
from typing import get_args

from deskfleet.evidence.summary import LatencyKind, RefusalSource, RunSummary
from deskfleet.store import Run


@dataclass
class Interventions:
    """What people did in a batch.

    Each request for approval counts once in `asked`, and once in one of the five fields after it.
    """

    asked: int = 0
    approved: int = 0
    denied: int = 0
    expired: int = 0
    withdrawn: int = 0
    """By a takeover, or by the end of the run."""
    waiting: int = 0
    pauses: int = 0
    """Of a run, and not of the queue."""
    takeovers: int = 0
    kills: int = 0
    """Runs that were still queued count too."""

    def add(self, run: Run, summary: RunSummary) -> None:
        outcomes, pending = summary.approval_outcomes, len(summary.pending_approvals)
        asked = outcomes.total() + pending
        answered = outcomes["approved"] + outcomes["denied"] + outcomes["expired"]
        waiting = 0 if run.ended else pending
        self.asked += asked
        self.approved += outcomes["approved"]
        self.denied += outcomes["denied"]
        self.expired += outcomes["expired"]
        self.withdrawn += asked - answered - waiting
        self.waiting += waiting
        self.pauses += sum(pause.phase == "paused" for pause in summary.pauses)
        self.takeovers += sum(takeover.phase == "began" for takeover in summary.takeovers)
        self.kills += run.status == "killed"


@dataclass
class BatchTotals:
    """The totals over every attempt of a batch. No log is kept, since a batch may be large."""

    refusals: Counter[tuple[RefusalSource, str]] = field(default_factory=Counter)
    """By source and description."""
    interventions: Interventions = field(default_factory=Interventions)
    duplicates_stopped: int = 0
    session_expiries: int = 0
    latencies: dict[str, list[float]] = field(
        default_factory=lambda: {kind: [] for kind in (*get_args(LatencyKind), "run")}
    )
    """Seconds, by kind."""
    vm_seconds: dict[str, float] = field(default_factory=dict)
    """By run."""
    damaged_logs: list[str] = field(default_factory=list)
    """The runs whose log could not be read in full. What could be read is counted."""

    def add(self, run: Run, summary: RunSummary, now: float) -> None:
        """Count one run. One that never started has an empty summary."""
        for refusal, count in summary.refusals.items():
            self.refusals[refusal.source, refusal.description] += count
        self.interventions.add(run, summary)
        self.duplicates_stopped += summary.duplicates_stopped
        self.session_expiries += sum(each.expired for each in summary.sessions.values())
        for kind, seconds in summary.latencies:
            self.latencies[kind].append(seconds)
        self.vm_seconds[run.id] = vm_seconds = _vm_seconds(run, summary, now)
        if run.ended and vm_seconds and not run.login:
            self.latencies["run"].append(vm_seconds)
        if summary.log_problem:
            self.damaged_logs.append(run.id)


def _vm_seconds(run: Run, summary: RunSummary, now: float) -> float:
    """From an attempt's start to its end, with pauses and checks, but no time in the warm pool.

    The log is preferred to the store, which ends a crashed run only when somebody notices.
    """
    if not run.started:
        return 0
    if run.ended and summary.seconds is not None and not summary.log_problem:
        return summary.seconds if summary.booted else 0
    return max(0, (run.ended or now) - run.started)
