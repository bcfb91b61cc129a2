"""Collects all that a report says about a batch, before it is given a format."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from deskfleet.evidence.summary import RunSummary
from deskfleet.fleet.records import read_events
from deskfleet.manifest import Provenance
from deskfleet.operations.unsettled_writes import UnsettledWrite, current_reason, unsettled_writes
from deskfleet.report._rows import FileRow, file_rows
from deskfleet.report._statistics import (
    Distribution,
    Rate,
    Trials,
    latency_distribution,
    success_rate,
)
from deskfleet.report._totals import BatchTotals
from deskfleet.scheduler.replay_share import ReplayShare
from deskfleet.scheduler.results import (
    SETTLED_LATER,
    Completion,
    cost_per_verified,
    count_unproved_in,
    group_by_cause,
    headline_of,
)
from deskfleet.settings import Settings
from deskfleet.status import JUDGED_STATUSES, PENDING_STATUSES, SUCCESS_STATUSES
from deskfleet.store import Batch, Run, Store

_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Spending:
    """What some runs have cost together."""

    cost_usd: float | None
    """None if any had no known price."""
    unreported_requests: int
    vm_seconds: float


@dataclass(frozen=True)
class TaskReport(Spending):
    """One task of the batch, with its latest run. Cost and time are those of all its attempts."""

    run: Run
    provenance: Provenance
    attempts: int
    errors: int
    """Attempts that ended `error`, even if a later one went well."""
    has_checks: bool
    """A task with neither checks nor writes could never be verified, so it is in no rate."""
    unsettled_writes: list[UnsettledWrite]
    """The writes that the run left unknown, and what has become of each."""

    @property
    def reason(self) -> str | None:
        return current_reason(self.run, self.unsettled_writes)

    @property
    def settled_later(self) -> bool:
        """True if the run left writes unknown, and all of them have been settled since."""
        writes = self.unsettled_writes
        return bool(writes) and all(write.state != "unknown" for write in writes)

    @property
    def headline(self) -> str:
        """The reason without the details, which differ from run to run."""
        return SETTLED_LATER if self.settled_later else headline_of(self.run)


@dataclass(frozen=True)
class TaskGroup:
    """The figures of some tasks, such as those of one model. Its fields are the report's JSON."""

    name: str
    statuses: dict[str, int]
    tasks: int
    unchecked: int
    """Tasks with neither checks nor writes."""
    judged: int
    """Tasks that count towards the rate."""
    verified: int
    rate: Rate | None
    infrastructure_errors: int
    cost_usd: float | None
    unreported_requests: int
    """With any, the cost is a lower bound."""
    cost_usd_per_verified: float | None
    """All that was spent, on failures and retries too, divided by the verified tasks."""
    vm_seconds: float
    vm_seconds_per_verified: float | None


@dataclass(frozen=True)
class FailureGroup:
    """Runs that failed in the same way. Its fields are the report's JSON."""

    status: str
    cause: str
    """The headline that they share."""
    code: str | None
    """Their `status.Cause`."""
    runs: list[str]


@dataclass(frozen=True)
class ReportData:
    """The content of a batch's report."""

    batch: Batch
    made: float
    """When it was collected."""
    expired_tasks: int
    tasks: list[TaskReport]
    """In the manifest's order."""
    rows: list[FileRow]
    """In the order of their file."""
    logins: list[Run]
    """The runs that signed in, or tried to. They count only in `overall`'s cost and time."""
    completion: Completion
    not_proved: dict[str, int]
    """Verified tasks, by the columns that nothing proved."""
    replay_share: ReplayShare | None
    overall: TaskGroup
    """All the tasks, under the batch's name."""
    groups: dict[str, list[TaskGroup]]
    """By `model`, by `application` and by `task`."""
    failures: list[FailureGroup]
    latencies: dict[str, Distribution | None]
    totals: BatchTotals


