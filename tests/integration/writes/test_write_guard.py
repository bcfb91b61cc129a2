"""The write guard with the real proxy and ledger: no duplicate is sent, whatever goes wrong."""

import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskfleet.actions import ButtonDown, ButtonUp, Click, Key, Move, Point
from deskfleet.errors import InputError
from deskfleet.manifest import placeholder
from deskfleet.screen import Element, Page, ScreenContext
from deskfleet.store import KillOrder, RunFenced, Store
from deskfleet.writes import Allowed, recheck_write, reconcile_task, settle_manually, unknown_writes
from deskfleet.writes._identity import identity_of
from tests.support.ledger import (
    ORDER,
    SHOP,
    GuardedRun,
    Shop,
    check_context,
    guarded_run,
    start_run,
)
from tests.support.store import order_kill

on_both_databases = pytest.mark.parametrize("kind", ["sqlite", "postgresql"])


@pytest.fixture
def kind():
    return "sqlite"


@pytest.fixture
def db_settings(request, settings, deskfleet, kind):
    url = request.getfixturevalue("postgres_url") if kind == "postgresql" else None
    return settings.model_copy(update={"home": deskfleet.home, "database_url": url})


@pytest.fixture
def store(db_settings):
    with Store(db_settings) as store:
        yield store


@pytest.fixture
def shop(site):
    return Shop(site)


def entry(store):
    (only,) = store.writes.list_all()
    return only


def history(store):
    return [step.event for step in store.writes.history(entry(store).id)]


async def status_of(store, task):
    return await reconcile_task(task, store, check_context(task))


async def lose_an_order(store, shop, task):
    shop.commits = shop.answers = False
    async with guarded_run(store, task) as attempt:
        await attempt.order()
    shop.commits = shop.answers = True


@on_both_databases
async def test_a_write_is_confirmed_by_its_receipt_and_never_repeated(store, shop):
    async with guarded_run(store, shop.task()) as attempt:
        assert (await attempt.order()).text == "Thank you."
        assert "already done" in (await attempt.order()).text
        assert (await attempt.guard.final_status()).done
    assert shop.orders == [ORDER]
    assert attempt.phases == ["intent", "response", "confirmed", "stopped"]
    assert attempt.events[-1]["duplicate"]
    assert (entry(store).key, entry(store).lookup) == (None, None)
    assert (await status_of(store, shop.task())).done


async def test_the_intent_is_on_record_before_the_target_hears_of_it(store, shop):
    shop.site.routes["/orders"] = lambda _: entry(store).phase
    async with guarded_run(store, shop.task()) as attempt:
        assert (await attempt.order()).text == "intent"


@pytest.mark.parametrize("write", [{}, {"receipt": None}, {"free_after": 0}])
async def test_a_200_alone_neither_confirms_nor_frees(store, shop, write):
    shop.commits = False
    async with guarded_run(store, shop.task(**write)) as attempt:
        assert [(await attempt.order()).status_code for _ in range(2)] == [200, 403]
        status = await attempt.guard.final_status()
        assert [each.entry for each in status.unknown] == unknown_writes(shop.task(), store) != []
        assert status.problem.reason == "the write order was not confirmed in this run"


async def test_after_a_lost_response_the_browser_and_the_model_hear_what_is_known(store, shop):
    shop.answers = False
    async with guarded_run(store, shop.task()) as attempt:
        answer = await attempt.order()
    assert answer.status_code == 502
    assert attempt.guard.take_notes()[0] in answer.text
    assert "is confirmed" in answer.text
    assert history(store) == ["intent", "lost", "confirmed"]


async def test_a_lost_request_is_freed_only_by_opting_in(store, shop):
    await lose_an_order(store, shop, shop.task())
    assert (await status_of(store, shop.task())).unknown
    assert (await status_of(store, shop.task(free_after=3600))).unknown
    assert (await status_of(store, shop.task(free_after=0))).pending


@on_both_databases
async def test_a_rejected_form_can_be_corrected_under_the_same_idempotency_key(store, shop):
    async with guarded_run(store, shop.task(idempotency_key=True)) as attempt:
        assert (await attempt.order(date="never")).status_code == 422
        assert (await attempt.order(date="today")).status_code == 200
    assert history(store) == ["intent", "rejected", "freed", "intent", "response", "confirmed"]
    first, second = (post.headers["Idempotency-Key"] for post in shop.posts)
    assert first == second is not None


