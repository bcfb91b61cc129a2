"""Learning routines from a stand-in model's runs, and replaying them with no model."""

from pathlib import Path

import pytest
import yaml

from tests.routines.clerk import clerk
from tests.routines.office import PASSWORD, Drift


def steps_of(text):
    """A routine's actions, with those of its loop."""
    items = yaml.safe_load(text)["steps"]
    nested = (i["each_row"] + i.get("between", []) if "each_row" in i else [i] for i in items)
    return [step for steps in nested for step in steps if step.keys() != {"page"}]


def audit_logs(batch):
    folder = Path(next(iter(batch.runs.values()))["dir"]).parent
    return "".join(path.read_text() for path in folder.rglob("audit.jsonl"))


@pytest.mark.parametrize("interface", ["desktop", "hybrid", "browser"])
def test_the_first_rows_teach_a_routine_that_does_the_rest(sheets, run, interface):
    """The model looks into Reports first. But for `browser`, it points, types and tabs."""
    codes = sheets.add_customers(None, None, None, Drift.LOOK_ALIKE)
    references = sheets.add_orders(*[None] * 6)
    with clerk(wanders=True) as api:
        batch = run("--learn", api=api, interface=interface)
    assert batch.drivers([codes[0], references[0]]) == ["model"] * 2
    assert batch.drivers([codes[-1], *references[-2:]]) == ["routine"] * 3, batch.printed

    customers, orders = sheets.routine("customers"), sheets.routine("orders")
    for text in customers, orders:
        assert [word for word in (*sheets.row_values(), "ref_", "Reports") if word in text] == []
        assert not any({"ask", "at"} & step.keys() for step in steps_of(text)), text
    (opening,) = (s for s in steps_of(customers) if s.get("element", {}).get("name") == "Open")
    assert "${code}" in str(opening["element"]["within"])
    (loop,) = (item for item in yaml.safe_load(orders)["steps"] if "each_row" in item)
    assert [s["value"] for s in loop["each_row"] if "value" in s] == ["${product}", "${qty}"]
    assert "${due:MM/DD/YYYY}" in orders

    logs = audit_logs(batch)
    typed = [row[key] for row in sheets.customers.values() for key in ("office", "mobile")]
    assert "fill" in logs
    assert [text for text in typed if text in logs] == []


def test_a_dialog_that_one_teaching_run_met_is_an_optional_step(deskfleet, sheets, model, run):
    sheets.add_customers(Drift.DIALOG, None, None)
    manifest = sheets.manifest(searches=False)
    deskfleet.json("learn", manifest, "--backend", deskfleet.backend, env=model.env)
    optional = [step for step in steps_of(sheets.routine("customers")) if step.get("optional")]
    assert [step["element"]["name"] for step in optional] == ["Got it"]

    codes, requests = sheets.add_customers(None, Drift.DIALOG), len(model.requests)
    assert run(searches=False).drivers(codes) == ["routine"] * 2
    assert len(model.requests) == requests


def test_a_login_is_learnt_and_then_needs_no_model(deskfleet, sheets, model, run):
    sheets.office.needs_login = True
    sheets.add_customers(None, None, None)
    manifest, env = sheets.manifest(searches=False), model.env | sheets.env
    deskfleet.json("learn", manifest, "--backend", deskfleet.backend, env=env)
    text = sheets.routine("login")
    assert "${secrets.password}" in text
    assert PASSWORD not in text

    codes = sheets.add_customers(None)
    requests, sign_ins = len(model.requests), sheets.office.sign_ins
    assert run(searches=False).drivers(codes) == ["routine"]
    assert (len(model.requests), sheets.office.sign_ins) == (requests, sign_ins + 1)
    stored = (path for path in deskfleet.home.rglob("*") if path.is_file())
    assert [path for path in stored if PASSWORD.encode() in path.read_bytes()] == []
