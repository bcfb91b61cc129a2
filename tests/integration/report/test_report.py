"""Reports of batches in a real store, with real logs."""

import csv
import json
import operator
import re
import time
import zipfile
from dataclasses import asdict
from pathlib import Path
from xml.etree.ElementTree import parse

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

from deskfleet.agent import AttemptResult
from deskfleet.cli.views.runs import print_result
from deskfleet.errors import InputError
from deskfleet.evidence import LOG_FILE, parse_log, read_lines, run_folder
from deskfleet.evidence.events import PauseEvent, TakeoverEvent
from deskfleet.evidence.summary import RunSummary
from deskfleet.library._results import to_batch_result
from deskfleet.operations.retention import collect_garbage, sweep
from deskfleet.report import build_replay, frame_path, write_report
from deskfleet.report._timeline import TimelineBuilder
from deskfleet.report._totals import BatchTotals
from deskfleet.scheduler.results import load_batch_outcome
from deskfleet.store import Store
from tests.console.chromium import launch_chromium
from tests.support.events import approval_event, proxy_event, write_event
from tests.support.ledger import make_identity
from tests.support.reports import RecordedRun, store_batch
from tests.support.store import start_next_run

MARKUP = "</style><img src=x onerror=alert(1)><script>alert(1)</script>"
ROWS = "Zip Code,n,Unused\n007,1,=cmd()\n10115,2,Müller\n,3,\n,4,\n,5,\n"
CLICK = {"action": "click", "at": [80, 50]}


class Orders:
    """A batch of five tasks: verified at its second attempt, failed, error, killed and queued."""

    def __init__(self, store, settings, folder):
        self.store, self.settings = store, settings
        self.batch = store_batch(store, folder, ROWS)
        self.start_run().end("error", requeue=True, tokens=9, cost_usd=0.25)
        first = self.start_run().turn(CLICK, {"action": "scroll", "dy": 3}, remark=MARKUP)
        for phase in ("asked", "approved", "used"):
            first.record(approval_event(step=2, phase=phase, by="ada"))
        first.record(write_event(phase="stopped", duplicate=True))
        self.verified = first.end("verified", answer={"total": MARKUP}, tokens=9, cost_usd=0.5)
        second = self.start_run().turn({"action": "type", "text": "hunter2"}, decision="deny")
        second.record(proxy_event(phase="refused", host="a.test", reason=MARKUP))
        self.failed = second.end(
            "failed",
            cause="check_failed",
            headline="check 1 failed",
            reason=f"check 1 failed: \x1b]]>{MARKUP}",
        )
        self.start_run().end("error", reason="the sandbox died")
        fourth = self.start_run().record(PauseEvent(step=0, phase="paused", by="ada", why=None))
        fourth.record(TakeoverEvent(step=0, phase="began", by="ada")).end("killed")

    def start_run(self):
        return RecordedRun(self.store, self.settings, self.batch)

    def report(self, **options):
        batch = self.store.batches.find(self.batch)
        return write_report(self.store, self.settings, batch, **options)

    def report_json(self):
        return json.loads(self.report().json.read_text())

    def expire(self):
        collect_garbage(self.store, self.settings.model_copy(update={"retention_days": 0}))


@pytest.fixture
def orders(settings, tmp_path):
    settings = settings.model_copy(update={"home": tmp_path / "home"})
    with Store(settings) as store:
        yield Orders(store, settings, tmp_path)


def test_the_figures_keep_infrastructure_apart_and_charge_every_attempt(orders):
    figures = orders.report_json()
    total = figures["total"]
    assert (figures["format"], total["tasks"], total["judged"]) == (1, 5, 2)
    assert (total["rate"]["value"], total["infrastructure_errors"]) == (0.5, 2)
    assert total["cost_usd_per_verified"] == 0.75
    assert total["vm_seconds_per_verified"] == total["vm_seconds"] > 0
    assert [each["name"] for each in figures["by_application"]] == ["xterm"]
    causes = [(each["status"], each["cause"]) for each in figures["failures"]]
    assert causes == [("failed", "check 1 failed"), ("error", "the sandbox died"), ("killed", "")]
    assert [each["source"] for each in figures["refusals"]] == ["policy", "egress"]
    once = dict.fromkeys(("asked", "approved", "pauses", "takeovers", "kills"), 1)
    assert figures["interventions"] == once | dict.fromkeys(
        ("denied", "expired", "withdrawn", "waiting"), 0
    )
    assert (figures["duplicates_stopped"], figures["latencies"]["model"]["p50"]) == (1, 2)

    orders.start_run().end("verified", tokens=9, cost_usd=None)
    total = orders.report_json()["total"]
    assert total["cost_usd"] is total["cost_usd_per_verified"] is None


