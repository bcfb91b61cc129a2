"""Watching a run and taking it over, from another process and over SSH."""

import io
import json
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from deskfleet.errors import InputError
from deskfleet.fleet.live import Live, NotLive, Refused
from deskfleet.store import RegisteredHost, Store
from tests.standins import anthropic
from tests.standins.anthropic_conversations import claude
from tests.support.cli import read_audit, wait_for_exit, wait_until
from tests.support.site import Response
from tests.support.sshd import USER, Sshd
from tests.support.tasks import script, waiting

CALL = {"say": "NEEDS A PERSON: sign in"}
PATIENT = {"preset": "unattended", "person_seconds": 200}
PASSWORD = "correct-horse"
SECRET = {"DESKFLEET_WEBHOOK_SECRET": "whsec_" + "A" * 32}


@pytest.fixture
def here(deskfleet, settings):
    return settings.model_copy(update={"home": deskfleet.home})


@pytest.fixture
def store(here):
    with Store(here) as store:
        yield store


@pytest.fixture
def live(store, here):
    with closing(Live(store, here)) as live:
        yield live


def wait_for_run(store, task, doing):
    def found():
        runs = [run for run in store.runs.list_all() if run.task == task]
        return [run for run in runs if (run.doing or "").startswith(doing)]

    return wait_until(found)[0]


def command(line):
    return [{"action": "type", "text": line}, {"action": "key", "keys": "Enter"}]


def picture(screen):
    return Image.open(io.BytesIO(screen.png))


def phases(run, event):
    return [(record["phase"], record["by"]) for record in read_audit(run, event)]


def runs_of(runner):
    return json.loads(wait_for_exit(runner).stdout)["runs"]


def bank(site):
    site.routes["/pay"] = "paid"
    site.routes["/paid"] = lambda _: {} if site.received("/pay") else Response(status=404)
    return {
        "egress": {"allow": ["bank.example"], "resolve": {"bank.example": site.address}},
        "writes": [
            {
                "name": "payment",
                "match": {"method": "POST", "url": "http://bank.example/pay"},
                "key": {"invoice": "7"},
                "approval": "required",
                "receipt": {"http": {"url": "http://bank.example/paid"}},
            }
        ],
    }


def test_a_person_who_is_called_drives_unrecorded_but_behind_the_proxy_and_the_ledger(
    deskfleet, terminals, store, live, site
):
    site.routes["/hook"] = ""
    (deskfleet.home / "config.yaml").write_text(f"webhook: {{url: 'http://{site.address}/hook'}}")
    task = {"id": "t", "model": script(CALL, CALL), "policy": PATIENT, **bank(site)}
    task["evidence"] = {"mask": [[600, 400, 700, 500]]}
    runner = deskfleet.start_run(terminals(task), env=SECRET)
    run = wait_for_run(store, "t", "waiting for a person")
    (call,) = deskfleet.json("approvals")["approvals"]
    assert (call["action"], call["details"]["reason"]) == ("takeover", "sign in")
    assert site.wait_for("/hook").json["data"]["action"] == "takeover"

    assert picture(live.screen(run, width=320)).size == (320, 200)
    wait_until(lambda: live.screen(run, unless=live.screen(run).tag).state == "unchanged")
    assert picture(live.screen(run)).getpixel((650, 450)) == (0, 0, 0)
    with pytest.raises(Refused, match="does not have this desktop"):
        live.send(run, "ada", command("true"))

    live.take_over(run, "ada")
    live.take_over(run, "ada")
    assert store.runs.find(run.id).doing == "taken over by ada"
    for by in (None, "bob"):
        screen = live.screen(run, by=by)
        assert (screen.state, screen.operator, screen.png) == ("taken", "ada", None)
    for attempt in (live.take_over, live.hand_back):
        with pytest.raises(Refused, match=r"Only ada can hand it back.* kill the run.* \d+ s"):
            attempt(run, "bob")
    for wrong in ({"action": "click", "at": [5000, 0]}, {"action": "screenshot"}, "\ud800"):
        with pytest.raises(InputError):
            live.send(run, "ada", [wrong])
    before = live.screen(run, by="ada")
    assert picture(before).getpixel((650, 450)) != (0, 0, 0)
    for request in (
        f"http://{PASSWORD}.example/",
        f"-d password=1 http://bank.example/login/{PASSWORD}",
        "-d invoice=7 http://bank.example/pay",
        f"http://bank.example/{PASSWORD}",
    ):
        live.send(run, "ada", command(f"curl -so /dev/null {request}"))
    site.wait_for(f"/{PASSWORD}")
    assert [each.path for each in site.requests if each.method == "POST"] == ["/hook"]
    assert store.approvals.waiting() == []
    assert live.screen(run, by="ada", unless=before.tag).state == "shown"

    tell = "curl -s http://bank.example"
    press_and_release = r"stty raw; printf '\033[?1000h'; " + f"{tell}/armed; head -c12"
    live.send(run, "ada", command(f"{press_and_release}; {tell}/released"))
    site.wait_for("/armed")
    live.send(run, "ada", [{"action": "move", "to": [300, 300]}, {"action": "button_down"}])
    live.hand_back(run, "ada")
    site.wait_for("/released")

    (again,) = wait_until(store.approvals.waiting)
    assert live.screen(run).state == "shown"
    store.approvals.decide(again.id, "denied", "bob")
    (ended,) = runs_of(runner)
    assert ended["status"] == "failed"
    assert "a person was needed: sign in" in ended["reason"]
    assert phases(ended, "takeover") == [("began", "ada"), ("ended", "ada")]
    first, last = (record["seq"] for record in read_audit(ended, "takeover"))
    assert {each["event"] for each in read_audit(ended) if first < each["seq"] < last} == {
        "connection",
        "write",
    }
    assert PASSWORD not in json.dumps([ended, read_audit(ended)])
    assert deskfleet.json("audit", "verify", run.id)["ok"]
    assert "began by ada" in deskfleet("show", run.id).stdout
    assert list((deskfleet.home / "live").iterdir()) == []
    with pytest.raises(NotLive):
        live.screen(run)


