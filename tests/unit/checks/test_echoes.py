"""An answer that only repeats the request, or shows another record, is not the record."""

import itertools
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.checks import CheckContext, contains_word, run_check
from deskfleet.checks._document import Document
from deskfleet.checks._echoes import ControlRequest
from deskfleet.checks._record_query import RecordQuery
from deskfleet.manifest import HttpCheck
from deskfleet.secrets import Vault
from tests.support.answers import KEY, ROW, cards, check_against, table, task_with
from tests.support.site import Response, Site

MADE_UP = "OPS-907315862"
OWN, HAS = {"target": "/orders/OPS-3"}, {"contains": "OPS-3"}
ORDER = "<h1>Order {key}</h1><dl><dt>Customer<dd>Ada</dl>"
MISSING = "<p>Auftrag <b>{key}</b> wurde nicht gefunden<footer>Anfrage f{n}a, {n} ms"
ECHO = "<div>Search:</div><div>{key}</div>"
CHIP = "<ul class=filters><li>{key}</ul>"
CARD = cards("<h3><a>{key}</a></h3><p>open")


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        yield site


def filled(page, key, n):
    if isinstance(page, dict):
        return {name: filled(value, key, n) for name, value in page.items()}
    return page.format(key=key, n=n) if isinstance(page, str) else page


async def answer(site, ours, unknown, spec):
    """The site answers with `ours` for OPS-3, and with `unknown` for any other key."""
    spec, requests = dict(spec), itertools.count()

    def serve(request):
        key = MADE_UP if MADE_UP in f"{request.path}{request.query}{request.body}" else "OPS-3"
        return filled(ours if key == "OPS-3" else unknown, key, next(requests))

    site.routes = dict.fromkeys(["/list", "/orders/OPS-3", f"/orders/{MADE_UP}"], serve)
    url = f"http://{site.address}{spec.pop('target', '/list?q=OPS-3')}"
    key = spec.pop("key", KEY)
    task = task_with({"http": {"url": url, **spec}}, key)
    return await run_check(task.verify[0], CheckContext(task, 30, Vault(task)))


@pytest.mark.parametrize(
    ("page", "spec"),
    [
        (MISSING, OWN | HAS),
        (MISSING, OWN | HAS | {"key": None}),
        (MISSING, OWN),
        (MISSING, OWN | HAS | {"key": {"customer": "Ada"}}),
        (MISSING, OWN | {"key": None}),
        (MISSING, OWN | {"contains": "Auftrag OPS-3"}),
        (MISSING, OWN | {"contains": "Auftrag OPS-3", "key": None}),
        (MISSING, OWN | HAS | {"absent": {"contains": "not found"}}),
        ("<h1>{key}</h1><p>見つかりません", OWN | {"selector": "h1", "text": "OPS-3"}),
        ("<div id=app>Loading</div>", OWN),
        ("<h1>Dashboard</h1><p>{n} paid", OWN | {"contains": "paid"}),
        ({"message": "no order {key}"}, OWN | HAS),
        ({"ref": "{key}", "found": False}, OWN | {"json": {"ref": "OPS-3"}}),
        (ECHO + "<p>Nothing found", HAS),
        (ECHO + ECHO, HAS),
        (ECHO, HAS | {"target": "/list", "form": {"q": "OPS-3"}}),
        ("<input name=q value={key}>", {"selector": "input", "text": "OPS-3"}),
        ("<textarea>{key}</textarea>", {"selector": "textarea", "text": "OPS-3"}),
        ("<title>{key}</title><p>None", {"selector": "title", "text": "OPS-3"}),
        (CHIP + table(), HAS),
        (CHIP + table(), {"selector": "li", "text": "OPS-3"}),
        ("<h1>Results for {key}</h1>", HAS | {"partial": True}),
        ({"filter": "{key}", "rows": []}, HAS | {"target": "/list", "body": {"for": ["OPS-3"]}}),
    ],
)
async def test_an_answer_that_any_key_gets_is_not_the_record(site, page, spec):
    result = await answer(site, page, page, spec)
    assert result.answer == "cannot_tell"
    assert MADE_UP in result.detail
    assert "give `absent`" in result.detail


@pytest.mark.parametrize(
    ("ours", "unknown", "spec", "expected"),
    [
        (ORDER, Response(status=404), OWN | HAS, "present"),
        (ORDER, Response(status=302, headers={"Location": "/"}), OWN | HAS, "present"),
        (ORDER, MISSING, OWN | HAS, "present"),
        (ORDER, MISSING, OWN, "present"),
        (ORDER, "<h1>Order {key}</h1><p>None", OWN | HAS, "cannot_tell"),
        (ORDER, "<h1>Order {key}</h1><p>None", OWN | HAS | {"absent": "p"}, "present"),
        ({"ref": "{key}", "who": "Ada"}, {"error": "no order {key}"}, OWN | HAS, "present"),
        (MISSING + "<p>Try another", MISSING, OWN | HAS, "cannot_tell"),
        ("<p>{key} was deleted", "<p>{key} is not valid", OWN | HAS, "cannot_tell"),
        ({"error": "{key} was deleted"}, Response(status=404), OWN | HAS, "cannot_tell"),
        ("Menu<p role=alert>{key} was deleted", Response(status=404), OWN | HAS, "cannot_tell"),
        (ORDER + "<p role=alert>{key} is late", Response(status=404), OWN | HAS, "present"),
        (MISSING, Response(status=503), OWN | HAS, "cannot_tell"),
        (MISSING, Response(status=429), OWN | HAS, "cannot_tell"),
        (ECHO + CARD, ECHO, HAS, "present"),
        (ECHO + "<div>{key}</div>", ECHO, HAS, "present"),
        (ECHO + CARD + CARD, ECHO, HAS, "duplicated"),
        (ECHO + cards("OPS-30"), ECHO + "<p>None", HAS, "cannot_tell"),
        (CHIP + table(("{key}", "open")), CHIP + table(), HAS, "present"),
        (CHIP + table(("After {key}", "open")), CHIP + table(), HAS, "cannot_tell"),
        (table(("{key}", "open")), table(), {"selector": "td"}, "present"),
    ],
)
async def test_only_what_a_made_up_key_does_not_get_counts(site, ours, unknown, spec, expected):
    result = await answer(site, ours, unknown, spec)
    assert result.answer == expected, result.detail


