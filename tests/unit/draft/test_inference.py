"""Drafts from the traffic of sites of several kinds, tried against those sites."""

from html import escape

import pytest

from tests.support.requests import MULTIPART, multipart
from tests.support.site import Response
from tests.unit.draft.shop import URL, Shop

ROWS = """\
Order no,Customer,Due,Total,Boxes
A-17,Alder & Sons,24.12.2031,"1.234,50",1
A-18,Birch Ltd,03.02.2031,"8,25",2
"""
LINES = "order,sku,qty\nA-17,BOLT-8,2\nA-17,NUT-8,1\nA-18,ROPE-1,5\n"
TOKEN = "9f86d081884c7d659a2feaa0c55ad015"
SAVED = Response("", 303, headers={"Location": "/orders/501"})


@pytest.fixture
def shop(tmp_path):
    with Shop(tmp_path) as shop:
        yield shop


def table(*rows):
    head = "<tr><th>ID</th><th>Order</th><th>Customer</th><th>Due</th><th>Version</th></tr>"
    cells = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return f"<table id=found>{head}{''.join(f'<tr>{each}</tr>' for each in cells)}</table>"


def search(request):
    term = request.query.get("q", "")
    found = table(("501", "A-17", "Alder & Sons", "12/24/2031", "1"))
    rest = found if term in "A-17" else f"<p>No orders found for {escape(term)}</p>"
    return f"<h1>Search: {escape(term)}</h1>{rest}"


def test_a_form_with_reformatted_values_and_a_search_page(shop):
    form = {"csrf": TOKEN, "no": "A-17", "client": "Alder & Sons", "due": "12/24/2031"}
    form |= {"amount": "1234.50", "warehouse": "1"}
    shop.routes = {"/orders/new": SAVED, "/search": search, "/prefs": "", "/customers/search": []}
    shop.post_form("/customers/search", {"q": "Alder & Sons"})
    shop.post_form("/prefs", {"tab": "orders"})
    shop.post_form("/orders/new", form)
    shop.get("/search", q="A-17", page=1, csrf_token=TOKEN, _=1900000000000)
    shop.draft(ROWS)

    assert shop.write["match"] == {"url": f"{URL}/orders/new"}
    assert shop.write["key"] == {"no": "${order_no}"}
    assert shop.write["require"] == {
        "client": "${customer}",
        "due": "${due:MM/DD/YYYY}",
        "amount": "${total}",
    }, "the warehouse is 1 by chance, as the boxes are"
    columns = {"due": {"date": "DD.MM.YYYY"}, "total": {"number": "1.234,5"}}
    assert shop.task["for_each"] == {"file": "rows.csv", "columns": columns}
    assert shop.receipt == {
        "url": URL + "/search?q=${order_no}&page=1",
        "selector": "#found tr",
        "fields": {"order": "${order_no}", "customer": "${customer}", "due": "${due:MM/DD/YYYY}"},
        "capture": {"site_id": {"field": "id"}},
        "absent": {"contains": "No orders found"},
    }
    assert shop.egress["reads"] == [{"url": f"{URL}/customers/search"}]
    assert shop.egress["unsafe"] == [{"url": f"{URL}/prefs"}]
    assert "Nothing checks `boxes`" in shop.doubts and "`egress.unsafe`" in shop.doubts
    assert [each for each in ("A-17", "Alder", "2031", "1234.50", TOKEN) if each in shop.text] == []


def test_a_refused_attempt_gives_rejected(shop):
    refusal = "<ul class=errorlist><li>A-17 needs a customer</li></ul>"
    shop.routes = {"/new": lambda request: SAVED if b"Alder" in request.body else refusal}
    shop.routes["/search"] = search
    for customer in ("", "Alder & Sons"):
        shop.send("POST", "/new", multipart([("no", "A-17"), ("customer", customer)]), MULTIPART)
    shop.get("/search", q="A-17")
    shop.draft(ROWS)
    assert shop.write["rejected"] == {"selector": ".errorlist li"}
    assert shop.write["require"] == {"customer": "${customer}"}
    assert "more than once" not in shop.doubts


