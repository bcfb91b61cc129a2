"""Updates, deletes, a write's location, and the responses that show that it was not made."""

import pytest

from deskfleet.actions import Click, Point
from deskfleet.errors import InputError
from deskfleet.screen import ScreenContext
from deskfleet.store import Store
from deskfleet.writes import Allowed, WriteGuard, reconcile_task, settle_manually
from tests.support.ledger import (
    ORDER,
    SHOP,
    GuardedRun,
    Shop,
    check_context,
    guarded_run,
    start_run,
)
from tests.support.site import Response

ISSUE = f"{SHOP}/issues/7"
SPOT = Point(20, 20)


@pytest.fixture
def store(settings, deskfleet):
    with Store(settings.model_copy(update={"home": deskfleet.home})) as store:
        yield store


@pytest.fixture
def shop(site):
    return Shop(site)


class Tracker:
    """One issue, which is read, changed and deleted at one address."""

    def __init__(self, shop):
        self.shop, self.status, self.changes, self.commits = shop, "open", [], True
        shop.site.routes["/issues/7"] = self._serve

    def _serve(self, request):
        if request.method == "GET":
            return {"status": self.status} if self.status else Response(status=404)
        if request.form.get("note") == "bad":
            return Response("No such note.", 422)
        if self.commits:
            self.status = request.form.get("status")
            self.changes.append(self.status)
        return "Done."

    def task(self, status, was=None, **write):
        def showing(status):
            return status and {"http": {"url": ISSUE, "json": {"status": status}}}

        basics = {"match": {"url": ISSUE}, "key": {"issue": "7"}, "receipt": showing(status)}
        return self.shop.task(**basics | {"before": showing(was)} | write)


@pytest.fixture
def tracker(shop):
    return Tracker(shop)


async def change(store, task, method="POST", **form):
    async with guarded_run(store, task) as attempt:
        await attempt.client.request(method, ISSUE, data=form)
        return await attempt.guard.final_status()


async def test_each_update_of_a_record_goes_through_once(store, tracker):
    for status in ("resolved", "resolved", "testing", "testing"):
        assert (await change(store, tracker.task(status), status=status)).done
    last_week = await change(store, tracker.task("resolved"), status="resolved")
    assert last_week.problem.cause == "record_changed"
    assert tracker.changes == ["resolved", "testing"]
    assert (await change(store, tracker.task("resolved", scope="week 3"), status="resolved")).done
    assert tracker.changes == ["resolved", "testing", "resolved"]


async def test_a_change_from_another_state_is_new_and_a_mended_receipt_is_not(store, tracker):
    assert (await change(store, tracker.task("resolved", was="open"), status="resolved")).done
    tracker.status = "testing"
    counted = {"http": {"url": ISSUE, "json": {"status": "resolved"}, "count": 1, "wait": 0.1}}
    mended = await change(store, tracker.task("resolved", receipt=counted), status="resolved")
    assert mended.problem.cause == "record_changed"
    assert (await change(store, tracker.task("resolved", was="testing"), status="resolved")).done
    assert tracker.changes == ["resolved", "resolved"]


async def test_a_create_does_not_overwrite_and_says_how_to_declare_an_update(store, tracker):
    put = {"match": {"method": "PUT", "url": ISSUE}}
    problem = (
        await change(store, tracker.task("resolved", **put), "PUT", status="resolved")
    ).problem
    assert (problem.cause, tracker.changes) == ("record_differs", [])
    assert all(word in problem.detail for word in ("status", "open", "resolved", "`kind: update`"))
    task = tracker.task("resolved", kind="update", **put)
    assert (await change(store, task, "PUT", status="resolved")).done


@pytest.mark.parametrize(
    ("status", "cause"), [("testing", "record_differs"), (None, "record_missing")]
)
async def test_an_update_is_sent_only_from_its_state_before(store, tracker, status, cause):
    tracker.status = status
    write_status = await change(store, tracker.task("resolved", was="open"), status="resolved")
    assert (write_status.problem.cause, tracker.changes) == (cause, [])


