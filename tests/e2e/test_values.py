"""A result's `values`: captured from the record or read from the page, and what becomes of them."""

import json

import openpyxl
import pytest

from deskfleet import Locator, Read, open_desktop
from deskfleet.manifest import placeholder
from deskfleet.store import Store
from tests.support.cli import read_audit
from tests.support.site import Response
from tests.support.tasks import script

URL, SECRET = "http://erp.example", "tulip-4711-garden"
FORM = (
    "<form method=post action=/save><label>Ref <input name=ref></label><button>Save</button></form>"
)
SAVED = f"""<p role=status>Saved as draft D-0918, token {SECRET}</p>
<table><tr><th>Item<th>Price<tr><td>Tea<td>0.50<tr><td>Rope<td>{SECRET}</table>"""
NUMBER = "000123456789012345678901"


class Erp:
    """Saves every post. While it is `behind`, its search does not show them."""

    def __init__(self, site):
        self.saved, self.behind = [], False
        site.routes |= {"/": FORM, "/save": self._save, "/find": self._find}
        self.keys = {
            "start_url": f"{URL}/",
            "policy": {"preset": "unattended"},
            "egress": {"allow": ["erp.example"], "resolve": {"erp.example": site.address}},
            "secrets": {"token": {"env": "ERP_TOKEN"}},
        }

    def _save(self, request):
        self.saved.append(request.form | {"id": NUMBER, "link": f"/o?t={SECRET}", "state": "open"})
        return Response("Busy.", 504) if self.behind else SAVED

    def _find(self, request):
        return [r for r in self.saved if r["ref"] == request.query["ref"] and not self.behind]

    def task(self, ref, *steps, **capture):
        found = {"url": f"{URL}/find?ref={ref}", "json": [{"ref": ref, "state": "open"}]}
        capture = {name: {"json": path} for name, path in capture.items()}
        write = {"name": "save", "match": {"url": f"{URL}/save"}, "key": {"ref": ref}}
        enter = {"action": "fill", "element": {"label": "Ref"}, "value": ref}
        save = {"action": "click", "element": {"name": "Save"}}
        return self.keys | {
            "id": ref,
            "prompt": "Enter it.",
            "writes": [write | {"receipt": {"http": found | {"capture": capture}}}],
            "model": script(enter, save, *steps),
        }


@pytest.fixture
def erp(site, image, monkeypatch):
    monkeypatch.setenv("ERP_TOKEN", SECRET)
    return Erp(site)


def read(into, element, **more):
    return {"action": "read", "element": element, "into": into, **more}


def plain(run):
    return {name: (each["value"], each["source"]) for name, each in run["values"].items()}


def test_values_are_kept_through_reruns_and_expire_with_the_row(deskfleet, erp, settings):
    steps = [
        read("draft", {"role": "status"}, pattern=r"D-\d+"),
        read("lines", {"role": "table"}),
        read("prices", {"column": "Price", "within": "Tea"}, append=True),
        read("prices", {"role": "status"}, append=True, pattern="EUR", optional=True),
    ]
    run = deskfleet.run(deskfleet.manifest([erp.task("SO-1", *steps, number="id")]))["SO-1"]
    expected = {
        "number": (NUMBER, "record"),
        "draft": ("D-0918", "guest"),
        "lines": (
            [{"Item": "Tea", "Price": "0.50"}, {"Item": "Rope", "Price": placeholder("token")}],
            "guest",
        ),
        "prices": (["0.50", None], "guest"),
    }
    assert (run["status"], plain(run)) == ("verified", expected)
    assert run["values"]["prices"]["problem"].startswith("item 2: ")
    assert [each["action"] for each in read_audit(run, "verdict")].count("read") == 4
    log = json.dumps(read_audit(run))
    assert not any(text in log for text in (NUMBER, "D-0918", "prices", "EUR"))
    shown = " ".join(deskfleet("show", run["id"]).stdout.split())
    assert f"number: {NUMBER} (from the record) draft: D-0918 (the guest's word)" in shown

    more = erp.task("SO-1", *steps, number="id", link="link", gone="nothing")
    again = deskfleet.run(deskfleet.manifest([more]))["SO-1"]
    assert (again["status"], read_audit(again, "sandbox"), len(erp.saved)) == ("verified", [], 1)
    assert all(plain(again)[name] == value for name, value in expected.items())
    assert again["values"]["link"]["value"].startswith("/o?t=")
    assert "has no `nothing`" in again["values"]["gone"]["problem"]
    assert SECRET not in json.dumps([run, again])

    with Store(settings.model_copy(update={"home": deskfleet.home})) as store:
        store.runs.set_expiry(0, anew=True)
        store.runs.erase_texts(store.runs.expired())
        assert [store.runs.find(each["id"]).values for each in (run, again)] == [{}, {}]


