"""Tasks of several lines: `group_by`, nested JSON, `${rows}` and `each_row`."""

import json
import re
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskfleet.errors import InputError
from deskfleet.manifest import load_manifest, proof_kinds
from deskfleet.manifest.parse.errors import Location
from deskfleet.manifest.parse.groups import format_lines
from deskfleet.manifest.rows import Row
from tests.support.manifests import Manifests
from tests.support.workbooks import new_book, saved

ORDERS = "order,customer,sku,qty\nA1,Acme,X,1\nB2,Bolt,Y,2\nA1,Acme,Z,3\nA1,Acme,Z,3\n"
FIRST_ONLY = "order,customer,sku,qty\nA1,Acme,X,1\n,,Z,3\nB2,Bolt,Y,2\nA1,,Z,3\n"
X, Y, Z = {"sku": "X", "qty": 1}, {"sku": "Y", "qty": 2}, {"sku": "Z", "qty": 3}
NESTED = [
    {"order": "A1", "customer": "Acme", "lines": [X, Z, Z]},
    {"order": "B2", "customer": "Bolt", "lines": [Y]},
]
GROUPED = "{file: orders.txt, group_by: order}"
TYPES = '{provider: script, turns: [{each_row: {action: type, text: "${sku}"}}]}'
WHOLE = """
version: 1
tasks:
  - id: ${order}
    for_each: FOR_EACH
    prompt: Enter ${order} for ${customer}, with these lines. ${rows}
    start_url: https://erp.example/
    egress: {allow: [erp.example]}
    model:
      provider: script
      turns:
        - each_row:
            - {action: fill, element: {label: SKU, nth: "${row.number}"}, value: "${sku}"}
            - {action: type, text: "${order} $${row.index}"}
        - {say: done}
    writes:
      - name: create
        match: {url: "https://erp.example/orders"}
        key: {order: "${order}"}
        require:
          total: ${rows.count}
          each_row: {"line-${row.index}-sku": "${sku}"}
        receipt:
          http:
            url: https://erp.example/orders/${order}
            json: {lines: [{each_row: {qty: "${qty}"}}]}
"""


@pytest.fixture
def manifests(tmp_path):
    return Manifests(tmp_path)


def rows(manifests, content):
    text = content if isinstance(content, str) else json.dumps(content)
    (manifests.folder / "orders.txt").write_text(text)


