"""What a draft must not take for its write or its receipt, and must not send again."""

import re

import pytest

from tests.unit.draft.shop import URL, Shop
from tests.unit.draft.test_inference import ROWS, SAVED, search, table

FORM = {"no": "A-17", "client": "Alder & Sons"}
CUSTOMERS = {"A-17": "Alder & Sons", "A-18": "Birch Ltd"}


@pytest.fixture
def shop(tmp_path):
    with Shop(tmp_path) as shop:
        shop.routes = {"/new": SAVED, "/search": search}
        yield shop


def listing(customers):
    def answer(request):
        key = request.query["q"]
        return table(("9", key, customers[key], "", "")) if key in customers else "<p>No hits</p>"

    return answer


@pytest.mark.parametrize("has_other_rows", [True, False])
@pytest.mark.parametrize("is_asked_first", [True, False])
def test_a_read_that_passed_before_the_save_is_no_receipt(shop, is_asked_first, has_other_rows):
    customers = CUSTOMERS if has_other_rows else {"A-17": CUSTOMERS["A-17"]}
    shop.routes["/invoices"] = listing(customers)
    if is_asked_first:
        shop.get("/invoices", q="A-17")
    shop.post_form("/new", FORM)
    shop.get("/invoices", q="A-17")
    shop.draft(ROWS)
    assert (shop.receipt is None) == (is_asked_first or has_other_rows)


def test_a_record_that_the_save_changes_makes_the_write_an_update(shop):
    customers = dict.fromkeys(CUSTOMERS, "Nobody yet")
    shop.routes["/search"] = listing(customers)
    shop.get("/search", q="A-17")
    shop.post_form("/new", FORM)
    customers["A-17"] = FORM["client"]
    shop.get("/search", q="A-17")
    shop.draft(ROWS)
    assert (shop.write["kind"], shop.receipt["fields"]["customer"]) == ("update", "${customer}")


def test_a_search_that_found_nothing_before_the_save_makes_no_update(shop):
    customers = {}
    box = "<div class=box><p>{}</p></div>"
    shop.routes["/search"] = lambda r: box.format(r.query["q"]) + listing(customers)(r)
    shop.get("/search", q="A-17")
    shop.post_form("/new", FORM)
    customers["A-17"] = FORM["client"]
    shop.get("/search", q="A-17")
    shop.draft(ROWS)
    assert shop.receipt["selector"] == "#found tr" and "kind" not in shop.write


def test_the_last_of_two_steps_is_the_write_and_neither_may_be_repeated(shop):
    shop.routes |= {"/step": "<p>Go on?</p>", "/create": SAVED}
    shop.post_form("/step", FORM)
    shop.post_form("/create", {"no": "A-17"})
    shop.draft(ROWS, refuses=True)
    assert shop.write["match"] == {"url": f"{URL}/create"} and "unsafe" not in shop.egress
    assert f"would refuse these watched requests: POST {URL}/step" in shop.doubts


def test_what_may_change_something_is_not_sent_again(shop):
    gets = ["/orders/A-17/ship", "/orders/A-17/escalate"]
    posts = ["/findAndModify", "/check_and_reserve", "/get_next_number"]
    shop.routes |= dict.fromkeys([*gets, *posts], table(("9", "A-17", "Alder & Sons", "", "")))
    shop.routes["/mailing-list"] = {}
    shop.post_form("/new", FORM)
    for path in gets:
        shop.get(path)
    for path in [*posts, "/mailing-list"]:
        shop.post_json(path, {"ref": "A-17"})
    shop.get("/search", q="A-17")
    shop.draft(ROWS, refuses=True)
    assert {len(shop.received(path)) for path in [*gets, *posts, "/mailing-list"]} == {1}
    assert shop.receipt["url"] == URL + "/search?q=${order_no}"


def test_a_search_is_narrowed_by_nothing_that_only_this_row_has(shop):
    shop.post_form("/new", FORM)
    shop.get("/search", q="A-17", day="2031-12-24", party=42, page=1)
    shop.draft(ROWS)
    assert shop.receipt["url"] == URL + "/search?q=${order_no}&page=1"


@pytest.mark.parametrize(
    ("link", "site_id"),
    [("/orders/501/change/?back=q%3DA-17", "501"), ("/o?id=501&q=A-17", "501"), ("/A-17", None)],
)
def test_the_sites_id_is_never_a_part_of_the_key(shop, link, site_id):
    found = f"<ul class=hits><li><a href='{link}'>A-17</a></li></ul>"
    shop.routes["/search"] = lambda r: found if r.query["q"] == "A-17" else "<p>No hits (0)</p>"
    shop.post_form("/new", FORM)
    shop.get("/search", q="A-17")
    shop.draft(ROWS)
    pattern = shop.receipt.get("capture", {}).get("site_id", {}).get("pattern")
    assert (pattern and re.search(pattern, link)[1]) == site_id
