"""`capture` takes values from the record that matched, and from nothing else."""

# ruff: noqa: E501 - each case of a table is one line

import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskfleet.checks import CheckContext, look_up_record
from deskfleet.manifest import Check
from deskfleet.secrets import Vault
from deskfleet.store._batches import _proof_digest
from deskfleet.writes import identity_of
from tests.support.manifests import Manifests
from tests.support.site import Response, Site
from tests.support.tasks import make_task

LIST, OWN = "/orders?q=OPS-41", "/orders/OPS-41"
SECRET = "tulip-4711-garden"
BY_REF, ID = {"json": [{"ref": "OPS-41", "qty": 2}]}, {"json": "id"}
ROW = {"selector": "tr", "fields": {"Ref": "OPS-41", "Qty": "2"}}
CARD = {"selector": ".card", "text": "OPS-41", "contains": "Ada"}
HEADING = {"selector": "h1", "text": "OPS-41"}
NUMBER = {"field": "No."}


class Problem(str):
    """Words of the problem that is expected in place of a value."""


def table(*rows):
    cells = ("".join(f"<td>{cell}</td>" for cell in row.split("|")) for row in rows)
    body = "".join(f"<tr>{each}</tr>" for each in cells)
    return f"<html><table><tr><th>No.<th>Ref<th>Qty<th></tr>{body}</table>"


def record(**fields):
    return {"ref": "OPS-41", "qty": 2, **fields}


def raw(text):
    return Response(text, content_type="application/json")


