"""A home that an earlier release wrote opens with today's code, and nothing in it is lost."""

import json
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from deskfleet.cli._app import app
from deskfleet.settings import load_settings
from deskfleet.store import RowFilter, Store
from tests.releases import homes
from tests.releases.shop import open_shop

STATUSES = {"verified", "unverified", "failed", "limit", "unknown", "killed", "error"}


@pytest.fixture(params=homes.RELEASES)
def old(request, deskfleet, database_url, site, monkeypatch):
    """The release's home, and a shop that has since lost every order."""
    monkeypatch.setenv("DESKFLEET_HOME", str(deskfleet.home))
    if database_url:
        monkeypatch.setenv("DESKFLEET_DATABASE_URL", database_url)
    open_shop(site, faulty=False)
    rows = homes.restore(request.param, deskfleet.home, database_url, site)
    return SimpleNamespace(release=request.param, rows=rows, url=database_url)


def command(*args):
    done = CliRunner().invoke(app, args, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout) if "--json" in args else done.stdout


def logs_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("audit.jsonl")}


def keeps(after, before):
    """A migration may add columns, and add to a task's declaration."""
    if "spec_version" in before and before["spec"] and after["spec"]:
        specs = (json.loads(row["spec"]) for row in (after, before))
        return keeps(*specs) and keeps(
            after, {k: v for k, v in before.items() if not k.startswith("spec")}
        )
    return before.items() <= after.items()


def test_every_row_survives_and_every_task_loads(old, deskfleet):
    assert {run["status"] for run in old.rows["runs"]} == STATUSES | {"queued", "interrupted"}
    assert {write["state"] for write in old.rows["writes"]} == {"confirmed", "unknown", "freed"}
    with Store(load_settings()) as store:
        kept = {(task["batch"], task["id"]) for task in old.rows["tasks"] if task["spec"]}
        runs = [run for batch in old.rows["batches"] for run in store.runs.latest(batch["id"])]
        tasks = {r.task: store.batches.task_of(r) for r in runs if (r.batch, r.task) in kept}
        (batch,) = {task["batch"] for task in old.rows["tasks"] if task["id"] == "element-freed"}
        # Only the search of cells ignores accents.
        (found,) = store.results.page(batch, RowFilter(search="élement-freed"))
    assert found.run.task == "element-freed"
    assert len(tasks) == len(kept) and tasks["unsafe-unknown"].egress.unsafe
    assert {task.repeatable for name, task in tasks.items() if "trial" in name} == {True}
    assert not tasks["retried"].repeatable

    now = homes.rows_in(deskfleet.home, old.url)
    for table, rows in old.rows.items():
        assert len(now[table]) == len(rows), table
        assert [row for row in rows if not any(keeps(each, row) for each in now[table])] == []


def test_its_runs_are_shown_verified_and_reported(old, deskfleet):
    for run in old.rows["runs"]:
        shown = command("show", run["id"], "--json")
        assert (shown["status"], shown["steps"]) == (run["status"], run["steps"])
        assert run["task"] in command("show", run["id"])
        assert shown["driver"] == run.get("driven_by")
        if run["status"] != "unknown":
            assert shown["reason"] == run["reason"]
        if run["started"]:
            assert command("audit", "verify", run["id"], "--json")["ok"]
            assert "end" in command("logs", run["id"])
    for batch in old.rows["batches"]:
        command("show", batch["id"])
        command("report", batch["id"], "--out", str(out := deskfleet.home.parent / batch["id"]))
        results = (out / "results.csv").read_text()
        assert all(t["id"] in results for t in old.rows["tasks"] if t["batch"] == batch["id"])
    assert logs_in(deskfleet.home) == logs_in(homes.folder_of(old.release, old.url))


def test_its_ledger_is_listed_and_an_unknown_run_names_its_write(old):
    listed = {each["id"]: each for each in command("writes", "--json")["writes"]}
    assert {name: each["state"] for name, each in listed.items()} == {
        write["id"]: write["state"] for write in old.rows["writes"]
    }
    for step in old.rows["write_history"]:
        assert step["event"] in [each["event"] for each in listed[step["write"]]["history"]]
    made_by = {write["run"]: write["id"] for write in old.rows["writes"]}
    unknown = {run["task"]: run["id"] for run in old.rows["runs"] if run["status"] == "unknown"}
    assert {"url-unknown", "element-unknown", "element-freed", "expired-unknown"} <= set(unknown)
    for run in unknown.values():
        assert [each["id"] for each in command("show", run, "--json")["doubts"]] == [made_by[run]]


def test_its_ledger_stops_a_repeat_and_lets_a_freed_write_go(old, deskfleet, site, image):
    manifest = homes.manifest(old.release, "writes", site, deskfleet.home.parent)
    runs = deskfleet.run(manifest, "--parallel=2", code=1)
    freed = ["element-freed", "url-freed"]
    assert sorted(sent.form["ref"] for sent in site.received("/orders")) == freed
    assert sorted(task for task, run in runs.items() if run["status"] == "verified") == freed


def test_its_interrupted_batch_is_resumed(old, deskfleet, image):
    (batch,) = {run["batch"] for run in old.rows["runs"] if run["status"] == "interrupted"}
    runs = deskfleet.json("resume", batch)["runs"]
    assert {run["task"]: run["status"] for run in runs} == {
        "interrupted": "unverified",
        "queued": "unverified",
    }