def test_every_summary_leads_with_what_is_not_done_and_names_what_is_not_proved(
    orders, tmp_path, deskfleet
):
    orders.batch = batch = store_batch(orders.store, tmp_path, "n,note\n1,a\n2,b\n3,c\n")
    done = orders.start_run().end("verified", proved={"n": ["key", "receipt"], "note": []})
    orders.store.batches.close(batch, "out of money: none is left")
    words = "Not done: 2 of 3 tasks. 2 queued: out of money: none is left."
    unproved = "Verified, but nothing proved the value of: note (1 task)."
    written, figures = orders.report(), orders.report_json()

    assert (figures["completion"]["words"], figures["not_proved"]) == (words, {"note": 1})
    assert figures["tasks"][0]["proved"] == done.proved
    page = " ".join(re.sub("<[^>]+>", " ", written.html.read_text().split("<main>")[1]).split())
    assert page.startswith(f"{words} See each row {unproved} Verified 1 of 3")
    assert "Proved n (key, receipt) Not proved note" in page
    suite = parse(written.junit).find("testsuite")
    assert [each.get("value") for each in suite.find("properties")] == [words, unproved]
    assert [suite.get(name) for name in ("tests", "errors", "skipped")] == ["3", "2", "0"]
    with written.csv.open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["done"], row["proved"], row["not_proved"]) for row in csv.DictReader(file)]
    assert rows == [("true", "n (key, receipt)", "note"), *[("false", "", "")] * 2]

    env = {"DESKFLEET_HOME": str(orders.settings.home)}
    assert deskfleet("show", batch, env=env).stdout.splitlines()[1:3] == [words, unproved]
    assert words in deskfleet("batches", env=env).stdout
    assert re.search(r"Not proved +note", deskfleet("show", done.id, env=env).stdout)


def test_every_summary_gives_the_drivers_the_share_replayed_and_the_cost_per_verified_task(
    orders, tmp_path, deskfleet, capsys
):
    assert orders.report_json()["replayed"] is None
    assert "routine" not in orders.report().html.read_text()
    rows = "n,driver\n" + "".join(f"{n},Ada\n" for n in range(6))
    orders.batch = batch = store_batch(orders.store, tmp_path, rows)
    drivers = ["model", "routine", "routine", "routine+model", None]
    orders.start_run().end("failed", requeue=True, driven_by="routine", cost_usd=0.0)
    for driver, usd in zip(drivers, (0.3, 0, 0, 0.2, 0), strict=True):
        orders.start_run().end("verified", driven_by=driver, cost_usd=usd)
    running = orders.start_run()
    orders.store.runs.update(running.run.id, driven_by="routine")
    drivers.append("routine")
    words = "Replayed: 2 of 4 tasks (50%), and 1 more with the model's help."
    share = {"tasks": 2, "with_model": 1, "out_of": 4, "share": 0.5, "words": words}

    written, figures = orders.report(), orders.report_json()
    assert (figures["replayed"], figures["total"]["cost_usd_per_verified"]) == (share, 0.1)
    assert [[each["driver"] for each in figures[key]] for key in ("tasks", "rows")] == [drivers] * 2
    assert figures["rows"][0]["earlier"][0]["driver"] == "routine"
    page = " ".join(re.sub("<[^>]+>", " ", written.html.read_text()).split())
    assert "Replayed by a routine 50% 2 of 4 tasks, and 1 more with the model's help" in page
    assert "Driver routine+model" in page
    properties = [each.attrib for each in parse(written.junit).iter("property")]
    assert {"name": "replayed", "value": words} in properties
    assert [each["value"] for each in properties if each["name"] == "driver"][3] == "routine+model"
    with written.csv.open(encoding="utf-8-sig", newline="") as file:
        pairs = [(row["driver"], row["deskfleet_driver"]) for row in csv.DictReader(file)]
    assert pairs == [("Ada", driver or "") for driver in drivers]
    columns = {
        name: cells
        for name, *cells in load_workbook(written.xlsx).active.iter_cols(values_only=True)
    }
    assert (columns["driver"], columns["deskfleet: driver"]) == (["Ada"] * 6, drivers)
    assert orders.store.reports.drivers(batch) == {"model": 1, "routine": 2, "routine+model": 1}

    running.end("killed", driven_by=None)
    env = {"DESKFLEET_HOME": str(orders.settings.home)}
    outcome = load_batch_outcome(orders.store, orders.settings.home, batch)
    print_result(outcome)
    for text in (capsys.readouterr().out, deskfleet("show", batch, env=env).stdout):
        assert f"Cost per verified task: $0.1000.\n{words}\n" in text
    for summary in (outcome.as_json(), deskfleet.json("show", batch, env=env)):
        assert (summary["replayed"], summary["cost_usd_per_verified"]) == (share, 0.1)
    assert re.search(r"Driver +routine", deskfleet("show", outcome.runs[1].id, env=env).stdout)
    result = to_batch_result(outcome)
    assert [run.driver for run in result.runs] == [*drivers[:-1], None]
    assert (result.replayed_share, result.cost_usd_per_verified) == (0.5, 0.1)


