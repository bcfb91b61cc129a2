"""Waits out an outage of a site or a vendor, with exponential backoff.

A task that meets the outage goes back to the queue without using up `retry`. After each backoff one
run, the probe, tries again. The outage is over when a probe gets past the fault, and pauses the
batch when it has outlasted `outage.patience`.
"""

from dataclasses import dataclass

from deskfleet.agent import AttemptResult
from deskfleet.settings import OutageSettings
from deskfleet.store import BreakerState, Deferral, OutageBackoff, Run

_MAX_OWN_TRIES = 3
"""After this many tries, a fault that other tasks get past is blamed on the task itself."""


@dataclass(frozen=True)
class OutageDecision:
    """What follows from a run that met a transient fault."""

    requeue: bool
    """Whether the task goes back to the queue, without using up `retry`."""
    overdue: bool = False
    """The outage has outlasted `outage.patience`."""


@dataclass(frozen=True)
class OutageTracker:
    """Applies a run's result to the outage in a batch's `BreakerState`."""

    settings: OutageSettings
    state: BreakerState
    now: float

    def record_fault(self, run: Run, result: AttemptResult, *, may_requeue: bool) -> OutageDecision:
        """Begins or prolongs the backoff, for a run that has ended with a transient cause."""
        state, backoff = self.state, self.state.backoff
        deferral = state.deferred.pop(run.position, None) or Deferral(since=self.now)
        deferral.times += 1
        may_be_the_tasks_fault = result.cause != "rate_limited"
        if may_be_the_tasks_fault and self._others_succeed(deferral):
            if not state.deferred:
                state.backoff = None
            return OutageDecision(requeue=False)
        overdue = backoff is not None and self.now - backoff.outage_began >= self.settings.patience
        alone = may_be_the_tasks_fault and not state.deferred  # no other task has shown an outage
        if requeue := may_requeue and not (overdue and alone):
            state.deferred[run.position] = deferral
        why = f"{result.reason} ({result.cause})"
        if overdue:
            state.backoff = None
        elif not backoff:
            seconds = min(self.settings.first_pause, self.settings.longest_pause)
            state.backoff = OutageBackoff(
                why=why, outage_began=self.now, at=self.now, seconds=seconds
            )
        elif _is_probe(run, backoff):
            backoff.why, backoff.at = why, self.now
            backoff.seconds = min(2 * backoff.seconds, self.settings.longest_pause)
        return OutageDecision(requeue, overdue)

    def record_no_fault(self, run: Run, *, succeeded: bool) -> None:
        """Notes a run that met no transient fault. If it was the probe, the outage is over."""
        if succeeded:
            self.state.success_started = max(self.state.success_started, run.started or 0)
            self.state.success_ended = self.now
        if self.state.backoff and _is_probe(run, self.state.backoff):
            self.state.backoff = None

    def _others_succeed(self, deferral: Deferral) -> bool:
        """Whether other tasks get past the fault that this one keeps meeting.

        A success that began before the fault proves less, so the backoff must first reach its
        limit.
        """
        state = self.state
        if deferral.times < _MAX_OWN_TRIES or state.success_ended < deferral.since:
            return False
        waited = state.backoff is not None and state.backoff.seconds >= self.settings.longest_pause
        return waited or state.success_started > deferral.since


def _is_probe(run: Run, backoff: OutageBackoff) -> bool:
    return (run.started or 0) >= backoff.at
