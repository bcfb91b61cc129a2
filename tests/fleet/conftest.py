"""One Temporal server for the whole suite."""

import pytest

from tests.support.fork_server import preload
from tests.support.temporal import TemporalServer

preload("deskfleet.fleet.worker", "deskfleet.fleet.submission", "deskfleet.store._postgres")


@pytest.fixture(scope="session")
def temporal():
    with TemporalServer() as server:
        yield server
