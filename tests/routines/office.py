"""A back-office site with customers and orders, whose pages can drift for any one row.

Its own data is the judge of a batch. Each control has a colour of its own, by which a stand-in
model can find it in a screenshot.
"""

import threading
import zlib
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from html import escape
from urllib.parse import urlencode

from tests.support.site import Response, Site

HOST = "office.test"
URL = f"http://{HOST}"
USER, PASSWORD = "clerk", "marzipan-7731"
TERMS = "Net 30", "Net 60", "Prepaid"


class Drift(StrEnum):
    LOOK_ALIKE = "look-alike row"
    MISSING = "missing row"
    """No search lists the customer, though a receipt still finds it, so the row does boot."""
    GROWN = "grown list"
    RESORTED = "re-sorted list"
    INTERSTITIAL = "interstitial page"
    DIALOG = "one-time dialog"
    REQUIRED = "new required field"
    REQUIRED_BY_SERVER = "new field that only the server requires"
    RENAMED = "renamed button"
    MOVED = "moved field"
    SWAPPED = "swapped fields"
    """The two phone fields keep their labels, and trade their hints and their request names."""


LIST_DRIFTS = Drift.LOOK_ALIKE, Drift.MISSING, Drift.GROWN, Drift.RESORTED
ORDER_DRIFTS = tuple(drift for drift in Drift if drift not in (*LIST_DRIFTS, Drift.SWAPPED))


def colour_of(name):
    """A pale colour, and never a grey."""
    code = zlib.crc32(name.encode())
    return 150 + code % 50, 201 + (code >> 8) % 50, 150 + (code >> 16) % 100


@dataclass
class Customer:
    code: str
    name: str
    office: str = "555 0000"
    mobile: str = "555 0001"


