import pytest

from tests.support.fork_server import preload
from tests.support.tasks import TERMINAL

preload("deskfleet.providers.anthropic._conversation")


@pytest.fixture
def terminals(deskfleet, image):
    """Writes a manifest whose tasks open a terminal."""

    def manifest(*tasks, **defaults):
        basics = {"prompt": "Do it.", "launch": TERMINAL, "policy": {"preset": "unattended"}}
        return deskfleet.manifest(list(tasks), **basics | defaults)

    return manifest