async def test_a_rejected_update_is_freed_by_the_old_state(store, tracker):
    task = tracker.task("resolved")
    problem = (await change(store, task, status="resolved", note="bad")).problem
    assert (problem.cause, problem.detail) == ("rejected", "No such note.")
    assert (await change(store, task, status="resolved")).done


async def test_an_unknown_update_holds_up_the_next_until_it_arrives(store, tracker):
    tracker.commits = False
    assert (await change(store, tracker.task("resolved"), status="resolved")).unknown
    tracker.commits, tracker.status = True, "testing"
    assert (await change(store, tracker.task("testing"), status="testing")).unknown
    assert tracker.changes == []
    tracker.status = "resolved"
    assert (await change(store, tracker.task("testing"), status="testing")).done
    assert [entry.state for entry in store.writes.list_all()] == ["confirmed", "confirmed"]


async def test_a_delete_is_done_when_its_record_has_gone_and_only_if_it_was_there(store, tracker):
    task = tracker.task("open", kind="delete", match={"method": "DELETE", "url": ISSUE})
    for status, cause in ((None, "record_missing"), ("testing", "record_differs")):
        tracker.status = status
        assert (await change(store, task, "DELETE")).problem.cause == cause
    tracker.status = "open"
    assert [(await change(store, task, "DELETE")).done for _ in range(2)] == [True, True]
    tracker.status = "open"
    assert (await change(store, task, "DELETE")).problem.cause == "record_changed"
    assert tracker.changes == [None]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("/orders", "/orders*", True),
        ("/orders", "/orders/?new=1", True),
        ("/staging/orders", "/*/orders", True),
        ("/staging/orders", "/live/orders", False),
        ("/orders?db=staging", "/orders?db=live", False),
    ],
)
async def test_an_address_is_another_place_only_if_it_surely_differs(
    store, shop, first, second, same
):
    async with guarded_run(store, shop.task(match={"url": SHOP + first}, receipt=None)) as attempt:
        await attempt.client.post(SHOP + first, data=ORDER)
    task = shop.task(match={"url": SHOP + second}, receipt=None)
    assert (await reconcile_task(task, store, check_context(task))).unknown
    settle_manually(*store.writes.list_all(), store, committed=True, by="ann", why="looked")
    assert (await reconcile_task(task, store, check_context(task))).done == same


async def test_a_click_on_another_site_is_another_write(store, shop):
    async def click_at(url):
        task = shop.task(match={"region": [0, 0, 50, 50]}, receipt=None)
        guard = GuardedRun(store, task.model_copy(update={"start_url": url})).guard
        return await guard.check_input(Click(at=SPOT), ScreenContext(SPOT))

    assert await click_at("https://staging.example/new") == Allowed()
    assert await click_at("https://live.example/new") == Allowed()
    assert "must not be repeated" in (await click_at("https://live.example/login")).reason


@pytest.mark.parametrize(
    ("response", "freed"),
    [
        (Response(status=401), True),
        (Response(status=429), True),
        (Response(status=302, headers={"Location": "/accounts/login/?next=/orders"}), True),
        (Response(status=303, headers={"Location": "https://id.example/users/sign_in"}), True),
        (Response('<input type="password">', 403), True),
        (Response(status=302, headers={"Location": "/o?client_id=1&response_type=code"}), True),
        (Response(status=303, headers={"Location": "/payments/1/authorize"}), False),
        (Response(status=403), False),
        (Response(status=503), False),
        (Response(status=303, headers={"Location": "/orders/7?from=login"}), False),
        (Response(status=303, headers={"Location": "/catalogin"}), False),
    ],
)
async def test_a_write_that_is_turned_away_is_freed_and_can_be_entered(
    store, shop, response, freed
):
    take, shop.site.routes["/orders"] = shop.site.routes["/orders"], response
    async with guarded_run(store, shop.task()) as attempt:
        await attempt.order()
        cause = (await attempt.guard.final_status()).problem.cause
        shop.site.routes["/orders"] = take
        await attempt.order()
    assert (cause, shop.orders) == (("turned_away", [ORDER]) if freed else ("write_unknown", []))


