"""What a page does when a click comes twice, or things have changed behind it. In Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from deskfleet.actions import Size
from deskfleet.evidence import Signer
from deskfleet.manifest import Manifest
from deskfleet.screen import Frame
from deskfleet.store import KillOrder, StoredAttachment
from tests.console.windows import button, wait_for_refresh
from tests.support.ledger import make_identity
from tests.support.store import order_kill, start_next_run
from tests.support.tasks import make_task

PNG = Frame(Size(32, 20), bytes(32 * 20 * 3)).png


@pytest.fixture
def store(console):
    yield console.store
    for run in order_kill(console.store, KillOrder("a test")):
        if not run.ended:
            console.store.runs.finish(run.id, status="killed")
    console.store.pauses.lift("all")


def add_batch(store, *names):
    """A batch of the fleet's, which no runner has to keep alive."""
    batch, tasks = store.batches.new_id(), tuple(make_task(id=name) for name in names)
    store.batches.create(batch, Manifest(Path("rows.yaml"), tasks), "container", submitted=True)
    return batch


def start_run(store, task):
    return start_next_run(store, add_batch(store, task))


def request_approval(store, task):
    run, request = start_run(store, task), store.approvals.new_id()
    store.attachments.put(request, run.id, StoredAttachment({"text": f"for {task}"}, PNG))
    return store.approvals.create(
        request, run=run.id, step=1, action="type", rule="rule 1", seconds=600
    )


def add_unknown_write(store, name):
    run = start_run(store, name)
    entry = store.writes.intend(make_identity(name), run.id, key={"reference": "A7"})
    store.runs.finish(run.id, status="unknown", unsettled={entry.id: entry.attempt})
    return store.writes.find(entry.id)


@pytest.mark.parametrize("name", ["Pause", "Pause running", "Pause queue"])
def test_a_double_click_or_a_held_key_flips_a_switch_once(visit, store, name):
    run = start_run(store, "slow")
    page = visit("operate", f"run/{run.id}" if name == "Pause" else "live")
    switch = button(page, f"(?:Unp|P){name[1:]}$")
    switch.hover()
    page.mouse.down()
    page.mouse.up()
    expect(switch).to_have_text(re.compile("^Unpause"))
    expect(switch).to_be_enabled()  # the slowest of double clicks
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    wait_for_refresh(page)
    assert len(store.pauses.active()) == 1

    page.keyboard.down("Enter")
    expect(switch).to_have_text(name)
    expect(switch).to_be_enabled()
    page.keyboard.down("Enter")
    wait_for_refresh(page)
    assert store.pauses.active() == []


def test_a_switch_that_somebody_else_has_just_flipped_takes_no_click(visit, store):
    run = start_run(store, "slow")
    page = visit("operate", f"run/{run.id}")
    button(page, "Pause").evaluate(
        "it => new MutationObserver(() => it.click())"
        ".observe(it, {characterData: true, subtree: true})"
    )
    store.pauses.put(run.id, "ada", None)
    expect(button(page, "Unpause")).to_be_enabled()
    wait_for_refresh(page)
    assert store.pauses.on(run.id).by == "ada"


def test_a_key_held_on_kill_does_not_answer_its_dialog(visit, store):
    run = start_run(store, "slow")
    page = visit("operate", f"run/{run.id}")
    button(page, "Kill").focus()
    page.keyboard.down("Enter")
    expect(page.get_by_label("Reason")).to_be_focused()
    page.keyboard.down("Enter")
    wait_for_refresh(page)
    assert store.runs.find(run.id).killed_by is None


@pytest.mark.parametrize("later", ["unknown", "confirmed"])
def test_a_decision_is_refused_once_the_write_has_another_attempt(visit, store, console, later):
    visit.expect_errors("status of 409")
    first = add_unknown_write(store, f"ship-{later}")
    page = visit("operate", f"inbox?write={first.id}")
    button(page, "It did not happen").click()
    page.get_by_label("How do you know?").fill("It is not in the journal.")
    store.writes.free(first, "bo", "looked")
    second = add_unknown_write(store, first.name)
    if later == "confirmed":
        store.writes.confirm(second, second.run, "its receipt is there")
    card = page.get_by_role("article")
    expect(card).to_contain_text(f"{second.run} has made attempt 2, which is {later}")
    expect(card).not_to_contain_text("It happened,")
    button(page, "Record").click()
    expect(page.locator("#toast")).to_contain_text("is at attempt 2 now, not 1")
    assert store.writes.find(first.id).state == later

    if later == "unknown":
        client, settle = console.client("operate"), f"/writes/{first.id}/settle"
        absent = {"committed": False, "reason": "looked"}
        assert "`attempt`" in client.post(settle, json=absent).json()["error"]["cure"]
        assert client.post(settle, json=absent | {"attempt": 2}).json()["state"] == "freed"


