"""Orders of several lines, entered in Chromium by a script's loop."""

from tests.support.site import Response

FORM = """<form method=post action=/orders><label>Order <input name=order></label>
    <div id=lines></div><button type=button onclick=add()>Add line</button>
    <button>Save</button></form>
    <script>function add(sku = "") {
      const n = lines.children.length;
      lines.insertAdjacentHTML("beforeend", `<p><label>SKU <input name=line-${n}-sku value="${sku}">
        </label> <label>Quantity <input name=line-${n}-qty></label>`);
    }
    // This order's page slips in a line of its own.
    document.forms[0].onsubmit = ({target}) => { if (target.order.value == "B-2") add("GIFT") };
    </script>"""
ROWS = "Order,SKU,Qty\nA-1,X,1\nB-2,Y,2\nA-1,Z,3\nA-1,Z,3\nC-3,X,1\nC-3,Y,2\n"


def fill(label, value, **more):
    return {"action": "fill", "element": {"label": label} | more, "value": value}


def click(name):
    return {"action": "click", "element": {"role": "button", "name": name}}


def test_an_order_is_entered_with_exactly_its_lines(deskfleet, image, site):
    def save(request):
        values = list(request.form.values())
        skus, quantities = values[1::2], values[2::2]
        if values[0] == "C-3":  # the site swaps this order's quantities
            quantities.reverse()
        rows = "".join(f"<tr><td>{s}<td>{q}" for s, q in zip(skus, quantities, strict=True))
        address = f"/orders/{values[0]}"
        site.routes[address] = f"<h1>{values[0]}</h1><table><tr><th>SKU<th>Qty{rows}</table>"
        return Response(status=303, headers={"Location": address})

    site.routes |= {"/": FORM, "/orders": save}
    (deskfleet.home.parent / "orders.csv").write_text(ROWS)
    nth = {"nth": "${row.number}"}
    line = [click("Add line"), fill("SKU", "${sku}", **nth), fill("Quantity", "${qty}", **nth)]
    receipt = {
        "url": "http://erp.example/orders/${order}",
        "selector": "h1",
        "text": "${order}",
        "lines": {
            "selector": "table",
            "fields": [{"each_row": {"SKU": "${sku}", "Qty": "${qty}"}}],
        },
    }
    fields = {"line-${row.index}-sku": "${sku}", "line-${row.index}-qty": "${qty}"}
    write = {
        "name": "create",
        "match": {"url": "http://erp.example/orders"},
        "key": {"order": "${order}"},
        "require": {"each_row": fields},
        "receipt": {"http": receipt},
    }
    turns = [fill("Order", "${order}"), {"each_row": line}, click("Save")]
    manifest = deskfleet.manifest(
        [{"id": "${order}", "for_each": {"file": "orders.csv", "group_by": "order"}}],
        prompt="Enter ${order}. ${rows}",
        start_url="http://erp.example/",
        egress={"allow": ["erp.example"], "resolve": {"erp.example": site.address}},
        policy={"preset": "unattended"},
        model={"provider": "script", "turns": turns},
        writes=[write],
    )
    listed = deskfleet("validate", manifest).stdout
    assert "3 (lines 2, 4-5)" in listed
    assert "3 tasks of 6 rows" in listed
    runs = deskfleet.run(manifest, code=1)
    assert runs["A-1"]["status"] == "verified", runs
    assert "line-1-sku" in runs["B-2"]["reason"]
    assert (runs["C-3"]["status"], runs["C-3"]["cause"]) == ("unknown", "wrong_values")
    assert sorted(list(sent.form.values()) for sent in site.received("/orders")) == [
        ["A-1", "X", "1", "Z", "3", "Z", "3"],
        ["C-3", "X", "1", "Y", "2"],
    ]
