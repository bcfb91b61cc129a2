import json
import os
import pty
import select
import signal
import time
from pathlib import Path

import pytest

from tests.support.cli import audit, finish, until
from tests.support.tasks import script

ASKING = {"rules": [{"action": "type", "then": "ask"}], "approval_seconds": 120}


def typing(*texts):
    return script(*({"action": "type", "text": text} for text in texts), {"say": "Done."})


def waiting(deskfleet, count=1, *, after=()):
    """The requests by task, once there are enough new ones."""

    def found():
        listed = deskfleet.json("approvals")["approvals"]
        new = {each["task"]: each for each in listed if each["id"] not in after}
        return new if len(new) >= count else None

    return until(found)


def runs_of(done):
    return {run["task"]: run for run in json.loads(done.stdout)["runs"]}


def phases(run):
    return [record["phase"] for record in audit(run, "approval")]


def test_an_unattended_run_waits_for_answers_from_another_terminal(deskfleet, terminals):
    manifest = terminals(
        {"id": "answered", "model": typing("no  way\u200b", "no  way\u200b", "# fine")},
        {"id": "killed", "model": typing("# never")},
        policy=ASKING,
    )
    batch = deskfleet.start_run(manifest, "--parallel=2")
    first, doomed = map(waiting(deskfleet, 2).get, ("answered", "killed"))
    assert Path(first["screen"]).read_bytes().startswith(b"\x89PNG")
    assert r"no\x20\x20way\u200b" in deskfleet("approvals").stdout
    assert f"waiting for approval {first['id']}" in deskfleet("ps").stdout

    deskfleet("kill", doomed["run"])
    assert deskfleet("approve", doomed["id"]).returncode == 2
    assert deskfleet.json("deny", first["id"][2:9], "--reason", "too risky")["state"] == "denied"
    second = waiting(deskfleet, after=[first["id"]])["answered"]
    assert second["details"]["text"] == "# fine"
    assert "too risky" in second["details"]["declined earlier"]
    assert not Path(first["screen"]).exists()
    assert deskfleet("approve", second["id"]).returncode == 0

    done = finish(batch)
    answered, killed = runs_of(done).values()
    assert (answered["status"], answered["refusals"]) == ("unverified", 2)
    assert phases(answered) == ["asked", "denied", "asked", "approved"]
    assert [record["step"] for record in audit(answered, "dispatch")] == [3]
    assert (killed["status"], phases(killed)) == ("killed", ["asked", "cancelled"])
    assert f"deskfleet approve {first['id']}" in done.stderr
    assert "no  way" not in done.stderr
    assert not list(deskfleet.home.glob("batches/*/*/pending/*"))
