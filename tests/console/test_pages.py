"""The console's pages, driven by Playwright in the guest image's own Chromium.

The tests marked `in_order` share one real batch, and take it to its end from top to bottom. One
cannot run without those above it, and once one has failed the rest fail at once. Any error in the
browser's console fails a test, a breach of the content security policy included.
"""

import re

import pytest
from playwright.sync_api import expect

from tests.console import hostile_batch
from tests.console.hostile_batch import CUSTOMER, MARKUP
from tests.console.windows import PHONE, button, fits_viewport, wait_for_refresh
from tests.support.cli import wait_until
from tests.support.site import Site

VISIBLE = rf"Ada\u202e\u200b\x20\x20{MARKUP}"


@pytest.fixture(scope="module")
def app():
    with Site(hostile_batch.ROUTES) as site:
        yield site


@pytest.fixture(scope="module")
def runs(console, app, image):
    """Run ids by task, once each run waits for a person."""
    deskfleet, client = console.deskfleet, console.client("view")
    batch = deskfleet.start_run(deskfleet.manifest(hostile_batch.tasks(app)), "--parallel=3")

    def asking():
        assert batch.poll() is None, batch.stderr.read()
        approvals = client.get("/approvals").json()["approvals"]
        return len(approvals) == 3 and {each["task"]: each["run"] for each in approvals}

    return wait_until(asking, timeout=240)


@pytest.mark.in_order
def test_signing_in_takes_a_good_token_keeps_it_nowhere_and_ends_with_it(visit, console):
    visit.expect_errors("status of 401", "status of 404")
    page = visit(None)
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("token")
    page.get_by_label("Token").fill(console.tokens["view"])
    page.keyboard.press("Enter")
    expect(page.get_by_text("No batches yet")).to_be_visible()
    page.reload()
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_text("All clear")).to_be_visible()
    assert console.tokens["view"] not in page.url + str(page.context.storage_state())

    page.goto("/#/run/r-0123456789ab")
    expect(page.get_by_text("This cannot be shown")).to_be_visible()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()

    page.goto(f"/#token={console.store.tokens.create('leaver', 'view', 'a test')}")
    expect(page.get_by_text("leaver")).to_be_visible()
    console.store.tokens.revoke("leaver")
    expect(page.get_by_label("Token")).to_be_visible()


@pytest.mark.in_order
def test_a_viewer_watches_every_desktop_and_is_offered_no_control(visit, runs):
    page = visit("view", "live")
    expect(page.locator(".tile canvas")).to_have_count(3)
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    page.get_by_role("link", name="login").click()
    expect(page.get_by_role("img", name="The desktop of login")).to_be_visible()
    expect(button(page, "(Kill|Pause|Take over)")).to_have_count(0)
    page.get_by_role("link", name="See the request").click()
    expect(page.get_by_role("article")).to_contain_text(MARKUP)
    expect(page.get_by_role("article").locator("button, img")).to_have_count(0)

    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("Disconnected")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_hidden()
    visit.expect_errors("ERR_INTERNET_DISCONNECTED")


@pytest.mark.in_order
def test_pausing_a_queue_says_that_running_tasks_go_on_until_they_are_paused(visit, console, runs):
    page = visit("operate", "live")
    banner = page.get_by_role("main").get_by_text("Every queue was paused by operator")
    button(page, "Pause queue").click()
    expect(banner).to_contain_text("No new task starts. 3 running tasks go on.")
    button(page, "Pause running").click()
    expect(banner).to_have_text(re.compile(r"No new task starts\.$"))
    assert {hold.target for hold in console.store.pauses.active()} == {"all", *runs.values()}
    button(page, "Unpause running").click()
    button(page, "Unpause queue").click()
    wait_until(lambda: not console.store.pauses.active())


