"""An approver checks requests against their rows, and answers many at once. In Chromium."""

import pytest
from playwright.sync_api import expect

from deskfleet.manifest import load_manifest
from deskfleet.store import StoredAttachment
from tests.console.test_stale_pages import PNG, store  # noqa: F401
from tests.console.windows import PHONE, button, fits_viewport, wait_for_refresh
from tests.support.store import start_next_run

MANIFEST = """
version: 1
tasks:
  - id: payment-of-the-invoice-with-the-number-${invoice}
    for_each: {file: rows.csv, columns: {amount: {number: "1.234,5"}}}
    prompt: Pay ${amount} to ${payee}.
    model: {provider: script}
    start_url: https://bank.example/
    egress: {allow: [bank.example]}
    writes:
      - name: pay
        match: {url: "https://bank.example/pay"}
        key: {invoice: "${invoice}"}
        require: {amount: "${amount}"}
"""
PAYEES = ["Ann", "Bob", "Eve", "Joe", "Kim", "<b>Lou"]


@pytest.fixture
def ask(store, tmp_path):  # noqa: F811
    """Starts the next row's run, which asks to send its row with these changes."""
    rows = "".join(f"I-{n};{payee};1.20{n},50\n" for n, payee in enumerate(PAYEES))
    (tmp_path / "rows.csv").write_text(f"Invoice;Payee;Amount\n{rows}")
    (tmp_path / "m.yaml").write_text(MANIFEST)
    batch, numbers = store.batches.new_id(), iter(range(len(PAYEES)))
    store.batches.create(batch, load_manifest(tmp_path / "m.yaml"), "container", submitted=True)

    def ask(**changes):
        n, run, request = next(numbers), start_next_run(store, batch), store.approvals.new_id()
        sent = {"invoice": f"I-{n}", "payee": PAYEES[n], "amount": f"120{n}.50"}
        sent |= {"currency": "EUR", "csrf": f"t{n}"} | changes
        details = {f"{at}. {name}": value for at, (name, value) in enumerate(sent.items(), 1)}
        store.attachments.put(request, run.id, StoredAttachment({"request": "pay"} | details, PNG))
        rule = "a write that needs approval"
        return store.approvals.create(
            request, run=run.id, step=1, action="write", rule=rule, seconds=600
        )

    return ask


def test_a_card_has_the_row_marks_other_values_and_keeps_approve_in_view(visit, console, ask):
    request = ask(payee="Mallory")
    [listed] = console.client("view").get("/approvals").json()["approvals"]
    assert (listed["rows"], listed["prompt"]) == ([], None)

    page = visit("approve", f"inbox?run={request.run}", **PHONE)
    card = page.get_by_role("article")
    expect(card.get_by_role("list", name="Its row")).to_contain_text("Payee Ann")
    expect(card).to_contain_text("Pay 1200.5 to Ann.")
    values = card.get_by_role("definition").filter(has=page.locator(".badge"))
    expect(values).to_have_text(
        [
            "I-0 Invoice",
            "Mallory in no column",
            "1200.50 Amount",
            "EUR in no column",
            "t0 in no column",
        ]
    )
    expect(button(card, "Approve")).to_be_in_viewport(ratio=1)
    assert fits_viewport(page)


def test_one_answer_serves_exactly_the_ticked_requests(visit, store, ask):  # noqa: F811
    first, taken, swapped, other_currency, last = (
        ask(),
        ask(),
        ask(payee="I-2"),
        ask(currency="USD"),
        ask(),
    )
    page = visit("approve", "inbox")
    page.get_by_role("link", name="Answer like requests").click()
    button(page, "Tick those").click()
    ticks = page.get_by_role("checkbox")
    assert [tick.is_checked() for tick in ticks.all()] == [True, True, False, False, True]

    marked = page.get_by_role("definition").filter(has_text="check this")
    expect(marked).to_contain_text(["I-2", "USD"])

    ticks.last.press("a")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("currencyEURin 3 requests")
    late = ask()
    store.approvals.decide(taken.id, "denied", "ada", "paid already")
    wait_for_refresh(page)
    button(page.get_by_role("dialog"), "Approve").click()
    expect(page.get_by_role("status")).to_contain_text("Approved 2 requests. 1 no longer waited")
    expect(page.get_by_role("article").nth(1)).to_contain_text("Denied by ada: paid already")
    expect(page.get_by_role("article").last).to_contain_text("<b>Lou")
    expect(ticks.last).not_to_be_checked()
    now = [store.approvals.find(each.id) for each in (first, last, swapped, other_currency, late)]
    assert [(each.state, each.by) for each in now] == [
        *[("approved", "approver")] * 2,
        *[("pending", None)] * 3,
    ]


