"""The operator's commands, in process, against a real store and with no sandbox."""

import asyncio
import json
import shlex
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from deskfleet.agent import _limits
from deskfleet.cli._app import COMMAND_PANELS, app
from deskfleet.cli.commands import logs, ps
from deskfleet.errors import InputError
from deskfleet.evidence import LOG_FILE, run_folder
from deskfleet.evidence.events import CheckEvent
from deskfleet.manifest import Manifest
from deskfleet.operations.identity import current_operator
from deskfleet.operations.recovery import own_batch
from deskfleet.settings import load_settings
from deskfleet.store import Store, WriteIdentity
from tests.support.events import approval_event, log_text, proxy_event, write_event
from tests.support.store import start_next_run
from tests.support.tasks import make_task


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("DESKFLEET_HOME", str(tmp_path))
    with Store(load_settings()) as store:
        yield store


@pytest.fixture
def add_batch(store, tmp_path):
    """Adds a batch whose lock the test holds, so that it is not recovered as abandoned."""
    with ExitStack() as owned:

        def add(count):
            batch, task = store.batches.new_id(), make_task()
            owned.enter_context(own_batch(tmp_path, batch))
            tasks = tuple(task.model_copy(update={"id": f"t{n}"}) for n in range(count))
            store.batches.create(batch, Manifest(Path("ship.yaml"), tasks), "container")
            return batch

        yield add


