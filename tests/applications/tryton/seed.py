"""Gives a new Tryton database a company, its accounts, customers, products and one order.

It runs in the applications' environment, with the database in TRYTOND_DATABASE__PATH.
"""

from decimal import Decimal

from proteus import Model, config
from trytond.modules.account.tests.tools import create_chart, get_accounts
from trytond.modules.company.tests.tools import create_company

config.set_trytond("sqlite:///erp")
create_company()
create_chart()

Party = Model.get("party.party")
customer = Party(name="Müller & Söhne")
customer.save()
# Pays after delivery, and gets delivery after paying. Only the server objects to such an order.
Party(
    name="Quay Chandlers", sale_invoice_method="fulfillment", sale_shipment_method="invoice"
).save()

category = Model.get("product.category")(name="Goods", accounting=True)
category.account_revenue = get_accounts()["revenue"]
category.save()
[unit] = Model.get("product.uom").find([("name", "=", "Unit")])
for name, price in {"Anchor": 120, "Rope": 10, "Shackle": 4}.items():
    product = Model.get("product.template")(name=name, type="goods", salable=True)
    product.default_uom, product.list_price = unit, Decimal(price)
    product.account_category = category
    product.save()

Model.get("sale.sale")(party=customer, reference="PO-7", description="Call first").save()

# Otherwise the first login opens the configuration wizard.
for item in Model.get("ir.module.config_wizard.item").find():
    item.state = "done"
    item.save()
