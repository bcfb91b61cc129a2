"""Logins on two workers with one slot each, at a site that allows one session for each account."""

import threading
from collections import Counter

import pytest
from sqlalchemy import inspect, text
from temporalio.client import Client

from deskfleet.fleet.submission import submit
from deskfleet.manifest import load_manifest
from tests.fleet.test_workers import histories
from tests.support.cli import wait_until
from tests.support.login_sites import LoginSite, references
from tests.support.store import connected
from tests.support.workers import FleetHarness


@pytest.fixture
def desk():
    with LoginSite(one_session=True) as site:
        yield site


@pytest.fixture
def fleet(tmp_path, settings, image, postgres, temporal, desk):
    with FleetHarness(tmp_path, settings.cache, postgres.new_database(), temporal.address) as fleet:
        fleet.workers = {name: fleet.worker(name, desk.env) for name in "ab"}
        for worker in fleet.workers.values():
            worker.until_logged("is taking work")
        yield fleet


def all_rows(settings):
    """Every row of every table as text, with bytes in hexadecimal, as a dump has them."""
    with connected(settings) as connection:
        tables = inspect(connection).get_table_names()
        return "\n".join(
            row
            for name in tables
            for row in connection.scalars(text(f"SELECT t::text FROM {name} t"))
        )


async def test_such_a_site_is_noticed_and_no_server_sees_a_session(fleet, desk, tmp_path, temporal):
    path = desk.manifest(tmp_path, rows=4, login={"one_session": None})

    done = fleet.operator("submit", path, "--backend=container", "--wait")

    [batch] = {run.batch for run in fleet.store.runs.list_all(finished_too=True)}
    assert [run.status for run in fleet.store.runs.latest(batch)] == ["verified"] * 4
    assert desk.entered == Counter(references(4))
    assert 2 <= len(desk.logins) <= 4
    if len(desk.logins) == 4:
        assert "`desk` seems to allow one session" in done.stderr
    dump = all_rows(fleet.settings)
    history = "".join(await histories(await Client.connect(temporal.address), batch))
    logs = "".join(worker.log for worker in fleet.workers.values())
    assert batch in dump and b"start_url".hex() in dump, "the search would find nothing"
    for value in (*desk.issued, desk.accounts[0].password):
        assert value not in dump + history + logs
        assert value.encode().hex() not in dump


async def test_a_worker_that_dies_signing_in_leaves_the_account_to_one_other(fleet, desk, tmp_path):
    asked, killed, page = threading.Event(), threading.Event(), desk.routes["/login"]

    def slow_page(request):
        asked.set()
        killed.wait(120)
        return page(request)

    desk.routes["/login"] = slow_page
    manifest, store = load_manifest(desk.manifest(tmp_path, rows=2)), fleet.store
    batch = await submit(manifest, store, fleet.settings, backend="container")
    wait_until(asked.is_set)
    running = store.runs.running(batch)
    [lost], [signing_in] = {run.worker for run in running}, [run for run in running if run.login]

    fleet.workers[lost].process.kill()
    fleet.workers[lost].process.wait()
    store.workers.leave(store.workers.get(lost))  # as its lease would lapse
    killed.set()
    runs = await fleet.wait(batch)

    assert [run.status for run in runs] == ["verified"] * 2
    assert lost not in {run.worker for run in runs}
    assert (desk.logins, desk.entered) == (["clerk1"], Counter(references(2)))
    assert store.runs.find(signing_in.id).cause == "runner_lost"
    assert not store.runs.list_all()