def sent_write(lines, **fields):
    """A request as the API lists it. Its task has one row for each (article, price)."""
    rows = [{"Payee": "Ann", "Article": article, "Price": price} for article, price in lines]
    details = [
        {
            "name": f"{number}. {name}",
            "value": value,
            "cells": [
                {"column": column, "row": index}
                for index, row in enumerate(rows)
                for column in row
                if row[column] == value
            ],
        }
        for number, (name, value) in enumerate(fields.items(), 1)
    ]
    return {"details": details, "rows": [{"cells": list(row.items())} for row in rows]}


def test_a_field_is_unusual_unless_its_row_or_most_other_requests_vouch_for_it(visit):
    page, two = visit(None), [("A", "1"), ("B", "2")]

    def unusual(*writes):
        """Those of the last one."""
        compare = """async (writes) => {
            const { unusualFields } = await import('/static/js/like-requests.js');
            return [...unusualFields(writes.map((each, id) => ({ ...each, id }))).values()].at(-1);
        }"""
        return [name.partition(" ")[2] for name in page.evaluate(compare, list(writes))]

    right = {"to": "Ann", "item1": "A", "cost1": "1", "item2": "B", "cost2": "2", "unit": "kg"}
    usual = [sent_write(two, **right)] * 3
    for changes, wrong in [
        ({}, []),
        ({"item3": "", "cost3": ""}, []),
        ({"cost1": "2", "cost2": "1"}, ["cost1", "cost2"]),
        ({"item2": "A", "cost2": "1"}, ["item2", "cost2"]),
        ({"item2": "", "cost2": ""}, ["item2", "cost2"]),
        ({"item3": "A"}, ["item1", "item2", "item3"]),
        ({"to": "A"}, ["to"]),
        ({"unit": "t"}, ["unit"]),
    ]:
        assert unusual(*usual, sent_write(two, **right | changes)) == wrong
    assert unusual(*usual, sent_write([("C", "3")], to="Ann", item1="C", cost1="3")) == []
    assert unusual(*usual, sent_write(two, to="Ann", item1="A", cost1="1")) == ["item1", "cost1"]
    copied = sent_write([("C", "3")], item1="A", cost1="3")  # as in most, but not as in its row
    assert unusual(*usual, copied) == ["item1"]
    assert unusual(*[sent_write(two, payee="Mallory")] * 3) == ["payee"]
    assert unusual(sent_write(two, unit="kg")) == ["unit"]


def test_the_start_of_an_id_answers_nothing(console, store, ask):  # noqa: F811
    request = ask()
    body = {"approvals": [request.id[:6]], "answer": "approve"}
    answered = console.client("approve").post("/approvals/answers", json=body).json()
    assert (answered["decided"], list(answered["not_decided"])) == ([], [request.id[:6]])
    assert store.approvals.find(request.id).state == "pending"


def test_each_kill_says_what_it_will_do(visit, ask):
    request = ask()
    page = visit("operate")
    for route, name, effect in [
        (f"run/{request.run}", "Kill$", "The rest of its batch goes on"),
        (f"batch/{request.batch}", "Kill batch", "Other batches go on"),
        ("live", "Kill all", "No new batch starts a task"),
    ]:
        page.goto(f"/#/{route}")
        button(page, name).click()
        expect(page.get_by_role("dialog")).to_contain_text(effect)
