"""The pages of a job and of a batch's rows, in Chromium. Outcomes are put into the store."""

import csv
import re

import pytest
from playwright.sync_api import expect

from deskfleet.manifest import load_manifest
from tests.console.hostile_batch import MARKUP
from tests.console.windows import DESKTOP, PHONE, assert_readable, button, wait_for_refresh
from tests.support.ledger import make_identity
from tests.support.store import start_next_run
from tests.support.tasks import TERMINAL, script

HEADINGS = ["ref", "customer", MARKUP, "constructor", *(f"remark {n}" for n in range(8))]
REJECTED = {"status": "failed", "cause": "rejected", "headline": "the site rejected it"}
UNKNOWN = {"status": "unknown", "cause": "write_unknown"}
DROP = """(target, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    target.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true, cancelable: true}));
}"""


def write_manifest(console, count):
    with (console.deskfleet.home.parent / "rows.csv").open("w", newline="") as file:
        rows = ([n, f"École {n}", MARKUP, "two\nlines", *["a few words"] * 8] for n in range(count))
        csv.writer(file).writerows([HEADINGS, *rows])
    task = {"id": "row-${ref}", "for_each": "rows.csv", "prompt": "Greet ${customer}."}
    return console.deskfleet.manifest([task], launch=TERMINAL, model=script())


def add_batch(console, count):
    """A batch of the fleet's, which no runner has to keep alive."""
    batch, manifest = console.store.batches.new_id(), load_manifest(write_manifest(console, count))
    console.store.batches.create(batch, manifest, "container", submitted=True)
    return batch


def finish_next(console, batch, **outcome):
    return console.store.runs.finish(start_next_run(console.store, batch).id, **outcome)


def task_rows(page, number):
    return page.get_by_role("rowgroup", name=f"row-{number}", exact=True)


@pytest.fixture(scope="module")
def ended(console):
    """A batch with a done row, a rejected one, and three whose writes are unknown."""
    store, batch = console.store, add_batch(console, 5)
    values = {
        "id": {"value": MARKUP, "source": "record", "problem": None},
        "table": {"value": [{"Qty": "4", "Unit": "kg"}], "source": "guest", "problem": None},
        "lost": {"value": None, "source": "record", "problem": "there is no such field"},
    }
    spent = {"cost_usd": 0.25, "tokens": 9, "unreported_requests": 1}
    finish_next(console, batch, status="verified", captured=values, driven_by="routine", **spent)
    finish_next(console, batch, **REJECTED, reason=f"the site rejected it: {MARKUP}")
    for number in range(3):
        run = start_next_run(store, batch)
        entry = store.writes.intend(make_identity(f"w{number}"), run.id, key={"ref": MARKUP})
        store.runs.finish(run.id, **UNKNOWN, unsettled={entry.id: entry.attempt})
    store.batches.close(batch, "a test")
    return batch


def test_five_thousand_rows_are_paged_and_searched_and_stay_put(visit, console):
    batch = add_batch(console, 5000)
    page = visit("operate", f"batch/{batch}", **DESKTOP)
    expect(page.get_by_text("1–50 of 5,000")).to_be_visible()
    for number, target in ((0, page.get_by_label("Search rows")), (1, task_rows(page, 30))):
        target.hover()
        place = target.bounding_box()
        why = f"reason {number} " * 40
        finish_next(console, batch, **REJECTED | {"headline": why}, reason=why)
        expect(task_rows(page, number)).to_contain_text("failed")
        assert target.bounding_box()["y"] == pytest.approx(place["y"], abs=1)

    button(page, "Next").click()
    expect(page.get_by_text("51–100 of 5,000")).to_be_visible()
    wait_for_refresh(page)
    expect(button(page, "Next")).to_be_focused()
    expect(button(page, "Next")).to_be_in_viewport()
    page.get_by_label("Search rows").press_sequentially("école 49")
    wait_for_refresh(page)
    page.keyboard.type("99 ")
    expect(page.get_by_role("rowheader").get_by_role("link")).to_have_text(["row-4999"])