async def test_cannot_tell_lets_a_first_attempt_go_but_frees_nothing(store, shop):
    shop.readable = False
    async with guarded_run(store, shop.task()) as attempt:
        assert (await attempt.order(date="never")).status_code == 422
        assert (await attempt.order()).status_code == 403
        shop.readable = True
        assert (await attempt.order()).status_code == 200


@pytest.mark.parametrize("kind_of_write", ["create", "update"])
async def test_a_record_that_may_be_a_decoy_holds_up_a_first_attempt(store, shop, kind_of_write):
    def task_with(selector):
        receipt = {"url": f"{SHOP}/receipt", "selector": selector, "text": ORDER["reference"]}
        return shop.task(kind=kind_of_write, receipt={"http": receipt})

    shop.site.routes["/receipt"] = "<table><tr><td><del>REF-4711</del><td>10</table>"
    conflict = (await status_of(store, task_with("tr"))).conflict
    assert conflict.cause == "record_differs"
    assert all(text in conflict.detail for text in ("struck-out", "name it", "narrow the receipt"))
    async with guarded_run(store, task_with("tr")) as attempt:
        assert (await attempt.order()).status_code == 403
        assert (await attempt.guard.final_status()).problem == conflict
    assert shop.posts == store.writes.list_all() == []

    async with guarded_run(store, task_with("tr:not(:has(del))")) as attempt:
        assert (await attempt.order()).status_code == 200
    assert (await status_of(store, task_with("tr:has(del)"))).done


async def test_a_write_that_never_left_is_freed_even_without_a_receipt(store, shop):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = {"resolve": {"shop.example": f"127.0.0.1:{deaf.getsockname()[1]}"}}
        async with guarded_run(store, shop.task(receipt=None, egress=nowhere)) as attempt:
            assert "did not happen" in (await attempt.order()).text
    assert history(store) == ["intent", "not_sent", "freed"]


@pytest.mark.parametrize(("amount", "done"), [("10", True), ("99", False)])
async def test_a_record_that_is_already_there_stops_the_first_attempt(store, shop, amount, done):
    shop.orders.append(ORDER | {"amount": amount})
    async with guarded_run(store, shop.task()) as attempt:
        assert (await attempt.order()).status_code == 403
        assert (await attempt.guard.final_status()).done == done
    assert shop.posts == []


async def test_a_mismatch_is_not_freed_when_the_record_later_goes(store, shop):
    await lose_an_order(store, shop, shop.task())
    shop.orders.append(ORDER | {"amount": "99"})
    assert (await status_of(store, shop.task())).problem.cause == "wrong_values"
    shop.orders.clear()
    assert (await status_of(store, shop.task(free_after=0))).unknown


async def test_a_confirmed_write_does_not_verify_other_values(store, shop):
    shop.orders.append(ORDER)
    assert (await status_of(store, shop.task())).done
    dearer = {"http": {"url": f"{SHOP}/receipt", "json": ORDER | {"amount": "99"}}}
    assert (
        "with other values" in (await status_of(store, shop.task(receipt=dearer))).conflict.reason
    )


@pytest.mark.parametrize("absent", [{}, {"absent": {"selector": ".none"}}])
async def test_an_error_page_is_not_taken_for_a_changed_record(store, shop, absent):
    listed, error = "<ul><li>REF-4711</li></ul>", "<h1>An error has occurred</h1>"
    pages = [listed, error, listed, error, error]
    shop.site.routes["/list"] = lambda _: pages.pop(0)
    receipt = {"url": f"{SHOP}/list", "selector": "li", "text": "REF-4711"} | absent
    task = shop.task(receipt={"http": receipt})
    for expected in ("made", "made", "cannot_tell"):
        status = await status_of(store, task)
        assert (status.checks[0].evidence, status.conflict) == (expected, None)
    assert pages == []


async def test_another_scope_is_another_write(store, shop):
    await lose_an_order(store, shop, shop.task())
    assert (await status_of(store, shop.task(scope="trial 2"))).pending


