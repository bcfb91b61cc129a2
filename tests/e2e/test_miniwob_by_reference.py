"""MiniWoB++ through `interface: browser`, scored by the pages' own reward.

This tests the runner, and no model: each task has a solver written for it. One sandbox plays all
the episodes of a seed, and `DESKFLEET_TEST_SEEDS="1 2 3"` plays more seeds than the first.
"""

import os
import re
from contextlib import suppress

import pytest

from tests.conftest import make_home
from tests.standins.anthropic import AnthropicStandIn
from tests.standins.anthropic_browser import ScriptedModel, browse
from tests.support.cli import Deskfleet
from tests.support.miniwob.by_reference import SOLVERS, answer
from tests.support.miniwob.server import MiniWoB, address_of
from tests.support.outline import Outline, read

SEEDS = os.environ.get("DESKFLEET_TEST_SEEDS", "1").split()


def wrong(page):
    yield answer(page, "Nobody")


PLANS = dict.fromkeys(SEEDS, SOLVERS) | {"wrong": {"enter-text": wrong}}


class Tour:
    """The stand-in model. It has addresses and solvers, and no way to the site but the tools."""

    def __init__(self):
        self.pages, self.faults, self.calls = {}, {}, []

    def __call__(self, seen):
        seed = re.search(r"Play the seed (\w+)", seen.text)[1]
        for name, solve in PLANS[seed].items():
            try:
                yield from self._episode(name, seed, solve)
            except Exception as fault:  # it costs this episode only
                self.faults[name, seed] = str(fault)
        return "It went well."

    def _episode(self, name, seed, solve):
        page = yield from self._turn([browse("navigate", url=address_of(name, seed)), read()])
        self.pages[name, seed] = page
        turns = solve(page)
        with suppress(StopIteration):
            calls = next(turns)
            while True:
                calls = turns.send((yield from self._turn(calls)))

    def _turn(self, calls):
        self.calls += calls
        seen = yield calls
        assert not seen.errors, seen.errors[0]
        return Outline(seen.results[-1])


@pytest.fixture(scope="module")
def miniwob():
    with MiniWoB() as site:
        yield site


@pytest.fixture(scope="module")
def tour():
    return Tour()


@pytest.fixture(scope="module")
def api(tour):
    with AnthropicStandIn(ScriptedModel(tour)) as api:
        yield api


@pytest.fixture(scope="module")
def runs(miniwob, api, image, request, tmp_path_factory):
    home = make_home(tmp_path_factory.mktemp("miniwob") / "home")
    deskfleet = Deskfleet(home, request.config.getoption("--backend"))
    request.addfinalizer(deskfleet.stop_all)
    manifest = deskfleet.manifest(
        [miniwob.tour(PLANS[seed], seed) | {"prompt": f"Play the seed {seed}."} for seed in PLANS],
        interface="browser",
        screen="640x480",
        model={"provider": "anthropic", "name": "claude-sonnet-5-6"},
        limits={"steps": 300},
        policy={"preset": "unattended"},
    )
    return deskfleet.run(manifest, "--parallel", 2, env=api.env, code=1)


@pytest.mark.parametrize("name", SOLVERS)
def test_a_task_earns_its_pages_full_reward_with_each_seed(runs, miniwob, tour, name):
    for seed in SEEDS:
        page = tour.pages.get((name, seed))
        why = f"seed {seed}: {tour.faults.get((name, seed))}\n{page and page.source}"
        assert miniwob.rewards(f"{name}-{seed}") == [1], why


def test_each_seeds_run_of_25_tasks_is_verified_and_no_call_failed(runs, tour, api):
    assert len(SOLVERS) == 25
    assert [runs[seed]["status"] for seed in SEEDS] == ["verified"] * len(SEEDS), runs
    assert (tour.faults, api.violations) == ({}, [])


def test_the_seeds_give_different_episodes(runs, tour):
    assert len({tour.pages["enter-text", seed].words for seed in PLANS}) == len(PLANS)


def test_no_call_names_a_point_asks_for_a_picture_or_runs_a_script(runs, tour):
    targets = [call["input"]["target"] for call in tour.calls if "target" in call["input"]]
    assert {target["type"] for target in targets} == {"ref"}
    assert not {"screenshot", "zoom", "javascript_exec"} & {call["name"] for call in tour.calls}


def test_a_wrong_solver_fails_whatever_it_claims(runs, miniwob):
    assert miniwob.rewards("enter-text-wrong") == [-1]
    assert (runs["wrong"]["status"], runs["wrong"]["answer"]) == ("failed", "It went well.")