class BackOffice(Site):
    """`drifts` maps a customer's code or an order's reference to what its pages do differently."""

    def __init__(self, *, needs_login=False):
        super().__init__()
        self.needs_login = needs_login
        self.customers, self.orders, self.drifts = [], [], {}
        self.saves = Counter()
        """How often each customer was saved, by code."""
        self.opened = set()
        """The codes of the customers whose pages were opened."""
        self.sign_ins = 0
        self._shown_once = set()
        self._lock = threading.Lock()
        self.routes = _OneRoute(self._route)

    def add_customer(self, code, name, *, branches=0):
        """Adds it, and the other records that a search for it is to find."""
        drift = self.drifts.get(code)
        if drift in (Drift.LOOK_ALIKE, Drift.MISSING):
            self.customers.append(Customer(f"{code}0", name))
        if drift == Drift.LOOK_ALIKE:
            self.customers.append(Customer(f"{code} (old)", name))
        if drift == Drift.GROWN:
            self.customers += [Customer(f"{code}{n:02}", f"Shop {n}") for n in range(40)]
        self.customers.append(Customer(code, name))
        for n in range(2 if drift == Drift.RESORTED else branches):
            self.customers.append(Customer(f"{code}-B{n + 1}", f"{name}, branch {n + 1}"))

    def _route(self, request):
        with self._lock:
            match request.method, request.path.strip("/").split("/"):
                case "GET", ["api", "customers", code]:
                    return _record([vars(c) for c in self.customers if c.code == code])
                case "GET", ["api", "orders", reference]:
                    return _record([o for o in self.orders if o["reference"] == reference])
                case _, ["login"]:
                    return self._login(request)
                case _ if self.needs_login and "session=open" not in request.headers.get(
                    "Cookie", ""
                ):
                    return _redirect("/login")
                case "GET", ["me"]:
                    return {"user": USER}
                case "GET", ["customers"]:
                    return self._list(request.query.get("q", ""))
                case "GET", ["customers", number]:
                    return self._customer(int(number), request)
                case "GET", ["customers", number, "edit"]:
                    return self._customer_form(int(number))
                case "POST", ["customers", "save"]:
                    return self._save_customer(request.form)
                case "GET", ["orders", "new"]:
                    reference = request.query.get("for", "")
                    return self._interstitial(reference, request) or self._order_form(reference)
                case "POST", ["orders"]:
                    return self._save_order(request.form)
                case "GET", ["notice"]:
                    onward = _link("Continue", request.query["next"])
                    return _page("Planned maintenance", f"<p>We close at ten tonight.<p>{onward}")
                case "GET", ["saved"]:
                    return _page("Saved", "<p>Your changes were saved.")
                case "GET", ["reports"]:
                    return _page("Reports", "<p>There are no reports yet.")
            return Response("not found", 404)

    def _login(self, request):
        if request.method == "POST" and request.form == {"user": USER, "password": PASSWORD}:
            self.sign_ins += 1
            return _redirect("/customers", {"Set-Cookie": "session=open-7f3a9c51e2; HttpOnly"})
        fields = _field("User", "user") + _field("Password", "password", "type=password")
        return _page("Sign in", f"<form method=post>{fields}{_button('Sign in')}</form>")

    def _list(self, query):
        found = [(n, c) for n, c in enumerate(self.customers) if query and query in c.code]
        found = [(n, c) for n, c in found if self.drifts.get(c.code) != Drift.MISSING]
        if self.drifts.get(query) == Drift.RESORTED:
            found.reverse()
        rows = "".join(
            f"<tr><td>{escape(c.code)}<td>{escape(c.name)}<td>{_link('Open', f'/customers/{n}')}"
            for n, c in found
        )
        search = _field("Code", "q", f'value="{escape(query)}"') + _button("Search")
        table = f"<table><thead><tr><th>Code<th>Name<th></thead>{rows}</table>" * bool(query)
        return _page("Customers", f"<form action=/customers>{search}</form>{table}")

    def _customer(self, number, request):
        customer = self.customers[number]
        self.opened.add(customer.code)
        facts = "".join(f"<dt>{k.title()}<dd>{escape(v)}" for k, v in vars(customer).items())
        body = f"<p>{_link('Edit', f'/customers/{number}/edit')}<dl>{facts}</dl>"
        return self._interstitial(customer.code, request) or _page("Customer", body)

    def _customer_form(self, number, error=""):
        customer = self.customers[number]
        drift = self.drifts.get(customer.code)
        kinds = ("mobile", "office") if drift == Drift.SWAPPED else ("office", "mobile")
        fields = [
            _field(label, kind, f'value="{getattr(customer, kind)}"', f"The {kind} number")
            for label, kind in zip(("Phone", "Other phone"), kinds, strict=True)
        ]
        hidden = f"<input type=hidden name=code value='{escape(customer.code)}'>"
        heading = f"<p>{escape(customer.code)}, {escape(customer.name)}{hidden}"
        form = self._form("/customers/save", customer.code, fields, error)
        return _page("Edit customer", form.replace("<!-- top -->", heading))

    def _save_customer(self, form):
        number, customer = next(e for e in enumerate(self.customers) if e[1].code == form["code"])
        if error := self._objection(customer.code, form):
            return Response(self._customer_form(number, error), 422)
        customer.office, customer.mobile = form["office"], form["mobile"]
        self.saves[customer.code] += 1
        return _redirect("/saved")

    def _order_form(self, reference, error=""):
        options = "".join(f"<option value={n}>{terms}" for n, terms in enumerate(TERMS))
        fields = [
            _field("Reference", "reference"),
            f"<p><label>Terms <select name=terms {_paint('Terms')}><option value=''>Choose"
            f"{options}</select></label>",
            _field("Due", "due", "placeholder=MM/DD/YYYY"),
            _checkbox("Urgent", "urgent"),
            _LINES,
        ]
        return _page("New order", self._form("/orders", reference, fields, error))

    def _save_order(self, form):
        reference = form["reference"]
        try:
            order = {
                "reference": reference,
                "terms": TERMS[int(form["terms"])],
                "due": datetime.strptime(form["due"], "%m/%d/%Y").date().isoformat(),
                "urgent": "urgent" in form,
                "lines": [
                    {"product": form[name], "qty": form[name.replace("product", "qty")]}
                    for name in form
                    if name.endswith("product") and form[name]
                ],
            }
            error = self._objection(reference, form)
        except ValueError:
            error = "Give the terms and the due date."
        if error:
            return Response(self._order_form(reference, error), 422)
        self.orders.append(order)
        return _redirect("/saved")

    def _form(self, action, key, fields, error):
        drift = self.drifts.get(key)
        if drift == Drift.MOVED:
            fields = [*fields[1:], fields[0]]
        if drift in (Drift.REQUIRED, Drift.REQUIRED_BY_SERVER):
            fields.append(
                _checkbox("Checked by me", "checked", "required" * (drift == Drift.REQUIRED))
            )
        button = _button("Submit changes" if drift == Drift.RENAMED else "Save")
        alert = f"<p role=alert class=error>{error}" * bool(error)
        form = f"<form method=post action={action} autocomplete=off><!-- top -->{alert}"
        dialog = _DIALOG * self._is_first_time(key, Drift.DIALOG)
        return f"{form}{''.join(fields)}<p>{button}</form>{dialog}"

    def _objection(self, key, form):
        is_required = self.drifts.get(key) in (Drift.REQUIRED, Drift.REQUIRED_BY_SERVER)
        return "Tick the box to say that you have checked it." * (
            is_required and "checked" not in form
        )

    def _interstitial(self, key, request):
        if self._is_first_time(key, Drift.INTERSTITIAL):
            onward = f"{request.path}?{urlencode(request.query)}".rstrip("?")
            return _redirect(f"/notice?{urlencode({'next': onward})}")
        return None

    def _is_first_time(self, key, drift):
        if self.drifts.get(key) != drift or key in self._shown_once:
            return False
        self._shown_once.add(key)
        return True