@pytest.mark.parametrize(
    "path, query, page",
    [
        ("/orders/501", {}, table(("501", "A-17", "Alder & Sons", "", ""))),
        ("/view", {"id": 501}, table(("501", "A-17", "Alder & Sons", "", ""))),
        ("/find", {"q": "A-17"}, lambda r: f"<ul><li>{r.query['q']}</li></ul>"),
        ("/api", {"q": "A-17"}, lambda r: {"order": r.query["q"], "hits": []}),
        ("/orders/delete", {"q": "A-17"}, search),
    ],
    ids=["by the site's id", "by an id in the query", "an echo", "an echo in JSON", "no read"],
)
def test_what_cannot_find_another_row_is_no_receipt(shop, path, query, page):
    shop.routes = {"/new": SAVED, path: page}
    shop.post_form("/new", {"no": "A-17"})
    shop.get(path, **query)
    shop.draft(ROWS)
    assert shop.receipt is None and "There is no receipt" in shop.doubts
    assert len(shop.received("/orders/delete")) <= 1


def test_one_address_whose_calls_differ_by_their_action(shop):
    shop.routes["/index.php"] = lambda request: search(request) if "q" in request.query else SAVED
    shop.post_form("/index.php?action=lookup", {"name": "Alder"})
    shop.post_form("/index.php", {"action": "add", "no": "A-17", "due[A-17]": "24.12.2031"})
    shop.get("/index.php", q="A-17")
    shop.draft(ROWS)
    assert shop.write["match"] == {"url": f"{URL}/index.php", "fields": {"action": "add"}}
    assert shop.egress["reads"] == [{"url": f"{URL}/index.php", "fields": {"action": ["lookup"]}}]
    assert shop.receipt and "A-17" not in shop.text


def test_a_whole_list_is_a_receipt_with_a_doubt(shop):
    listed = table(("500", "A-3", "Fir", "", ""), ("501", "A-17", "Alder & Sons", "", ""))
    shop.routes = {"/new": SAVED, "/orders": listed}
    shop.post_form("/new", {"no": "A-17"})
    shop.get("/orders")
    shop.draft(ROWS)
    assert shop.receipt["url"] == f"{URL}/orders" and "a whole list" in shop.doubts


def test_a_record_page_with_lines_and_a_form_that_repeats_its_names(shop):
    page = """<dl><dt>Order</dt><dd>A-17</dd></dl><table class=lines>
    <thead><tr><th>SKU</th><th>Quantity</th></tr></thead>
    <tbody><tr><td>BOLT-8</td><td>2</td></tr><tr><td>NUT-8</td><td>1</td></tr></tbody></table>"""
    shop.routes = {"/new": SAVED, "/orders/A-17": page}
    lines = [("sku[]", "BOLT-8"), ("qty[]", "2"), ("sku[]", "NUT-8"), ("qty[]", "1")]
    shop.post_form("/new", [("order", "A-17"), *lines, ("sku[]", ""), ("qty[]", "")])
    shop.get("/orders/A-17")
    shop.draft(LINES, group_by=["order"])
    assert shop.write["repeated"] == {
        "sku[]": [{"each_row": "${sku}"}],
        "qty[]": [{"each_row": "${qty}"}],
    }
    assert shop.receipt["url"] == URL + "/orders/${order}"
    assert shop.receipt["lines"]["fields"] == [
        {"each_row": {"sku": "${sku}", "quantity": "${qty}"}}
    ]