def test_repeats_and_models_are_grouped_under_their_task(orders, tmp_path):
    models = "[{provider: script, name: a}, {provider: script, name: b}]"
    keys = f"repeat: 2, matrix: {{model: {models}}}"
    orders.batch = store_batch(orders.store, tmp_path, "n,Status\n1,new\n", keys)
    for status in ("verified", "verified", "verified", "limit"):
        orders.start_run().end(status)
    figures = orders.report_json()
    assert [(g["name"], g["verified"]) for g in figures["by_model"]] == [("b", 1), ("a", 2)]
    assert [(g["name"], g["judged"]) for g in figures["by_task"]] == [("t1", 4)]
    assert '"Status","task","deskfleet_status"' in orders.report().csv.read_text()


def test_a_task_without_checks_is_in_no_rate_however_it_ended(orders, tmp_path):
    orders.batch = store_batch(orders.store, tmp_path, "n\n1\n2\n", verify="[]")
    for status in ("unverified", "limit"):
        orders.start_run().end(status)
    total = orders.report_json()["total"]
    assert (total["rate"], total["judged"], total["unchecked"]) == (None, 0, 2)
    assert "leaves out 2 tasks without checks" in orders.report().html.read_text()


def test_every_request_for_approval_is_counted_once_and_every_closed_wait_is_timed(orders):
    run = orders.start_run()
    for number, phases in enumerate([["cancelled"], ["expired"], ["approved", "void"], []]):
        for phase in ("asked", *phases):
            run.record(approval_event(id=f"a-{number}", phase=phase))
    kinds = "asked", "approved", "denied", "expired", "withdrawn", "waiting"
    assert [*map(orders.report_json()["interventions"].get, kinds)] == [5, 2, 0, 1, 1, 1]
    run.end("killed")
    figures = orders.report_json()
    assert [*map(figures["interventions"].get, kinds)] == [5, 2, 0, 1, 2, 0]
    assert figures["latencies"]["approval"]["count"] == 4


def test_a_run_that_was_killed_in_the_queue_counts_as_a_kill(orders):
    (queued,) = orders.store.batches.queued(orders.batch, 1)
    orders.store.runs.finish(queued.id, status="killed")
    figures = orders.report_json()
    assert figures["interventions"]["kills"] == figures["total"]["statuses"]["killed"] == 2


@pytest.mark.parametrize(
    ("state", "advice"), [("confirmed", "do not enter it again"), ("freed", "again to make it")]
)
def test_a_write_that_was_settled_after_its_run_shows_as_settled(orders, deskfleet, state, advice):
    store, recorded = orders.store, orders.start_run()
    entry = store.writes.intend(make_identity(), recorded.run.id)
    run = recorded.end(
        **AttemptResult("killed", "killed", "killed by bo")
        .with_unknown_writes([entry], recorded.run.id)
        .columns()
    )
    assert orders.report_json()["tasks"][-1]["reason"] == run.reason
    settle = store.writes.confirm if state == "confirmed" else store.writes.free
    settle(store.writes.find(entry.id), "ada", "looked")

    written, env = orders.report(), {"DESKFLEET_HOME": str(orders.settings.home)}
    reason = build_replay(store, orders.settings, run).reason
    assert reason.startswith(f"a write was settled later: The write order was {state} by ada.")
    assert (advice in reason, reason.endswith("ended: killed by bo")) == (True, True)
    for path in (written.html, written.csv, written.json, written.junit):
        assert reason in path.read_text()
        assert not re.search("reconcile|may have happened", path.read_text())
        assert path == written.json or "unsettled" not in path.read_text()
    assert deskfleet.json("show", run.id, env=env)["reason"] == reason
    assert deskfleet.json("show", run.batch, env=env)["settled"][0]["by"] == "ada"
    completion = deskfleet.json("show", run.batch, env=env)["completion"]
    assert completion["not_done"] == orders.report_json()["completion"]["not_done"]
    assert [each["settled"] for each in completion["not_done"] if each["run"] == run.id] == [1]
    orders.expire()
    assert orders.report_json()["tasks"][-1]["writes"] == f"order: {state} by ada"


