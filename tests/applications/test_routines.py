"""A routine on Tryton, learnt from orders with different numbers of lines."""

import yaml

from tests.applications.results import VERIFIED, statuses
from tests.applications.servers import Tryton
from tests.applications.test_tryton import lines

ORDERS = """\
reference;customer;product;quantity;price
PO-51;Müller & Söhne;Rope;3;8,50
PO-51;Müller & Söhne;Anchor;1;99,00
PO-52;Müller & Söhne;Shackle;6;4,25
PO-53;Müller & Söhne;Anchor;2;1.250,00
PO-53;Müller & Söhne;Shackle;5;3,75
PO-53;Müller & Söhne;Rope;7;10,00
"""


def field(name, value):
    return {"action": "fill", "element": {"role": "textbox", "name": name}, "value": value}


def button(name):
    return {"action": "click", "element": {"role": "button", "name": name}}


def with_lines(manifest):
    """The task of `create.yaml`, for any number of lines."""
    (task,) = manifest["tasks"]
    task["for_each"] = {"file": "orders.csv", "group_by": "reference"}
    task["for_each"]["columns"] = {"price": {"number": "1.234,5"}}
    task["prompt"] = "Sign in as admin. Save the sale ${reference} to ${customer}. ${rows}"
    task["routine"] = "orders.routine.yaml"
    line = {"product.": {"name": "${product}"}, "quantity": "${quantity}", "unit_price": "${price}"}
    task["writes"][0]["receipt"]["http"]["json"]["result"][0]["lines."] = [{"each_row": line}]
    *start, new_line = task["model"]["turns"][:8]
    fills = [field("Product", "${product}"), field("Quantity", "${quantity}")]
    loop = [new_line, *fills, field("Unit Price", "${price}"), button("Add")]
    task["model"]["turns"] = [*start, {"each_row": loop}, button("Save")]
    return manifest


def test_an_order_of_three_lines_is_replayed_from_orders_of_two_and_one(deskfleet):
    with Tryton() as erp:
        manifest = erp.folder / "create.yaml"
        document = with_lines(yaml.safe_load(manifest.read_text()))
        manifest.write_text(yaml.safe_dump(document, sort_keys=False))
        (erp.folder / "orders.csv").write_text(ORDERS)

        runs = deskfleet.run(manifest, "--learn")

        routine = (erp.folder / "orders.routine.yaml").read_text()
        assert statuses(runs) == dict.fromkeys(("PO-51", "PO-52", "PO-53"), VERIFIED)
        assert [run["driver"] for run in runs.values()] == ["script", "script", "routine"]
        assert lines(erp)[3:] == [
            ("PO-53", "Müller & Söhne", "Anchor", 2, 1250),
            ("PO-53", "Müller & Söhne", "Shackle", 5, 3.75),
            ("PO-53", "Müller & Söhne", "Rope", 7, 10),
        ]
    required = yaml.safe_load(routine)["require"]["create-order"]
    assert {"${reference}", "${quantity}"} <= set(required.values())
    assert not any(cell in routine for cell in ("PO-5", "Müller", "Rope", "Shackle", "ref_"))