@on_both_databases
async def test_nobody_frees_a_write_in_flight(store, shop):
    task = shop.task(free_after=0)
    shop.open.clear()
    async with guarded_run(store, task) as first, guarded_run(store, task) as second:
        click = asyncio.create_task(first.order())
        await asyncio.to_thread(shop.site.wait_for, "/orders")
        idle = asyncio.create_task(first.guard.wait_until_idle())
        assert "on its way" in (await second.order()).text
        with pytest.raises(InputError, match="on its way"):
            settle_manually(entry(store), store, committed=False, by="ann", why="impatience")
        assert not idle.done()
        shop.open.set()
        await asyncio.gather(click, idle)
    assert shop.orders == [ORDER]


async def test_a_write_that_is_cut_off_with_its_run_is_lost_until_its_receipt_shows(store, shop):
    shop.open.clear()
    async with guarded_run(store, shop.task(receipt=None)) as attempt:
        click = asyncio.create_task(attempt.order())
        await asyncio.to_thread(shop.site.wait_for, "/orders")
        click.cancel()
    assert (entry(store).state, entry(store).phase) == ("unknown", "lost")
    shop.open.set()
    patient = {"http": {"url": f"{SHOP}/receipt", "json": ORDER, "wait": 30}}
    assert (await status_of(store, shop.task(receipt=patient))).done


@on_both_databases
def test_a_run_that_is_no_longer_its_tasks_current_one_gets_no_intent(store, shop):
    task = shop.task()
    run = start_run(store, task)
    first = store.runs.find(run)
    store.batches.requeue(first.batch, [first])
    with pytest.raises(RunFenced):
        store.writes.intend(identity_of(task.writes[0], task), run)


@on_both_databases
def test_a_stale_lookup_does_not_free_a_newer_attempt(store, shop):
    claim, run = identity_of(shop.task().writes[0], shop.task()), start_run(store, shop.task())
    rejected = store.writes.advance(store.writes.intend(claim, run), "rejected", run)
    store.writes.free(rejected, run, "absent")
    store.writes.advance(store.writes.intend(claim, run), "lost", run)
    assert store.writes.free(rejected, "a slow lookup", "absent").state == "unknown"


@on_both_databases
def test_of_many_connections_with_one_key_one_gets_the_intent(db_settings, store, shop):
    task = shop.task()

    def intend(run):
        with Store(db_settings) as own:
            return own.writes.intend(identity_of(task.writes[0], task), run)

    with ThreadPoolExecutor(8) as pool:
        granted = pool.map(intend, [start_run(store, task) for _ in range(8)])
    assert len(list(filter(None, granted))) == 1


@on_both_databases
def test_only_a_living_run_gets_an_intent(store, shop):
    task = shop.task()
    ended, doomed = start_run(store, task), start_run(store, task)
    store.runs.finish(ended, status="error")
    order_kill(store, KillOrder("ann"), run=doomed)
    for run in (ended, doomed, "r-nobody"):
        with pytest.raises(RunFenced):
            store.writes.intend(identity_of(task.writes[0], task), run)
    assert store.writes.list_all() == []


async def test_a_stopped_request_tells_its_values_to_the_model_alone(store, shop):
    async with guarded_run(store, shop.task(require={"amount": "10"})) as attempt:
        assert (await attempt.order(reference="REF-1")).status_code == 403
        assert (await attempt.order(amount="100")).status_code == 403
    assert "reference must be exactly 'REF-4711'" in attempt.guard.take_notes()[0]
    assert "REF-" not in json.dumps(attempt.events)
    assert shop.posts == store.writes.list_all() == []


async def test_an_approver_sees_the_fields_and_is_not_asked_the_same_twice(store, shop):
    async with guarded_run(store, shop.task(approval="required")) as attempt:
        attempt.decline_with = "Wrong date."
        for token in "ab":
            assert (await attempt.order(date="monday", csrf_token=token)).status_code == 403
        assert store.writes.list_all() == []
        assert "Wrong date." in attempt.guard.take_notes()
        assert not attempt.events[-1]["duplicate"]
        attempt.decline_with = None
        await asyncio.gather(attempt.order(date="friday"), attempt.order(date="friday"))
    assert [fields["date"] for fields in attempt.asked] == ["monday", "friday"]
    assert shop.orders == attempt.asked[1:]


