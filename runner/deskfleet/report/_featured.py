"""Chooses the runs that the HTML report replays. A large batch has more than a page can hold."""

from dataclasses import dataclass
from itertools import chain, zip_longest

from deskfleet.errors import DeskfleetError
from deskfleet.fleet.records import Unreachable, open_folder, verify_run
from deskfleet.report._data import ReportData
from deskfleet.report._replay import build_replay
from deskfleet.report._replay_types import Replay
from deskfleet.settings import Settings
from deskfleet.store import Run, Store


@dataclass(frozen=True)
class FeaturedRun:
    """A run that the page replays. Only the logs of these runs are verified."""

    run: Run
    replay: Replay
    verification_problem: str | None
    """Why its log does not verify."""


def select_featured_runs(
    store: Store, settings: Settings, data: ReportData, limit: int
) -> list[FeaturedRun]:
    """Up to `limit` runs: failures, then logins, then runs with refusals, then the rest.

    Every cause of failure gets one replay before any gets a second. Of the logins, only the last
    with each cause is replayed.
    """
    started = {task.run.id: task.run for task in data.tasks if task.run.started}
    failures = chain.from_iterable(zip_longest(*(group.runs for group in data.failures)))
    others = sorted(started, key=lambda run: not started[run].refusals)
    logins = {run.id: run for run in {each.cause: each for each in data.logins}.values()}
    failed_logins = [run.id for run in logins.values() if run.cause]
    started |= logins
    order = dict.fromkeys(chain(failed_logins, failures, logins, others))
    ranked = [started[run] for run in order if run in started]
    unreachable: Unreachable = {}
    return [_verify_and_replay(store, settings, run, unreachable) for run in ranked[:limit]]


def _verify_and_replay(
    store: Store, settings: Settings, run: Run, unreachable: Unreachable
) -> FeaturedRun:
    try:
        verification, folder = verify_run(store, settings, run, unreachable=unreachable)
        problem = next(map(str, verification.problems), None)
    except DeskfleetError as error:
        folder, problem = open_folder(store, settings, run, unreachable), error.cause
    return FeaturedRun(run, build_replay(store, settings, run, folder), problem)
