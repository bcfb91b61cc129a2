"""A real Prometheus scrapes a running batch, and its metrics agree with the results."""

import json
import re

import pytest

from tests.standins import anthropic
from tests.support.cli import wait_for_exit, wait_until
from tests.support.prometheus import (
    free_port,
    is_worker_metric,
    parse_metrics,
    prometheus,
    promtool,
    shipped_queries,
)
from tests.support.tasks import script, waiting

TYPED = "marzipan-7041"
POLICY = {"rules": [{"action": "key", "then": "deny"}, {"action": "click", "then": "ask"}]}
CLICK = anthropic.act(anthropic.call("left_click", coordinate=[50, 50]))
TURNS = [
    anthropic.act(anthropic.call("type", text=TYPED)),
    anthropic.act(anthropic.call("key", text="ctrl+p")),
    CLICK,
    CLICK,
    anthropic.Reply([], "refusal"),
]


def test_what_prometheus_scrapes_agrees_with_the_results(deskfleet, terminals, tmp_path):
    manifest = terminals(
        {"id": "paid", "model": {"provider": "anthropic", "name": "claude-sonnet-5-6"}},
        {"id": "quick", "model": script({"say": "Done."})},
        waiting("slow"),
        waiting("never"),
        policy=POLICY | {"preset": "unattended"},
    )
    port = free_port()
    flags = "--parallel=1", f"--metrics={port}", "--log-format=json"
    with prometheus(tmp_path, port) as query, anthropic.AnthropicStandIn(TURNS) as api:
        runner = deskfleet.start_run(manifest, *flags, env=api.env)
        (asked,) = wait_until(lambda: deskfleet.json("approvals")["approvals"])
        assert deskfleet("deny", asked["id"]).returncode == 0
        wait_until(lambda: query("deskfleet_steps_total") == [5])
        for expression in shipped_queries():
            query(expression)  # a bad one is an HTTP error
            for name in re.findall(r"deskfleet_\w+", expression):
                assert is_worker_metric(name) or query(name), f"{name} is no metric"
        totals = "steps", "refusals", "tokens", "cost_usd"
        scraped = {name: sum(query(f"deskfleet_{name}_total")) for name in totals}
        assert query("deskfleet_live_sandboxes") == query("deskfleet_queue_depth") == [1]
        assert query("deskfleet_runs_total{status=~'failed|unverified'}") == [1, 1]
        assert deskfleet("kill", "--batch", asked["batch"]).returncode == 0
        done = wait_for_exit(runner)

    runs = json.loads(done.stdout)["runs"]
    assert [run["status"] for run in runs] == ["failed", "unverified", "killed", "killed"]
    assert [run["driver"] for run in runs] == ["model", "script", "script", None]
    assert scraped == pytest.approx({name: sum(run[name] or 0 for run in runs) for name in totals})
    assert scraped["cost_usd"] > 0
    shown = deskfleet.json("show", runs[0]["id"])
    assert (sum(shown["refused"].values()), shown["log_problem"]) == (runs[0]["refusals"], None)

    textfile = (deskfleet.home / "metrics/deskfleet.prom").read_text()
    promtool("check", "metrics", stdin=textfile)
    expected = {
        "runs_total:killed": 2,
        "driven_runs_total:model": 1,
        "driven_runs_total:script": 2,
        "refusals_total:policy": 1,
        "refusals_total:human": 2,
        "refusals_total:model": 1,
        "start_seconds_count": 3,
        "action_seconds_count": 1,
        "model_seconds_count": 7,
        "approval_seconds_count": 1,
        "live_sandboxes": 0,
        "monitoring_faults_total": 0,
    }
    assert {name: parse_metrics(textfile)[name] for name in expected} == expected

    log = [json.loads(line) for line in done.stderr.splitlines()]
    ends = [(line["run"], line["status"]) for line in log if line.get("event") == "end"]
    assert ends == [(run["id"], run["status"]) for run in runs[:3]]
    assert any(line["message"].startswith("[2/4] quick") for line in log)
    assert TYPED not in done.stderr
