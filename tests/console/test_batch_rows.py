"""A real batch's rows through the API: rejected, corrected, settled and redone."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import openpyxl

from tests.support.cli import wait_until
from tests.support.console import ConsoleProcess
from tests.support.site import Response
from tests.support.tasks import TERMINAL, script

SHOP = "http://shop.example"
FORM = "<form method=post action=/orders><input type=hidden name=order value={order}>\
<input type=hidden name=item value={item}><button>Save</button></form>"


def test_rows_are_corrected_settled_and_redone_in_their_own_batch(deskfleet, site):
    orders, unreadable = [], set()

    def take(request):
        if request.form["item"] == "gone":
            return Response("<p class=errors>Unknown item, sorry</p>", 422)
        orders.append(request.form)
        if request.form["item"] == "lost":
            unreadable.add(request.form["order"])
        return "Saved."

    def receipt(request):
        if request.query["order"] in unreadable:
            return Response("Who are you?", 403)
        found = (each for each in orders if each["order"] == request.query["order"])
        return next(found, Response("Nothing.", 404))

    site.routes |= {"/new": lambda r: FORM.format(**r.query), "/orders": take, "/receipt": receipt}
    (deskfleet.home.parent / "rows.csv").write_text("order,item\nA,gone\nB,lost\n")
    write = {
        "name": "order",
        "match": {"url": f"{SHOP}/orders"},
        "key": {"order": "${order}"},
        "rejected": {"status": [422]},
        "receipt": {
            "http": {"url": SHOP + "/receipt?order=${order}", "json": {"order": "${order}"}}
        },
    }
    manifest = deskfleet.manifest(
        [{"id": "o-${order}", "for_each": "rows.csv", "writes": [write]}],
        prompt="Save it.",
        start_url=SHOP + "/new?order=${order}&item=${item}",
        egress={"allow": ["shop.example"], "resolve": {"shop.example": site.address}},
        model=script({"action": "click", "element": {"name": "Save"}}, {"say": "Done."}),
        policy={"preset": "unattended"},
    )
    with ConsoleProcess(deskfleet) as console:
        viewer, operator = console.client("view"), console.client("operate")
        wanted = {"manifest": str(manifest), "backend": deskfleet.backend, "parallel": 2}
        batch = "/batches/" + operator.post("/batches", json=wanted).json()["batch"]

        def rows():
            wait_until(lambda: viewer.get(batch).json()["ended"], 600)
            return operator.get(f"{batch}/rows").json()["rows"]

        rejected, unknown = rows()
        assert (rejected["cause"], rejected["message"]) == ("rejected", "Unknown item, sorry")
        assert viewer.get(f"{batch}/rows").json()["rows"][0]["cells"] == {}
        assert viewer.get(f"{batch}/rows", params={"search": "gone"}).json()["total"] == 0
        assert operator.get(f"/runs/{rejected['run']}").json()["rows"][0]["cells"]["item"] == "gone"

        edit = {"rows": [{"task": "o-B", "line": 3, "cells": {"order": "C"}}]}
        refused = operator.post(f"{batch}/corrections", json=edit)
        assert (refused.status_code, refused.json()["error"]["problems"][0]["line"]) == (400, 3)

        book = openpyxl.load_workbook(io.BytesIO(operator.get(f"{batch}/report.xlsx").content))
        book.active["B2"] = "nut"
        book.save(content := io.BytesIO())
        upload = {"content": content.getvalue(), "params": {"redo": False}}
        assert operator.post(f"{batch}/corrections/file", **upload).json()["corrected"] == 1

        [write] = viewer.get(f"{batch}/writes").json()["writes"]
        assert write["id"] == unknown["unknown_writes"][0]["id"]
        for attempt, settled in ((2, 0), (1, 1)):
            writes = [{"id": write["id"], "attempt": attempt}, {"id": "w-other", "attempt": 1}]
            decision = {"writes": writes, "committed": True, "reason": "seen"}
            answer = operator.post(f"{batch}/writes/settle", json=decision).json()
            assert (len(answer["settled"]), len(answer["refused"])) == (settled, 2 - settled)
        unreadable.clear()

        seen = {"ended": viewer.get(batch).json()["ended"]}
        with ThreadPoolExecutor() as pool:
            clicks = pool.map(lambda _: operator.post(f"{batch}/redo", json=seen), range(2))
        assert sorted(click.status_code for click in clicks) == [202, 409]
        after = rows()
        assert [row["status"] for row in after] == ["verified", "verified"]
        history = [(each["cause"], each["corrected_by"]) for each in after[0]["earlier"]]
        assert history == [("rejected", None), (None, "operator")]
        assert orders == [{"order": "B", "item": "lost"}, {"order": "A", "item": "nut"}]
        assert operator.post(f"{batch}/redo", json={}).status_code == 409
        archive = zipfile.ZipFile(io.BytesIO(operator.get(f"{batch}/report.zip").content))
        assert b"Corrected by operator; item: gone" in archive.read("report.html")
        assert b'href="results' not in operator.get(f"{batch}/report.html").content


def test_a_done_row_of_a_results_workbook_is_not_run_again_though_nothing_checks_it(deskfleet):
    rows = deskfleet.home.parent / "rows"
    rows.write_text("n\n1\n")
    task = {"id": "t${n}", "for_each": "rows", "model": script({"say": "Done."})}
    manifest = deskfleet.manifest([task], prompt="Do ${n}.", launch=TERMINAL)
    batch = deskfleet.run(manifest)["t1"]["batch"]
    book = openpyxl.load_workbook(deskfleet.json("report", batch)["xlsx"])
    book.active.append(["2", *(cell.value for cell in book.active[2][1:])])  # a copy, for new work
    book.save(rows)
    runs = deskfleet.run(manifest)
    assert (runs["t1"]["cause"], runs["t2"]["cause"]) == ("already_done", None)


def test_only_an_operator_repeats_what_may_be_done_or_is_of_a_removed_job(deskfleet, site):
    site.routes["/"] = "<button>Go</button>"
    manifest = deskfleet.manifest(
        [{"id": "t${n}", "for_each": "rows.csv"}],
        prompt="Do ${n}.",
        start_url=SHOP,
        egress={"allow": ["shop.example"], "resolve": {"shop.example": site.address}},
        model=script(*({"action": "click", "element": {"name": name}} for name in ("Go", "Gone"))),
        policy={"preset": "unattended"},
    )
    with ConsoleProcess(deskfleet) as console:
        clerk, operator = console.client("run"), console.client("operate")
        job = {"manifest": str(manifest), "backend": deskfleet.backend}
        assert "error" not in operator.put("/jobs/type", json=job).json()
        posted = clerk.post("/jobs/type/batches", json=[{"n": 1}], headers={"Idempotency-Key": "1"})
        batch = "/batches/" + posted.json()["batch"]

        def redo(client, **body):
            wait_until(lambda: clerk.get(batch).json()["ended"], 600)
            return client.post(f"{batch}/redo", json=body).status_code

        def cause():
            wait_until(lambda: clerk.get(batch).json()["ended"], 600)
            return clerk.get(f"{batch}/rows").json()["rows"][0]["cause"]

        first = cause()
        assert (redo(clerk), cause()) == (202, "maybe_done")
        assert (redo(clerk, tasks=["t1"], again=True), redo(operator, again=True)) == (403, 400)
        operator.delete("/jobs/type").raise_for_status()
        assert redo(clerk) in (404, 409)
        assert (redo(operator, tasks=["t1"], again=True), cause()) == (202, first)
