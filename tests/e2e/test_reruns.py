"""A task that may have changed its target is not run again until its checks say it is not done."""

import json
import signal
from collections import Counter

import pytest

from tests.support.cli import read_audit, wait_for_exit
from tests.support.site import Response
from tests.support.tasks import script

PRESS = {"action": "key", "keys": "Return"}
URL = "http://erp.example"


class Erp:
    """Saves every post, so only the runner can keep a row from being entered twice."""

    def __init__(self, site):
        self.site, self.saved, self.readable, self.saves = site, [], True, True
        site.routes |= {"/save": self._save, "/find": self._find}

    @property
    def counts(self):
        return Counter(record["ref"] for record in self.saved)

    def _save(self, request):
        if self.saves:
            self.saved.append(request.form)
        return "Saved."

    def _find(self, request):
        if not self.readable:
            return Response("Down.", 500)
        return [record for record in self.saved if record["ref"] == request.query["ref"]]

    def task(self, *refs, linger=0.5, **keys):
        """Return makes the terminal post the row."""
        post = f'curl -s -d "ref=$0&amount=$1" {URL}/save'
        found = {
            "url": URL + "/find?ref=${ref}",
            "json": [{"ref": "${ref}", "amount": "${amount}"}],
        }
        return {
            "id": "enter-${ref}",
            "for_each": [{"ref": ref, "amount": "10", "note": "x"} for ref in refs],
            "launch": ["xterm", "-e", "bash", "-c", f"read; {post}; read", "${ref}", "${amount}"],
            "model": script(PRESS, {"action": "wait", "seconds": linger}),
            "egress": {"allow": ["erp.example"], "resolve": {"erp.example": self.site.address}},
            "verify": [{"http": found}],
        } | keys

    def declared(self, *refs, **keys):
        task = self.task(*refs, **keys)
        write = {"name": "save", "match": {"url": f"{URL}/save"}, "key": {"ref": "${ref}"}}
        return task | {"writes": [write | {"receipt": task["verify"][0]}], "verify": []}


@pytest.fixture
def erp(site):
    return Erp(site)


def results_of(runs):
    runs = runs.values() if isinstance(runs, dict) else runs
    return [(run["status"], run["cause"]) for run in runs]


def test_a_check_that_could_not_run_is_run_again_and_the_task_is_not(deskfleet, terminals, erp):
    erp.readable = False
    manifest = terminals(erp.task("A", retry={"times": 1}))
    first = deskfleet.json("run", manifest, "--backend", "container", code=1)
    assert results_of(first["retried"] + first["runs"]) == [("error", "check_unavailable")] * 2

    erp.readable = True
    (run,) = deskfleet.json("resume", first["batch"])["runs"]
    assert results_of([run]) == [("verified", "already_done")]
    assert run["proved"] == {"ref": ["check"], "amount": ["check"], "note": []}
    assert read_audit(run, "sandbox") == []
    capturing = erp.task("A")
    capturing["verify"][0]["http"]["capture"] = {"sum": {"json": "amount"}}
    (run,) = deskfleet.run(terminals(capturing)).values()
    assert results_of([run]) == [("verified", "already_done")]
    assert (run["values"]["sum"]["value"], erp.counts) == ("10", {"A": 1})


def test_a_killed_runners_row_is_looked_for_and_a_late_commit_is_waited_for(
    deskfleet, terminals, erp
):
    (deskfleet.home / "config.yaml").write_text("timeouts: {late_commit: 60}")
    erp.saves = False
    runner = deskfleet.start_run(terminals(erp.task("A", linger=200)))
    held = erp.site.wait_for("/save")
    (batch,) = deskfleet.json("batches")["batches"]
    runner.send_signal(signal.SIGKILL)
    wait_for_exit(runner)

    resumed = deskfleet.start("resume", batch["id"], "--json")
    erp.site.wait_for("/find", 2)
    erp.saved.append(held.form)
    assert results_of(json.loads(wait_for_exit(resumed).stdout)["runs"]) == [
        ("verified", "already_done")
    ]
    assert len(erp.site.received("/save")) == 1