def test_a_write_that_did_not_happen_and_was_made_later_is_shown_as_both(
    orders, deskfleet, tmp_path
):
    store, recorded = orders.store, orders.start_run()
    entry = store.writes.intend(make_identity(), recorded.run.id)
    recorded.record(write_event(digest=entry.digest))
    first = recorded.end(
        **AttemptResult("unverified").with_unknown_writes([entry], recorded.run.id).columns()
    )
    store.writes.free(store.writes.find(entry.id), "ada", "looked")
    second = start_next_run(store, store_batch(store, tmp_path, ROWS))
    store.writes.confirm(store.writes.intend(make_identity(), second.id), second.id, "its receipt")

    written, env = orders.report(), {"DESKFLEET_HOME": str(orders.settings.home)}
    shown = [deskfleet("show", each, env=env).stdout for each in (first.id, first.batch)]
    for text in (*shown, *(path.read_text() for path in (written.html, written.csv))):
        assert f"did not happen. Run {second.id} has made it since" in text
        assert "It happened" not in text
    assert f"is now confirmed, as sent by {second.id}" in shown[0]


def test_the_csv_joins_whole_rows_to_outcomes_and_the_junit_counts_them(orders):
    written = orders.report()
    assert written.csv.read_bytes().startswith(b"\xef\xbb\xbf")
    with written.csv.open(encoding="utf-8-sig", newline="") as file:
        header, first, second, *_ = csv.reader(file)
    assert header[:7] == ["Zip Code", "n", "Unused", "task", "status", "reason", "answer"]
    assert first[:7] == ["'007", "1", "'=cmd()", "t1", "verified", "", f'{{"total": "{MARKUP}"}}']
    assert second[:5] == ["10115", "2", "Müller", "t2", "failed"]
    suite = parse(written.junit).find("testsuite")
    assert [suite.get(n) for n in ("tests", "failures", "errors", "skipped")] == list("5121")
    assert suite.find("*/failure").text == f"check 1 failed: \\x1b]]>{MARKUP}"


def test_a_replay_ties_each_action_to_its_frames_and_what_followed(orders):
    replay = build_replay(orders.store, orders.settings, orders.verified)
    click, scroll = replay.steps
    assert (click.words, click.remark, click.cost_usd) == ("click at 80, 50", MARKUP, 0.01)
    assert (click.before, click.after, scroll.after) == (replay.first, scroll.before, replay.last)
    assert (scroll.mark.points, scroll.cost_usd) == (((80, 50), (80, 120)), None)
    assert [(each.phase, each.by) for each in scroll.interventions] == [("approved", "ada")]
    assert frame_path(orders.settings.home, orders.verified, click.before.digest)
    assert not frame_path(orders.settings.home, orders.verified, f"../frames/{click.before.digest}")
    (typed,) = build_replay(orders.store, orders.settings, orders.failed).steps
    assert (typed.words, typed.result, typed.sent) == ("type 7 characters", "refused", False)


def test_damaged_missing_and_unfinished_logs_are_reported_as_such(orders):
    home = orders.settings.home
    log = run_folder(home, orders.batch, orders.verified.id) / LOG_FILE
    log.write_bytes(log.read_bytes().replace(b"\n", b"\n\xff{\n", 1))
    (run_folder(home, orders.batch, orders.failed.id) / LOG_FILE).unlink()
    running = orders.start_run().turn(CLICK)
    page = orders.report().html.read_text()
    for notice in (
        "Line 2 of the log is damaged",
        "does not verify",
        "Still being",
        "had not ended",
    ):
        assert notice in page
    assert orders.report_json()["damaged_logs"] == [orders.verified.id, orders.failed.id]
    running.end("killed")


_KEYS = "step phase id action at path region dx dy keys text size time seconds proposed frame"
_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(("click", "drag", "asked", "\ud800")),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("action"), inner),
    max_leaves=4,
)
_DAMAGE = st.dictionaries(st.sampled_from(_KEYS.split()), _VALUES, max_size=3)


