"""Each test here stands for one test that an inner pytest runs on real Firecracker.

`-k` selects them as usual, and only those selected are run.
"""

import functools
import os

import pytest

from deskfleet.sandbox.firecracker import FirecrackerBackend
from tests.firecracker.emulator.host import EmulatedHost
from tests.firecracker.suite import DEADLINE, Suite, SuiteRun

INSIDE = "tests/firecracker/inside"
LIFECYCLE = "tests/conformance/test_lifecycle.py"  # It signals the keeper, as only root may.
SUITES = (
    Suite("root", (f"{INSIDE}/test_as_root.py", LIFECYCLE), cgroups="v1", as_root=True),
    Suite(
        "user",
        (
            *(f"{INSIDE}/test_as_user.py", "tests/conformance", f"--ignore={LIFECYCLE}"),
            "tests/e2e/test_anthropic_form.py",
        ),
        cgroups="v2",
        as_root=False,
    ),
)


def pytest_generate_tests(metafunc):
    cases = [
        pytest.param(suite, test, id=f"{suite.name}-{test.rpartition('/')[2]}")
        for suite in SUITES
        for test in suite.collect()
    ]
    metafunc.parametrize(("suite", "test"), cases)


@pytest.fixture(scope="module")
def run_of(request, settings, image, tmp_path_factory):
    """A suite runs on this machine if that is ready for it as it stands, and else emulated."""
    ready = all(finding.ok for finding in FirecrackerBackend(settings).inspect())
    selected = [i.callspec.params for i in request.session.items if i.parent is request.node]

    @functools.cache
    def start(suite):
        native = ready and suite.as_root == (os.geteuid() == 0)
        run = SuiteRun(
            suite,
            [case["test"] for case in selected if case["suite"] == suite],
            None if native else EmulatedHost(settings, image),
            tmp_path_factory.mktemp(f"firecracker-{suite.name}"),
        )
        request.addfinalizer(run.stop)
        return run

    return start


@pytest.mark.timeout(DEADLINE + 900)  # the first also builds the disks
def test_passes(run_of, suite, test):
    if fault := run_of(suite).fault(test):
        pytest.fail(fault, pytrace=False)
