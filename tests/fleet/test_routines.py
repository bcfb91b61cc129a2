"""A routine that two workers learn together, and then both replay."""

from tests.routines.batches import NOTHING_WRONG, Sheets
from tests.routines.clerk import clerk
from tests.routines.office import BackOffice, Drift
from tests.support.workers import FleetHarness


def test_workers_share_what_they_learn(tmp_path, settings, image, postgres, temporal):
    url = postgres.new_database()
    with (
        BackOffice() as office,
        clerk() as model,
        FleetHarness(tmp_path, settings.cache, url, temporal.address) as fleet,
    ):
        sheets = Sheets(office, tmp_path)
        codes = sheets.add_customers(*[None] * 6, Drift.RENAMED)
        for worker in [fleet.worker(name, model.env) for name in "ab"]:
            worker.until_logged("is taking work")
        manifest = sheets.manifest(searches=False)
        result = fleet.operator.json("submit", manifest, "--backend=container", "--learn", "--wait")
        runs = {run["task"]: run for run in result["runs"]}
        stored = fleet.store.runs.latest(result["batch"])

    assert sheets.findings(runs) == NOTHING_WRONG
    drivers = [runs[code]["driver"] for code in codes]
    assert (drivers[0], *drivers[-2:]) == ("model", "routine", "routine+model")
    assert {run.worker for run in stored if run.driven_by.startswith("routine")} == {"a", "b"}
    assert "${code}" in sheets.routine("customers")
