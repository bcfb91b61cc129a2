"""One batch against the back office of tests/routines, with its stand-in model."""

import sys
from collections import Counter
from dataclasses import dataclass

from tests.benchmarks._home import Home
from tests.routines.batches import Findings, Sheets
from tests.routines.clerk import clerk
from tests.routines.office import BackOffice


@dataclass
class Outcome:
    findings: Findings
    drivers: Counter
    requests: int
    seconds: float


def run_office(folder, add_rows, *, learn):
    """`add_rows` is given the empty sheets, whose seed is always the same."""
    with BackOffice() as office, clerk() as api:
        home = Home(folder, **api.env)
        sheets = Sheets(office, folder, seed=1)
        add_rows(sheets)
        manifest = sheets.manifest(routines=learn, searches=False)
        flags = ["--backend", "container", "--parallel", 2] + ["--learn"] * learn
        took = home.run("run", manifest, *flags, codes=(0, 1))
    with home.store() as store:
        runs = store.runs.latest(store.runs.list_all(finished_too=True)[0].batch)
    findings = sheets.findings({run.task: {"status": run.status} for run in runs})
    outcome = Outcome(
        findings, Counter(run.driven_by for run in runs), len(api.requests), took.wall
    )
    print(outcome, file=sys.stderr)
    return outcome