def collect_report_data(store: Store, settings: Settings, batch: Batch) -> ReportData:
    """Read the batch's runs from the store, and the log of every attempt."""
    # Counted first, so that a task which expires meanwhile makes this report out of date.
    expired_tasks = store.reports.expired_tasks(batch.id)
    latest, provenances = store.runs.latest(batch.id), store.batches.provenance(batch.id)
    latest_ids = {run.id for run in latest}
    earlier = store.batches.attempts(batch.id, earlier_only=True)
    totals, now = BatchTotals(), store.now()
    attempts: defaultdict[str, list[Run]] = defaultdict(list)
    for run in (*(run for run in earlier if run.id not in latest_ids), *latest):
        if run.started:
            attempts[run.task].append(run)
            totals.add(run, RunSummary.from_log(read_events(store, settings, run)), now)
        else:
            totals.add(run, RunSummary(), now)
    logins = store.runs.logins(batch.id)
    for run in logins:
        totals.add(run, RunSummary.from_log(read_events(store, settings, run)), now)
    unchecked = store.batches.tasks_without_checks(batch.id)

    def spending(runs: Sequence[Run]) -> Spending:
        return Spending(
            cost_usd=_total_cost([None if each.unpriced else each.cost_usd or 0 for each in runs]),
            unreported_requests=sum(each.unreported_requests for each in runs),
            vm_seconds=round(sum(totals.vm_seconds[each.id] for each in runs), 3),
        )

    def report_task(run: Run) -> TaskReport:
        runs = attempts[run.task]
        return TaskReport(
            run=run,
            provenance=provenances[run.task],
            attempts=len(runs),
            errors=sum(each.status == "error" for each in runs),
            **vars(spending(runs)),
            has_checks=run.task not in unchecked,
            unsettled_writes=unsettled_writes(store, run),
        )

    tasks = [report_task(run) for run in latest]
    settled_later = {task.run.id for task in tasks if task.settled_later}
    return ReportData(
        batch=batch,
        made=now,
        expired_tasks=expired_tasks,
        tasks=tasks,
        rows=file_rows(store, settings, batch.id),
        logins=logins,
        completion=Completion.of(group_by_cause(latest, settled_later)),
        not_proved=count_unproved_in(latest),
        replay_share=ReplayShare.of_runs(latest),
        overall=_summarise_tasks(store.reports.summary(batch).name, tasks, spending(logins)),
        groups={
            "model": _group_tasks(tasks, lambda task: task.provenance.model),
            "application": _group_tasks(tasks, lambda task: task.provenance.application),
            "task": _group_tasks(tasks, lambda task: task.provenance.trial_of),
        },
        failures=_group_failures(tasks),
        latencies={kind: latency_distribution(times) for kind, times in totals.latencies.items()},
        totals=totals,
    )


def _summarise_tasks(name: str, tasks: Sequence[TaskReport], *shared: Spending) -> TaskGroup:
    statuses = Counter[str](task.run.status for task in tasks)
    judged = [task for task in tasks if task.has_checks and task.run.status in JUDGED_STATUSES]
    trials = [
        Trials(sum(task.run.status == "verified" for task in repeats), len(repeats))
        for repeats in _partition(judged, lambda task: task.provenance.trial_of).values()
    ]
    spent = [*tasks, *shared]
    verified, cost = statuses["verified"], _total_cost([each.cost_usd for each in spent])
    vm_seconds = round(sum(each.vm_seconds for each in spent), 3)
    return TaskGroup(
        name=name,
        statuses=dict(statuses.most_common()),
        tasks=len(tasks),
        unchecked=sum(not task.has_checks for task in tasks),
        judged=len(judged),
        verified=verified,
        rate=success_rate(trials),
        infrastructure_errors=sum(task.errors for task in tasks),
        cost_usd=cost,
        unreported_requests=sum(each.unreported_requests for each in spent),
        cost_usd_per_verified=cost_per_verified(cost, verified),
        vm_seconds=vm_seconds,
        vm_seconds_per_verified=vm_seconds / verified if verified else None,
    )


def _group_tasks(tasks: Sequence[TaskReport], key: Callable[[TaskReport], str]) -> list[TaskGroup]:
    """The lowest rate comes first, and groups without a rate come last."""
    groups = [_summarise_tasks(name, members) for name, members in _partition(tasks, key).items()]
    return sorted(groups, key=lambda group: group.rate.value if group.rate else float("inf"))


def _group_failures(tasks: Sequence[TaskReport]) -> list[FailureGroup]:
    """Unknown writes come first, since they need a person, and then the commonest failures."""
    not_failures = (*SUCCESS_STATUSES, *PENDING_STATUSES)
    failed = [task for task in tasks if task.run.status not in not_failures]
    by_cause = _partition(failed, lambda task: (task.run.status, task.headline, task.run.cause))
    groups = [
        FailureGroup(*key, [task.run.id for task in members]) for key, members in by_cause.items()
    ]
    return sorted(groups, key=lambda group: (group.status != "unknown", -len(group.runs)))


def _total_cost(costs: Sequence[float | None]) -> float | None:
    return None if None in costs else round(sum(filter(None, costs)), 10)


def _partition(
    tasks: Iterable[TaskReport], key: Callable[[TaskReport], _Key]
) -> dict[_Key, list[TaskReport]]:
    parts = defaultdict(list)
    for task in tasks:
        parts[key(task)].append(task)
    return parts