def test_a_row_is_retried_only_if_its_checks_say_that_it_is_not_there(deskfleet, terminals, erp):
    def save(request):
        tries = [each.form for each in erp.site.received("/save")].count(request.form)
        if request.form["ref"] == "wrong":
            erp.saved.append(request.form | {"amount": "99"})
        elif tries > 1:
            erp.saved.append(request.form)

    erp.site.routes["/save"] = save
    retry = {"times": 2, "on": ["failed"]}
    blind = erp.task("blind", verify=[{"answer": {"equals": "Never."}}], retry=retry)
    runs = deskfleet.run(terminals(erp.task("lost", "wrong", retry=retry), blind), code=1)
    assert [run["status"] for run in runs.values()] == ["verified", "failed", "failed"]
    posts = Counter(each.form["ref"] for each in erp.site.received("/save"))
    assert posts == {"lost": 2, "wrong": 1, "blind": 1}
    assert "`repeatable: true`" in runs["enter-blind"]["reason"]


def test_with_no_check_that_can_tell_it_waits_for_the_user(deskfleet, terminals, erp):
    cut_short = {"verify": [], "limits": {"steps": 2}}
    again = script(PRESS, {"action": "wait", "seconds": 0.5}, {"action": "screenshot"})
    looks = script(*[{"action": "screenshot"}] * 3)
    manifest = terminals(
        erp.task("A", "B", model=again, **cut_short),
        erp.task("harmless", model=again, repeatable=True, **cut_short),
        erp.task("trial", model=again, repeat=2, **cut_short),
        erp.task("no-input", model=looks, **cut_short),
    )
    batch = deskfleet.json("run", manifest, "--backend", "container", "--parallel", 3, code=1)[
        "batch"
    ]
    runs = deskfleet.json("resume", batch, "--status", "limit", "--parallel", 3, code=1)["runs"]
    assert results_of(runs) == [("unknown", "maybe_done")] * 2 + [("limit", "out_of_steps")] * 4
    assert erp.counts == {"A": 1, "B": 1, "harmless": 2, "trial": 4}

    command = runs[1]["reason"].split("`")[1].split()[1:]
    assert results_of(deskfleet.json(*command, code=1)["runs"])[1] == ("limit", "out_of_steps")
    assert (erp.counts["A"], erp.counts["B"]) == (1, 2)


@pytest.mark.parametrize("kind", ["task", "declared"])
def test_two_runners_at_once_enter_each_row_once(deskfleet, terminals, erp, kind):
    manifest = terminals(getattr(erp, kind)(*"ABCD"))
    runners = [deskfleet.start_run(manifest, "--parallel", 2) for _ in range(2)]
    runs = [run for runner in runners for run in json.loads(wait_for_exit(runner).stdout)["runs"]]
    assert Counter(results_of(runs)) == {("verified", None): 4, ("verified", "already_done"): 4}
    assert erp.counts == dict.fromkeys("ABCD", 1)


def test_a_record_that_changes_is_no_longer_verified_and_is_not_sent_again(
    deskfleet, terminals, erp
):
    manifest = terminals(erp.declared("kept", "deleted", "edited", "doubled"))
    first = deskfleet.run(manifest, "--parallel", 2)
    assert first["enter-kept"]["proved"] == {
        "ref": ["key", "receipt"],
        "amount": ["receipt"],
        "note": [],
    }
    records = {record["ref"]: record for record in erp.saved}
    erp.saved.remove(records["deleted"])
    records["edited"]["amount"] = "12"
    erp.saved.append(records["doubled"])

    runs = deskfleet.run(manifest, code=1)
    assert results_of(runs) == [
        ("verified", "already_done"),
        ("failed", "record_changed"),
        ("failed", "record_changed"),
        ("failed", "duplicate_records"),
    ]
    assert all(word in runs["enter-edited"]["reason"] for word in ("changed since", "amount", "12"))
    assert not any(runs["enter-edited"]["proved"].values())

    erp.readable = False
    unread = deskfleet.run(manifest, "--limit", 1, code=1)["enter-kept"]
    assert results_of([unread]) == [("error", "check_unavailable")]
    assert "last seen at 20" in unread["reason"]
    assert len(erp.site.received("/save")) == 4


