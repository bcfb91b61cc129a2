"""One Temporal server for the whole suite."""

import pytest

from tests.support.temporal import TemporalServer


@pytest.fixture(scope="session")
def temporal():
    with TemporalServer() as server:
        yield server