def test_what_the_model_was_thinking_of_does_not_run_and_it_gets_a_fresh_look(
    deskfleet, terminals, store, live
):
    thought = threading.Event()
    typing = anthropic.act(anthropic.call("type", text="stale"))
    replies = iter([typing, anthropic.finish()])
    with anthropic.AnthropicStandIn(lambda _: thought.wait(90) and next(replies)) as api:
        runner = deskfleet.start_run(terminals({"id": "t", "model": claude()}), env=api.env)
        wait_until(lambda: api.requests)
        run = wait_for_run(store, "t", "thinking")
        live.take_over(run, "ada")
        thought.set()
        wait_until(
            lambda: read_audit({"dir": deskfleet.home / "batches" / run.batch / run.id}, "turn")
        )
        live.send(run, "ada", command("echo signed in"))
        assert len(api.requests) == 1
        live.hand_back(run, "ada")
        (ended,) = runs_of(runner)
    first, second = api.requests
    assert (ended["status"], read_audit(ended, "dispatch"), api.violations) == (
        "unverified",
        [],
        [],
    )
    assert second.results[0]["is_error"]
    assert "has handed it back" in json.dumps(second.latest)
    assert second.pictures[-1].tobytes() != first.pictures[-1].tobytes()


def test_a_take_over_voids_an_approval_stops_the_clock_and_ends_with_a_vanished_person(
    deskfleet, terminals, store, live
):
    (deskfleet.home / "config.yaml").write_text("timeouts: {takeover: 7}")
    asking = {"id": "asking", "model": script({"action": "type", "text": "x"})}
    asking |= {"policy": {"preset": "supervised"}, "evidence": {"frames": "none"}}
    manifest = terminals(
        asking | {"limits": {"seconds": 6}},
        {"id": "alone", "model": script(CALL)},
        {"id": "excused", "model": script(CALL, {"say": "Done."}), "policy": PATIENT},
    )
    runner = deskfleet.start_run(manifest, "--parallel", 2)
    run = wait_for_run(store, "asking", "waiting for approval")
    (request,) = (each for each in store.approvals.waiting() if each.run == run.id)
    assert live.screen(run).state == "withheld"
    live.take_over(run, "ada")
    assert store.approvals.find(request.id).description == "cancelled: ada took over"
    assert live.screen(run, by="ada").state == "shown"

    (call,) = wait_until(store.approvals.waiting)
    store.approvals.decide(call.id, "approved", "bob")
    left, alone, excused = runs_of(runner)
    assert (left["status"], read_audit(left, "dispatch")) == ("failed", [])
    assert left["reason"] == "ada took over and did not hand back (timeouts.takeover is 7)"
    assert phases(left, "takeover") == [("began", "ada"), ("abandoned", "ada")]
    assert (alone["reason"], read_audit(alone, "approval")) == ("a person was needed: sign in", [])
    assert (excused["status"], excused["answer"]) == ("unverified", "Done.")


def test_a_run_on_another_host_is_watched_and_driven_over_ssh_and_can_still_be_killed(
    deskfleet, terminals, store, settings, site, tmp_path
):
    egress = {"allow": ["bank.example"], "resolve": {"bank.example": site.address}}
    runner = deskfleet.start_run(terminals(waiting("t"), egress=egress))
    (deskfleet.home / "venv").symlink_to(Path(sys.prefix))
    folder = str(deskfleet.home)
    store.hosts.put(
        RegisteredHost("far", "box", USER, folder, "python3", "container", None, None, False)
    )
    (tmp_path / "sshd").mkdir()
    with Sshd(tmp_path / "sshd") as sshd:
        afar = settings.model_copy(update={"ssh_config": sshd.client_config(tmp_path)})
        with closing(Live(store, afar)) as live:
            run = replace(wait_for_run(store, "t", "wait"), worker="far")
            assert picture(live.screen(run, width=160)).width == 160
            live.take_over(run, "ada")
            live.send(run, "ada", command("curl -s http://bank.example/here"))
            site.wait_for("/here")
            deskfleet.json("kill", run.id)
            (killed,) = runs_of(runner)
            with pytest.raises(NotLive):
                live.hand_back(run, "ada")
        assert sshd.log.read_text().count("Accepted publickey") == 1
    with closing(Live(store, afar)) as live, pytest.raises(NotLive, match="cannot be reached"):
        live.screen(run)
    assert killed["status"] == "killed"
    assert phases(killed, "takeover") == [("began", "ada"), ("abandoned", "ada")]