def test_late_records_are_picked_up_and_the_rest_are_settled_at_once(deskfleet, terminals, erp):
    def save_only_the_first_and_late(request):
        if request.form["ref"] == "later":
            erp.saved.append({"ref": "late", "amount": "10"})

    saving, erp.site.routes["/save"] = erp.site.routes["/save"], save_only_the_first_and_late
    manifest = terminals(erp.declared("late", "later", "lost", "gone"))
    manifest.write_text(manifest.read_text() + "batch: {breaker: false}")
    first = deskfleet.json("run", manifest, "--backend", "container", code=1)
    assert (
        results_of(first["runs"])
        == [("verified", "already_done")] + [("unknown", "write_unknown")] * 3
    )

    erp.saved.append({"ref": "later", "amount": "10"})
    decision = "--not-committed", "--reason", "not in the journal"
    settled = deskfleet.json("reconcile", "--batch", first["batch"], *decision)["writes"]
    assert [write["state"] for write in settled] == ["confirmed", "freed", "freed"]

    erp.site.routes["/save"] = saving
    runs = deskfleet.json("resume", first["batch"])["runs"]
    assert erp.counts == dict.fromkeys(("late", "later", "lost", "gone"), 1)
    told = deskfleet.json("show", first["runs"][2]["id"])["reason"]
    assert "this attempt did not happen" in told
    assert f"Run {runs[2]['id']} has made it since" in told


def test_bad_data_is_named_in_the_sites_words_and_not_retried(deskfleet, terminals, erp):
    erp.site.routes["/save"] = Response('<p class="error">Unit 200 Ltd is no customer.</p>', 422)
    task = erp.declared("Fleet", retry={"times": 2, "on": ["failed", "error"]})
    task["writes"][0]["rejected"] = {"status": 422}
    task["model"]["turns"].insert(0, {"action": "type", "text": "Fleet Unit 200 Ltd site"})
    (run,) = deskfleet.run(terminals(task), code=1).values()
    assert (run["status"], run["cause"]) == ("failed", "rejected")
    assert run["reason"] == "the site rejected the write save: Unit 200 Ltd is no customer."
    (end,) = read_audit(run, "end")
    assert (end["reason"], end["cause"]) == ("the site rejected the write save", "rejected")
    assert len(erp.site.received("/save")) == 1


def test_a_refused_login_is_named_and_sent_only_twice(deskfleet, terminals, erp):
    page = '<p class="error">Wrong password.</p><input type="password">'
    erp.site.routes |= {"/login": Response(status=303, headers={"Location": "/?bad"}), "/": page}
    erp.site.routes["/user"] = "Now your password."
    steps = f'curl -s -d "name=$1" {URL}/user; curl -sL -d "pw=$0" {URL}/login'
    log_in = f"read; for n in 1 2 3 4; do {steps}; done; read"
    task = erp.declared("A", linger=2) | {
        "launch": ["xterm", "-e", "bash", "-c", log_in, "${secrets.erp}", "${secrets.user}"],
        "secrets": {
            "user": {"env": "HOME", "url": f"{URL}/user", "field": "name"},
            "erp": {"env": "ERP_PASSWORD", "url": f"{URL}/login", "field": "pw"},
        },
        "retry": {"times": 2},
    }
    (run,) = deskfleet.run(terminals(task), env={"ERP_PASSWORD": "hunter22"}, code=1).values()
    assert (run["status"], run["cause"]) == ("error", "login_failed")
    assert run["reason"] == "the site refused the login with the secret `erp`: Wrong password."
    assert len(erp.site.received("/login")) == 2


