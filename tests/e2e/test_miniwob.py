"""Pages that somebody else wrote, driven through the command and scored by their own reward."""

import pytest

from tests.conftest import make_home
from tests.support.cli import Deskfleet
from tests.support.miniwob.server import MiniWoB
from tests.support.miniwob.solutions import SOLUTIONS, click, submit, write


@pytest.fixture(scope="module")
def miniwob():
    with MiniWoB() as site:
        yield site


@pytest.fixture(scope="module")
async def pages(miniwob, backend, image):
    return await miniwob.survey(backend, image, list(SOLUTIONS))


@pytest.fixture(scope="module")
def runs(miniwob, pages, request, tmp_path_factory):
    """One batch: the ten tasks, and one of them again with the wrong text."""

    def task(name, run, turns):
        model = {"provider": "script", "turns": turns}
        return miniwob.episode(name, run) | {"prompt": pages[name].query, "model": model}

    tasks = [task(name, name, solve(pages[name])) for name, solve in SOLUTIONS.items()]
    form = pages["enter-text"]
    mistake = [click(form.one("#tt")), write("Nobody"), submit(form), {"say": "It went well."}]
    tasks.append(task("enter-text", "wrong", mistake))

    home = make_home(tmp_path_factory.mktemp("miniwob") / "home")
    deskfleet = Deskfleet(home, request.config.getoption("--backend"))
    request.addfinalizer(deskfleet.stop_all)
    manifest = deskfleet.manifest(tasks, policy={"preset": "unattended"})
    return deskfleet.run(manifest, "--parallel", 2, code=1)


@pytest.mark.parametrize("name", SOLUTIONS)
def test_a_task_earns_its_pages_full_reward(runs, miniwob, name):
    assert (runs[name]["status"], miniwob.rewards(name)) == ("verified", [1]), runs[name]


def test_a_wrong_script_fails_whatever_it_claims(runs, miniwob):
    assert miniwob.rewards("wrong") == [-1]
    assert (runs["wrong"]["status"], runs["wrong"]["answer"]) == ("failed", "It went well.")