def test_records_with_any_fields_can_be_replayed_and_counted(orders):
    folders = [
        run_folder(orders.settings.home, orders.batch, run.id)
        for run in (orders.verified, orders.failed)
    ]
    sound = [json.loads(line) for folder in folders for line in read_lines(folder)]
    bare = [{"event": record["event"]} for record in sound]

    @given(st.lists(st.builds(operator.or_, st.sampled_from(sound + bare), _DAMAGE), max_size=6))
    def check(records):
        log, timeline, totals = (
            parse_log(records),
            TimelineBuilder({}, lambda _: True),
            BatchTotals(),
        )
        for entry in log.entries:
            timeline.add(*entry)
        totals.add(orders.failed, RunSummary.from_log(log), time.time())
        shown = [*map(asdict, timeline.steps), totals.latencies]
        assert json.dumps(shown, allow_nan=False, ensure_ascii=False).encode()

    check()


def test_a_report_in_the_home_goes_with_the_texts_and_the_next_keeps_the_figures(orders, tmp_path):
    orders.store.batches.close(orders.batch, None)
    before, inside, outside = (
        orders.report_json(),
        orders.report(),
        orders.report(out=tmp_path / "out"),
    )
    sweep(orders.store, orders.settings)
    assert inside.html.exists()
    orders.expire()
    assert (inside.html.parent.exists(), outside.html.exists()) == (False, True)
    after = orders.report_json()
    assert (after["by_application"], after["expired_tasks"]) == (before["by_application"], 5)
    assert [(task["row"], task["answer"]) for task in after["tasks"]] == [({}, None)] * 5
    orders.expire()
    assert "have expired" in inside.html.read_text()


def test_a_report_goes_too_when_another_host_erased_the_texts(orders):
    written = orders.report()
    orders.store.runs.erase_texts([orders.verified])
    sweep(orders.store, orders.settings)
    assert not written.csv.exists()


def test_a_folder_that_will_not_do_is_refused(orders, tmp_path):
    with pytest.raises(InputError, match="inside deskfleet's home"):
        orders.report(out=orders.settings.home / "copy")
    with pytest.raises(InputError, match="cannot be written"):
        orders.report(out=tmp_path / "rows.csv")


def test_the_command_names_its_files(orders, deskfleet):
    env = {"DESKFLEET_HOME": str(orders.settings.home)}
    paths = deskfleet.json("report", orders.batch[:6], "--replays", "1", env=env)
    assert Path(paths["html"]).read_text().count("<details") == 1
    out = deskfleet.home.parent / "march.zip"
    assert deskfleet.json("report", orders.batch, "--out", out, env=env)["zip"] == str(out)
    assert b"data:image/png" in zipfile.ZipFile(out).read("report.html")


def test_a_browser_shows_the_frames_and_runs_none_of_the_text(orders, image, tmp_path):
    linked, embedded = orders.report(), orders.report(out=tmp_path / "out", embed=True)
    assert "base64" not in linked.html.read_text()
    with launch_chromium(image, tmp_path) as browser:
        page, complaints, requested = browser.new_page(), [], []
        page.on("console", lambda message: complaints.append(message.text))

        def serve(route):  # the browser sees none of our files
            requested.append(route.request.url.removeprefix("http://report.test"))
            route.fulfill(path=requested[-1])

        page.route("**/*", serve)
        page.goto(f"http://report.test{linked.html}")
        frame = page.locator("details[open] img").first
        frame.scroll_into_view_if_needed()
        assert frame.evaluate("image => image.decode().then(() => image.naturalWidth)") == 320
        assert MARKUP in page.locator("details[open] .facts").inner_text()
        assert page.locator("script, [onerror]").count() == 0
        assert page.locator(".mark circle").first.get_attribute("cx") == "80"

        page.goto(f"http://report.test{embedded.html}")
        assert page.locator("details[open] use").first.evaluate("use => use.getBBox().width") == 320
        assert (requested[-1], complaints) == (str(embedded.html), [])
        screen = page.locator("details[open] .screen").first
        small = screen.bounding_box()["width"]
        screen.click()
        assert screen.bounding_box()["width"] > 2 * small

        page.set_viewport_size({"width": 390, "height": 800})
        too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
        assert page.locator("html, .rows, .card:has(.stacked, details)").evaluate_all(too_wide) == 0
        summary = page.locator("summary").first
        words, box = summary.locator(".muted").bounding_box(), summary.bounding_box()
        assert words["y"] + words["height"] <= box["y"] + box["height"]
