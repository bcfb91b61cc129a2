"""The runs that a page replays. A large batch has more than a page can hold."""

from dataclasses import dataclass
from itertools import chain, zip_longest

from deskfleet.errors import DeskfleetError
from deskfleet.fleet.records import Unreachable, open_folder, verify_run
from deskfleet.report._findings import Findings
from deskfleet.report._replay import replay_of
from deskfleet.report._steps import Replay
from deskfleet.settings import Settings
from deskfleet.store import Run, Store


@dataclass(frozen=True)
class Exhibit:
    run: Run
    replay: Replay
    doubt: str | None
    """Why its log does not verify."""


def exhibits_of(store: Store, settings: Settings, findings: Findings, most: int) -> list[Exhibit]:
    """One of each cause before a second of any; then runs with refusals; then the rest."""
    started = {each.run.id: each.run for each in findings.outcomes if each.run.started}
    in_turn = chain.from_iterable(zip_longest(*(each.runs for each in findings.failures)))
    others = sorted(started, key=lambda run: not started[run].refusals)
    chosen = [started[run] for run in dict.fromkeys(chain(in_turn, others)) if run in started]
    unreachable: Unreachable = {}
    return [_exhibit(store, settings, run, unreachable) for run in chosen[:most]]


def _exhibit(store: Store, settings: Settings, run: Run, unreachable: Unreachable) -> Exhibit:
    try:
        report, folder = verify_run(store, settings, run, unreachable=unreachable)
        doubt = next((str(problem) for problem in report.problems), None)
    except DeskfleetError as error:
        folder, doubt = open_folder(store, settings, run, unreachable), error.cause
    return Exhibit(run, replay_of(store, settings, run, folder), doubt)