@pytest.fixture
def secrets(monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", "correct horse")
    return {
        "password": {"env": "SHOP_SECRET", "url": f"{SHOP}/login", "field": "password"},
        "token": {"env": "SHOP_SECRET", "url": f"{SHOP}/*", "header": "X-Token"},
    }


@pytest.mark.parametrize(
    ("read_only", "dry_run", "arrived"),
    [
        ([], False, {"/orders", "/draft", "/elsewhere"}),
        (["shop.example"], False, {"/draft", "/elsewhere"}),
        (["*.example"], False, {"/draft"}),
        ([], True, set()),
    ],
)
async def test_which_other_requests_pass(store, shop, secrets, read_only, dry_run, arrived):
    listed = {"reads": [{"url": f"{SHOP}/search"}], "unsafe": [{"url": f"{SHOP}/draft"}]}
    egress = {"read_only": read_only} | listed
    task = shop.task(egress=egress, secrets=secrets)
    async with guarded_run(store, task, dry_run=dry_run) as attempt:
        client = attempt.client
        await attempt.order()
        await client.get(f"{SHOP}/page")
        await client.get(f"{SHOP}/overridden?_method=DELETE")
        await client.post(f"{SHOP}/search")
        await client.post(f"{SHOP}/draft")
        await client.post(f"{SHOP}/login", data={"password": placeholder("password")})
        await client.post(f"{SHOP}/by-token", headers={"X-Token": placeholder("token")})
        await client.post("http://other.example/elsewhere")
        await client.get(f"{SHOP}/live", headers={"Connection": "Upgrade", "Upgrade": "websocket"})
        refusal = await client.delete(f"{SHOP}/orders/1?why=private")
    assert {post.path for post in shop.posts} == {"/page", "/search", "/login"} | arrived
    assert f"[DELETE], url: &quot;{SHOP}/orders/1&quot;}} to egress.reads" in refusal.text


async def test_a_dry_run_shows_the_fields_and_leaves_the_ledger_alone(store, shop):
    shop.orders.append(ORDER)
    async with guarded_run(store, shop.task(approval="required"), dry_run=True) as attempt:
        await attempt.order()
        await attempt.order()
        await attempt.guard.final_status()
    assert [(each.name, dict(each.fields)) for each in attempt.guard.dry_run_writes] == [
        ("order", ORDER)
    ]
    assert store.writes.list_all() == attempt.asked == shop.posts == []


async def dry_run_problem(store, task, *paths):
    """Posts the order to each path in a dry run."""
    async with guarded_run(store, task, dry_run=True) as attempt:
        for path in paths:
            await attempt.client.post(SHOP + path, data=ORDER)
        return await attempt.guard.dry_run_problem()


@pytest.mark.parametrize(
    ("write", "paths", "cause", "detail"),
    [
        ({"key": {"ref": "R"}}, ["/orders"], "wrong_values", "amount, and its key field ref is"),
        ({}, ["/save"], "write_not_made", "has the fields reference, amount"),
        ({}, [], "write_not_made", ""),
    ],
)
async def test_a_dry_run_says_why_it_stopped_no_write(store, shop, write, paths, cause, detail):
    problem = await dry_run_problem(store, shop.task(**write), *paths)
    assert problem.cause == cause and detail in (problem.detail or "")


async def test_a_dry_run_needs_no_write_that_is_optional_made_or_after_a_stopped_one(store, shop):
    task = shop.task()
    later = shop.task(name="pay", match={"url": f"{SHOP}/pay"}).writes
    both = task.model_copy(update={"writes": (*task.writes, *later)})
    assert await dry_run_problem(store, both, "/orders") is None
    assert await dry_run_problem(store, shop.task(optional=True)) is None
    shop.orders.append(ORDER)
    assert await dry_run_problem(store, task) is None
    assert store.writes.list_all() == []
    assert (await status_of(store, task)).done
    shop.readable = False
    assert await dry_run_problem(store, task) is None


INSIDE, OUTSIDE = Point(20, 20), Point(300, 300)


def assert_duplicate(decision):
    assert decision.kind == "duplicate"
    assert "must not be repeated" in decision.reason


async def test_a_press_and_its_release_are_the_one_dispatch(store, shop):
    task = shop.task(match={"region": [10, 10, 50, 50]}, rejected=None)
    guard, there = GuardedRun(store, task).guard, ScreenContext(INSIDE)
    assert "more than once" in (await guard.check_input(Click(at=INSIDE, count=2), there)).reason
    for action in (Move(to=INSIDE), Click(at=OUTSIDE), ButtonDown(), ButtonUp()):
        assert await guard.check_input(action, there) == Allowed()
    for action in (ButtonUp(), ButtonDown(), Click(at=INSIDE)):
        assert_duplicate(await guard.check_input(action, there))
    shop.orders.append(ORDER)
    assert (await guard.final_status()).done
    assert history(store) == ["intent", "dispatched", "confirmed"]


async def test_enter_counts_as_the_click_and_an_unclear_input_records_no_intent(store, shop):
    guard = GuardedRun(store, shop.task(match={"element": "^Pay$"}, rejected=None)).guard
    pay, page = Element("button", "Pay"), Page(SHOP, loading=False)
    unsure = await guard.check_input(Click(at=INSIDE), ScreenContext(INSIDE))
    assert unsure.kind == "mismatch" and "does not tell" in unsure.reason
    in_form = ScreenContext(INSIDE, page=page, focus=Element("textbox", "Amount", submits=pay))
    assert await guard.check_input(Key(keys=("Return",)), in_form) == Allowed()
    on_button = ScreenContext(INSIDE, page=page, targets=(pay,))
    assert_duplicate(await guard.check_input(Click(at=INSIDE), on_button))


async def test_a_receipt_is_found_with_a_secret_that_the_ledger_does_not_hold(
    store, db_settings, shop, secrets
):
    headers = {"X-Token": placeholder("token")}
    receipt = {"http": {"url": f"{SHOP}/receipt", "json": ORDER, "headers": headers}}
    await lose_an_order(store, shop, shop.task(receipt=receipt, secrets=secrets))
    assert not {"correct horse", "Do it.", "/login"} & set(entry(store).lookup.split('"'))
    shop.orders.append(ORDER)
    assert (await recheck_write(entry(store), store, db_settings, "ann")).entry.state == "confirmed"
    assert shop.site.requests[-1].headers["X-Token"] == "correct horse"


def test_ps_shows_that_a_write_was_settled_and_where_finished_runs_are(store, shop, deskfleet):
    task = shop.task()
    run = store.runs.find(start_run(store, task))
    unknown = store.writes.intend(identity_of(task.writes[0], task), run.id)
    store.runs.finish(run.id, status="unknown", reason="settle it", unsettled={unknown.id: 1})
    settle_manually(entry(store), store, committed=True, by="ann", why="on the statement")
    listed = deskfleet("ps", "--all", "--batch", run.batch).stdout
    assert "was confirmed by ann" in listed and "settle it" not in listed
    assert deskfleet.json("ps", "--all")["runs"][0]["reason"] == "settle it"
    assert "No run matches. --all shows" in deskfleet("ps", "--batch", run.batch).stdout


async def test_an_operator_lists_rechecks_and_settles_a_write(store, shop, deskfleet):
    await lose_an_order(store, shop, shop.task())
    write = entry(store).id
    assert "reference=REF-4711" in deskfleet("writes", "--state", "unknown").stdout
    assert deskfleet.json("reconcile", code=1)["writes"][0]["receipt"]["answer"] == "absent"
    assert "needs a reason" in deskfleet("reconcile", write, "--not-committed").stderr
    (freed,) = deskfleet.json("reconcile", write[:6], "--not-committed", "--reason", "I rang")[
        "writes"
    ]
    assert (freed["state"], freed["key"], freed["history"][-1]["why"]) == ("freed", None, "I rang")
    assert "@" in freed["history"][-1]["by"]
    await lose_an_order(store, shop, shop.task())
    settle_manually(entry(store), store, committed=True, by="ann", why="on the statement")
    assert "receipt does not show it" in (await status_of(store, shop.task())).conflict.reason
    shop.orders.append(ORDER)
    assert (await status_of(store, shop.task())).done
