"""The circuit breaker: pauses a batch whose failures look set to go on, before every task fails.

By default it trips on the first `nobody_approved`, on 3 system failures with no success between, on
10 among the last 20 tasks, and on 10 failures of any kind in a row. `batch.breaker` replaces these
with one count. A task counts once, after its retries. Bad data and operators' decisions neither
count nor reset the count.
"""

from dataclasses import dataclass

from deskfleet.agent import AttemptResult
from deskfleet.logins import MAX_EXPIRIES
from deskfleet.manifest import BatchSpec, BreakerSpec, Task
from deskfleet.scheduler.outage import OutageTracker
from deskfleet.settings import OutageSettings
from deskfleet.status import CAUSE_KINDS, STOPPED_STATUSES, SUCCESS_STATUSES
from deskfleet.store import BreakerState, CountedFailure, Run

_MAX_SYSTEM_IN_A_ROW = 3
_MAX_ANY_IN_A_ROW = 10
_SYSTEM_AMONG_RECENT = BreakerSpec(failures=10, of=20)

CURES = {
    "login_failed": "Check the password, any code's seed, and that the account is not locked",
    "site_down": "Check the site, and this host's way to it",
    "start_page_refused": "Check `egress`, and `authorities` for a company's certificate",
    "turned_away": "Check the account's session, or lower `max_parallel`",
    "rate_limited": "Raise the account's limit, or wait until it is reset",
    "vendor_down": "Check the vendor's status, and this host's way to it",
    "nobody_approved": "Answer with `deskfleet approve`, or set `policy: {preset: unattended}`",
    "write_unknown": "Check that the site saves, and `rejected`. See `deskfleet writes`",
    "check_unavailable": "Check the address and the credentials of the task's checks",
    "sandbox_failed": "Run `deskfleet doctor`",
    "setup_failed": "Mend the task's `setup`",
}


@dataclass(frozen=True)
class FinishedRun:
    """A run that has its result, and is about to be stored as ended."""

    run: Run
    task: Task
    result: AttemptResult
    may_requeue: bool
    will_retry: bool
    """Whether its task's `retry` queues it again."""
    lacked_session: bool = False
    """Whether it asked its login for a session, and got none."""


@dataclass(frozen=True)
class Breaker:
    """The breaker's rules. They only change the state that they are given."""

    batch: BatchSpec
    outage: OutageSettings

    def record(
        self, finished: FinishedRun, state: BreakerState, now: float
    ) -> tuple[str | None, bool]:
        """Records a result. Returns why to pause, and whether the task goes back to the queue.

        It does so, without using up `retry`, for an outage and for want of a session.
        """
        run, result = finished.run, finished.result
        if _waits_for_session(finished, state):
            return None, True
        outage = OutageTracker(self.outage, state, now)
        if run.position in state.late_queued:
            state.late_queued.remove(run.position)
            if result.status in SUCCESS_STATUSES:
                state.held_for_unknown.discard(run.position)
            return None, False
        if result.is_outage and self.outage.patience:
            decision = outage.record_fault(run, result, may_requeue=finished.may_requeue)
            if decision.overdue:
                state.held_for_unknown = set()
                lasted = f"an outage has lasted over {self.outage.patience:g} s (outage.patience)"
                return f"{lasted}: {_pause_reason(finished)}", decision.requeue
            if decision.requeue or self.batch.breaker is None:
                return None, decision.requeue
        else:
            state.deferred.pop(run.position, None)
            if _is_inconclusive(result):
                return None, False
            succeeded = result.status in SUCCESS_STATUSES or _kind(result.cause) == "data"
            outage.record_no_fault(run, succeeded=succeeded)
            if state.backoff and not succeeded and self.batch.breaker is None:
                return None, False  # it was under way when the outage began
            if result.cause == "already_done":
                return None, False  # the site answers, which says nothing of a login or a save
        return self._count(finished, state), False

    def _count(self, finished: FinishedRun, state: BreakerState) -> str | None:
        """Counts a result, and returns why to pause the batch if that trips the breaker."""
        spec, result = self.batch.breaker, finished.result
        if spec is False or _kind(result.cause) == "data":
            return None
        if finished.will_retry and (spec or result.cause != "nobody_approved"):
            return None
        state.counted += 1
        is_trial = finished.task.repeatable and _kind(result.cause) != "system"
        if result.status in SUCCESS_STATUSES or (is_trial and not spec):
            return None
        cause = "write_unknown" if result.unsettled else result.cause
        window = _window(spec or _SYSTEM_AMONG_RECENT)
        state.failures = [
            *(each for each in state.failures if each.number > state.counted - window),
            CountedFailure(number=state.counted, position=finished.run.position, cause=cause),
        ]
        if not (tripped := _tripped_by_count(spec, state) if spec else _tripped_by_cause(state)):
            return None
        failures, tasks = tripped
        unknown = {each.position for each in failures if each.cause == "write_unknown"}
        state.held_for_unknown = unknown if len(unknown) == len(failures) else set()
        state.failures = []
        count = f"{len(failures)} of the last {tasks} tasks failed"
        if not result.cause:
            return count
        if len(failures) == 1:
            return _pause_reason(finished)
        same = all(each.cause == cause for each in failures)
        return f"{count}{'' if same else ', for more than one cause'}: {_pause_reason(finished)}"