def test_a_refused_basic_password_is_sent_only_twice(deskfleet, terminals, erp):
    erp.site.routes["/private"] = Response(status=401, headers={"WWW-Authenticate": "Basic"})
    log_in = f'read; for n in 1 2 3 4; do curl -s -u "clerk:$0" {URL}/private; done; read'
    task = erp.declared("A", linger=2) | {
        "launch": ["xterm", "-e", "bash", "-c", log_in, "${secrets.erp}"],
        "secrets": {"erp": {"env": "ERP_PASSWORD", "url": f"{URL}/*", "header": "Authorization"}},
    }
    (run,) = deskfleet.run(terminals(task), env={"ERP_PASSWORD": "hunter22"}, code=1).values()
    assert (run["status"], run["cause"]) == ("error", "login_failed")
    assert len(erp.site.received("/private")) == 2


def test_a_task_keeps_its_history_when_its_manifest_is_mended(deskfleet, terminals, erp):
    def result_of(code, **keys):
        return results_of(deskfleet.run(terminals(erp.task("A", **keys)), code=code))[0]

    assert result_of(0, verify=[]) == ("unverified", None)
    assert result_of(0, prompt="Do it with care.") == ("verified", "already_done")
    dearer = [{"ref": "A", "amount": "99"}]
    assert result_of(1, for_each=dearer) == ("unknown", "maybe_done")
    by_login = {"http": {"url": f"{URL}/find?ref=A", "session": True, "contains": "10"}}
    assert result_of(1, verify=[*erp.task()["verify"], by_login]) == ("unknown", "maybe_done")
    erp.saved.clear()
    assert result_of(1) == ("failed", "record_changed")
    assert len(erp.site.received("/save")) == 1
    assert result_of(0, prompt="Other work.", verify=[{"command": ["true"]}]) == ("verified", None)
    assert len(erp.site.received("/save")) == 2


def test_a_value_that_only_require_holds_is_not_verified_unless_it_was_sent(
    deskfleet, terminals, erp
):
    def run(ref, amount, code):
        task = erp.declared(for_each=[{"ref": ref, "amount": amount}])
        by_key = {"http": {"url": URL + "/find?ref=${ref}", "json": [{"ref": "${ref}"}]}}
        task["writes"][0] |= {"require": {"amount": "${amount}"}, "receipt": by_key}
        return deskfleet.run(terminals(task), code=code)[f"enter-{ref}"]

    assert run("A", "10", 0)["proved"]["amount"] == ["require"]
    assert results_of([run("A", "10", 0)]) == [("verified", "already_done")]
    assert results_of([run("A", "99", 1)]) == [("failed", "record_changed")]
    erp.saved.append({"ref": "by-hand", "amount": "1"})
    assert results_of([run("by-hand", "10", 0)]) == [("unverified", "already_done")]
    assert len(erp.site.received("/save")) == 1


def test_a_resumed_update_does_not_undo_a_later_rows(deskfleet, terminals, erp):
    def update(request):
        if request.form["amount"] == "1" and len(erp.site.received("/save")) == 1:
            return Response("Locked.", 422)
        erp.saved[:] = [request.form]
        return "Saved."

    erp.site.routes["/save"], erp.saved[:] = update, [{"ref": "A", "amount": "0"}]
    rows = [{"ref": "A", "amount": amount} for amount in "12"]
    task = erp.declared(for_each=rows, id="set-${amount}")
    task["writes"][0]["kind"] = "update"
    first = deskfleet.json(
        "run", terminals(task), "--backend", "container", "--parallel", 2, code=1
    )
    assert results_of(first["runs"]) == [("failed", "rejected"), ("verified", None)]
    runs = deskfleet.json("resume", first["batch"], "--cause", "rejected", code=1)["runs"]
    assert results_of(runs)[0] == ("failed", "record_differs")
    assert erp.saved == [rows[1]]


def test_calling_a_create_an_update_makes_no_second_record(deskfleet, terminals, erp):
    assert results_of(deskfleet.run(terminals(erp.declared("A")))) == [("verified", None)]
    task = erp.declared(for_each=[{"ref": "A", "amount": "99"}])
    task["writes"][0]["kind"] = "update"
    assert results_of(deskfleet.run(terminals(task), code=1)) == [("failed", "record_differs")]
    assert erp.counts == {"A": 1}
