"""Which account a task gets and who may hold it, on both databases. No sandbox boots."""

import asyncio
import json
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from sqlalchemy import text

from deskfleet import __version__
from deskfleet.fleet.worker._dispatcher import WorkerDispatcher
from deskfleet.logins._account_hold import AccountHold, AccountInUse
from deskfleet.manifest import load_manifest
from deskfleet.operations.recovery import own_batch
from deskfleet.operations.retention import collect_garbage
from deskfleet.scheduler.dispatcher import (
    ACCOUNT_IN_USE,
    Assignment,
    Dispatcher,
    Paused,
    count_startable,
    find_blocker,
)
from deskfleet.store import AccountClaim, Holder
from deskfleet.writes._identity import identity_of
from tests.support.cli import wait_until
from tests.support.login_sites import LoginSite
from tests.support.store import connected, here, sqlite_only, store

__all__ = ["here", "store"]

ALWAYS_ROOM = SimpleNamespace(
    reserve=lambda *_: None, release=lambda *_, **__: None, stop_waiting=lambda: None
)


class Batch:
    """A submitted batch of the order desk, whose tasks are claimed and ended by hand."""

    def __init__(self, store, settings, site, rows, task, login):
        manifest = load_manifest(site.manifest(settings.home, rows, login=login, task=task))
        self.id, self.login = store.batches.new_id(), manifest.logins["desk"]
        self._store, self._settings = store, settings
        store.batches.create(self.id, manifest, "container", submitted=True)

    def claim(self, worker=None):
        store, settings = self._store, self._settings
        if worker is None:
            return Dispatcher(store, settings, ALWAYS_ROOM).claim_next_task(self.id)
        lease = SimpleNamespace(accepting=worker, row=worker)
        return WorkerDispatcher(store, settings, ALWAYS_ROOM, lease).claim_next_task(self.id)

    def accounts(self, count, worker=None):
        """The account of each of the next claims, or None where the task has to wait."""
        claims = [self.claim(worker) for _ in range(count)]
        assert all(isinstance(each, Assignment) or each == ACCOUNT_IN_USE for each in claims)
        return [getattr(each, "account", None) for each in claims]

    def end_all(self, status="verified"):
        for run in self._store.runs.running(self.id):
            self._store.runs.finish(run.id, status=status)

    def demand(self):
        return count_startable(self._store, self._store.batches.find(self.id), 0, 100)

    def hold(self, worker):
        login, keys = self.login, {"batch": self.id, "lease": worker.lease}
        return AccountHold(self._store, self._settings, login, login.accounts[0], **keys)

    def renew(self, worker):
        holder = Holder.of(self.id, worker.lease)
        self._store.accounts.renew(AccountClaim.of(self.login, self.login.accounts[0], holder, 600))


@pytest.fixture(scope="module")
def desk():
    with LoginSite(accounts=3) as site:
        yield site


@pytest.fixture
def submit(store, here, desk):
    def submit(rows=9, pool=1, task=None, **login):
        accounts = [{"user": f"clerk{n}", "variable": f"CLERK{n}"} for n in range(pool)]
        return Batch(store, here, desk, rows, task, login | {"accounts": accounts})

    return submit


@pytest.fixture
def join(store):
    def join(*names):
        facts = {"host": "h", "version": __version__, "public_key": "k", "slots": 3}
        return [store.workers.join(name, **facts, seconds=600) for name in names]

    return join


def other_rows(first):
    return {"for_each": [{"reference": f"B-{n}"} for n in range(first, first + 9)]}


def age(here, column):
    with connected(here) as connection:
        connection.execute(text(f"UPDATE account_holders SET {column} = {column} - 1000"))


@sqlite_only
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [0, 1, 2, 0, 1]),
        ({"tasks_per_account": 1}, [0, 1, 2, None, None]),
        ({"tasks_per_account": 2}, [0, 0, 1, 1, 2]),
    ],
)
def test_a_pool_spreads_tasks_over_no_more_accounts_than_they_need(submit, keys, expected):
    batch = submit(pool=3, **keys)
    for _ in range(3):
        assert batch.accounts(1) == [0]
        batch.end_all()
    assert batch.accounts(5) == expected


def test_each_worker_signs_in_for_itself_unless_the_site_allows_one_session(submit, join):
    a, b = join("a", "b")
    batch = submit()
    assert batch.accounts(1, a) + batch.accounts(1, b) == [0, 0]
    assert batch.demand() == 7