def test_json_with_lines_put_at_the_key(shop):
    items = [{"pos": 2, "sku": "BOLT-8", "quantity": 2}, {"pos": 1, "sku": "NUT-8", "quantity": 1}]
    order = {"id": 501, "ref": "A-17", "items": items}
    shop.routes = {
        "/api/orders/A-17": {},
        "/api/orders": lambda request: {"data": [order] * (request.query["ref"] == "A-17")},
    }
    shop.post_json("/api/orders/A-17", {"items": items}, "PUT")
    shop.get("/api/orders", ref="A-17")
    shop.draft(LINES, group_by=["order"])
    assert shop.write["match"] == {"method": "PUT", "url": URL + "/api/orders/${order}"}
    assert shop.write["require"] == {
        "each_row": {"items.${row.index}.sku": "${sku}", "items.${row.index}.quantity": "${qty}"}
    }
    lines = [{"each_row": {"sku": "${sku}", "quantity": "${qty}"}}]
    assert shop.receipt["json"] == {"data": [{"ref": "${order}", "items": lines}]}
    assert shop.receipt["capture"] == {"site_id": {"json": "id"}}


def test_graphql(shop):
    find = "query Find($no: String) { orders(no: $no) { id no customer { name } } }"
    order = {"id": "T3Jk", "no": "A-17", "customer": {"name": "Alder & Sons"}}
    shop.routes["/graphql"] = lambda request: {
        "data": {"orders": [order] * (request.json["variables"].get("no") == "A-17")}
    }
    variables = {"input": {"no": "A-17", "due": "2031-12-24"}}
    save = "mutation ($input: In) { createOrder(input: $input) { id } }"
    shop.post_json("/graphql", {"query": save, "variables": variables})
    shop.post_json("/graphql", {"query": find, "variables": {"no": "A-17"}})
    shop.draft(ROWS)
    assert shop.write["match"] == {"url": f"{URL}/graphql", "body": r"\bcreateOrder\b"}
    assert shop.write["require"] == {"variables.input.due": "${due}"}
    assert shop.receipt["body"] == {"query": find, "variables": {"no": "${order_no}"}}
    expected = {"no": "${order_no}", "customer": {"name": "${customer}"}}
    assert shop.receipt["json"] == {"data": {"orders": [expected]}}
    assert shop.egress.keys() == {"allow", "resolve"}


def test_json_rpc_whose_search_answers_only_ids(shop):
    record = {"id": 501, "no": "A-17", "total": {"$numberDecimal": "1234.500"}, "state": "new"}

    def answer(request):
        method, params = request.json["method"], request.json["params"]
        if method == "order.create" and "total" not in params[0]:
            return {"id": 1, "error": ["UserError", "A-17 has no total"]}
        found = [record] * ("A-17" in str(params[0]) or params[0] == [501])
        if method == "order.search_read":  # with the fields after the domain
            if not isinstance(params[1], list):
                return {"id": 1, "error": {"message": "bad fields"}}
            return {"id": 1, "result": found}
        return {"id": 1, "result": found if method == "order.read" else [501] * len(found)}

    shop.routes["/rpc"] = answer
    values = {"no": "A-17", "total": {"$numberDecimal": "1234.5"}}
    for method, *params in [
        ("order.onchange", values),
        ("order.create", {"no": "A-17"}),
        ("order.create", values),
        ("order.search", [["no", "=", "A-17"]], 80, {"tab": TOKEN}),
        ("order.read", [501], ["no", "total", "state"]),
    ]:
        shop.post_json("/rpc", {"id": 7, "method": method, "params": params})
    shop.draft(ROWS)
    assert shop.write["match"]["fields"] == {"method": "order.create"}
    assert shop.write["rejected"] == {"contains": "UserError"}
    assert shop.write["require"] == {"params.0.total": "${total}"}
    assert shop.receipt["body"]["params"] == [[["no", "=", "${order_no}"]], ["no", "total"], 80, {}]
    assert shop.receipt["json"] == {"result": [{"no": "${order_no}", "total": "${total}"}]}
    assert shop.egress["reads"][0]["fields"] == {"method": ["*.onchange", "*.read", "*.search"]}


def test_a_date_that_reads_both_ways_is_a_doubt(shop):
    shop.routes["/new"] = SAVED
    shop.post_form("/new", {"no": "A-17", "due": "02.02.2031"})
    shop.draft("no,due\nA-17,02/02/2031\nA-18,03/04/2031\n")
    assert "`due` can be read in more than one way" in shop.doubts