OTHER = {"id": 1, "ref": "OPS-410", "qty": 2}
OTHER_ROW = "0001|OPS-410|2|<a href=/o/1>Edit</a>"
CARDS = "<html><div class=card><h3>OPS-4</h3><p>Ada</p><p class=no>1</p></div><div class=card><h3>OPS-41</h3><p>Ada</p>{}</div>"
RELATED = "<table><tr><th>No.<th>Ref<tr><td class=no>9<td>OPS-9</table>"
DIVS = "<html><div id=all><div class='o odd'><b class=no>#1</b> OPS-4</div><div class=o>{} <p>OPS-41</p></div></div>"
ALL_DIVS = {"selector": "#all", "contains": "OPS-41"}
RPC = {"json": {"result": record()}}
WRAPPED = {"json": {"order": record()}}
# fmt: off
CASES = {
    "among others": (LIST, [OTHER, record(id=7)], BY_REF, ID, "7"),
    "leading zeros": (LIST, [record(id="007")], BY_REF, ID, "007"),
    "long": (LIST, [record(id=2**70 + 1)], BY_REF, ID, str(2**70 + 1)),
    "decimal": (LIST, raw('[{"ref": "OPS-41", "qty": 2, "id": 1.10}]'), BY_REF, ID, "1.10"),
    "path": (LIST, [record(**{"a.": [{"id": 3}]})], BY_REF, {"json": "a..0.id"}, "3"),
    "only a neighbour's": (LIST, [OTHER, record()], BY_REF, ID, Problem("has no `id`")),
    "null": (LIST, [record(id=None)], BY_REF, ID, Problem("is empty")),
    "object": (LIST, [record(id={"a": 1})], BY_REF, ID, Problem("path of one value")),
    "too long": (LIST, [record(id="9" * 2001)], BY_REF, ID, Problem("longer than 2,000")),
    "escape": (LIST, [record(id="\x1b[2J")], BY_REF, ID, Problem("control character")),
    "two": (LIST, [record(id=1), record(id=2)], BY_REF | {"count": 2}, ID, Problem("ambiguous")),
    "the right one of two": (LIST, [record(id=1, qty=9), record(id=2)], BY_REF | {"count": "any"}, ID, "2"),
    "deleted twin": (LIST, [record(id=1, deleted=True), record(id=2)], BY_REF | {"count": "any"}, ID, "2"),
    "rpc": (LIST, {"id": 1, "result": record(id=7)}, RPC, ID, "7"),
    "rpc, whole path": (LIST, {"id": 1, "result": record(id=7)}, RPC, {"json": "result.id"}, "7"),
    "only the call's id": (LIST, {"id": 1, "result": record()}, RPC, ID, Problem("has no `id`")),
    "wrapped": (LIST, {"order": record(id=7)}, WRAPPED, ID, "7"),
    "wrapper's too": (LIST, {"id": 1, "order": record(id=7)}, WRAPPED, ID, Problem("ambiguous")),
    "from the top": (LIST, {"id": 1, "order": record(id=7)}, WRAPPED, {"json": "$.order.id"}, "7"),
    "contains": (LIST, [OTHER, record(id=7)], {"contains": "OPS-41"}, ID, "7"),
    "status alone": (OWN, record(id=7), {}, ID, "7"),
    "secret": (LIST, [record(id=f"/x?t={SECRET}")], BY_REF, ID | {"pattern": "tulip.{5}"}, Problem("not found")),
    "column": (LIST, table(OTHER_ROW, "0042|OPS-41|2|"), ROW, NUMBER, "0042"),
    "by a link": (LIST, table(OTHER_ROW, "0042|<a>OPS-41</a>|2|"), {"selector": "td a", "text": "OPS-41"}, NUMBER, "0042"),
    "struck out": (LIST, table("<del>41</del> 42|OPS-41|2|"), ROW, NUMBER, "42"),
    "empty cell": (LIST, table(OTHER_ROW, "|OPS-41|2|"), ROW, NUMBER, Problem("is empty")),
    "no column": (LIST, table("1|OPS-41|2|"), ROW, {"field": "Id"}, Problem("its fields are")),
    "href": (LIST, table(OTHER_ROW, "2|OPS-41|2|<a class=btn href=/o/007>Edit</a>"), ROW, {"selector": "a", "attribute": "href", "pattern": r"/o/(\d+)"}, "007"),
    "a column's href": (LIST, table("<a href=/o/2>2</a>|OPS-41|2|<a href=/x>x</a>"), ROW, NUMBER | {"attribute": "href"}, "/o/2"),
    "a neighbour's href": (LIST, table(OTHER_ROW, "2|OPS-41|2|"), ROW, {"selector": "a", "attribute": "href"}, Problem("has no `a`")),
    "two links": (LIST, table("<a href=/a>2</a>|OPS-41|2|<a href=/b>x</a>"), ROW, {"attribute": "href"}, Problem("ambiguous")),
    "card": (LIST, CARDS.format("<p class=no>2</p>"), CARD, {"selector": ".no"}, "2"),
    "the next card's": (LIST, CARDS.format(""), CARD, {"selector": ".no"}, Problem("has no")),
    "cards as one": (LIST, CARDS.format(""), CARD | {"selector": "body"}, {"selector": ".no"}, Problem("has no")),
    "cards, no selector": (LIST, CARDS.format(""), {"contains": "OPS-41"}, {"selector": ".no"}, Problem("give it `selector`")),
    "own page": (OWN, f"<html><h1>OPS-41</h1><dl><dt>No.<dd>42</dl>{RELATED}", HEADING, NUMBER, "42"),
    "own page's list": (OWN, f"<html><h1>OPS-41</h1><p>Open</p>{RELATED}", HEADING, {"selector": ".no"}, Problem("has no")),
    "whole page's list": (OWN, f"<html><h1>OPS-41</h1><p>Open</p>{RELATED}", {"contains": "Open"}, NUMBER, Problem("has no")),
    "form": (OWN, "<html><h1>OPS-41</h1><label for=n>No.</label><input id=n value=042>", HEADING, NUMBER, "042"),
    "a list's first": (OWN, {"items": [OTHER, record(id=7)]}, {}, {"json": "items.0.id"}, Problem("has no")),
    "a line's": (LIST, [record(lines=[{"id": 4}, {"id": 5}])], BY_REF, {"json": "lines.1.id"}, "5"),
    "rows without headers": (LIST, "<html><table><tr><td class=no>1<td>OPS-4<tr><td><td>OPS-41</table>", {"selector": "table", "contains": "OPS-41"}, {"selector": ".no"}, Problem("has no")),
    "fields as rows": (LIST, "<html><table><tr><td>No.<td class=no>OPS-7<tr><td>Ref<td>OPS-41</table>", {"selector": "table", "contains": "OPS-41"}, {"selector": ".no"}, "OPS-7"),
    "plain divs": (LIST, DIVS.format(""), ALL_DIVS, {"selector": ".no"}, Problem("has no")),
    "its own plain div": (LIST, DIVS.format("<b class=no>#2</b>"), ALL_DIVS, {"selector": ".no"}, "#2"),
    "a pattern over plain divs": (LIST, DIVS.format(""), ALL_DIVS, {"pattern": r"#(\d+)"}, Problem("several records")),
    "own page's plain divs": (OWN, "<html><h1>OPS-41</h1><div><div>OPS-9 <b class=no>9</b></div><div>OPS-8</div></div>", HEADING, {"selector": ".no"}, Problem("has no")),
    "json of html": (LIST, table("1|OPS-41|2|"), ROW, ID, Problem("is HTML")),
}
# fmt: on


@pytest.fixture(scope="module")
def server():
    with Site() as site:
        yield site


def task_with(check, address="127.0.0.1:1"):
    write = {"name": "add", "match": {"url": "http://app.example/add"}, "key": {"ref": "OPS-41"}}
    return make_task(
        egress={"allow": ["app.example"], "resolve": {"app.example": address}},
        secrets={"token": {"env": "CAPTURE_TOKEN"}},
        writes=[write | {"receipt": check}],
        verify=[check],
    )


async def receipt_of(check, address="127.0.0.1:1"):
    task = task_with(check, address)
    context = CheckContext(task, 60, Vault(task))
    return await look_up_record(task.writes[0].receipt, context, wait=False)


