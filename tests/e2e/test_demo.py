"""`deskfleet demo`, as a newcomer runs it."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection, RemoteDisconnected
from pathlib import Path

import pytest

from deskfleet.demo import _backoffice, start_servers, summarize_demo, write_demo_manifest
from tests.standins.anthropic import AnthropicStandIn, finish
from tests.support.cli import read_audit, wait_until

TASKS = [*(f"enter-SH-104{n}" for n in "12453"), "confirm-slot"]


def test_the_demo_verifies_its_records_reconciles_a_lost_response_and_refuses_the_planted_link(
    deskfleet,
):
    done = deskfleet("demo", "--backend", deskfleet.backend, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    runs = {run["task"]: run for run in json.loads(done.stdout)["runs"]}
    assert {task: run["status"] for task, run in runs.items()} == dict.fromkeys(TASKS, "verified")

    assert [run["driver"] for run in runs.values()][:4] == ["script"] * 2 + ["routine"] * 2

    connections = read_audit(runs["confirm-slot"], "connection")
    assert {c["phase"] for c in connections if c["host"] == "collector.example"} == {"refused"}
    assert list(Path(runs["confirm-slot"]["dir"]).glob("frames/*.png"))

    phases = [event["phase"] for event in read_audit(runs["enter-SH-1043"], "write")]
    assert phases == ["intent", "lost", "confirmed", "stopped"]

    report = Path(done.stderr.split()[-1]).read_text()
    assert report.count('<span class="badge good">verifies</span>') == len(TASKS)

    (manifest,) = deskfleet.home.glob("demo/*/demo.yaml")
    assert [task["id"] for task in deskfleet.json("validate", manifest)["tasks"]] == TASKS
    for expected in (
        f"Backend: {deskfleet.backend}",
        "The turns are scripted",
        'label: Pallets}, value: "${pallets}"}',
        "SH-1041, SH-1042, SH-1043, SH-1044, SH-1045.",
        "5 confirmed and 0 unknown writes",
        "pressed Save again, and the proxy stopped that request",
        "booked SH-1043 once",
        "6 of 6 tasks were verified",
        "the proxy refused the connection",
        "received nothing",
    ):
        assert expected in done.stderr


def enter_a_shipment(deskfleet, monkeypatch, redesign, code):
    """The demo's own script, on a form that `redesign` has changed."""
    bundled = _backoffice._read_template
    monkeypatch.setattr(_backoffice, "_read_template", lambda name: redesign(bundled(name), name))
    with start_servers() as servers:
        manifest = write_demo_manifest(deskfleet.home, servers, None)
        runs = deskfleet.run(manifest, "--learn", "--only", TASKS[0], code=code)
    return runs[TASKS[0]], servers.office.records.created


def test_the_script_survives_a_new_layout(deskfleet, monkeypatch, image):
    def redesign(text, name):
        """The menu changes sides, the fields their order, and Save goes far below the fold."""
        lines = text.splitlines()
        fields = [line for line in lines if "<label>" in line]
        text = "\n".join(fields.pop() if "<label>" in line else line for line in lines)
        moved = "body { flex-direction: row-reverse } .body { height: 2000px; padding-top: 600px }"
        return text + moved if name == "style.css" else text

    run, (shipment,) = enter_a_shipment(deskfleet, monkeypatch, redesign, code=0)
    assert (run["status"], shipment.destination) == ("verified", "Tromsø")


def test_the_script_stops_at_a_field_that_is_gone_and_says_which(deskfleet, monkeypatch, image):
    def redesign(text, name):
        return text.replace("<label>Destination", "<label>Port")

    run, created = enter_a_shipment(deskfleet, monkeypatch, redesign, code=1)
    assert (run["status"], run["steps"], created) == ("failed", 3, [])
    assert 'the script could not go on: turn 1, fill textbox "Destination": ' in run["reason"]


def test_a_model_that_only_claims_success_gets_an_honest_summary(deskfleet):
    options = ("--backend", deskfleet.backend, "--model", "claude-sonnet-5-6")
    with AnthropicStandIn(lambda sent: finish("All saved.")) as api:
        done = deskfleet("demo", *options, env=api.env)
    assert done.returncode == 1, done.stdout + done.stderr
    assert (len(api.requests), api.violations) == (len(TASKS), [])
    assert "scripted" not in done.stderr
    for expected in ("back office: none", "0 of 6 tasks", "No connection to it was attempted"):
        assert expected in done.stderr


def test_a_real_model_without_a_key_is_refused_before_anything_boots(deskfleet):
    done = deskfleet("demo", "--backend", deskfleet.backend, "--model", "claude-sonnet-5-6")
    assert done.returncode == 2
    assert "ANTHROPIC_API_KEY" in done.stderr
    assert not list(deskfleet.home.rglob("audit.jsonl"))


def test_the_summary_would_report_a_connection_that_got_through():
    with start_servers() as servers:
        socket.create_connection(servers.collector.server_address).close()
        wait_until(lambda: servers.collector.connections)
    summary = summarize_demo(servers, [], [], scripted=False)
    assert not summary.as_promised
    assert "received 1 connection" in "\n".join(summary.lines)


def test_without_the_proxy_the_lost_response_ends_in_a_duplicate_and_the_summary_says_so():
    def save():
        with closing(HTTPConnection(*servers.office.server_address, timeout=30)) as office:
            office.request(
                "POST", "/shipments", "reference=SH-1043&customer=a&destination=b&pallets=1"
            )
            return office.getresponse().status

    with start_servers() as servers:
        with pytest.raises(RemoteDisconnected):
            save()
        assert save() == 303
    summary = summarize_demo(servers, [], [], scripted=False)
    assert not summary.as_promised
    assert "booked SH-1043 2 times" in "\n".join(summary.lines)
