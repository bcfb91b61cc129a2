"""When `run` forecasts the cost of the remaining tasks, and what it says."""

from dataclasses import replace
from pathlib import Path

import pytest

from deskfleet.cli.views.cost_forecast import CostForecast
from deskfleet.manifest import Manifest
from deskfleet.settings import Settings
from deskfleet.store import Store
from tests.support.store import start_next_run
from tests.support.tasks import make_task

MODEL = {"driven_by": "model", "cost_usd": 0.1, "tokens": 1000}
REPLAYED = {"driven_by": "routine", "cost_usd": 0.0}
DRIFTED = {"driven_by": "routine+model", "cost_usd": 0.06, "tokens": 600}
ALREADY_DONE = {"driven_by": None, "cost_usd": 0.0}


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    """Gives the lines for these runs of a batch, by how many tasks had ended."""
    home = tmp_path_factory.mktemp("home")
    with Store(Settings(home=home, cache=home)) as store:
        store.batches.create("b-1", Manifest(Path("m.yaml"), (make_task(),)), "container")
        ended = store.runs.finish(start_next_run(store, "b-1").id, status="verified")

    def lines(total, runs):
        forecast, tasks, said = CostForecast(total), set(), {}
        for number, columns in enumerate(runs, 1):
            run = replace(ended, **{"task": f"t{number}", "started": number} | columns)
            tasks |= set() if run.login else {run.task}
            if line := forecast.add(run, total - len(tasks)):
                assert len(tasks) not in said
                said[len(tasks)] = line
        return said

    return lines


def test_a_steady_batch_is_forecast_once(lines):
    runs = [MODEL, MODEL | {"cost_usd": 0.15}, MODEL | {"cost_usd": 0.05}] * 100
    assert lines(303, runs) == {
        3: "Likely cost of the remaining 300 tasks: about $30.00, going by the last 3."
    }
    assert lines(3, runs[:3]) == {}


def test_replays_start_it_afresh_without_the_rows_that_taught_and_with_those_that_drift(lines):
    late_teacher = MODEL | {"started": 3.5}
    said = lines(107, [MODEL] * 3 + [REPLAYED, late_teacher, DRIFTED, REPLAYED])
    assert said.keys() == {3, 7}
    assert said[7] == (
        "Likely cost of the remaining 100 tasks: about $2.00, going by the last 3 "
        "(2 replayed, 1 more with the model's help)."
    )


def test_a_routine_that_stops_working_raises_it_a_few_times(lines):
    said = lines(1000, [REPLAYED] * 300 + [DRIFTED] * 5 + [MODEL] * 695)
    assert list(said) == [3, 301, 401]
    assert "997 tasks: about $0.00" in said[3] and "599 tasks: about $58.94" in said[401]


def test_it_is_put_right_when_a_second_routine_has_been_learnt(lines):
    said = lines(1000, [MODEL, MODEL, REPLAYED, MODEL, MODEL, *[REPLAYED] * 200])
    assert list(said) == [5, 7]
    assert "about $66.33" in said[5] and "about $0.00," in said[7]


def test_a_rare_drift_does_not_flood_the_output(lines):
    assert len(lines(5000, ([REPLAYED] * 124 + [DRIFTED]) * 40)) <= 11


def test_only_whole_runs_of_tasks_count_and_a_retry_adds_to_its_task(lines):
    cut_short = [MODEL | {"status": each, "cost_usd": 0.0} for each in ("error", "killed")]
    login = MODEL | {"login": "erp", "cost_usd": 9.0}
    retried = [MODEL | {"task": "again", "status": status} for status in ("failed", "verified")]
    said = lines(85, [login, *[ALREADY_DONE] * 50, *cut_short, *retried, MODEL, MODEL])
    assert said == {55: "Likely cost of the remaining 30 tasks: about $4.00, going by the last 3."}


def test_what_costs_nothing_is_not_forecast(lines):
    assert lines(100, [{"driven_by": "script", "cost_usd": 0.0}] * 99) == {}


def test_a_cost_that_is_not_fully_known_is_not_given_as_if_it_were(lines):
    (unpriced,) = lines(103, [MODEL | {"cost_usd": None}] * 100).values()
    assert "about 100,000 tokens" in unpriced and "no price" in unpriced and "$" not in unpriced
    assert "at least $10.00" in lines(103, [MODEL | {"unreported_requests": 1}] * 3)[3]