def test_text_stays_text_and_every_page_is_readable_at_every_width(visit, console, ended):
    job = {"manifest": str(write_manifest(console, 3)), "backend": "container"}
    console.client("operate").put("/jobs/greet", json=job).raise_for_status()
    rows = (console.deskfleet.home.parent / "rows.csv").read_text()
    page = visit("operate")

    def look():
        expect(page.get_by_role("main").locator("img, script")).to_have_count(0)
        for width in (360, 641, 705, 820, 970, 1025, 1400):
            page.set_viewport_size({"width": width, "height": 800})
            assert_readable(page)

    expect(page.get_by_role("table")).to_contain_text("at least $0.2500")
    look()
    page.goto(f"/#/batch/{ended}")
    expect(page.get_by_label("Progress")).to_contain_text("at least $0.2500")
    expect(page.get_by_label("Progress")).to_contain_text(
        "Per verified taskat least $0.2500Replayed1 of 1With the model's help0"
    )
    expect(task_rows(page, 0).get_by_role("rowheader")).to_contain_text("routine")
    expect(task_rows(page, 0).get_by_role("definition")).to_have_text(
        [MARKUP, "Qty: 4 · Unit: kg (read from the page)", "Not found: there is no such field"]
    )
    expect(task_rows(page, 1).get_by_role("cell", name=MARKUP)).to_have_count(2)
    look()
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("link", name="greet")).to_be_visible()
    look()
    page.get_by_role("link", name="greet").press("Enter")
    page.get_by_label("Choose a file").evaluate(DROP, ["<b>today.csv", rows])
    expect(page.get_by_text("<b>today.csv has 3 rows, and no problems.")).to_be_visible()
    look()


def test_a_file_with_many_problems_lists_the_first(visit, console):
    job = {"manifest": str(write_manifest(console, 1)), "backend": "container"}
    console.client("operate").put("/jobs/repeats", json=job).raise_for_status()
    page = visit("run", "job/repeats", **PHONE)
    rows = "ref,customer\n" + "".join(f"1,{n}\n" for n in range(300))
    page.get_by_label("Choose a file").evaluate(DROP, ["today.csv", rows])
    expect(page.get_by_text("today.csv has more than 200 problems.")).to_be_in_viewport()


def test_a_viewer_sees_outcomes_but_no_cell_and_no_control(visit, ended):
    page = visit("view", f"batch/{ended}")
    expect(task_rows(page, 1)).to_contain_text("failed")
    expect(page.get_by_text("École")).to_have_count(0)
    expect(button(page, "(Redo|Correct|Settle|Upload)")).to_have_count(0)


def test_a_correction_outlasts_refreshes_and_changes_only_what_was_typed(visit, ended):
    page = visit("operate", f"batch/{ended}")
    button(task_rows(page, 1), "Correct").press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("constructor")).to_have_value("two\nlines")
    dialog.get_by_label("customer").fill("Ada")
    wait_for_refresh(page)
    page.keyboard.type(" Lovelace\n")
    expect(dialog).to_be_hidden()
    task_rows(page, 1).get_by_text("1 earlier attempt").click()
    changes = task_rows(page, 1).get_by_text("→")
    expect(changes).to_have_text(["Line 4, customer: École 1 → Ada Lovelace"])


def test_only_the_ticked_writes_are_settled(visit, console, ended):
    page = visit("operate", f"batch/{ended}")
    button(page, "Settle unknown writes").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("They are there").check()
    dialog.get_by_label("How do you know?").fill("In the order book.")
    page.keyboard.press("Enter")
    dialog.get_by_label("All 3").check()
    dialog.get_by_label(re.compile("^row-2")).uncheck()
    button(dialog, "Record").click()
    expect(page.get_by_text("whether the site saved 1 write.")).to_be_visible()
    expect(task_rows(page, 2)).to_contain_text("do not enter it by hand")
    expect(task_rows(page, 3)).to_contain_text("Redo it to finish it.")
    assert {each.name for each in console.store.writes.list_all("confirmed")} == {"w1", "w2"}
