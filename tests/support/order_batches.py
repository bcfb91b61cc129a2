"""Batches of orders in a store, whose runs a test ends by hand."""

import io
from functools import partial
from types import SimpleNamespace

import openpyxl
import pytest

from deskfleet.agent._row_versions import RowVersions
from deskfleet.manifest import load_manifest, rebuild_tasks
from deskfleet.report import file_rows, row_results, write_xlsx
from deskfleet.scheduler.corrections import (
    CellEdit,
    edit_cells,
    plan_corrections,
)
from deskfleet.store import RowFilter
from deskfleet.writes import identity_of
from tests.support.store import start_next_run

MANIFEST = """
version: 1
tasks:
  - id: o-${order}
    for_each: {file: rows, group_by: order}
    prompt: Enter ${order}. ${rows}
    launch: [/usr/bin/xterm]
    model: {provider: script}
    outputs: ["*.pdf"]
    egress: {allow: [shop.example]}
    writes:
      - {name: open, match: {url: "http://shop.example/open"}, key: {order: "${order}"}}
"""
ROWS = "order,item,status\nA,École  Léa,new\nB,Straße,new\nA,nut,old\nC,50%,\nD,d,\nE,e,\n"
VALUES = {
    "id": {"value": "0042", "source": "record", "problem": None},
    "total": {"value": "=9", "source": "guest", "problem": None},
}


class Orders:
    def __init__(self, store, settings, rows, manifest=MANIFEST):
        self.store, self.settings = store, settings
        self.path = settings.home / "orders.yaml"
        self.path.write_text(manifest)
        self.submit(rows)

    def submit(self, rows, **options):
        self.path.with_name("rows").write_bytes(rows)
        self.batch = self.store.batches.new_id()
        self.store.batches.create(self.batch, load_manifest(self.path), "container", **options)

    def end_next(self, status, *, write=None, **columns):
        """`write` is the state in which the run leaves its write."""
        run, writes = start_next_run(self.store, self.batch), self.store.writes
        if write:
            task = self.store.batches.task_of(run)
            entry = writes.intend(identity_of(task.writes[0], task), run.id)
            columns["unsettled"] = {entry.id: 1} if status == "unknown" else None
            if write == "confirmed":
                writes.confirm(entry, "a test", "it is there")
        return self.store.runs.finish(run.id, status=status, **columns)

    def rows(self, offset=0, limit=None, **which):
        return row_results(self.store, self.settings, self.batch, RowFilter(**which), offset, limit)

    def workbook(self, **options):
        content, rows = io.BytesIO(), file_rows(self.store, self.settings, self.batch)
        write_xlsx(rows, content, **{"dry_run": False} | options)
        return content.getvalue()

    def edited(self, **cells):
        """The workbook with these cells changed, by their addresses."""
        book = openpyxl.load_workbook(io.BytesIO(self.workbook()))
        for address, value in cells.items():
            book.active[address] = value
        return saved(book)

    def row_versions(self):
        """By task, what an attempt would know of where its rows came from."""
        store, found = self.store, {}
        for run in store.runs.latest(self.batch):
            attempt = SimpleNamespace(store=store, run=run.id, task=store.batches.task_of(run))
            found[run.task] = RowVersions.load(attempt)
        return found

    def refused(self):
        results = {
            task: rows and rows.edited_result() for task, rows in self.row_versions().items()
        }
        return {task: result.reason for task, result in results.items() if result}

    def correct(self, edited):
        planned = plan_corrections(
            self.store, self.batch, edited, partial(rebuild_tasks, self.path)
        )
        self.store.results.correct(self.batch, planned, "ada")

    def edit(self, task, line, **cells):
        self.correct(edit_cells(self.store, self.batch, [CellEdit(task, line, None, cells)]))


@pytest.fixture
def orders(store, here):
    """A is rejected at its second attempt, B is done, C is unknown, D half made and E queued."""
    orders = Orders(store, here, ROWS.encode())
    first = start_next_run(store, orders.batch)
    store.runs.finish_and_requeue(first.id, status="error", cost_usd=0.5, unreported_requests=1)
    said = {"message": "Ungültig", "reason": "rejected: Ungültig"}
    orders.end_next("failed", cause="rejected", cost_usd=0.25, **said)
    orders.end_next("verified", write="confirmed", captured=VALUES)
    orders.end_next("unknown", write="unknown")
    orders.end_next("failed", write="confirmed")
    store.batches.close(orders.batch, None)
    return orders


def saved(workbook):
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()
