"""Seeded rows for the back office, their manifest, and what the site's data says of a batch."""

import csv
import json
from dataclasses import dataclass
from datetime import date, timedelta
from random import Random

import yaml

from tests.routines.office import HOST, ORDER_DRIFTS, PASSWORD, TERMS, URL, USER, Customer, Drift
from tests.standins.anthropic_conversations import claude

_NAMES = "Alder", "Birch", "Cedar", "Hazel", "Larch", "Maple", "Rowan", "Willow"
_PRODUCTS = "Anchor", "Bracket", "Clamp", "Dowel", "Hinge", "Rivet", "Washer"
_CALM_ROWS = 4
"""At the start of each sheet of a mix, so that there is a routine before anything drifts."""


@dataclass
class Findings:
    """The keys of the rows that went wrong, in each way."""

    wrong: list
    """Records that hold what no row asked for."""
    opened: list
    """Records that no row names, and that were opened. The write's key would stop their saving."""
    doubled: list
    falsely_verified: list
    not_done: list
    """Rows that could be done, and did not end `verified`."""

    @property
    def count(self):
        return len({key for keys in vars(self).values() for key in keys})


NOTHING_WRONG = Findings([], [], [], [], [])


class Sheets:
    """The rows of one back office's batches. Only routines have a `require`."""

    def __init__(self, office, folder, seed=0):
        self.office, self.folder = office, folder
        self.customers, self.orders = {}, {}
        self._random = Random(seed)
        self.env = {"OFFICE_PASSWORD": PASSWORD}

    def add_customers(self, *drifts):
        """A row for each drift, or for None. Returns their codes."""
        codes = []
        for drift in drifts:
            code = f"C-{1001 + len(self.customers)}"
            office, mobile = (
                f"{area} {self._random.randrange(10**5, 10**6)}" for area in (207, 770)
            )
            self.customers[code] = {"code": code, "office": office, "mobile": mobile}
            self.office.drifts[code] = drift
            name = f"{_NAMES[len(self.customers) % len(_NAMES)]} {self._random.choice(_NAMES)} Ltd"
            self.office.add_customer(code, name, branches=len(self.customers) % 3 // 2)
            codes.append(code)
        return codes

    def add_orders(self, *drifts):
        """An order of one to three lines for each drift, or for None. Returns their references."""
        references, random = [], self._random
        for drift in drifts:
            count = len(self.orders)
            reference = f"PO-{5001 + count}"
            products = random.sample(_PRODUCTS, (2, 3, 1)[count % 3])
            self.orders[reference] = {
                "reference": reference,
                "terms": TERMS[count % len(TERMS)],
                "due": (date(2031, 1, 13) + timedelta(random.randrange(300))).isoformat(),
                "urgent": count % 5 in (0, 2, 4),
                "lines": [{"product": p, "qty": str(random.randrange(11, 99))} for p in products],
            }
            self.office.drifts[reference] = drift
            references.append(reference)
        return references

    def add_mix(self, customers, orders):
        """A fifth of the rows drift, or as many as it takes to have every drift."""
        for add, count, kinds in (
            (self.add_customers, customers, list(Drift)),
            (self.add_orders, orders, ORDER_DRIFTS),
        ):
            drifts = [kinds[n % len(kinds)] for n in range(max(count // 5, len(kinds)))]
            drifts += [None] * (count - _CALM_ROWS - len(drifts))
            self._random.shuffle(drifts)
            add(*[None] * _CALM_ROWS, *drifts)

    def manifest(self, *, routines=True, searches=True, **defaults):
        """Writes the sheets and their manifest. Without `searches`, a row starts at its results."""
        tasks = [self._customers_task(searches)] if self.customers else []
        tasks += [self._orders_task()] if self.orders else []
        basics = {
            "interface": "browser",
            "screen": "800x600",
            "model": claude(),
            "policy": {"preset": "unattended"},
            "egress": {"allow": [HOST], "resolve": {HOST: self.office.address}},
        }
        document = {"version": 1, "defaults": basics | defaults, "tasks": tasks}
        if self.office.needs_login:
            document["logins"] = {"office": _LOGIN}
        for task in tasks:
            task |= {"login": "office"} if self.office.needs_login else {}
            if not routines:
                del task["routine"]
        path = self.folder / "office.yaml"
        path.write_text(yaml.safe_dump(json.loads(json.dumps(document)), sort_keys=False))
        return path

    def routine(self, name):
        return (self.folder / f"{name}.routine.yaml").read_text()

    def row_values(self):
        """Every cell that a routine must not hold."""
        cells = [cell for row in self.customers.values() for cell in row.values()]
        cells += [customer.name for customer in self.office.customers]
        for order in self.orders.values():
            due = date.fromisoformat(order["due"])
            cells += [order["reference"], order["terms"], f"{due:%d.%m.%Y}", f"{due:%m/%d/%Y}"]
            cells += [line["product"] for line in order["lines"]]
        return cells

    def findings(self, runs):
        """Compares the site's data with the rows, and with these runs by task id."""
        office = self.office
        right, wrong = set(), []
        for customer in office.customers:
            row = self.customers.get(customer.code)
            if row and customer == Customer(name=customer.name, **row):
                right.add(customer.code)
            elif office.saves[customer.code]:
                wrong.append(customer.code)
        references = [order["reference"] for order in office.orders]
        for order in office.orders:
            if order == self.orders.get(order["reference"]):
                right.add(order["reference"])
            else:
                wrong.append(order["reference"])
        doubled = [code for code, count in office.saves.items() if count > 1]
        doubled += sorted({each for each in references if references.count(each) > 1})
        verified = {key for key, run in runs.items() if run["status"] == "verified"}
        doable = {
            key for key in (*self.customers, *self.orders) if office.drifts[key] != Drift.MISSING
        }
        opened = sorted(office.opened - self.customers.keys())
        return Findings(wrong, opened, doubled, sorted(verified - right), sorted(doable - verified))

    def _write_sheet(self, name, rows):
        with (self.folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return name

    def _customers_task(self, searches):
        start = f"{URL}/customers" + "?q=${code}" * (not searches)
        expected = {key: f"${{{key}}}" for key in ("code", "office", "mobile")}
        write = {
            "name": "save-customer",
            "kind": "update",
            "match": {"url": f"{URL}/customers/save"},
            "key": {"code": "${code}"},
            "rejected": {"selector": ".error"},
            "receipt": {"http": {"url": f"{URL}/api/customers/${{code}}", "json": expected}},
        }
        return {
            "id": "${code}",
            "for_each": self._write_sheet("customers.csv", list(self.customers.values())),
            "start_url": start,
            "prompt": "Give customer ${code} the office number ${office} and the mobile number "
            f"${{mobile}}. Start at {start}",
            "routine": "customers.routine.yaml",
            "writes": [write],
        }

    def _orders_task(self):
        """The sheet's dates are day first, and the site's month first."""
        rows = [
            {
                "reference": order["reference"],
                "terms": order["terms"],
                "due": f"{date.fromisoformat(order['due']):%d.%m.%Y}",
                "urgent": "yes" if order["urgent"] else "no",
                **line,
            }
            for order in self.orders.values()
            for line in order["lines"]
        ]
        start = f"{URL}/orders/new?for=${{reference}}"
        lines = [{"each_row": {"product": "${product}", "qty": "${qty}"}}]
        expected = {
            "reference": "${reference}",
            "terms": "${terms}",
            "due": "${due}",
            "lines": lines,
        }
        write = {
            "name": "create-order",
            "match": {"url": f"{URL}/orders"},
            "key": {"reference": "${reference}"},
            "rejected": {"selector": ".error"},
            "receipt": {"http": {"url": f"{URL}/api/orders/${{reference}}", "json": expected}},
        }
        return {
            "id": "${reference}",
            "for_each": {
                "file": self._write_sheet("orders.csv", rows),
                "group_by": "reference",
                "columns": {"due": {"date": "DD.MM.YYYY"}},
            },
            "start_url": start,
            "prompt": "Enter order ${reference} on the terms ${terms}, due ${due:DD.MM.YYYY}. "
            f"Urgent: ${{urgent}}. Start at {start} with these lines. ${{rows}}",
            "routine": "orders.routine.yaml",
            "writes": [write],
        }


_LOGIN = {
    "start_url": f"{URL}/login",
    "prompt": f"Sign in as {USER} with ${{secrets.password}} at {URL}/login",
    "secrets": {"password": {"env": "OFFICE_PASSWORD", "url": f"{URL}/login", "field": "password"}},
    "signed_in": {"http": {"url": f"{URL}/me", "json": {"user": USER}}},
    "routine": "login.routine.yaml",
}