async def test_a_rejected_key_is_freed_though_the_search_lists_a_longer_one(store, shop):
    shop.site.routes["/receipt"] = "<table><tr><td>REF-47110</td></tr></table>"
    receipt = {"http": {"url": f"{SHOP}/receipt", "selector": "tr", "text": ORDER["reference"]}}
    async with guarded_run(store, shop.task(receipt=receipt)) as attempt:
        await attempt.order(date="never")
        assert (await attempt.guard.final_status()).problem.cause == "rejected"


@pytest.mark.parametrize("was_there", [False, True])
async def test_only_a_new_message_on_the_page_rejects_a_click(store, shop, monkeypatch, was_there):
    monkeypatch.setattr("deskfleet.writes._input_results._REJECTION_WAIT_SECONDS", 0.3)
    task = shop.task(match={"region": [0, 0, 50, 50]}, rejected={"contains": "Not saved"})
    rejection = "Claims\nNot saved: the amount is too high."
    page = [rejection if was_there else "Claims"]

    async def read_page():
        return page[-1]

    run = start_run(store, task)
    guard = WriteGuard(
        task, run, store, check_context(task), lambda *_, **__: None, None, read_page=read_page
    )
    assert await guard.check_input(Click(at=SPOT), ScreenContext(SPOT)) == Allowed()
    page.append(rejection)
    problem = (await guard.final_status()).problem
    assert problem.cause == ("write_unknown" if was_there else "rejected")
    assert was_there or problem.detail == "Not saved: the amount is too high."


async def test_a_decision_is_about_the_attempt_that_was_shown(store, shop, deskfleet):
    shop.commits = False
    for _ in range(2):
        async with guarded_run(store, shop.task()) as attempt:
            await attempt.order()
        (entry,) = store.writes.list_all()
        if entry.attempt == 1:
            settle_manually(entry, store, committed=False, by="bo", why="looked")
    with pytest.raises(InputError, match="at attempt 2 now, not 1"):
        settle_manually(entry, store, committed=False, by="ann", why="looked earlier", attempt=1)
    command = "reconcile", entry.id, "--not-committed", "--reason", "looked"
    assert "add --attempt 2" in deskfleet(*command).stderr
    assert store.writes.list_all() == [entry]
    assert deskfleet.json(*command, "--attempt", 2)["writes"][0]["state"] == "freed"


async def test_an_update_of_a_record_that_is_not_there_is_bad_data(store, tracker):
    tracker.status, task = None, tracker.task("resolved")
    assert (
        await reconcile_task(task, store, check_context(task))
    ).conflict.cause == "record_missing"


@pytest.mark.parametrize("partial", [False, True])
async def test_a_mention_neither_confirms_a_write_nor_keeps_it_verified(store, shop, partial):
    async def write_status(cell):
        shop.site.routes["/receipt"] = f"<table><tr><td>{cell}</td></tr></table>"
        return await reconcile_task(task, store, check_context(task))

    asked = {"url": f"{SHOP}/receipt", "selector": "tr", "text": "REF-4711", "partial": partial}
    task = shop.task(receipt={"http": asked})
    assert not (await write_status("Waiting for REF-4711")).done
    assert (await write_status("REF-4711")).done
    assert (
        partial or (await write_status("Waiting for REF-4711")).conflict.cause == "record_changed"
    )


async def test_a_delete_is_done_though_the_search_still_lists_a_longer_key(store, shop):
    def listing(*keys):
        rows = "".join(f"<tr><td>{key}</td><td>10</td></tr>" for key in keys)
        shop.site.routes["/receipt"] = f"<table>{rows}</table>"

    listing("REF-4711", "REF-47110")
    shop.site.routes["/orders"] = lambda _: listing("REF-47110")
    receipt = {"http": {"url": f"{SHOP}/receipt", "selector": "tr", "text": "REF-4711"}}
    async with guarded_run(store, shop.task(kind="delete", receipt=receipt)) as attempt:
        await attempt.order()
        assert (await attempt.guard.final_status()).done
