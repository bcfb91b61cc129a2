"""Fixtures for the acceptance tests: banks, their certificate authority and their manifest."""

from contextlib import ExitStack

import pytest
import yaml

from tests.acceptance.bank import HOST, PATIENCE, Bank
from tests.standins.anthropic_conversations import claude
from tests.support.egress import Authority
from tests.support.fork_server import preload

preload("deskfleet.providers.anthropic._conversation")


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """One for the session, since each makes a layer of the image."""
    return Authority(tmp_path_factory.mktemp("authority"), [HOST])


@pytest.fixture
def open_bank(authority):
    with ExitStack() as banks:
        yield lambda invoice: banks.enter_context(Bank(authority.server, invoice))


@pytest.fixture
def deskfleet(deskfleet):
    """These tests hold requests on purpose, so no timeout may end the wait for them."""
    timeouts = dict.fromkeys(("boot", "start", "check"), PATIENCE) | {
        "settle": 15,
        "late_commit": 0,
    }
    (deskfleet.home / "config.yaml").write_text(yaml.safe_dump({"timeouts": timeouts}))
    return deskfleet


@pytest.fixture
def payments(deskfleet, authority, image):
    """Writes a manifest that pays at each bank. A task's id is its prompt too."""

    def manifest(banks, **defaults):
        basics = {
            "model": claude(),
            "screen": "640x480",
            "policy": {"preset": "unattended"},
            "limits": {"steps": 200, "repeats": 200},
        }
        document = {
            "version": 1,
            "batch": {"breaker": False},
            "images": {"default": {"authorities": [str(authority.path)]}},
            "defaults": basics | defaults,
            # With locks of their own, two tasks for one payment race, and only the ledger helps.
            "tasks": [
                {"id": name, "prompt": name, "lock": name} | bank.task
                for name, bank in banks.items()
            ],
        }
        path = deskfleet.home.parent / "payments.yaml"
        path.write_text(yaml.safe_dump(document))
        return path

    return manifest
