"""A loop in `require` or a receipt demands exactly the task's lines."""

import json
from urllib.parse import urlencode

import pytest

from deskfleet.checks import CheckContext, look_up_record
from deskfleet.manifest import RowFile, load_manifest
from deskfleet.secrets import Vault
from deskfleet.writes import identity_of
from deskfleet.writes._matching import WriteMismatch, match_request
from deskfleet.writes._request import ParsedRequest
from tests.support.requests import FORM, JSON, post
from tests.support.site import Site

ROWS = RowFile("rows.csv", b"order,sku,qty\nA-1,X,1\nA-1,Z,3\nA-1,Z,3\nB-2,X,1\n")
X, Z = ("X", "1"), ("Z", "3")
RIGHT = {"A-1": [X, Z, Z], "B-2": [X]}
SWAPPED = [("X", "3"), ("Z", "1"), Z]
WRONG = {
    "A-1": [[X, Z], [X, Z, Z, Z], [X, X, Z], [X, Z, ("Z", "4")], [X, Z, Z, ("Q", "1")], SWAPPED],
    "B-2": [[Z], [X, X], [X, Z]],
}
LINE = {"sku": "${sku}", "qty": "${qty}"}


def tasks(tmp_path, address="127.0.0.1:1", **write):
    write = {"name": "add", "match": {"url": "https://erp.example/add"}} | write
    task = {
        "id": "${order}",
        "for_each": {"group_by": "order"},
        "prompt": "Go.",
        "start_url": "https://erp.example/",
        "egress": {"allow": ["erp.example"], "resolve": {"erp.example": address}},
        "model": {"provider": "script"},
        "writes": [write | {"key": {"order": "${order}"}}],
    }
    return load_manifest(
        tmp_path / "m.yaml", ROWS, json.dumps({"version": 1, "tasks": [task]})
    ).tasks


def objects(lines, **more):
    return [{"sku": sku, "qty": int(qty)} | more for sku, qty in lines]


def form(name, first=0):
    def body(order, lines):
        numbered = enumerate([*lines, ("", "")], first)  # with a spare line, left blank
        pairs = [
            (name.format(n, k), v) for n, line in numbered for k, v in zip(LINE, line, strict=True)
        ]
        return urlencode([("order", order), *pairs]), FORM

    return body


def looped(name):
    return {"require": {"each_row": {name.replace("FIELD", key): v for key, v in LINE.items()}}}


@pytest.mark.parametrize(
    ("write", "body"),
    [
        (looped("line-${row.index}-FIELD"), form("line-{}-{}")),
        (looped("lines[${row.number}][FIELD]"), form("lines[{}][{}]", 1)),
        ({"repeated": {f"{k}[]": [{"each_row": v}] for k, v in LINE.items()}}, form("{1}[]")),
        (
            looped("lines.${row.index}.FIELD"),
            lambda order, lines: (json.dumps({"order": order, "lines": objects(lines)}), JSON),
        ),
    ],
)
def test_a_request_with_a_missing_wrong_or_extra_line_is_not_sent(tmp_path, write, body):
    for task in tasks(tmp_path, **write):

        def match(lines, task=task):
            request = post(*body(task.id, lines), target="/add")
            return match_request(ParsedRequest.parse(request), task.writes)

        assert match(RIGHT[task.id]) is task.writes[0]
        for lines in WRONG[task.id]:
            with pytest.raises(WriteMismatch):
                match(lines)


def page(order, lines):
    rows = "".join(f"<tr><td>{sku}<td>{qty}.00" for sku, qty in lines)
    return f"<h1>{order}</h1><table id=lines><thead><tr><th>SKU<th>Qty<tbody>{rows}</table>"


EACH = [{"each_row": LINE}]


@pytest.mark.parametrize(
    ("url", "expected", "answer"),
    [
        (
            "/orders?order=",
            {"json": [{"order": "${order}", "lines": EACH}]},
            lambda order, lines: [{"order": order, "lines": objects(lines)}],
        ),
        (
            "/orders/",
            {"json": {"rows": EACH}},
            lambda order, lines: {"order": order, "rows": objects(lines)},
        ),
        ("/lines?order=", {"json": EACH}, lambda order, lines: objects(lines)),
        ("/lines/", {"json": {"data": EACH}}, lambda order, lines: {"data": objects(lines)}),
        (
            "/lines?q=",
            {"json": [{"each_row": LINE | {"order": "${order}"}}]},
            lambda order, lines: objects(lines, order=order) + objects([Z], order="C-3"),
        ),
        (
            "/orders/",
            {"selector": "h1", "text": "${order}", "lines": {"selector": "#lines", "fields": EACH}},
            page,
        ),
    ],
)
async def test_a_receipt_shows_exactly_the_lines_in_any_order(tmp_path, url, expected, answer):
    receipt = {"http": {"url": "http://erp.example" + url + "${order}"} | expected}
    with Site() as site:
        for task in tasks(tmp_path, site.address, receipt=receipt):

            async def look(lines, task=task):
                path = (url + task.id).partition("?")[0]
                site.routes = {
                    path: lambda request: (
                        answer(task.id, lines) if task.id in f"{path}{request.query}" else []
                    )
                }
                context, [write] = CheckContext(task, 60, Vault(task)), task.writes
                return await look_up_record(write.receipt, context, wait=False)

            assert (found := await look(RIGHT[task.id][::-1])).answer == "present", found
            for lines in WRONG[task.id]:
                found = await look(lines)
                assert found.answer in ("mismatched", "duplicated"), (lines, found)


def on_page(selector):
    lines = {"selector": selector, "fields": EACH}
    url = "http://erp.example/orders/${order}"
    return {"http": {"url": url, "selector": "h1", "text": "${order}", "lines": lines}}


async def test_a_line_that_the_site_has_removed_is_not_there(tmp_path):
    head = "<h1>B-2</h1><table><tr><th>SKU<th>Qty<th>Status"
    url = "http://erp.example/orders/${order}"
    as_json = {"http": {"url": url, "json": {"order": "${order}", "lines": EACH}}}
    with Site() as site:
        for receipt, answer, presence in [
            (on_page("table"), head + "<tr><td>X<td>1<td>Open", "present"),
            (on_page("table"), head + "<tr><td>X<td>1<td>Deleted", "cannot_tell"),
            (on_page("table"), head + "<tr><td><del>X</del><td>1<td>", "cannot_tell"),
            (on_page("table"), head + "<tr class=deleted><td>X<td>1<td>", "cannot_tell"),
            (on_page("table"), head + "<tr class=d-none><td>X<td>1<td>", "cannot_tell"),
            (on_page("tr:has(del)"), head + "<tr><td><del>X</del><td>1<td>", "present"),
            (as_json, {"order": "B-2", "lines": objects([X], deleted=True)}, "cannot_tell"),
        ]:
            _, task = tasks(tmp_path, site.address, receipt=receipt)
            site.routes = {"/orders/B-2": answer}
            context = CheckContext(task, 60, Vault(task))
            found = await look_up_record(task.writes[0].receipt, context, wait=False)
            assert found.answer == presence, (answer, found)


def test_a_corrected_selector_of_lines_makes_no_new_update(tmp_path):
    one, other = (
        tasks(tmp_path, kind="update", receipt=on_page(s))[0] for s in ("table", "#lines")
    )
    assert identity_of(one.writes[0], one) == identity_of(other.writes[0], other)
