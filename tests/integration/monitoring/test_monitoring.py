"""BatchMonitor on a real store and port, and the shipped alert rules under `promtool`."""

import asyncio
import json
import re
import socket
import subprocess
import sys
import time

import pytest
import yaml

from deskfleet.errors import HostError, InputError
from deskfleet.evidence.events import TokenUsage
from deskfleet.manifest import load_manifest
from deskfleet.monitoring import BatchMonitor
from deskfleet.store import KillOrder, Store
from tests.support.events import (
    approval_event,
    end_event,
    proxy_event,
    sandbox_event,
    turn_event,
    write_event,
)
from tests.support.ledger import make_identity
from tests.support.prometheus import CONFIG, RULES, fetch, free_port, parse_metrics, promtool
from tests.support.store import order_kill, start_next_run
from tests.support.tasks import script

BATCH = "b-watched"
USAGE = TokenUsage(input=7, cache_read=5, output=3)


@pytest.fixture
def store(settings, deskfleet):
    tasks = [{"id": name} for name in "abc"]
    path = deskfleet.manifest(tasks, prompt="Do it.", launch=["xterm"], model=script({"say": "."}))
    with Store(settings.model_copy(update={"home": deskfleet.home})) as store:
        store.batches.create(BATCH, load_manifest(path), "container")
        yield store


@pytest.fixture
def monitor(settings, deskfleet, store):
    here = settings.model_copy(update={"home": deskfleet.home})
    return lambda address=None: BatchMonitor(here, store, BATCH, address and str(address))


@pytest.fixture
def final_metrics(deskfleet):
    return lambda: parse_metrics((deskfleet.home / "batches" / BATCH / "metrics.prom").read_text())


def test_every_series_is_there_at_zero_and_in_the_manual(monitor):
    with monitor(port := free_port()):
        exposition = fetch(port)
    promtool("check", "metrics", stdin=exposition)
    found = parse_metrics(exposition)
    assert {name for name, value in found.items() if value} == {"queue_depth", "disk_free_bytes"}
    assert {"runs_total:unknown", "refusals_total:human", "tokens_total:output"} <= set(found)
    manual = (CONFIG.parent / "docs/reference/monitoring.md").read_text()
    for name in re.findall(r"# TYPE deskfleet_(\w+)", exposition):
        assert re.search(rf"`{name}[`{{]", manual), name


def test_an_unknown_price_is_counted_apart_and_never_as_zero(monitor, final_metrics):
    with monitor() as running:
        for cost in (0.25, None):
            listener = running.event_listener()
            listener(turn_event(usage=USAGE, cost_usd=cost))
            listener(end_event(steps=3, cost_usd=cost))
    expected = {"cost_usd_total": 0.25, "unpriced_requests_total": 1, "run_cost_usd_count": 1}
    expected |= {"run_steps_count": 2, "steps_total": 6, "tokens_total:cache_read": 10}
    assert expected.items() <= final_metrics().items()


def test_the_runs_of_tasks_are_counted_by_their_driver(monitor, final_metrics):
    with monitor() as running:
        for driver in ("routine", "routine", "routine+model", None):
            running.event_listener()(end_event(driver=driver))
        running.event_listener(is_login=True)(end_event(driver="model"))
    names = "model", "script", "routine", "routine+model"
    assert [final_metrics()[f"driven_runs_total:{name}"] for name in names] == [0, 0, 2, 1]


def test_only_refused_connections_and_repeated_writes_are_counted(monitor, final_metrics):
    with monitor() as running:
        listener = running.event_listener()
        for phase, duplicate in (("refused", True), ("failed", False)):
            listener(proxy_event(phase=phase))
            listener(write_event(phase="stopped", duplicate=duplicate))
    assert (
        final_metrics()["refusals_total:egress"]
        == final_metrics()["duplicate_writes_stopped_total"]
        == 1
    )


def test_a_run_that_is_cut_short_leaves_no_gauge_raised(monitor, final_metrics):
    with monitor() as running:
        listener = running.event_listener()
        listener(sandbox_event())
        for approval, phase in (("a", "asked"), ("a", "approved"), ("a", "void"), ("b", "asked")):
            listener(approval_event(id=approval, phase=phase))
        listener(end_event(steps=3))
    expected = {"live_sandboxes": 0, "approvals_waiting": 0, "approval_seconds_count": 1}
    assert expected.items() <= final_metrics().items()