async def test_a_check_that_expects_more_than_it_asks_makes_one_request(site):
    site.requests.clear()
    result = await answer(site, ORDER, ORDER, OWN | {"fields": {"Customer": "Ada"}})
    assert (result.answer, len(site.requests)) == ("present", 1)


OTHER = {"ref": "OPS-50", "blocked_by": "OPS-3", "amount": 10}
TEN = {"json": [{"amount": 10}]}
PAID = table(("OPS-50", "Paid"), head=("Ref", "Status"))
DOWN = "<h1>Back soon</h1><ul><li><a href=/>Home</a></ul>"


@pytest.mark.parametrize(
    ("reply", "spec", "expected"),
    [
        # Another record
        ([OTHER], HAS, "cannot_tell"),
        ([{"ref": "OPS-50", "parent": {"ref": "OPS-3"}}], HAS, "cannot_tell"),
        ([OTHER, {"ref": "OPS-3"}], HAS, "present"),
        ("<dl><dt>Ref<dd>OPS-50<dt>After<dd>OPS-3</dl>", HAS, "cannot_tell"),
        ([OTHER], TEN, "cannot_tell"),
        ([{"ref": "OPS-50", "amount": 10}, {"ref": "OPS-51"}], TEN, "cannot_tell"),
        ([OTHER, {"ref": "OPS-3", "amount": 7}], TEN, "mismatched"),
        (OTHER, {"json": {"amount": 10}}, "cannot_tell"),
        ([OTHER], TEN | {"target": "/orders/OPS-3/lines"}, "present"),
        ([{"ref": "OPS-50", "amount": 10}], TEN, "cannot_tell"),
        ([{"amount": 10}], TEN, "present"),
        ([{"amount": 10, "lines": [4]}], TEN | {"key": {"params.0": "OPS-3"}}, "present"),
        (PAID, {"selector": "tr", "fields": {"Status": "Paid"}}, "cannot_tell"),
        (PAID, {"fields": {"Status": "Paid"}}, "cannot_tell"),
        (PAID, {"contains": "Paid"}, "cannot_tell"),
        # Cards are counted
        (cards("<h3>OPS-3</h3>", "<h3>OPS-3</h3>"), HAS, "duplicated"),
        (cards("<h3>OPS-3</h3>", "<h3>OPS-3</h3>"), HAS | {"count": 2}, "present"),
        (cards("<h3>OPS-3</h3><dl><dt>Ref<dd>OPS-3</dl>"), HAS, "present"),
        # Only the site's list can leave a record unlisted
        (DOWN, ROW, "cannot_tell"),
        (DOWN, HAS, "cannot_tell"),
        (DOWN, ROW | {"selector": "body .card"}, "cannot_tell"),
        (DOWN, ROW | {"selector": "#orders tr"}, "cannot_tell"),
        ({"message": "Back soon"}, HAS, "cannot_tell"),
        ([], HAS, "unlisted"),
        (table(), ROW | {"selector": "tr.order"}, "unlisted"),
        ("<div id=orders></div>None", ROW | {"selector": "#orders > .card"}, "unlisted"),
        (cards("OPS-9"), ROW | {"selector": ".card"}, "unlisted"),
        ("<input name=q value=OPS-3>None", ROW, "unlisted"),
    ],
)
async def test_what_a_list_says_of_the_record(site, reply, spec, expected):
    result = await check_against(site, reply, spec)
    assert result.answer == expected, result.detail


@given(st.from_regex(r"[A-Za-zé0-9]([A-Za-z0-9é&-]{0,12}[a-z0-9])?", fullmatch=True))
def test_any_key_is_taken_out_of_the_request_and_of_its_echo(key):
    url = f"http://app.example/-/{key.replace('&', '%26')}"
    check = HttpCheck(url=url, contains=key)
    control = ControlRequest.for_check(check, RecordQuery({"ref": key}, ("-", key)), b"")
    assert unquote(control.apply(check).url) == f"http://app.example/-/{control.made_up}"
    page, other = (
        Document(f"<p>« {value.replace('&', '&amp;')} »", is_html=True)
        for value in (key, control.made_up)
    )
    assert not contains_word(control.remove_echoes(page, other).text, key)


async def test_a_records_page_need_not_show_its_key(site):
    result = await answer(site, {"amount": 20}, {"amount": 0}, OWN | {"json": {"amount": 20}})
    assert result.answer == "present", result.detail
