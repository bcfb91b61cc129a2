"""Each test here stands for one test that an inner pytest runs on real Firecracker.

`-k` selects them as usual, and a failure shows the inner traceback. The suites run side by side,
each directly on this machine if it is ready for that, and otherwise in an emulated host.

`user` runs on Linux 6.12 and cgroup v2, after a real `deskfleet setup`, and boots every VM. It
covers the jail, the sudo rule, the conformance tests that need no browser, and a sign-in and a
form through the Anthropic SDK, with a search of each guest's memory.

`root` runs on Linux 6.1 and cgroup v1, without `setup`, on clones. It covers the jail, snapshots,
and the conformance tests that signal the keeper.

`worker` is always emulated, with systemd as process 1 and sudo-rs. It covers the worker's unit, the
pool, a take-over, a write and a secret over TLS, a kill, and stopping.
"""

import os

import pytest

from deskfleet.sandbox.firecracker import FirecrackerBackend
from tests.firecracker import binaries
from tests.firecracker.emulator.host import EmulatedHost
from tests.firecracker.suite import DEADLINE, Suite, SuiteRun

INSIDE = "tests/firecracker/inside"
LIFECYCLE = "tests/conformance/test_lifecycle.py"  # It signals the keeper, as only root may.
# The longest, so it starts first. It goes by pixels and by references, for the price of one boot.
FORM = (
    "tests/e2e/test_anthropic_form.py::test_claude_fills_in_a_form_and_the_run_is_verified[browser]"
)
AS_ROOT = (f"{INSIDE}/test_as_root.py", LIFECYCLE)
# The others would boot more browsers, and ask nothing of the backend that the form does not.
CONFORMANCE = [f"tests/conformance/test_{name}.py" for name in ("boundary", "input", "regional")]
AS_USER = (FORM, f"{INSIDE}/test_as_user.py", *CONFORMANCE)
WORKER = f"{INSIDE}/test_worker.py"
SUITES = (
    Suite("root", AS_ROOT, cgroups="v1", as_root=True, snapshots=True),
    Suite("user", AS_USER, cgroups="v2", as_root=False, browsers=(FORM,)),
    Suite("worker", (WORKER,), cgroups="v2", as_root=True, snapshots=True, worker=True),
)


def pytest_generate_tests(metafunc):
    cases = [
        pytest.param(suite, test, id=f"{suite.name}-{test.rpartition('/')[2]}")
        for suite in SUITES
        for test in suite.collect()
    ]
    metafunc.parametrize(("suite", "test"), cases)


@pytest.fixture(scope="module")
def runs(request, settings, tmp_path_factory):
    """The suites, side by side. One runs on this machine if that is ready for it as it stands."""
    binaries.require(settings, request.config)
    image = request.getfixturevalue("image")
    ready = all(check.ok for check in FirecrackerBackend(settings).check_host())
    selected = [i.callspec.params for i in request.session.items if i.parent is request.node]
    runs = {}
    for suite in SUITES:
        if tests := [case["test"] for case in selected if case["suite"] == suite]:
            native = ready and suite.as_root == (os.geteuid() == 0) and not suite.worker
            host = None if native else EmulatedHost(settings, image)
            work = tmp_path_factory.mktemp(f"firecracker-{suite.name}")
            runs[suite] = SuiteRun(suite, tests, host, work)
            request.addfinalizer(runs[suite].stop)
    return runs


@pytest.mark.timeout(DEADLINE + 900)  # The first also builds the disks.
def test_passes(runs, suite, test):
    if failure := runs[suite].failure(test, beside=runs.values()):
        pytest.fail(failure, pytrace=False)