@pytest.mark.parametrize(
    ("content", "for_each", "lines"),
    [
        (ORDERS, GROUPED, [2, 4, 5]),
        (FIRST_ONLY, "{file: orders.txt, group_by: [order], fill_down: true}", [2, 3, 5]),
        (NESTED, "orders.txt", [1, 1, 1]),
        (NESTED, GROUPED, [1, 1, 1]),
        ("", json.dumps(NESTED), None),
    ],
)
def test_every_form_of_an_order_gives_the_same_task(manifests, content, for_each, lines):
    rows(manifests, content)
    first, second = manifests.load(WHOLE.replace("FOR_EACH", for_each))
    assert first.prompt == (
        "Enter A1 for Acme, with these lines. \n"
        '1. {"sku": "X", "qty": "1"}\n2. {"sku": "Z", "qty": "3"}\n3. {"sku": "Z", "qty": "3"}\n'
    )
    steps = [step for turn in first.model.turns for step in turn.actions]
    assert [(step.element.nth, step.value) for step in steps[::2]] == list(enumerate("XZZ", 1))
    assert {step.text for step in steps[1::2]} == {"A1 ${row.index}"}
    [write] = first.writes
    assert write.require == {"total": "3", "line-0-sku": "X", "line-1-sku": "Z", "line-2-sku": "Z"}
    assert write.receipt.http.json_ == {"lines": [{"qty": "1"}, {"qty": "3"}, {"qty": "3"}]}
    assert second.writes[0].require == {"total": "1", "line-0-sku": "Y"}
    origin = load_manifest(manifests.path).provenance["A1"]
    assert [row.line for row in origin.rows] == (lines or [5, 5, 5])
    assert {column: proof_kinds(proofs) for column, proofs in origin.proofs.items()} == {
        "order": ["key", "receipt"],
        "customer": [],
        "sku": ["require"],
        "qty": ["receipt"],
    }


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (
            ORDERS.replace("A1,Acme,X", "A1,Acne,X"),
            {},
            ":4: customer: is 'Acme', but 'Acne' on line 2",
        ),
        (FIRST_ONLY, {}, ":3: order: is empty, so the row is in no group.*fill_down"),
        (FIRST_ONLY, {}, ":5: customer: is empty, but is 'Acme' on line 2.*fill_down"),
        (
            "order,customer,sku\n,Acme,X\nA1,,X\n,Acme,Y\nB2,Bolt,X\n,Cog,Y\n",
            {"for_each": "{file: orders.txt, group_by: order, fill_down: yes}"},
            ":2: order: is empty.*:4: customer: is 'Acme', but ''.*:6: customer: is 'Cog'",
        ),
        ("order,customer,sku\n" + "A1,Acme,X\n" * 501, {}, "has 501 lines, and the limit is 500"),
        ("order,customer,sku\n" + "A1,Acme,X\n" * 61, {}, ":2: this group takes 61 actions"),
        (ORDERS.replace("Z,3", ",3", 1), {}, r"turns\[0\].each_row.text.*the row at orders.txt:4"),
        (ORDERS, {"for_each": "orders.txt"}, "nothing says which rows go together"),
        (ORDERS, {"for_each": "{file: orders.txt, group_by: odrer}"}, "Did you mean `order`"),
        (ORDERS, {"for_each": "{file: orders.txt, groupby: order}"}, "Did you mean `group_by`"),
        (ORDERS, {"for_each": "{group_by: order}"}, "names no rows"),
        (ORDERS, {"for_each": "{file: orders.txt, encoding: zlib}"}, "is not an encoding"),
        (ORDERS, {"prompt": "${row.index}"}, "Use it inside `each_row`"),
        (ORDERS, {"outputs": "[{each_row: [{each_row: a}]}]"}, "inside another loop"),
        (ORDERS, {"inputs": "{each_row: {a: b}}"}, "the same key for every line"),
        ([NESTED[0], NESTED[0]], {}, "order: is also that of the group on line 1"),
        ([NESTED[0] | {"lines": []}], {}, "lines: has 0 lines"),
        ([NESTED[0] | {"returns": [X]}], {}, "`lines` and `returns` could both be the lines"),
        ([NESTED[0] | {"sku": "Q"}], {}, r"sku: is in both the object and its line.*lines\.sku"),
        ([NESTED[0] | {"to": ["Ely"]}], {"prompt": "${rows}"}, "to: is a list or a map"),
        ([{"order": "A1", "customer": "Acme", "x" * 99: [X]}], {}, r"sku.` is not a column"),
        ([NESTED[0] | {"customer": float("nan")}], {}, "customer: is NaN, which is no value"),
        ({"orders": NESTED}, {}, "the rows are inside an object, under `orders`"),
    ],
)
def test_rows_that_make_no_certain_task_are_refused_by_line(manifests, content, keys, message):
    rows(manifests, content)
    usual = {"id": "${order}", "prompt": "${customer}", "for_each": GROUPED, "model": TYPES}
    assert re.search(message, manifests.refusal(**usual | keys), re.DOTALL)


def test_only_the_list_of_lines_is_taken_for_lines(manifests):
    def typed(content, **keys):
        rows(manifests, content)
        [task] = manifests.tasks(**{"for_each": GROUPED, "model": TYPES} | keys)
        return [turn.actions[0].text for turn in task.model.turns]

    tags = {"tags": [{"tag": 1}, {"tag": 2}], "notes": []}
    assert typed([NESTED[0] | tags]) == ["X", "Z", "Z"]
    assert typed([{"order": "A1"} | line | tags for line in (X, Y)]) == ["X", "Y"]
    assert typed([NESTED[0] | {"back": [Y]}], for_each="{file: orders.txt, lines: back}") == ["Y"]
    assert typed([NESTED[1] | {"sku": "Q"}], model=TYPES.replace("sku", "lines.sku")) == ["Y"]


def test_a_nested_object_gives_dotted_columns(manifests):
    line = {"item": {"sku": "X"}}
    rows(manifests, [{"order": "A1", "to": {"at": {"city": "Ely"}}, "lines": [line]}])
    [task] = manifests.tasks(for_each="orders.txt", prompt="${order} ${to.at.city}${rows}")
    assert task.prompt == 'A1 Ely\n1. {"item.sku": "X"}\n'


def test_a_prompt_may_loop_and_format_each_line(manifests):
    rows(manifests, ORDERS)
    for_each = '{file: orders.txt, group_by: order, columns: {qty: {number: "1234.5"}}}'
    prompt = '["Enter ${order}:", {each_row: "${row.number}. ${qty:1234,50} of ${sku}"}]'
    first, _ = manifests.tasks(id="${order}", for_each=for_each, prompt=prompt)
    assert first.prompt == "Enter A1:\n1. 1,00 of X\n2. 3,00 of Z\n3. 3,00 of Z"