@pytest.mark.in_order
def test_a_refresh_never_puts_another_request_under_a_key(visit, console, runs):
    page = visit("approve", f"inbox?run={runs['wipe']}")
    card, queue = page.get_by_role("article"), page.get_by_role("navigation", name="Queue")
    expect(button(card, "Approve")).to_be_enabled()
    page.keyboard.press("a")
    position = button(card, "Approve").bounding_box()
    client = console.client("approve")
    [first] = [a for a in client.get("/approvals").json()["approvals"] if a["task"] == "wipe"]
    client.post(f"/approvals/{first['id']}/deny", json={}).raise_for_status()

    expect(queue.get_by_role("button")).to_have_count(4)
    expect(card).to_contain_text("Denied by approver.")
    expect(card).to_contain_text("# one")
    expect(button(card, "Approve")).to_be_focused()
    assert button(card, "Approve").bounding_box() == position
    page.keyboard.press("Enter")

    queue.get_by_role("button").last.press("Enter")
    expect(card).to_contain_text("# two")
    expect(button(card, "Deny")).to_be_enabled()
    page.keyboard.type("dnot ")
    wait_for_refresh(page)
    page.keyboard.type("today\n")
    expect(card.get_by_role("timer")).to_have_text("Denied")
    page.goto(f"/#/run/{runs['wipe']}")
    expect(page.get_by_text("log verifies")).to_be_visible()
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_label("This step")).to_contain_text("denied by approver: not today")


@pytest.mark.in_order
def test_typing_is_approved_by_keyboard_with_its_hidden_characters_shown(visit, runs):
    page = visit("approve", f"inbox?run={runs['order']}")
    card = page.get_by_role("article")
    expect(card.get_by_text(VISIBLE, exact=True)).to_be_visible()
    expect(card.locator("mark")).to_have_text([r"\u202e", r"\u200b", r"\x20", r"\x20"])
    expect(card.get_by_role("timer")).to_have_text(re.compile(r"\d+ min \d+ s left"))
    expect(button(card, "Approve")).to_be_enabled()
    assert card.get_by_role("img").evaluate("image => image.naturalWidth") == 1280
    page.keyboard.type("a\n")
    expect(card.get_by_role("timer")).to_have_text("Approved")


@pytest.mark.in_order
def test_a_held_write_is_approved_on_a_phone_and_settled_once_unknown(visit, runs, app):
    page = visit("operate", "inbox", color_scheme="dark", **PHONE)
    card = page.get_by_role("article")
    button(page, "Send a write").tap()
    expect(card).to_contain_text(VISIBLE)
    assert fits_viewport(page)
    assert not app.received("/orders")
    button(card, "Approve").tap()
    assert app.wait_for("/orders").form == {"customer": CUSTOMER}

    wait_until(lambda: page.request.get(f"/api/v1/runs/{runs['order']}").json()["ended"])
    page.goto(f"/#/run/{runs['order']}")
    page.get_by_role("link", name="See it in the inbox").tap()
    button(card, "It happened").tap()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)  # its key
    page.get_by_label("How do you know?").fill("It is in the order book.")
    button(page, "Record").tap()
    expect(card).to_contain_text("It is in the order book.")
    expect(card).not_to_contain_text("until it is settled")
    page.go_back()
    expect(page.get_by_text("A write was settled later")).to_contain_text("operator")


@pytest.mark.in_order
def test_a_replay_draws_each_action_and_says_whether_its_log_verifies(visit, console, runs):
    page = visit("view", f"run/{runs['order']}")
    step = page.get_by_label("This step")
    expect(page.get_by_text("log verifies")).to_be_visible()
    expect(step).to_contain_text("create-order")  # it opens at the write that went wrong
    with page.expect_popup() as enlarged:
        page.get_by_title("Open at full size").click()
    assert enlarged.value.url.endswith(".png")
    page.keyboard.press("ArrowLeft")
    expect(step).to_contain_text("approved by approver")
    expect(page.get_by_label("Outcome")).to_contain_text(MARKUP)
    page.keyboard.press("ArrowRight")
    expect(step).to_contain_text("POST app.example/orders")
    frame = page.get_by_role("img", name="click at 640, 600").bounding_box()
    ring = page.locator(".mark circle").first.bounding_box()
    for axis, size, share in (("x", "width", 640 / 1280), ("y", "height", 600 / 800)):
        centre = ring[axis] + ring[size] / 2
        assert centre == pytest.approx(frame[axis] + share * frame[size], abs=1)

    [log] = console.deskfleet.home.glob(f"**/{runs['order']}/audit.jsonl")
    log.write_text(log.read_text().replace("approver", "somebody"))
    page.reload()
    expect(page.get_by_text("log does not verify")).to_be_visible()


