"""A back office, the sheets for it, and the stand-in model's API."""

import json
from dataclasses import dataclass

import pytest

from tests.routines.batches import NOTHING_WRONG, Sheets
from tests.routines.clerk import clerk
from tests.routines.office import BackOffice
from tests.support.fork_server import preload

preload("deskfleet.providers.anthropic._conversation")


@pytest.fixture
def sheets(tmp_path):
    with BackOffice() as office:
        yield Sheets(office, tmp_path)


@pytest.fixture
def model():
    with clerk() as api:
        yield api


@pytest.fixture
def run(deskfleet, sheets, model):
    """Runs the sheets as they are now, two rows at a time, and has the site's data judge them."""

    def run(*flags, api=model, code=0, **manifest):
        words = "run", sheets.manifest(**manifest), "--backend", deskfleet.backend, "--parallel", 2
        done = deskfleet(*words, "--json", *flags, env=api.env | sheets.env)
        assert done.returncode == code, done.stdout + done.stderr
        batch = Batch({run["task"]: run for run in json.loads(done.stdout)["runs"]}, done.stderr)
        assert sheets.findings(batch.runs) == NOTHING_WRONG, done.stderr
        return batch

    return run


@dataclass
class Batch:
    """A batch's runs by task id, and what the command printed beside them."""

    runs: dict
    printed: str

    def drivers(self, keys):
        return [self.runs[key]["driver"] for key in keys]
