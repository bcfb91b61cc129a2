"""A real batch, from submitting to its evidence, through the API alone."""

import json

import httpx2

from tests.support.cli import read_audit, wait_until
from tests.support.console import ConsoleProcess
from tests.support.tasks import TERMINAL, script, waiting

ASKING = {"rules": [{"action": "type", "then": "ask"}], "approval_seconds": 200}
PNG = b"\x89PNG"


def test_a_batch_is_submitted_answered_driven_killed_and_replayed(deskfleet):
    turns = [{"action": "type", "text": text} for text in ("no\u200b", "# fine")]
    busy = script(*[{"action": "wait", "seconds": 0.2}] * 500)
    tasks = [{"id": "asks", "model": script(*turns, {"say": "Done."})}]
    tasks += [{"id": "busy", "model": busy}, waiting("left"), waiting("last")]
    manifest = deskfleet.manifest(
        tasks, prompt="Do it.", launch=TERMINAL, policy=ASKING, limits={"steps": 600}
    )
    with ConsoleProcess(deskfleet) as console:
        viewer, approver, operator = map(console.client, ("view", "approve", "operate"))
        wanted = {"manifest": str(manifest), "backend": deskfleet.backend, "parallel": 2}
        assert operator.post("/batches", json=wanted | {"only": ["nobody"]}).status_code == 400
        submitted = operator.post("/batches", json=wanted).json()
        assert (submitted["tasks"], submitted["fleet"]) == (4, False)
        listed = viewer.get("/runs", params={"batch": submitted["batch"]}).json()["runs"]
        ids = {run["task"]: run["id"] for run in listed}

        def ended(task):
            return wait_until(
                lambda: (run := viewer.get(f"/runs/{ids[task]}").json())["ended"] and run
            )

        def next_request():
            return wait_until(lambda: viewer.get("/approvals").json()["approvals"])[0]

        first = next_request()
        typed = {"name": "text", "value": "no\u200b", "visible": r"no\u200b", "cells": None}
        assert typed in first["details"]
        assert first["screen"] is None  # it is unmasked
        screen = console.url + approver.get("/approvals").json()["approvals"][0]["screen"]
        assert approver.get(screen).content.startswith(PNG)
        wait_until(lambda: viewer.get(f"/runs/{first['run']}").json()["waiting_on"] == "approval")
        approver.post(f"/approvals/{first['id']}/deny", json={"reason": "too\nrisky"})
        assert approver.post(f"/approvals/{first['id']}/approve").status_code == 409
        assert approver.get(screen).status_code == 404
        approver.post(f"/approvals/{next_request()['id']}/approve")
        asks = ended("asks")
        answers = {(each["phase"], each.get("by")) for each in read_audit(asks, "approval")}
        assert {("denied", "approver"), ("approved", "approver")} <= answers
        assert (read_audit(asks, "start")[0]["by"], asks["waiting_on"]) == ("operator", None)

        steps = viewer.get(f"/runs/{asks['id']}/replay").json()["steps"]
        assert [step["result"] for step in steps] == ["refused", "ok"]
        frame = viewer.get(f"/runs/{asks['id']}/frames/{steps[1]['after']['digest']}.png")
        assert frame.content.startswith(PNG)
        assert viewer.get(f"/runs/{asks['id']}/verification").json()["ok"]

        drive_and_hand_back(viewer, operator, f"/runs/{ids['busy']}")
        order = {"target": ids["busy"], "reason": "enough"}
        assert operator.post("/kill", json=order).json() == {"killed": [ids["busy"]]}
        assert ended("busy")["reason"] == "killed by operator: enough"
        assert {each["by"] for each in read_audit(ended("busy"), "takeover")} == {"operator"}

        report = f"/batches/{asks['batch']}/report.html"
        assert "data:image" not in operator.get(report).text
        assert "data:image" in operator.get(report, params={"embed_frames": True}).text

        log = deskfleet.home / "batches" / asks["batch"] / asks["id"] / "audit.jsonl"
        log.write_text(log.read_text().replace("approver", "somebody"))
        verification = viewer.get(f"/runs/{asks['id']}/verification").json()
        assert not verification["ok"] and verification["problems"]

    assert console.process.returncode == 0
    assert "send_input" not in console.log.read_text()
    left = console.store.runs.find(ids["left"])
    assert (left.status, left.reason) == ("interrupted", "its console was stopped")


def drive_and_hand_back(viewer, operator, run):
    typing = {"actions": [{"action": "type", "text": "# mine"}]}
    wait_until(lambda: viewer.get(f"{run}/screen", params={"width": 320}).content.startswith(PNG))
    assert operator.post(f"{run}/takeover/input", json=typing).status_code == 409
    assert operator.post(f"{run}/takeover").json() == {"operator": "operator"}
    assert viewer.get(f"{run}/screen").headers["X-Screen-State"] == "taken"
    assert viewer.get(run).json()["operator"] == "operator"
    assert int(operator.get(f"{run}/takeover/screen").headers["X-Seconds-Left"]) > 0
    assert operator.post(f"{run}/takeover/input", json=typing).status_code == 204

    def unchanged():
        seen = {"If-None-Match": operator.get(f"{run}/takeover/screen").headers["ETag"]}
        return operator.get(f"{run}/takeover/screen", headers=seen).status_code == 304

    wait_until(unchanged)
    assert operator.delete(f"{run}/takeover").status_code == 204


def test_the_first_serve_makes_a_token_that_works(deskfleet):
    printed = json.loads(deskfleet.start("serve", "--port=0", "--json").stdout.readline())
    assert printed["url"].startswith("http://127.0.0.1:")
    bearer = {"Authorization": f"Bearer {printed['token']}"}
    caller = httpx2.get(
        f"{printed['url']}/api/v1/session", headers=bearer, trust_env=False, timeout=90
    )
    assert caller.json() == {"name": "admin", "role": "operate"}