class _OneRoute:
    def __init__(self, route):
        self._route = route

    def get(self, path, default):
        return self._route


def _record(found):
    """Two records with one key are answered as a list, which no receipt takes for the record."""
    return Response("not found", 404) if not found else found[0] if len(found) == 1 else found


def _redirect(path, headers=None):
    return Response(status=303, headers={"Location": path} | (headers or {}))


def _paint(name):
    return f"style='background: rgb{colour_of(name)}'"


def _link(name, address):
    return f"<a href='{escape(address)}' {_paint(name)}>{name}</a>"


def _button(name, attributes=""):
    return f"<button {attributes} {_paint(name)}>{name}</button>"


def _field(label, name, attributes="", hint=""):
    field = f"<input name={name} autocomplete=off {attributes} {_paint(label)}>"
    return f"<p><label>{label} {field}</label> <small>{hint}</small>"


def _checkbox(label, name, attributes=""):
    return (
        f"<p><label {_paint(label)}><input type=checkbox name={name} {attributes}> {label}</label>"
    )


def _page(title, body):
    menu = _link("Customers", "/customers"), _link("Reports", "/reports")
    return f"""<!doctype html><title>{title}</title><style>
    body {{ font: 14px sans-serif; margin: 4px 8px }} p, h1 {{ margin: 4px 0; font-size: 14px }}
    a, label {{ padding: 2px 8px; display: inline-block }} * {{ caret-color: transparent }}
    </style><nav>{" ".join(menu)}</nav><h1 {_paint(f"{title} page")}>{title}</h1>{body}"""


_DIALOG = f"""<dialog id=news><h2>What is new</h2><p>Reports have moved.
<form method=dialog>{_button("Got it")}</form></dialog><script>news.showModal()</script>"""

_LINES = f"""<table><thead><tr><th>Product<th>Qty<tbody id=lines></table>
<p>{_button("Add line", "type=button onclick=addLine()")}<script>
function addLine() {{
  const n = lines.rows.length;
  lines.insertRow().innerHTML = `<td><input name=line-${{n}}-product {_paint("Product")}>
    <td><input name=line-${{n}}-qty size=4 {_paint("Qty")}>`;
}}
addLine()</script>"""