def _waits_for_session(finished: FinishedRun, state: BreakerState) -> bool:
    """Whether it got no session, or its session ended and the task has not met that too often."""
    position, result = finished.run.position, finished.result
    if finished.lacked_session and result.cause in ("login_failed", "session_expired"):
        return True
    if result.cause == "session_expired" and finished.may_requeue:
        state.expiries[position] = state.expiries.get(position, 0) + 1
        if state.expiries[position] < MAX_EXPIRIES:
            return True
    if not result.is_outage:
        state.expiries.pop(position, None)
    return False


def _tripped_by_count(
    spec: BreakerSpec, state: BreakerState
) -> tuple[list[CountedFailure], int] | None:
    """The failures that trip an explicit `batch.breaker`, and among how many tasks."""
    if len(state.failures) < spec.failures:
        return None
    return state.failures, min(_window(spec), state.counted)


def _tripped_by_cause(state: BreakerState) -> tuple[list[CountedFailure], int] | None:
    """The failures that trip the default breaker, and among how many tasks."""
    failures = state.failures
    if failures[-1].cause == "nobody_approved":
        return failures[-1:], 1
    in_a_row = [
        each
        for later, each in zip(range(len(failures) - 1, -1, -1), failures, strict=True)
        if each.number + later == state.counted
    ]
    if len(system := _system_failures(in_a_row)) >= _MAX_SYSTEM_IN_A_ROW:
        return system, len(in_a_row)
    if len(in_a_row) >= _MAX_ANY_IN_A_ROW:
        return in_a_row, len(in_a_row)
    if len(system := _system_failures(failures)) >= _SYSTEM_AMONG_RECENT.failures:
        return system, min(_window(_SYSTEM_AMONG_RECENT), state.counted)
    return None


def _system_failures(failures: list[CountedFailure]) -> list[CountedFailure]:
    return [each for each in failures if _kind(each.cause) == "system"]


def _window(spec: BreakerSpec) -> int:
    return spec.of or spec.failures


def _kind(cause: str | None) -> str | None:
    return CAUSE_KINDS.get(cause or "")


def _is_inconclusive(result: AttemptResult) -> bool:
    """Whether the result says nothing of how the next task would fare.

    That holds for an expiry, which ends many runs at once. `logins` limits how often it recurs.
    """
    return result.status != "verified" and (
        result.status in STOPPED_STATUSES
        or _kind(result.cause) == "operator"
        or result.cause == "session_expired"
    )


def _pause_reason(finished: FinishedRun) -> str:
    """The cause and its cure, without the result's detail, which must expire with its run."""
    result = finished.result
    details = f"`deskfleet show {finished.run.id}` has the details"
    cure = CURES.get(result.cause or "")
    return (
        f"{result.reason or result.status} ({result.cause}). {f'{cure}. ' if cure else ''}{details}"
    )