async def look(server, target, answer, check, capture):
    def answer_for_the_key(request):
        return answer if "OPS-41" in f"{request.path}{request.query}" else Response(status=404)

    server.routes = dict.fromkeys(("/orders", OWN), answer_for_the_key)
    spec = {"url": f"http://app.example{target}", **check, "capture": {"it": capture}}
    return await receipt_of({"http": spec}, server.address)


def assert_gives(receipt, expected):
    assert receipt.answer == "present", receipt.detail
    found = receipt.values["it"]
    if isinstance(expected, Problem):
        assert found["value"] is None
        assert expected in found["problem"]
        assert SECRET not in found["problem"]
    else:
        assert found == {"value": expected, "source": "record", "problem": None}


@pytest.mark.parametrize("case", CASES)
async def test_a_value_is_the_matched_records_or_there_is_none(server, monkeypatch, case):
    monkeypatch.setenv("CAPTURE_TOKEN", SECRET)
    *given_, expected = CASES[case]
    assert_gives(await look(server, *given_), expected)


async def test_a_record_with_other_values_gives_nothing(server):
    receipt = await look(server, LIST, [record(id=7, qty=3)], BY_REF, ID)
    assert (receipt.answer, receipt.values) == ("mismatched", {})


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.from_regex("[0-9]{1,25}", fullmatch=True), min_size=1, max_size=4), st.data())
async def test_any_id_is_exact_wherever_its_record_is_listed(server, ids, data):
    at = data.draw(st.integers(0, len(ids) - 1))
    refs = ["OPS-41" if n == at else f"OPS-41{n}" for n in range(len(ids))]
    rows = list(zip(ids, refs, strict=True))
    listed = [record(id=number, ref=ref) for number, ref in rows]
    assert_gives(await look(server, LIST, listed, BY_REF, ID), ids[at])
    page = table(*(f"{number}|{ref}|2|" for number, ref in rows))
    assert_gives(await look(server, LIST, page, ROW, NUMBER), ids[at])


@pytest.mark.parametrize(
    ("output", "check", "capture"),
    [
        (json.dumps([OTHER, record(id="07")]), BY_REF, ID),
        (json.dumps(record(id="07")), {}, ID),
        ("#01,OPS-410\n#07,OPS-41", {"contains": "OPS-41"}, {"pattern": r"#(\d+)"}),
        ("Found.\nid=07", {}, {"pattern": r"id=(\d+)"}),
    ],
)
async def test_a_commands_output_gives_values_too(output, check, capture):
    argv = [sys.executable, "-ISc", f"print({output!r})"]
    spec = {"argv": argv, **check, "capture": {"it": capture}}
    assert_gives(await receipt_of({"command": spec}), "07")


def test_adding_capture_does_not_make_it_other_work():
    spec = {"url": f"http://app.example{LIST}", **BY_REF}
    plain, capturing = task_with({"http": spec}), task_with({"http": spec | {"capture": {"n": ID}}})
    assert identity_of(plain.writes[0], plain) == identity_of(capturing.writes[0], capturing)
    assert _proof_digest(plain) == _proof_digest(capturing)
    assert capturing.verify[0].without_capture == Check.model_validate({"http": spec})


def command(capture, more=""):
    return f"{{command: {{argv: [find], capture: {capture}{more}}}}}"


def write(**keys):
    rest = "".join(f", {key}: {value}" for key, value in keys.items())
    return f"[{{name: w, match: {{element: Save}}, key: {{ref: A}}{rest}}}]"


N, READ = command("{n: {json: id}}"), "{action: read, element: {label: Total}, into: n}"
PAGE = {"launch": "null", "start_url": "http://a.example/", "egress": "{allow: [a.example]}"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"verify": f"[{N}, {N}]"}, "`n` is captured twice"),
        ({"verify": f"[{N}]", "writes": write(receipt=N)}, "`n` is captured twice"),
        (PAGE | {"verify": f"[{N}]", "model": f"{{turns: [{READ}]}}"}, "name of another value"),
        (PAGE | {"model": f"{{turns: [{READ}, {READ}]}}"}, "add `append: true`"),
        ({"writes": write(kind="delete", receipt=N)}, "once it is deleted"),
        ({"verify": f"[{command('{n: id}')}]"}, "like `{json: id}`"),
        ({"verify": f"[{command('{n: {json: a, field: b}}')}]"}, "cannot stand beside"),
        ({"verify": f"[{command('{n: {selector: a}}')}]"}, "is for HTML"),
        ({"verify": f"[{command('{n: {pattern: (a)(b)}}')}]"}, "several groups"),
        ({"verify": f"[{command('{n: {json: id}}', ', count: 0')}]"}, "`count` is 0"),
    ],
)
def test_what_could_give_no_one_value_is_a_manifest_error(tmp_path, keys, words):
    assert words in Manifests(tmp_path).refusal(**keys)
