"""A console and a browser for each module.

`in_order` marks tests that each go on from where the one above left off.
"""

import pytest

from tests.conftest import make_home
from tests.console.chromium import launch_chromium
from tests.console.windows import ConsoleWindows
from tests.support.cli import Deskfleet
from tests.support.console import ConsoleProcess
from tests.support.fork_server import preload

preload("deskfleet.cli.commands.serve", "deskfleet.console")

_passed = set()


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    deskfleet = Deskfleet(make_home(tmp_path_factory.mktemp("pages") / "home"), "container")
    with ConsoleProcess(deskfleet) as console:
        yield console
    deskfleet.stop_all()


@pytest.fixture(scope="module")
def browser(image, tmp_path_factory):
    with launch_chromium(image, tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def visit(browser, console):
    windows = ConsoleWindows(browser, console)
    yield windows
    assert windows.close() == []


def pytest_configure(config):
    config.addinivalue_line("markers", "in_order: needs the marked tests above it to have passed")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Fails at once, where the test would wait minutes for a state that cannot come."""
    if not item.get_closest_marker("in_order"):
        return
    for name, earlier in vars(item.module).items():
        if earlier is item.function:
            return
        marks = getattr(earlier, "pytestmark", ()) if name.startswith("test_") else ()
        if any(mark.name == "in_order" for mark in marks) and earlier not in _passed:
            pytest.fail(f"This goes on from {name}, which failed or was not run.", pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield  # raises if the test fails
    _passed.add(item.function)
    return result