def test_columns_named_like_the_loop_s_words_stay_ordinary(manifests):
    row = {"rows": "3", "time: start": "9", "row.index": "x", "lines": [X, Y]}
    [task] = manifests.tasks([row], prompt='"${rows} ${time: start} ${row.index}"')
    assert task.prompt == "3 9 x"
    rows(manifests, "order,rows\nA1,3\nA1,4\n")
    [task] = manifests.tasks(for_each=GROUPED, prompt="${rows}", model=TYPES.replace("sku", "rows"))
    assert [turn.actions[0].text for turn in task.model.turns] == ["3", "4"]
    assert '2. {"order": "A1", "rows": "4"}' in task.prompt
    [task] = manifests.tasks([{"rows": [X, Y]}], prompt="${rows}")
    assert '2. {"sku": "Y", "qty": "2"}' in task.prompt


def test_a_bad_cell_is_not_reported_for_each_row_that_it_fills(manifests):
    rows(manifests, "order,due,sku,qty\nA,soon,X,1\n,,Y,2\n,,Z,3\n")
    source = (
        "{file: orders.txt, group_by: order, fill_down: true, columns: {due: {date: D.M.YYYY}}}"
    )
    with pytest.raises(InputError, match=":2: due") as refused:
        manifests.tasks(for_each=source, prompt="${due}", model=TYPES)
    assert "more like it" not in str(refused.value)


def first_row_only(manifests, lines, hidden=()):
    """The SKUs of each order and its customer, from a sheet with some rows hidden."""
    book = new_book(a=[line.replace("_", " ").split(",") for line in lines.split()])
    for row in hidden:
        book["a"].row_dimensions[row].hidden = True
    (manifests.folder / "orders.xlsx").write_bytes(saved(book))
    for_each = "{file: orders.xlsx, group_by: order, fill_down: true, hidden_rows: skip}"
    keys = {"id": "${order}", "prompt": "${order}${customer}", "model": TYPES}
    tasks = manifests.tasks(for_each=for_each, **keys)
    return {t.prompt: "".join(turn.actions[0].text for turn in t.model.turns) for t in tasks}


def test_no_hidden_row_gives_a_line_to_another_group_or_takes_a_cell_from_it(manifests):
    lines = "order,customer,sku A,a,1 ,,2 B,b,3 ,,4 B,,5 C,c,6 C,,7 C,,8"
    truth = {"Aa": "12", "Bb": "345", "Cc": "678"}
    for count in (1, 2):
        for hidden in combinations(range(2, 10), count):
            gone = {str(row - 1) for row in hidden}
            left = {k: "".join(n for n in skus if n not in gone) for k, skus in truth.items()}
            if any(skus and skus[0] != truth[k][0] for k, skus in left.items()):
                with pytest.raises(InputError, match=r"which gives it, is hidden|in no group"):
                    first_row_only(manifests, lines, hidden)
            else:
                found = first_row_only(manifests, lines, hidden)
                assert found == {k: skus for k, skus in left.items() if skus}


def test_sorted_results_give_no_line_to_another_group(manifests):
    head = "order,customer,sku,deskfleet:_task "
    assert first_row_only(manifests, head + "B,b,3,B A,a,1,A ,,2,A ,,9,") == {
        "Bb": "3",
        "Aa": "129",
    }
    with pytest.raises(InputError, match=":4: order: is empty, but the row is of task A"):
        first_row_only(manifests, head + "A,a,1,A B,b,3,B ,,2,A")


def test_a_typed_key_spelt_in_two_ways_is_one_group(manifests):
    rows(manifests, "day;price\n3.2.2027;1.234,50\n;7\n03.02.2027;7\n")
    columns = '{day: {date: D.M.YYYY}, price: {number: "1.234,5"}}'
    for_each = f"{{file: orders.txt, group_by: day, fill_down: true, columns: {columns}}}"
    [task] = manifests.tasks(for_each=for_each, prompt="${day:MM/DD/YYYY}${rows}")
    assert (
        task.prompt == '02/03/2027\n1. {"price": "1234.5"}\n2. {"price": "7"}\n3. {"price": "7"}\n'
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.text(st.sampled_from('"\\}{,: 2.\n\r\x85\u2028\u202eé'), min_size=1), min_size=1)
)
def test_no_cell_can_pass_for_another_line(cells):
    lines = [Row(Location("rows"), {}, ((cell, cell),)) for cell in cells]
    listed = format_lines(lines, set()).strip().splitlines()
    assert all(line.isprintable() for line in listed)
    assert [json.loads(line.partition(" ")[2]) for line in listed] == [{c: c} for c in cells]