def test_an_unknown_write_gains_its_values_when_it_is_confirmed(deskfleet, erp, settings):
    (deskfleet.home / "config.yaml").write_text("timeouts: {late_commit: 0}")
    erp.behind = True
    tasks = [erp.task(ref, number="id", link="link") for ref in ("SO-1", "SO-2")]
    runs = deskfleet.run(deskfleet.manifest(tasks), code=1)
    assert [(run["status"], run["values"]) for run in runs.values()] == [("unknown", {})] * 2

    erp.behind = False
    first = deskfleet.json("writes")["writes"][0]["id"]
    deskfleet.json("reconcile", first, "--committed", "--reason", "I saw it")
    deskfleet.json("reconcile")
    with Store(settings.model_copy(update={"home": deskfleet.home})) as store:
        for run in runs.values():
            values = store.runs.find(run["id"]).values
            assert values["number"] == {"value": NUMBER, "source": "record", "problem": None}
            assert SECRET not in values["link"]["value"]


def test_the_workbook_runs_again_with_its_values_and_no_edit_enters_a_row_twice(deskfleet, erp):
    rows = deskfleet.home.parent / "rows"
    rows.write_text("ref\n007\n")
    manifest = deskfleet.manifest([erp.task("${ref}", number="id") | {"for_each": "rows"}])

    def run(ref, code=0):
        [run] = deskfleet.run(manifest, code=code).values()
        book = openpyxl.load_workbook(deskfleet.json("report", run["batch"])["xlsx"])
        line = {name.value: cell.value for name, cell in zip(*book.active.rows, strict=True)}
        book.active["A2"] = ref
        book.save(rows)
        return line["ref"], line["deskfleet: cause"], line.get("deskfleet: number (record)")

    assert run("008") == ("007", None, NUMBER)
    assert run("008", code=1) == ("008", "record_changed", None)
    assert run("007", code=1) == ("008", "record_changed", None)
    assert run("007") == ("007", "already_done", NUMBER)
    assert len(erp.saved) == 1


def test_a_done_row_is_not_verified_with_an_edit_that_was_never_entered(deskfleet, erp):
    rows = deskfleet.home.parent / "rows"
    rows.write_text("ref,note,unused\n007,by sea,a\n")
    task = erp.task("${ref}") | {"for_each": "rows", "prompt": "Enter it, ${note}."}
    manifest = deskfleet.manifest([task])
    run = deskfleet.run(manifest)["007"]
    for cell, text, cause in [
        ("C2", "b", "already_done"),
        ("B2", "by air", "record_changed"),
        ("C2", "c", "record_changed"),
        ("B2", "by sea", "already_done"),
    ]:
        book = openpyxl.load_workbook(deskfleet.json("report", run["batch"])["xlsx"])
        book.active[cell] = text
        book.save(rows)
        run = deskfleet.run(manifest, code=int(cause != "already_done"))["007"]
        assert run["cause"] == cause
    assert len(erp.saved) == 1


async def test_a_program_reads_values_too(deskfleet, erp, site, monkeypatch):
    monkeypatch.setenv("DESKFLEET_HOME", str(deskfleet.home))
    site.routes["/"] = SAVED
    erp.saved.append({"ref": "SO-1", "id": 7})
    found = {"url": f"{URL}/find?ref=SO-1", "json": [{"ref": "SO-1"}]}
    verify = [{"http": found | {"capture": {"number": {"json": "id"}}}}]
    status = Locator(role="status")
    async with open_desktop(backend=deskfleet.backend, verify=verify, **erp.keys) as desktop:
        outcome = await desktop.act(Read(element=status, into="draft", pattern=r"D-(\d+)"))
        assert outcome.value == "0918"
        forged = await desktop.act(Read(element=status, into="number"))
        assert "name of a captured value" in forged.text
    assert plain(vars(desktop.result)) == {"number": ("7", "record"), "draft": ("0918", "guest")}
