"""Logins on several workers. Most are in this process, with an HTTP client for a sandbox."""

import asyncio
import threading
from collections import Counter
from contextlib import asynccontextmanager

import pytest
from sqlalchemy import inspect, text
from temporalio.client import Client

from deskfleet.fleet.submission import submit, wait_for_batch
from deskfleet.fleet.worker import Worker
from deskfleet.manifest import load_manifest
from deskfleet.store import Store
from tests.fleet.test_workers import histories
from tests.support.cli import wait_until
from tests.support.login_batches import IMAGE, FormBackend, posting
from tests.support.login_sites import LoginSite, references
from tests.support.scheduling import until
from tests.support.store import connected
from tests.support.workers import FleetHarness

SIGN_IN = posting("/login user=${user} password=${secrets.password}")
ORDER = posting("/orders reference=${reference}")
SMALL = {"sandbox": {"vcpus": 1, "memory_mib": 256}}


@pytest.fixture
def desk(monkeypatch):
    with LoginSite(accounts=2, one_session=True) as site:
        for name, value in site.env.items():
            monkeypatch.setenv(name, value)
        yield site


@pytest.fixture
def fleet(tmp_path, settings, postgres, temporal):
    config = {"pool": {"size": 0}}
    url = postgres.new_database()
    with FleetHarness(tmp_path, settings.cache, url, temporal.address, **config) as fleet:
        yield fleet


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.setattr("deskfleet.fleet.worker._preflight.ready_image", lambda *_: IMAGE)
    return FormBackend()


@asynccontextmanager
async def workers(fleet, backend, names="ab", slots=1):
    started, lines = {}, []

    async def run(name):
        timeouts = fleet.settings.timeouts.model_copy(update={"settle": 0.05, "late_commit": 0})
        own = {"home": fleet.host(name).home, "timeouts": timeouts}
        settings = fleet.settings.model_copy(update=own)
        with Store(settings) as store:
            keys = {"name": name, "slots": slots, "notify": lines.append}
            started[name] = Worker(settings, store, backend, **keys)
            await started[name].run()

    running = [asyncio.create_task(run(name)) for name in names]
    try:
        await until(lambda: sum("is taking work" in line for line in lines) == len(names))
        yield started
    finally:
        for worker in started.values():
            worker.stop("the test is over")
        await asyncio.gather(*running)


async def submit_orders(fleet, desk, rows, pool=1, **login):
    accounts = [{"user": f"clerk{n}", "variable": f"CLERK{n}"} for n in range(1, pool + 1)]
    login = SIGN_IN | SMALL | {"accounts": accounts} | login
    path = desk.manifest(fleet.operator.home, rows, login=login, task=ORDER | SMALL)
    return await submit(load_manifest(path), fleet.store, fleet.settings, backend="container")


async def until_both_have_a_task(fleet, backend, batch):
    """Holds the first orders back, so that no worker does every task before the other has one."""
    await until(lambda: len({run.worker for run in fleet.store.runs.running(batch)}) == 2)
    backend.gates["/orders"].set()


def assert_entered_once(desk, runs):
    assert {run.status for run in runs} == {"verified"}, [run.reason for run in runs]
    assert desk.entered == Counter(references(len(runs)))


def all_rows(settings):
    """Every row of every table as text, with bytes in hexadecimal, as a dump has them."""
    with connected(settings) as connection:
        tables = inspect(connection).get_table_names()
        queries = (text(f"SELECT t::text FROM {name} t") for name in tables)
        return "\n".join(row for query in queries for row in connection.scalars(query))


@pytest.mark.parametrize("pool", [1, 2], ids=["many sessions", "a pool with one each"])
async def test_each_worker_signs_in_once(fleet, desk, backend, pool):
    desk.one_session, backend.gates["/orders"] = pool > 1, asyncio.Event()
    async with workers(fleet, backend):
        batch = await submit_orders(fleet, desk, 6, pool, one_session=desk.one_session)
        await until_both_have_a_task(fleet, backend, batch)
        assert_entered_once(desk, await fleet.wait(batch))
    assert sorted(desk.logins) == ["clerk1", f"clerk{pool}"]


async def test_a_site_that_allows_one_session_is_noticed(fleet, desk, backend):
    lines, backend.gates["/orders"] = [], asyncio.Event()
    async with workers(fleet, backend):
        batch = await submit_orders(fleet, desk, 12, one_session=None)
        await until_both_have_a_task(fleet, backend, batch)
        await wait_for_batch(fleet.store, fleet.settings, batch, lines.append)
    assert_entered_once(desk, fleet.store.runs.latest(batch))
    assert 4 <= len(desk.logins) <= 5
    assert sum("`desk` seems to allow one session" in line for line in lines) == 1


async def test_one_worker_holds_the_account_until_it_drains(fleet, desk, backend):
    gate = backend.gates["/orders"] = asyncio.Event()
    async with workers(fleet, backend, slots=2) as started:
        batch = await submit_orders(fleet, desk, 6)
        await until(lambda: len(backend.waiting) == 2)
        [holder] = {run.worker for run in fleet.store.runs.running(batch)}
        started[holder].drain()
        gate.set()
        runs = await fleet.wait(batch)
    assert_entered_once(desk, runs)
    assert [run.worker == holder for run in runs] == [True] * 2 + [False] * 4
    assert not fleet.store.batches.attempts(batch, earlier_only=True), "a task was claimed in vain"
    assert len(desk.logins) == 2


async def test_a_worker_dies_signing_in_and_no_server_sees_a_session(
    fleet, desk, image, tmp_path, temporal
):
    asked, killed, page = threading.Event(), threading.Event(), desk.routes["/login"]

    def slow_page(request):
        asked.set()
        killed.wait(120)
        return page(request)

    desk.routes["/login"] = slow_page
    store, processes = fleet.store, {name: fleet.worker(name) for name in "ab"}
    manifest = load_manifest(desk.manifest(tmp_path, rows=1))
    batch = await submit(manifest, store, fleet.settings, backend="container")
    wait_until(asked.is_set)
    [lost] = [run for run in store.runs.running(batch) if run.login]

    processes[lost.worker].process.kill()
    processes[lost.worker].process.wait()
    store.workers.leave(store.workers.get(lost.worker))  # as its lease would lapse
    killed.set()

    assert_entered_once(desk, await fleet.wait(batch))
    assert (desk.logins, store.runs.find(lost.id).cause) == (["clerk1"], "runner_lost")
    assert not store.runs.list_all()
    dump = all_rows(fleet.settings)
    history = "".join(await histories(await Client.connect(temporal.address), batch))
    logs = "".join(worker.log for worker in processes.values())
    assert batch in dump and b"start_url".hex() in dump, "the search would find nothing"
    for value in (*desk.issued, desk.accounts[0].password):
        assert value not in dump + history + logs
        assert value.encode().hex() not in dump