def test_an_approval_is_followed_through_a_pause_until_it_is_void(visit, store):
    request = request_approval(store, "refund")
    page = visit("approve", f"inbox?run={request.run}")
    card = page.get_by_role("article")
    expect(button(card, "Approve")).to_be_enabled()
    position = button(card, "Approve").bounding_box()
    store.pauses.put(request.run, "ada", "wait for me")
    expect(card).to_contain_text("(wait for me). Nothing is sent until the run is unpaused.")
    assert button(card, "Approve").bounding_box() == position
    button(card, "Approve").click()
    expect(card.get_by_role("timer")).to_have_text("Approved, not run yet")
    store.approvals.withdraw(request.id, "the screen has changed")
    expect(card.get_by_role("timer")).to_have_text("Not run")
    expect(card).to_contain_text("Approved by approver, but not run: the screen has changed.")


def test_a_request_cannot_be_approved_until_its_screen_has_loaded(visit, store):
    visit.expect_errors("ERR_FAILED")
    request, page = request_approval(store, "refund"), visit("approve")
    page.route("**/approvals/*/screen", lambda route: route.abort())
    page.goto(f"/#/inbox?run={request.run}")
    expect(page.get_by_text("The screen could not be loaded")).to_be_visible()
    expect(button(page, "Deny")).to_be_enabled()
    button(page, "Approve").click(force=True)
    wait_for_refresh(page)
    assert store.approvals.find(request.id).state == "pending"
    page.unroute("**/approvals/*/screen")
    button(page, "Load it again").click()
    expect(button(page, "Approve")).to_be_enabled()


def test_a_link_opens_what_it_names_or_nothing(visit, store):
    visit.expect_errors("status of 404")
    request_approval(store, "another")
    denied, write = request_approval(store, "refund"), add_unknown_write(store, "post")
    store.approvals.decide(denied.id, "denied", "ada", "wrong invoice")
    store.writes.confirm(write, "bo", "in the journal")
    page = visit("operate")
    for link, expected in {
        f"run={denied.run}": "Denied by ada: wrong invoice",
        f"write={write.id}": "confirmed: in the journal",
        f"run={start_run(store, 'quiet').id}": "That run has asked for nothing",
        "write=w-0123456789ab": "There is no write",
    }.items():
        page.goto(f"/#/inbox?{link}")
        expect(page.get_by_role("main")).to_contain_text(expected)
        wait_for_refresh(page)
        expect(page.get_by_text("for another")).to_have_count(0)
        expect(page.locator("article button[aria-disabled=false]")).to_have_count(0)
    page.get_by_role("button", name="another").click()
    expect(button(page, "Approve")).to_be_enabled()


@pytest.mark.parametrize("follows_storage", [True, False])
def test_a_tab_acts_only_as_the_name_that_it_shows(visit, store, console, follows_storage):
    visit.expect_errors("status of 403")
    first = visit("operate", "live")
    if not follows_storage:
        first.add_init_script("addEventListener('storage', e => e.stopImmediatePropagation())")
        first.reload()
    expect(first.get_by_text("operator · may operate")).to_be_visible()
    name, second = f"night-{follows_storage}".lower(), first.context.new_page()
    second.goto(f"/#token={store.tokens.create(name, 'operate', 'a test')}")
    expect(second.get_by_text(f"{name} · may operate")).to_be_visible()
    if follows_storage:
        expect(first.get_by_text(f"{name} · may operate")).to_be_visible()
        button(first, "Pause queue").click()
        expect(first.get_by_text(f"paused by {name}")).to_be_visible()
        button(second, "Sign out").click()
    else:
        button(first, "Pause queue").click()
    expect(first.get_by_label("Token")).to_be_visible()
    if not follows_storage:
        second.reload()
        expect(second.get_by_text(f"{name} · may operate")).to_be_visible()
        assert store.pauses.active() == []


def test_the_pages_lead_with_what_is_not_done_and_say_what_is_not_proved(visit, store, console):
    Signer(console.deskfleet.home)
    batch = add_batch(store, "a", "b", "c", "d")
    proved = {"order": ["key", "receipt"], "note": []}
    done = store.runs.finish(start_next_run(store, batch).id, status="verified", proved=proved)
    why = {"cause": "rejected", "headline": "the site said no", "reason": "the site said no: Zip"}
    store.runs.finish(start_next_run(store, batch).id, status="failed", **why)
    store.batches.close(batch, "out of money")
    words = "Not done: 3 of 4 tasks. 2 queued: out of money. 1 failed: the site said no."
    page = visit("view")
    page.get_by_role("row").filter(has_text=words).get_by_role("link").click()
    expect(page.get_by_label("Progress")).to_contain_text(re.compile(r"Done\s*1 of 4"))
    expect(page.get_by_text(words)).to_be_visible()
    expect(page.get_by_text("nothing proved the value of: note (1 task).")).to_be_visible()
    for group, tasks in (("queued", ["c", "d"]), ("failed.*rejected", ["b"])):
        button(page.get_by_label("By cause"), group).click()
        expect(page.get_by_role("rowheader").get_by_role("link")).to_have_text(tasks)
    page.goto(f"/#/run/{done.id}")
    expect(page.get_by_label("Outcome")).to_contain_text("proved order by key, receipt")
    expect(page.get_by_label("Outcome")).to_contain_text("not proved note")