def test_workers_share_out_a_pool_of_one_session_accounts(submit, join):
    a, b, c = join("a", "b", "c")
    batch = submit(pool=2, one_session=True)
    assert [batch.accounts(2, each) for each in (a, b, c)] == [[0, 0], [1, 1], [None, None]]


def test_of_many_that_ask_at_once_no_more_than_the_limit_get_the_account(submit, join):
    workers = join(*"abcdef")
    batches = [submit(task=other_rows(10 * n), tasks_per_account=2) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        claims = list(pool.map(Batch.claim, batches, workers))
    assert sum(isinstance(each, Assignment) for each in claims) == 2
    assert [batch.demand() for batch in batches] == [0] * 6


def test_slots_are_offered_only_while_the_holder_has_one_free(submit, join, store):
    a, b = join("a", "b")
    batch, later = submit(one_session=True), submit(task=other_rows(0))
    assert batch.demand() == 1
    assert (batch.accounts(1, a), batch.accounts(1, b), batch.demand()) == ([0], [None], 2)
    assert (batch.accounts(2, a), batch.demand()) == ([0, 0], 0)
    assert find_blocker(store, batch.id) == find_blocker(store, later.id) == ACCOUNT_IN_USE
    batch.end_all()
    batch.renew(a)
    assert (batch.accounts(1, b), later.accounts(1, a)) == ([None], [None]), "kept between tasks"


@pytest.mark.parametrize("why", ["ends", "drains", "dies", "is idle", "is silent", "is done"])
def test_a_holder_gives_the_account_up(submit, join, store, here, why):
    a, b = join("a", "b")
    batch = submit(rows=1 if why == "is done" else 2, one_session=True)
    later = submit(task=other_rows(0), one_session=True)
    assert batch.accounts(1, a) + later.accounts(1, b) == [0, None]
    if why == "ends":
        store.batches.close(batch.id, None)
    elif why == "dies":
        store.workers.leave(a)
    elif why == "is silent":
        age(here, "expires")
    else:
        if why == "drains":
            store.workers.drain("a")
        elif why == "is idle":
            age(here, "used")
        batch.renew(a)
        assert later.accounts(1, b) == [None], "its task is still running"
        batch.end_all()
        if why == "is idle":
            age(here, "used")
        batch.renew(a)
    assert later.accounts(1, b) == [0]


@sqlite_only
def test_a_dead_runner_of_this_home_holds_nothing(submit, store, here):
    dead, live = submit(one_session=True), submit(task=other_rows(0), one_session=True)
    with connected(here) as connection:
        connection.execute(text("UPDATE batches SET home = 'own'"))
    with own_batch(here.home, live.id):
        with own_batch(here.home, dead.id):
            assert dead.accounts(1) + live.accounts(1) == [0, None]
        assert live.accounts(1) == [0]


async def test_a_command_and_a_batch_keep_each_other_out(submit, store, here):
    batch = submit(one_session=True)
    command = store, here, batch.login, batch.login.accounts[0]
    async with AccountHold(*command) as reconcile:
        await reconcile.before_sign_in()
        assert batch.accounts(1) == [None]
    assert batch.accounts(1) == [0]
    with pytest.raises(AccountInUse, match="`desk` allows one session"):
        await AccountHold(*command).before_sign_in()


def test_tasks_without_the_login_pass_those_that_wait_for_it(submit, join, store, here, desk):
    a, b = join("a", "b")
    assert submit(one_session=True).accounts(1, a) == [0]
    document = desk.document(2, task={"lock": "books"})
    plain = document["tasks"][0] | {"for_each": [{"reference": "C"}], "login": None}
    document["tasks"] += [plain | {"id": "locked"}, plain | {"id": "free", "lock": "other"}]
    document["logins"]["desk"]["accounts"] = [{"user": "clerk0", "variable": "CLERK0"}]
    (path := here.home / "mixed.yaml").write_text(json.dumps(document))
    store.batches.create("b-mixed", load_manifest(path), "container", submitted=True)
    assert count_startable(store, store.batches.find("b-mixed"), 0, 100) == 1
    lease = SimpleNamespace(accepting=b, row=b)
    dispatcher = WorkerDispatcher(store, here, ALWAYS_ROOM, lease)
    assert dispatcher.claim_next_task("b-mixed").task.id == "free"
    assert dispatcher.claim_next_task("b-mixed") == ACCOUNT_IN_USE


def test_a_task_waits_for_the_account_that_wrote_even_under_another_id(submit, store):
    first = submit(rows=2, pool=3, tasks_per_account=1)
    _, wrote = first.claim(), first.claim()
    store.writes.intend(identity_of(wrote.task.writes[0], wrote.task), wrote.run.id)
    store.batches.close(first.id, None)
    rows = [{"reference": each} for each in ("N-1", "N-2", "A-002", "N-3")]
    again = submit(pool=3, tasks_per_account=1, task={"id": "new-${reference}", "for_each": rows})
    assert (wrote.account, again.accounts(4)) == (1, [0, 1, 2, None])
    assert [run.task for run in store.batches.queued(again.id, 9)] == ["new-A-002"]
    again.end_all()
    assert again.accounts(1) == [1]


@sqlite_only
def test_a_task_with_only_checks_is_retried_as_the_account_that_gave_it_input(submit, store):
    batch = submit(rows=2, pool=2, task={"writes": None})
    first, second = batch.claim(), batch.claim()
    store.runs.finish(first.run.id, status="verified")
    store.runs.finish_and_requeue(second.run.id, status="error", sent_input=True)
    assert batch.accounts(1) == [second.account] == [1]


def test_a_bad_account_holds_the_batch_only_for_tasks_that_need_it(submit, store):
    batch = submit(rows=4, pool=2)
    good, bad = batch.claim(), batch.claim()
    store.writes.intend(identity_of(bad.task.writes[0], bad.task), bad.run.id)
    store.runs.finish_and_requeue(bad.run.id, status="error")
    store.batches.logins.give_up(batch.id, batch.login, batch.login.accounts[1], "it is locked")
    assert batch.accounts(3) == [good.account, good.account, None]
    assert not store.pauses.on(batch.id)
    batch.end_all()
    batch.claim()
    assert isinstance(paused := batch.claim(), Paused)
    assert "it is locked" in paused.reason
    store.pauses.lift(batch.id)
    assert batch.accounts(1) == [bad.account]


async def sign_in(hold):
    await hold.before_sign_in()
    await hold.signed_in()


async def test_sign_ins_that_end_each_other_leave_one_holder(submit, join, caplog):
    a, b = join("a", "b")
    batch = submit()
    assert batch.accounts(1, a) + batch.accounts(1, b) == [0, 0]
    on_a, on_b = batch.hold(a), batch.hold(b)
    with caplog.at_level(logging.WARNING):
        for hold in (on_a, on_b, on_a, on_b):
            await sign_in(hold)
    with pytest.raises(AccountInUse):
        await on_a.before_sign_in()
    await sign_in(on_b)
    batch.renew(a)
    assert batch.accounts(1, a) + batch.accounts(1, b) == [None, 0]
    [warning] = caplog.messages
    assert "`desk` seems to allow one session" in warning


@sqlite_only
async def test_ordinary_expiry_is_not_taken_for_that(submit, join, store):
    """All sessions end together, as at a restart of the site, and each worker signs in again."""
    workers, batch = join("a", "b", "c"), submit()
    identity = batch.login.accounts[0].identity
    async with AsyncExitStack() as stack:
        holds = [await stack.enter_async_context(batch.hold(each)) for each in workers]
        for last in (3, 6, 9):
            for hold in holds:
                await sign_in(hold)
            for hold in holds:
                await asyncio.to_thread(wait_until, lambda h=hold, n=last: h._newest[0] == n)
                hold.seen_alive(time.monotonic())
    assert not store.accounts.found_to_allow_one_session([identity])


@sqlite_only
def test_a_login_is_stored_once_and_erased_with_its_tasks(submit, store, here):
    batch = submit(rows=3, pool=3, task={"evidence": {"days": 0}})
    assert batch.claim().task.login == batch.login

    def copies():
        with connected(here) as connection:
            rows = [
                connection.execute(text(f"SELECT * FROM {t}")).all() for t in ("tasks", "blobs")
            ]
        return str([tuple(row) for table in rows for row in table]).count("CLERK2_PASSWORD")

    assert copies() == 1
    store.batches.close(batch.id, None)
    collect_garbage(store, here)
    assert copies() == 0
