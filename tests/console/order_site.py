"""A site that takes orders of several lines, and the manifest of the job that enters them."""

from tests.support.site import Response, Site
from tests.support.tasks import script

ARTICLES = {"007", "1E5", "B-12"}
_FORM = """<!doctype html><meta charset=utf-8><title>New order</title>
<form method=post action=/orders>
<label>Reference <input name=reference></label> <label>Customer <input name=customer></label>
<label>Due <input name=due></label> <div id=lines></div>
<button type=button id=add>Add line</button> <button>Save</button></form>
<script>
add.onclick = () => {
  const n = lines.children.length + 1;
  lines.insertAdjacentHTML("beforeend", `<p><label>Article ${n} <input name=article-${n}></label>
    <label>Price ${n} <input name=price-${n}></label>`);
};
</script>"""


class OrderSite(Site):
    """It stores whatever it accepts, a repeat included, so `orders` shows any duplicate."""

    def __init__(self):
        super().__init__({"/new": _FORM, "/orders": self._save, "/api/orders": self._find})
        self.orders = []

    def _save(self, request):
        form = request.form
        lines = [
            {"article": form[f"article-{n}"], "price": form[f"price-{n}"]}
            for n in range(1, sum(name.startswith("article-") for name in form) + 1)
        ]
        if unknown := [line["article"] for line in lines if line["article"] not in ARTICLES]:
            return Response(f"<p class=error>There is no article {unknown[0]}.</p>", 422)
        head = {name: form[name] for name in ("reference", "customer", "due")}
        self.orders.append(head | {"id": f"{len(self.orders) + 41:06}", "lines": lines})
        return "Saved."

    def _find(self, request):
        return [order for order in self.orders if order["reference"] == request.query["reference"]]


def _fill(label, value):
    return {"action": "fill", "element": {"label": label}, "value": value}


def _press(name):
    return {"action": "click", "element": {"role": "button", "name": name}}


def order_task(site):
    head = {"reference": "${Order}", "customer": "${Customer}", "due": "${Due:MM/DD/YYYY}"}
    line = {"article": "${Article}", "price": "${Price:1234.50}"}
    fill_line = [_fill(f"{name.title()} ${{row.number}}", value) for name, value in line.items()]
    return {
        "id": "order-${Order}",
        "for_each": {
            "group_by": "Order",
            "columns": {"Due": {"date": "DD.MM.YYYY"}, "Price": {"number": "1.234,5"}},
        },
        "prompt": "Enter order ${Order} with these lines. ${rows}",
        "start_url": "http://shop.example/new",
        "egress": {"allow": ["shop.example"], "resolve": {"shop.example": site.address}},
        "policy": {"preset": "unattended"},
        "model": script(
            *(_fill(name.title(), value) for name, value in head.items()),
            {"each_row": [_press("Add line"), *fill_line]},
            _press("Save"),
            {"say": "Saved."},
        ),
        "writes": [
            {
                "name": "create-order",
                "match": {"method": "POST", "url": "http://shop.example/orders"},
                "key": {"reference": "${Order}"},
                "require": {"each_row": {f"{k}-${{row.number}}": v for k, v in line.items()}},
                "rejected": {"selector": ".error"},
                "receipt": {
                    "http": {
                        "url": "http://shop.example/api/orders?reference=${Order}",
                        "json": [head | {"lines": [{"each_row": [line]}]}],
                        "capture": {"number": {"json": "id"}},
                    }
                },
            }
        ],
    }