def test_the_queue_the_pauses_and_the_ledger_are_read_from_the_store(monitor, store, final_metrics):
    with monitor(port := free_port()):
        run = start_next_run(store, BATCH)
        store.writes.intend(make_identity(), run.id)
        order_kill(store, KillOrder("me", None), run=store.runs.latest(BATCH)[1].id)
        for target in ("all", "b-other"):
            store.pauses.put(target, "me", None)
        live = {"queue_depth": 1, "queue_holds": 1, "unknown_writes": 0, "runs_total:killed": 1}
        assert live.items() <= parse_metrics(fetch(port)).items()
        store.batches.close(BATCH, "stopped")
    last = {"queue_depth": 0, "unknown_writes": 1, "runs_total:killed": 1, "runs_total:queued": 1}
    assert last.items() <= final_metrics().items()
    with monitor():
        pass
    assert final_metrics()["runs_total:killed"] == 0


async def test_a_stuck_event_loop_shows_while_it_is_stuck(monitor):
    with monitor(port := free_port()):
        await asyncio.sleep(0)
        time.sleep(0.7)  # noqa: ASYNC251 - the stall under test
        assert parse_metrics(fetch(port))["event_loop_lag_seconds"] > 0.1


@pytest.mark.parametrize("address", ["x", "0", "65536", "127.0.0.1", "::1:80", "http://a:1", "٨٠"])
def test_a_bad_address_is_refused(monitor, address):
    with pytest.raises(InputError, match="is not an address"), monitor(address):
        pass


def test_a_port_alone_is_loopback_and_a_busy_one_is_refused(monitor):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = pytest.raises(HostError, match=r"of 127\.0\.0\.1: Address already in use")
        with busy, monitor(taken.getsockname()[1]):
            pass


def test_a_fault_in_monitoring_is_a_warning_logged_once(monitor, deskfleet, final_metrics, caplog):
    (deskfleet.home / "metrics").write_text("in the way")
    with monitor() as running:
        for _ in range(2):
            running.event_listener()(turn_event(usage=None))
    assert final_metrics()["monitoring_faults_total"] == 2
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 2


def test_the_textfile_folder_holds_one_file_that_another_user_can_read(monitor, deskfleet):
    collected = deskfleet.home.parent / "collected"
    collected.mkdir()
    (deskfleet.home / "metrics").symlink_to(collected)
    for _ in range(2):
        with monitor():
            pass
    (file,) = collected.iterdir()
    assert (file.name, file.stat().st_mode & 0o777) == ("deskfleet.prom", 0o644)
    promtool("check", "metrics", stdin=file.read_text())


def test_json_logs_keep_a_traceback_and_styled_progress_to_one_object_each():
    source = r"""if True:
        import logging, sys
        from deskfleet.monitoring import log_as_json
        log_as_json()
        print("\x1b[31mError: \x1b[0mno\rway", file=sys.stderr)
        logging.error("fault", exc_info=ValueError("a\nb"))
    """
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    lines = [(line["level"], line["message"]) for line in map(json.loads, done.stderr.splitlines())]
    assert lines == [("error", "Error: no\rway"), ("error", "fault\nValueError: a\nb")]


def test_promtool_accepts_the_configuration_and_passes_the_rules():
    promtool("check", "config", CONFIG / "prometheus/prometheus.yml")
    promtool("test", "rules", CONFIG / "prometheus/alerts.test.yml")


def test_every_alert_has_a_test_and_a_runbook_entry():
    alerts = [rule["alert"] for rule in RULES]
    cases = yaml.safe_load((CONFIG / "prometheus/alerts.test.yml").read_text())["tests"]
    assert [case["alert_rule_test"][0]["alertname"] for case in cases] == alerts
    runbook = (CONFIG.parent / "docs/reference/runbook.md").read_text()
    assert re.findall(r"\n## (.*)", runbook) == alerts
    links = [rule["annotations"]["runbook"] for rule in RULES]
    assert links == [f"docs/reference/runbook.md#{alert.lower()}" for alert in alerts]