def output_of(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def json_of(*arguments):
    return json.loads(output_of(*arguments, "--json"))


def append_to_log(home, run, text):
    folder = run_folder(home, run.batch, run.id)
    folder.mkdir(exist_ok=True)
    with (folder / LOG_FILE).open("a") as file:
        file.write(text)


def test_killing_everything_pauses_the_queue_until_unpause_and_says_so(store, add_batch):
    add_batch(2)
    assert "deskfleet unpause --all" in output_of("kill", "--all", "--reason", "bad\nprompt")
    assert f"paused by {current_operator()}: kill --all (bad prompt)" in output_of("ps")
    later = add_batch(1)
    assert [batch["state"] for batch in json_of("batches")["batches"]] == ["paused"] * 2
    assert json_of("unpause", "--all", "--reason", "mended") == {"lifted": "all", "holds": []}
    assert f"by {current_operator()}: mended" in output_of("show", later)
    assert "was not paused" in output_of("unpause", "--all")


def test_killing_a_batch_by_its_bare_id_kills_and_pauses_nothing_else(store, add_batch):
    killed, spared = add_batch(2), add_batch(1)
    assert len(json_of("kill", killed[2:10])["killed"]) == 2
    listing = json_of("ps")
    assert ([run["batch"] for run in listing["runs"]], listing["holds"]) == ([spared], [])


def test_each_pause_is_lifted_by_itself_and_goes_when_its_run_ends(store, add_batch):
    run = start_next_run(store, batch := add_batch(2))
    for target in ("--all", batch[:9], run.id[:9]):
        output_of("pause", target, "--reason", "audit")
    assert [hold["target"] for hold in json_of("unpause", "--all")["holds"]] == [batch, run.id]
    store.runs.finish(run.id, status="killed")
    assert [hold["target"] for hold in json_of("ps")["holds"]] == [batch]
    with pytest.raises(InputError, match="has ended"):
        output_of("pause", run.id)


@pytest.mark.parametrize("command", ["kill", "pause", "unpause", "show"])
@pytest.mark.parametrize("target", ["", "r-", "b-", "all", "%", "\udcff"])
def test_an_id_that_names_nothing_changes_nothing(store, add_batch, command, target):
    add_batch(1)
    with pytest.raises(InputError, match="There is no run or batch"):
        output_of(command, target)
    assert (store.pauses.active(), store.runs.list_all()[0].status) == ([], "queued")


def test_many_failures_with_one_cause_are_one_line_that_leads_to_them(add_batch, tmp_path):
    batch = add_batch(600)
    with closing(sqlite3.connect(tmp_path / "deskfleet.db")) as database, database:
        database.execute(
            "UPDATE runs SET status = 'failed', started = 1, ended = unixepoch(), cost_usd = 0.01,"
            " cause = 'check_failed', headline = 'check ' || (1 + position / 500) || ' failed',"
            " reason = 'check ' || (1 + position / 500) || ' failed: no order ' || task"
            " WHERE position < 503"
        )
    shown = json_of("show", batch[:8])
    causes = [(each["tasks"], each["status"], each["reason"]) for each in shown["causes"]]
    assert causes == [
        (500, "failed", "check 1 failed"),
        (97, "queued", ""),
        (3, "failed", "check 2 failed"),
    ]
    assert (shown["name"], shown["cost_usd"]) == ("ship", pytest.approx(5.03))
    _, *hint = shlex.split(output_of("show", batch).splitlines()[-1])
    assert len(json_of(*hint)["runs"]) == 503
    assert "Showing 50 of 503 failed" in output_of(*hint)


def test_a_limit_never_hides_a_running_run(store, add_batch):
    old = start_next_run(store, add_batch(3))
    add_batch(3)
    assert [run["id"] for run in json_of("ps", "--limit", "1")["runs"]] == [old.id]


def test_a_long_ledger_is_listed_in_short_and_hides_no_unknown_write(store, add_batch):
    run = start_next_run(store, add_batch(1))
    ids = []
    for n in range(53):
        declared = WriteIdentity(f"d{n}", f"r{n}", None, "http://a.example", "add", "shared", "")
        entry = store.writes.intend(declared, run.id)
        ids.append(store.writes.confirm(entry, "ada", f"seen {n}").id if n else entry.id)
    shown = output_of("writes")
    assert [each for each in ids if each not in shown] == ids[1:4]
    assert "Showing 50 of 52 confirmed, 1 unknown. --limit N shows more." in shown
    assert "Showing 2 of 52 confirmed." in output_of("writes", "--state=confirmed", "--limit=2")
    assert [each["id"] for each in json_of("writes", "--limit=1")["writes"]] == ids[:1]
    whys = [each["history"][-1]["why"] for each in json_of("writes")["writes"]]
    assert whys == [None, *(f"seen {n}" for n in range(1, 53))]


def test_a_batch_counts_each_task_once_and_pays_for_every_attempt(store, add_batch):
    first = start_next_run(store, batch := add_batch(1))
    store.batches.requeue(
        batch, [store.runs.finish(first.id, status="error", tokens=5, cost_usd=1)]
    )
    second = store.runs.finish(start_next_run(store, batch).id, status="verified", tokens=7)
    (listed,) = json_of("batches")["batches"]
    assert (listed["counts"], listed["tokens"], listed["cost_usd"]) == ({"verified": 1}, 12, None)
    assert f"{first.id} error" in output_of("show", second.id)


def test_show_summarises_a_run_from_a_log_that_may_be_torn(store, add_batch, tmp_path):
    run = start_next_run(store, add_batch(1))
    events = log_text(
        *[proxy_event(phase="refused", reason="\x1b[2Jads")] * 3,
        approval_event(step=2),
        approval_event(step=2, phase="denied", by="ada", why="no"),
        write_event(name="pay"),
        CheckEvent(number=1, kind="http", outcome="failed"),
    )
    append_to_log(tmp_path, run, events + '[]\n{"eve')
    text = output_of("show", run.id[:8])
    for line in (r"\x1b[2Jads (3 times)", "denied by ada: no", "pay: intent", "1. http: failed"):
        assert line in text
    assert [each["phase"] for each in json_of("show", run.id)["approvals"]] == ["denied"]


def test_following_a_log_gives_whole_records_until_the_run_ends(
    store, add_batch, tmp_path, monkeypatch
):
    run = start_next_run(store, add_batch(1))
    pieces = ['{"event": "start"}\n{"event"', ': "end"}\n']

    def write_next_piece(_):
        append_to_log(tmp_path, run, pieces.pop(0))
        if not pieces:
            store.runs.finish(run.id, status="verified")

    monkeypatch.setattr(logs, "time", SimpleNamespace(sleep=write_next_piece))
    assert output_of("logs", "-f", run.id, "--json") == '{"event": "start"}\n{"event": "end"}\n'


def test_a_watched_pipe_gets_a_line_for_each_change(store, add_batch, monkeypatch):
    batch = add_batch(1)
    events = iter([lambda: None, lambda: start_next_run(store, batch), sys.exit])
    monkeypatch.setattr(ps, "time", SimpleNamespace(sleep=lambda _: next(events)()))
    lines = map(json.loads, output_of("ps", "--watch", "--json").splitlines())
    assert [line["runs"][0]["status"] for line in lines] == ["queued", "running"]


async def test_the_clock_stands_still_until_the_last_of_two_pauses_ends(monkeypatch):
    now = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(_limits, "time", now)
    clock = _limits.RunClock(0)
    with clock.paused():
        limit = asyncio.create_task(clock.wait_expired())
        with clock.paused():
            await asyncio.sleep(0)
        await asyncio.sleep(0)
        assert not limit.done()
    await limit


@pytest.mark.parametrize("name", [name for panel in COMMAND_PANELS.values() for name, *_ in panel])
def test_every_listed_command_has_help_with_an_example_or_subcommands(name):
    text = output_of(name, "--help")
    assert ("Example: " in text and f"deskfleet {name}" in text) or "Commands" in text


NEVER_IMPORTED = {
    "anthropic",
    "openai",
    "httpx",
    "alembic",
    "deskfleet.providers",
    "deskfleet.agent",
}
NOT_IMPORTED_BY_KILL = {"deskfleet.manifest", "deskfleet.evidence", "PIL", "cryptography"}


@pytest.mark.parametrize(
    ("command", "unloaded"),
    [
        ("--help", NEVER_IMPORTED | NOT_IMPORTED_BY_KILL | {"sqlalchemy", "pydantic"}),
        ("kill --all", NEVER_IMPORTED | NOT_IMPORTED_BY_KILL),
        ("ps", NEVER_IMPORTED),
        ("batches", NEVER_IMPORTED),
    ],
)
def test_an_operators_command_leaves_the_heavy_modules_unloaded(store, command, unloaded):
    words = [sys.executable, "-X", "importtime", "-m", "deskfleet", *command.split()]
    report = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in loaded
    assert not loaded & unloaded


def test_a_task_that_is_resumed_before_it_started_is_listed_once(store, add_batch):
    store.batches.close(batch := add_batch(1), "stopped")
    store.batches.requeue(batch, store.runs.latest(batch))
    listed = json_of("ps", "--status", "queued")["runs"]
    assert [run["id"] for run in listed] == [run.id for run in store.runs.latest(batch)]