@pytest.mark.in_order
def test_a_person_takes_over_with_mouse_keys_and_paste_and_hands_back(visit, runs, app):
    clipboard = ["clipboard-read", "clipboard-write"]
    page = visit("operate", f"inbox?run={runs['login']}", permissions=clipboard)
    button(page, "Take over").click()
    desktop = page.get_by_role("img", name="that you are driving").bounding_box()
    field = desktop["x"] + desktop["width"] / 2, desktop["y"] + desktop["height"] * 0.7
    page.mouse.dblclick(*field)
    app.wait_for("/double")
    page.mouse.click(*field)
    page.keyboard.type("Open sesamx")
    page.keyboard.press("Backspace")
    page.evaluate("navigator.clipboard.writeText('é 42')")
    page.keyboard.press("Control+v")
    page.keyboard.press("Enter")
    assert app.wait_for("/session").form == {"password": "Open sesamé 42"}

    expect(page.get_by_role("timer")).to_have_text(re.compile(r"fails in \d+ min"))
    expect(page.get_by_text("goes to the model's vendor")).to_be_visible()
    page.keyboard.press("F2")
    expect(button(page, "Hand back")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("img", name="The desktop of login")).to_be_visible()
    expect(page.get_by_role("navigation", name="Steps")).to_contain_text("take-over")


@pytest.mark.in_order
def test_a_run_is_paused_and_then_killed_only_once_that_is_confirmed(visit, runs):
    page = visit("operate", f"run/{runs['login']}")
    button(page, "Pause").click()
    expect(page.get_by_text("Paused by operator")).to_be_visible()
    button(page, "Unpause").click()
    expect(page.get_by_text("Paused by operator")).to_be_hidden()
    button(page, "Kill").click()
    page.keyboard.press("Escape")
    button(page, "Kill").click()
    page.keyboard.type(f"{MARKUP}\n")
    expect(page.get_by_text(f"Killed by operator: {MARKUP}")).to_be_visible()

    page.get_by_role("link", name=re.compile("^b-")).click()
    # The order was settled by hand, so the batch takes it up once more before it ends.
    expect(page.get_by_label("Progress")).to_contain_text("2 of 3")
    button(page.get_by_label("By cause"), "killed").click()
    expect(page.get_by_role("rowheader").get_by_role("link")).to_have_text(["login"])
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert re.fullmatch(r"b-\w+\.csv", download.value.suggested_filename)


def test_a_badge_has_the_tone_of_its_word_whatever_is_around_it(visit):
    tones = {"verified": "good", "failed": "bad", "unknown": "warn", "running": "accent"}
    tones |= {"queued": "muted", "dry run": "muted"}
    colours = """async ([word, tone]) => {
        const { patch } = await import('/static/js/dom.js');
        const { badge, note } = await import('/static/js/components.js');
        const place = document.body.appendChild(document.createElement('div'));
        patch(place, note('bad', badge(word)));
        const style = getComputedStyle(place.querySelector('.badge'));
        return ['tone', tone].map((name) => style.getPropertyValue(`--${name}`));
    }"""
    page = visit(None)
    for pair in tones.items():
        shown, wanted = page.evaluate(colours, list(pair))
        assert shown == wanted != ""
