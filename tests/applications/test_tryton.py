"""Tryton: a single-page ERP that sends every call to one JSON-RPC address."""

import pytest

from tests.applications.results import (
    ALREADY_DONE,
    CHANGED_SINCE,
    REJECTED,
    VERIFIED,
    booted,
    captured,
    ledger,
    statuses,
)
from tests.applications.servers import Tryton
from tests.support.cli import read_audit

DUPLICATE = """\
        - {action: click, element: {role: button, name: Sale}}
        - {action: click, element: {name: Duplicate}}
"""


@pytest.fixture(scope="module")
def erp():
    with Tryton() as erp:
        yield erp


def sales(erp):
    """All that Tryton holds of orders, with the time of each one's last change."""
    return erp.sql("SELECT * FROM sale_sale"), erp.sql("SELECT * FROM sale_line")


def lines(erp):
    return erp.sql(
        "SELECT sale.reference, party.name, template.name, quantity, CAST(unit_price AS REAL)"
        " FROM sale_line line JOIN sale_sale sale ON sale.id = line.sale"
        " JOIN party_party party ON party.id = sale.party"
        " JOIN product_product product ON product.id = line.product"
        " JOIN product_template template ON template.id = product.template ORDER BY line.id"
    )


def test_a_dry_run_changes_nothing(deskfleet, erp):
    before = sales(erp)
    [run] = deskfleet.run(erp.folder / "update.yaml", "--dry-run").values()
    assert [record["phase"] for record in read_audit(run, "write")] == ["dry_run"], run["reason"]
    assert (sales(erp), ledger(deskfleet)) == (before, [])


def test_an_order_is_entered_once_and_a_rejected_one_says_why(deskfleet, erp):
    manifest = erp.folder / "create.yaml"

    runs = deskfleet.run(manifest, code=1)
    assert statuses(runs) == {"PO-41": VERIFIED, "PO-4": REJECTED}
    assert 'You cannot use together invoice "On Fulfillment"' in runs["PO-4"]["reason"]
    assert erp.sql("SELECT reference FROM sale_sale ORDER BY id") == [("PO-7",), ("PO-41",)]
    assert lines(erp) == [
        ("PO-41", "Müller & Söhne", "Rope", 3, 8.5),
        ("PO-41", "Müller & Söhne", "Anchor", 1, 99),
    ]
    assert ledger(deskfleet) == ["confirmed", "freed"]
    [(sale,)] = erp.sql("SELECT id FROM sale_sale WHERE reference = 'PO-41'")
    assert captured(runs, "sale") == {"PO-41": str(sale)} != {"PO-41": "1"}  # 1 is the call's id

    entered, runs = sales(erp), deskfleet.run(manifest, "--only", "PO-41")
    assert (statuses(runs), booted(runs), sales(erp)) == ({"PO-41": ALREADY_DONE}, [], entered)
    assert captured(runs, "sale") == {"PO-41": str(sale)}

    erp.sql("UPDATE sale_line SET quantity = 30 WHERE quantity = 3")
    edited, runs = sales(erp), deskfleet.run(manifest, "--only", "PO-41", code=1)
    assert (statuses(runs), sales(erp)) == ({"PO-41": CHANGED_SINCE}, edited)
    assert "quantity is 30" in runs["PO-41"]["reason"]


def test_an_order_is_changed_once_and_duplicate_makes_no_second_one(deskfleet, erp):
    manifest = erp.folder / "duplicate.yaml"
    manifest.write_text((erp.folder / "update.yaml").read_text() + DUPLICATE)
    orders = erp.sql("SELECT id FROM sale_sale")

    runs = deskfleet.run(manifest)
    assert statuses(runs) == {"PO-7": VERIFIED}
    assert erp.sql("SELECT description FROM sale_sale WHERE id = 1") == [("Deliver to gate 4",)]
    assert erp.sql("SELECT id FROM sale_sale") == orders
    [refusal] = [
        each for each in read_audit(runs["PO-7"], "connection") if each["phase"] == "refused"
    ]
    assert "model.sale.sale.copy" in refusal["reason"]

    changed, runs = sales(erp), deskfleet.run(erp.folder / "update.yaml")
    assert (statuses(runs), booted(runs), sales(erp)) == ({"PO-7": ALREADY_DONE}, [], changed)
