"""Each row's outcome: in the workbook, in searches and in the zip, and after a correction."""

import csv
import io
import json
import re
import subprocess
import zipfile
from datetime import datetime
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from urllib.parse import unquote

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from deskfleet.agent._entered_values import check_entered_values
from deskfleet.agent._result import AttemptResult
from deskfleet.agent._row_versions import RowVersions
from deskfleet.console._cell_forms import CellForms
from deskfleet.errors import InputError
from deskfleet.evidence import FILES_DIR, run_folder
from deskfleet.manifest import RowFile, RowsError, describe_job, load_manifest, rebuild_tasks
from deskfleet.manifest.rows import StoredCell, read_row_file
from deskfleet.operations.retention import collect_garbage
from deskfleet.report import file_rows, row_results, write_xlsx, write_zip
from deskfleet.report._rows import FileRow
from deskfleet.scheduler.corrections import (
    CellChange,
    CellEdit,
    edit_by_workbook,
    edit_cells,
    plan_corrections,
)
from deskfleet.store import RowFilter, RunFilter
from deskfleet.store._tables import runs, tasks
from deskfleet.workbook import clean
from deskfleet.writes import identity_of
from tests.support.reports import RecordedRun
from tests.support.store import connected, here, sqlite_only, start_next_run, store

__all__ = ["here", "store"]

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
AWKWARD = [
    *("007", "=1+1", "+4930123", "4111111111111111111", "1E5", "fragile; -20 °C", "'quoted"),
    *("two\nlines", "_x000D_", "_x0041_x0042_", "_xD_", "bell\x07", "tab\there", " spaces "),
    *("<r>a & b</r>", "http://a.example", "TRUE", "03/02/2027", "😀 東京", "#N/A", "{=A1}"),
]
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


def test_each_row_has_one_outcome_and_is_found_by_what_a_person_types(orders):
    rows = orders.rows()
    assert [(row.line, row.status, row.can_redo, row.can_correct) for row in rows] == [
        (2, "failed", True, True),
        (4, "failed", True, True),
        (3, "verified", False, False),
        (5, "unknown", True, False),
        (6, "failed", True, True),
        (7, "queued", True, True),
    ]
    assert (rows[0].cost, rows[0].message) == ("at least $0.7500", "Ungültig")
    assert [each.status for each in rows[0].earlier] == ["error"]
    assert [row.task for row in orders.rows(0, 2, todo=True)] == ["o-A", "o-A", "o-C"]
    assert [row.task for row in orders.rows(1, 1, statuses=["failed"])] == ["o-D"]
    for words, task in {
        **dict.fromkeys(("école", "ECOLE lea ", "e\u0301cole", "UNGÜLTIG ", " O-a"), "o-A"),
        "strasse": "o-B",
        "%": "o-C",
        "item": None,
        "é.*": None,
        "\0": None,
    }.items():
        which = RunFilter(finished_too=True, search=words, search_cells=True)
        for found in (orders.rows(search=words), orders.store.reports.page(which, 0, 9)):
            assert {each.task for each in found} == {task} - {None}, words
    assert not orders.rows(search="école", search_cells=False)


@sqlite_only
def test_libreoffice_shows_every_cell_as_it_was_and_the_file_runs_again(store, here, tmp_path):
    stored = [(datetime(2027, 2, 3), "dd.mm.yyyy"), (1234.5, "#,##0.00"), (0.125, "0.0%")]
    shown = [*AWKWARD, "03.02.2027", "1,234.50", "12.5%"]
    with xlsxwriter.Workbook(source := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["order", "status"])
        for line, (value, code) in enumerate(stored, 1):
            sheet.write_row(line, 0, [f"n{line}", value], book.add_format({"num_format": code}))
    orders = Orders(store, here, source.getvalue())
    typed = file_rows(store, here, orders.batch)
    lines = (json.dumps({"order": f"t{n}", "status": text}) for n, text in enumerate(AWKWARD))
    orders.submit("\n".join(lines).encode())
    orders.end_next("verified", captured=VALUES)
    orders.end_next("failed", cause="rejected", message="=No such item")
    with (tmp_path / "results.xlsx").open("wb") as file:
        write_xlsx(file_rows(store, here, orders.batch) + typed, file, dry_run=False)

    to_csv = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033"
    profile = f"-env:UserInstallation={(tmp_path / 'office').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", to_csv, "results.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=600)
    header, *read = csv.reader(io.StringIO((tmp_path / "results.csv").read_bytes().decode()))
    assert [line[1] for line in read] == shown
    names = (
        "status",
        "cause",
        "site's message",
        "id (record)",
        "total (read from the page)",
        "files",
    )
    assert header[:8] == ["order", "status", *(f"deskfleet: {name}" for name in names)]
    assert read[0][2:7] == ["verified", "", "", "0042", "=9"]
    assert read[1][2:5] == ["failed", "rejected", "=No such item"]

    data = (tmp_path / "results.xlsx").read_bytes()
    for _ in range(2):
        sheet = openpyxl.load_workbook(io.BytesIO(data)).active
        assert [cell.value for cell in sheet["B"][-3:]] == [value for value, _ in stored]
        assert [cell.value for cell in sheet[1]].count("deskfleet: status") == 1
        orders.submit(data)
        assert [row.cells["status"] for row in orders.rows()] == [*map(str.strip, shown)]
        assert {tuple(row.cells) for row in orders.rows()} == {("order", "status")}
        data = orders.workbook()
    assert sheet.freeze_panes == "A2"


@sqlite_only
def test_a_date_or_number_stays_one_though_its_file_named_no_format(orders):
    """As in ods and JSON. As text, it would be read by the column's type, and perhaps misread."""
    [template, *_] = file_rows(orders.store, orders.settings, orders.batch)
    day, evening = datetime(2027, 2, 3), datetime(2027, 2, 3, 19, 5)
    dates = {"2/2/2027": datetime(2027, 2, 2), "2/3/2027": day, "03.02.27 19:05": evening}
    dates |= {"Wed, 3 February 2027": day, "2027-02-03 7:05:00 PM": evening}
    numbers = {"9.5": "9.5", "9.50": "9.5", "$1,234.57": "1234.567", "12.5%": "0.125"}
    numbers |= {"007": "7", "3 kg": "3", "123456789012345": "123456789012345"}
    cells = [StoredCell(*each) for each in dates.items()]
    cells += [StoredCell(text, Decimal(value)) for text, value in numbers.items()]
    cells.append(StoredCell("2027-02-03", day, "mm-dd-yy"))
    too_long = StoredCell("4111111111111111111", Decimal("4111111111111111111"))
    sources = (template.source._replace(cells=(("n", "1"), ("x", c))) for c in (*cells, too_long))
    rows = [FileRow(source, template.result) for source in sources]
    write_xlsx(rows, content := io.BytesIO(), dry_run=False)

    *read, last = (row.cells[1][1] for row in read_row_file(RowFile("r", content.getvalue())))
    assert [(cell, cell.value) for cell in read] == [(cell, cell.value) for cell in cells]
    assert (last, type(last)) == (too_long, str)
    assert read[0].code == read[1].code
    assert read[len(dates)].code == "General"
    assert b'<xf numFmtId="14"' in zipfile.ZipFile(content).read("xl/styles.xml")


@sqlite_only
def test_any_text_comes_back_from_the_workbook(orders):
    [template, *_] = file_rows(orders.store, orders.settings, orders.batch)
    pieces = st.sampled_from(
        [*"_x0D5F<>&=' \r\n\t\0\x01\uffffé", "_x000D", "_x005F", "<r>", "</r>"]
    )

    @settings(max_examples=15)
    @given(st.lists(st.lists(pieces, max_size=8).map("".join), min_size=10, max_size=10))
    def check(texts):
        sources = (template.source._replace(cells=(("n", "1"), ("text", each))) for each in texts)
        rows = [FileRow(source, template.result) for source in sources]
        write_xlsx(rows, content := io.BytesIO(), dry_run=False)
        read = read_row_file(RowFile("results.xlsx", content.getvalue()))
        assert [dict(row.cells)["text"] for row in read] == [*map(clean, texts)]

    check()


@sqlite_only
def test_the_workbook_keeps_the_files_order_and_marks_the_rows_to_fix(orders):
    sheet = openpyxl.load_workbook(io.BytesIO(orders.workbook(dry_run=True))).active
    assert [cell.value for cell in sheet["A"]] == ["order", *"ABACDE"]
    assert [cell.fill.fill_type for cell in sheet["A"][1:4]] == ["solid", None, "solid"]
    assert sheet["D3"].value == "dry run"

    with connected(orders.settings) as connection:  # as the last release stored a row
        connection.execute(update(tasks).values(cells='[["Zip", "007"]]'))
    sheet = openpyxl.load_workbook(io.BytesIO(orders.workbook())).active
    assert [cell.value for cell in sheet["A"]] == ["Zip", *["007"] * 5]


def test_a_correction_changes_its_row_in_place_unless_that_could_double_a_record(orders):
    for task, line, cells, cause in [
        ("o-B", 3, {"item": "x"}, "is done"),
        ("o-C", 5, {"order": "Z"}, "may have been entered"),
        ("o-D", 6, {"order": "Z"}, "has been made"),
        ("o-E", 7, {"order": "B"}, "same task as o-B"),
        ("o-E", 7, {"colour": "red"}, "no such column"),
        ("o-E", 9, {"item": "x"}, "no such rows"),
    ]:
        with pytest.raises(RowsError, match=cause) as refused:
            orders.edit(task, line, **cells)
        assert refused.value.problems[0].line == line
    assert not any(each.corrected_by for row in orders.rows() for each in row.earlier)

    orders.edit("o-D", 6, item="Zürich")
    orders.edit("o-E", 7, order="Z")
    [row] = orders.rows(search="zurich")
    assert (row.status, row.cells["item"], row.earlier[-1].corrected_by) == (
        "queued",
        "Zürich",
        "ada",
    )
    assert row.earlier[-1].changes == [CellChange(6, "item", "d", "Zürich")]
    task = orders.store.batches.task_of(orders.store.runs.latest(orders.batch)[-1])
    assert (task.id, task.writes[0].key) == ("o-E", {"order": "Z"})

    collect_garbage(orders.store, orders.settings.model_copy(update={"retention_days": 0}))
    [row] = orders.rows(tasks=["o-D"])
    assert (row.cells, row.earlier[-1].changes, row.earlier[-1].corrected_by) == ({}, [], "ada")
    assert not orders.rows(search="zurich") and not orders.rows()[0].message


@sqlite_only
def test_a_corrected_workbook_may_change_add_and_remove_lines_of_its_own_batch(orders):
    book = openpyxl.load_workbook(io.BytesIO(orders.workbook()))
    sheet = book.active
    assert edit_by_workbook(orders.store, orders.batch, saved(book)) == []
    sheet["B2"] = "bolt"
    sheet.delete_rows(4)
    sheet.append([cell.value for cell in sheet[6]])
    sheet["B7"] = "washer"
    orders.correct(edit_by_workbook(orders.store, orders.batch, saved(book)))
    rows = orders.rows(tasks=["o-A", "o-E"])
    assert [row.cells["item"] for row in rows] == ["bolt", "e", "washer"]
    assert CellChange(4, "item", "nut", "") in rows[0].earlier[-1].changes
    assert edit_by_workbook(orders.store, orders.batch, saved(book)) == []

    orders.submit(ROWS.encode())
    for data, cause in [(saved(book), "no row of this batch"), (b"PK\x03\x04", "Nothing was")]:
        with pytest.raises(RowsError, match=cause):
            edit_by_workbook(orders.store, orders.batch, data)


@sqlite_only
def test_a_workbook_corrects_only_what_a_person_changed_in_it(store, here):
    lines = [{"order": "A", "item": " a\r\nb "}, {"order": "B", "item": "b"}]
    lines += [{"order": "C", "item": "c"}]
    orders = Orders(store, here, json.dumps(lines).encode())
    orders.end_next("verified", write="confirmed")
    orders.end_next("failed")
    orders.end_next("failed")
    store.batches.close(orders.batch, None)
    with pytest.raises(RowsError, match=r"holds the error #REF! \(line 3\)"):
        edit_by_workbook(store, orders.batch, orders.edited(B3="#REF!"))

    downloaded = orders.edited(B4="nut", M1="my notes", M2="fine")
    orders.edit("o-B", None, item="mended in the console meanwhile")
    [edited] = edit_by_workbook(store, orders.batch, downloaded)
    assert [(each.old, each.new) for each in edited.changes] == [("c", "nut")]


@sqlite_only
def test_an_older_workbook_undoes_no_correction_and_no_removal(orders):
    older, oldest = orders.edited(C2="edited"), orders.edited(C7="edited", B2="bolt")
    orders.edit("o-E", 7, item="mended")
    with pytest.raises(RowsError, match=r"'e' was corrected to 'mended' after .*\(line 7\)"):
        edit_by_workbook(orders.store, orders.batch, oldest)

    book = openpyxl.load_workbook(io.BytesIO(orders.workbook()))
    book.active.delete_rows(4)
    orders.correct(edit_by_workbook(orders.store, orders.batch, saved(book)))
    with pytest.raises(RowsError, match="was corrected to '' after"):
        edit_by_workbook(orders.store, orders.batch, older)
    book.active["B2"] = "bolt"  # the same file again, with one more edit, under a filter
    book.active.row_dimensions[2].hidden = True
    book.create_sheet("My notes", 0).append(["to", "do"])
    [edited] = edit_by_workbook(orders.store, orders.batch, saved(book))
    assert [each.new for each in edited.changes] == ["bolt"]


@sqlite_only
def test_a_format_that_shows_other_digits_corrects_the_rows_that_are_not_done(store, here):
    book = openpyxl.Workbook()
    for row in [("order", "item", "price"), ("A", 8, 1234), ("B", 9, 1234)]:
        book.active.append(row)
    orders = Orders(store, here, saved(book))
    orders.end_next("verified", write="confirmed")
    orders.end_next("failed")
    store.batches.close(orders.batch, None)
    book = openpyxl.load_workbook(io.BytesIO(orders.workbook()))
    for _, item, price, *_ in book.active[2:3]:
        item.number_format, price.number_format = "000", "#,##0"
    [edited] = edit_by_workbook(store, orders.batch, saved(book))
    assert edited.changes == [CellChange(3, "item", "9", "009")]


@sqlite_only
def test_a_key_that_another_batch_entered_cannot_be_corrected(orders):
    orders.submit(ROWS.encode())
    orders.store.batches.close(orders.batch, None)
    with pytest.raises(RowsError, match="has been made"):
        orders.edit("o-D", 6, order="Z")


def test_a_key_edited_in_the_workbook_is_refused_in_every_later_batch(orders):
    orders.submit(orders.edited(A2="A2", A4="A2", A3="B2", A5="C2", A6="D2", A7="E2"))
    made = "the row was changed after the write open was made with another key"
    expected = {"o-B2": made, "o-C2": made.replace("was made", "may have been made"), "o-D2": made}
    assert orders.refused() == expected
    for dry_run in (True, False):
        orders.submit(orders.workbook(), dry_run=dry_run)
        assert orders.refused() == expected

    [unknown] = orders.store.writes.list_all("unknown")
    orders.store.writes.free(unknown, "ada", "it is not there")
    orders.submit(orders.edited(A3="B"))
    assert orders.refused() == {"o-D2": made}


def test_a_workbook_that_is_edited_and_run_twice_enters_its_row_once(orders):
    first, as_it_is = orders.batch, orders.workbook()
    book = openpyxl.load_workbook(io.BytesIO(as_it_is))
    book.active.delete_rows(5, 3)
    book.active.delete_rows(3)
    book.active["A2"], book.active["A3"] = "Y", "Z"  # the two lines of A become two orders
    book.active.append(["N", *(cell.value for cell in book.active[3][1:])])
    orders.submit(saved(book))
    for _ in "YZN":
        orders.end_next("verified", write="confirmed")
    orders.submit(saved(book))
    assert orders.refused() == {}

    book.active["A2"] = "X"
    orders.submit(saved(book))
    assert orders.refused().keys() == {"o-X"}
    orders.batch = first
    with pytest.raises(RowsError, match="has been run since in batch"):
        orders.edit("o-A", 2, item="bolt")


def test_a_row_whose_key_was_corrected_elsewhere_is_not_entered_as_it_was(store, here):
    original = b"order,item\n2O1,nut\n2O2,bolt\n2O3,pin\n"
    orders = Orders(store, here, original)
    first, superseded = orders.batch, "the row was corrected and run in another batch"
    store.batches.close(first, None)
    orders.submit(orders.edited(A2="2o1"))  # stopped too, and corrected once more
    store.batches.close(orders.batch, None)
    orders.submit(orders.edited(A2="201"))
    later, orders.batch = orders.batch, first
    assert orders.refused() == {}
    orders.batch = later
    orders.end_next("verified", write="confirmed")
    store.batches.close(later, None)
    orders.batch = first
    assert orders.refused() == {"o-2O1": superseded}

    orders.edit("o-2O2", 3, order="202")
    store.batches.requeue(first, [store.results.of_tasks(first, ["o-2O2"])["o-2O2"].run])
    orders.end_next("unknown", write="unknown")
    orders.submit(original)
    store.batches.close(orders.batch, None)
    assert orders.refused() == {"o-2O1": superseded, "o-2O2": superseded}
    orders.edit("o-2O1", 2, item="washer")
    assert orders.refused() == {"o-2O1": superseded, "o-2O2": superseded}
    orders.submit(b"order,item\n2O1,another\n2O2,record\n")
    assert orders.refused() == {}
    orders.submit(b"order,item\n201,nut\n202,bolt\n")
    assert orders.refused() == {}


@sqlite_only
def test_a_first_file_that_is_mended_in_part_is_still_the_corrected_row(store, here):
    orders = Orders(store, here, b"order,item\n8O0,nob\n")
    store.batches.close(orders.batch, None)
    orders.submit(orders.edited(A2="800", B2="knob"))
    orders.end_next("verified", write="confirmed")
    orders.submit(b"order,item\n8O0,knob\n")
    assert orders.refused().keys() == {"o-8O0"}


@sqlite_only
def test_a_new_scope_and_a_split_order_are_new_work(store, here):
    manifest, rows = MANIFEST.replace("key:", "scope: march, key:"), b"order,item\nA,x\nA,y\n"
    orders = Orders(store, here, rows, manifest)
    store.batches.close(orders.batch, None)
    orders.edit("o-A", 2, item="z")
    store.batches.requeue(orders.batch, store.runs.latest(orders.batch))
    orders.end_next("verified", write="confirmed")
    orders.path.write_text(manifest.replace("march", "april"))
    orders.submit(rows)
    assert orders.refused() == {}

    store.batches.close(orders.batch, None)
    orders.submit(orders.edited(A3="A2"))
    orders.end_next("verified", write="confirmed")
    assert orders.refused() == {}


@sqlite_only
def test_no_older_value_comes_back_by_a_second_upload_or_in_another_format(store, here):
    book = openpyxl.Workbook()
    book.active.append(["order", "item", "price", "due"])
    book.active.append(["A", "nut", 10, datetime(2027, 1, 2)])
    orders = Orders(store, here, saved(book))
    store.batches.close(orders.batch, None)
    book = openpyxl.load_workbook(io.BytesIO(orders.edited(C2=50)))
    orders.correct(edit_by_workbook(store, orders.batch, saved(book)))
    orders.edit("o-A", 2, price="77", due="2027-09-09")
    sheet = book.active
    sheet["B2"], sheet["C2"].number_format, sheet["D2"].number_format = "bolt", "0.00", "d mmm yy"
    with pytest.raises(RowsError) as refused:
        edit_by_workbook(store, orders.batch, saved(book))
    assert [each.column for each in refused.value.problems] == ["price", "due"]

    sheet["C2"], sheet["D2"] = 88, "2027-09-09"
    [edited] = edit_by_workbook(store, orders.batch, saved(book))
    assert [each.new for each in edited.changes] == ["bolt", "88.00"]


@sqlite_only
def test_the_results_of_a_repeated_group_do_not_double_its_lines(store, here):
    manifest = MANIFEST.partition("    writes:")[0] + "    repeat: 2\n"
    orders = Orders(store, here, b"order,item\nA,x\n", manifest)
    with pytest.raises(InputError, match="is also there for task"):
        orders.submit(orders.workbook())


def found_done(orders, **proved):
    """The status of the batch's one task, once its receipt has been found."""
    [run] = orders.store.runs.latest(orders.batch)
    task = orders.store.batches.task_of(run)
    attempt = SimpleNamespace(store=orders.store, run=run.id, task=task)
    proved = {"order": ["key"], "item": ["receipt"], "qty": []} | proved
    return check_entered_values(attempt, AttemptResult("verified", "already_done"), proved).status


@sqlite_only
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("nut,1 bolt,2", "verified"),
        ("bolt,2 nut,1", "verified"),
        ("screw,1 bolt,2", "verified"),  # the receipt shows that the site was changed too
        ("nut,2 bolt,2", "unverified"),
        ("nut,2 bolt,1", "unverified"),
        ("nut,1", "unverified"),
        ("nut,1 bolt,2 bolt,2", "unverified"),
    ],
)
def test_a_row_is_not_verified_with_values_that_its_write_never_had(store, here, lines, expected):
    def file(lines):
        return ("order,item,qty\n" + "".join(f"A,{line}\n" for line in lines.split())).encode()

    orders = Orders(store, here, file("nut,1 bolt,2"))
    orders.end_next("verified", write="confirmed")
    orders.submit(file(lines))
    assert found_done(orders) == expected
    assert found_done(orders, qty=["receipt"]) == "verified"


@sqlite_only
def test_a_correction_fails_if_the_write_was_made_without_it(store, here):
    rows = b"order,item,qty\nA,nut,1\n"
    orders = Orders(store, here, rows)
    store.batches.close(stopped := orders.batch, None)
    orders.submit(rows)
    orders.end_next("failed", write="confirmed")
    store.batches.close(orders.batch, None)
    for batch in (orders.batch, stopped):
        orders.batch = batch
        orders.edit("o-A", 2, qty="77")
        assert found_done(orders) == "failed"
        orders.edit("o-A", 2, qty="1")
        assert found_done(orders) == "verified"


@sqlite_only
def test_a_line_that_was_copied_can_be_corrected_by_its_number(orders):
    book = openpyxl.load_workbook(io.BytesIO(orders.workbook()))
    book.active.append([cell.value for cell in book.active[7]])
    orders.correct(edit_by_workbook(orders.store, orders.batch, saved(book)))
    orders.correct(edit_cells(orders.store, orders.batch, [CellEdit("o-E", 7, 2, {"item": "f"})]))
    assert [row.cells["item"] for row in orders.rows(tasks=["o-E"])] == ["e", "f"]


@sqlite_only
@pytest.mark.parametrize(
    ("column", "text", "expected"),
    [
        ("price", "199,9", (199.9, "0.00")),
        ("price", "1.234,567", (1234.567, "General")),
        ("price", "many", ("many", "@")),
        ("due", "04.03.2027", (datetime(2027, 3, 4), "m/d/yyyy")),
        ("item", "12", ("12", "@")),
    ],
)
def test_a_typed_value_that_is_corrected_as_text_stays_a_value(store, here, column, text, expected):
    book = openpyxl.Workbook()
    book.active.append(["order", "item", "price", "due"])
    book.active.append(["A", 7, 5, datetime(2027, 1, 2)])
    book.active["C2"].number_format, book.active["D2"].number_format = "0.00", "m/d/yyyy"
    types = 'columns: {price: {number: "1.234,5"}, due: {date: DD.MM.YYYY}}, group_by'
    orders = Orders(store, here, saved(book), MANIFEST.replace("group_by", types))
    store.batches.close(orders.batch, None)
    [edited] = edit_cells(store, orders.batch, [CellEdit("o-A", 2, None, {column: text})])
    [row] = CellForms(describe_job(orders.path, None).columns).with_values(edited, "en-US").rows
    content = io.BytesIO()
    write_xlsx([FileRow(row, orders.rows()[0])], content, dry_run=False)
    cell = {name.value: cell for name, cell in openpyxl.load_workbook(content).active.columns}[
        column
    ]
    assert (cell.value, cell.number_format) == expected


@sqlite_only
def test_a_copied_line_and_another_manifest_are_new_work(orders):
    book = openpyxl.load_workbook(io.BytesIO(orders.edited(B3="no part of the key")))
    book.active.append(["N", *(cell.value for cell in book.active[3][1:])])
    orders.submit(saved(book))
    assert orders.refused() == {}
    orders.submit(orders.workbook())
    assert orders.refused() == {}

    orders.path.write_text(MANIFEST.replace("name: open", "name: ship"))
    orders.submit(orders.edited(A3="B2"))
    assert orders.refused() == {}


@sqlite_only
def test_a_row_without_declared_writes_is_known_through_a_correction_of_its_id(store, here):
    manifest = MANIFEST.partition("    writes:")[0]
    orders = Orders(store, here, b"order,item\nA,a\nB,b\nC,c\nD,d\n", manifest)
    orders.end_next("failed")
    orders.end_next("unverified", sent_input=True)
    orders.end_next("unknown", sent_input=True)
    orders.end_next("failed", sent_input=True, message="No such order")
    store.batches.close(orders.batch, None)
    orders.edit("o-A", 2, order="Z")
    with connected(here) as connection:
        connection.execute(update(runs).where(runs.c.task == "o-A").values(status="unverified"))
    as_it_is, edited = orders.workbook(), orders.edited(A3="B2", A4="C2", A5="D2")

    orders.submit(as_it_is)
    found = orders.row_versions()
    assert [task for task, rows in found.items() if rows.is_done] == ["o-Z", "o-B"]
    assert [task for task, rows in found.items() if rows.unknown_run] == ["o-C"]
    orders.submit(edited)
    assert orders.refused().keys() == {"o-B2", "o-C2"}
    orders.path.write_text(manifest.replace("xterm", "another-program"))
    orders.submit(as_it_is)
    assert not any(rows.is_done for rows in orders.row_versions().values())


@sqlite_only
def test_the_zip_stands_alone(store, here):
    orders = Orders(store, here, ROWS.encode())
    run = RecordedRun(store, here, orders.batch).turn({"action": "click", "at": [8, 5]})
    (folder := run_folder(here.home, orders.batch, run.run.id) / FILES_DIR).mkdir()
    (folder / "note #1 é.pdf").write_bytes(b"%PDF")
    run.end("error", requeue=True, reason="the sandbox died")
    RecordedRun(store, here, orders.batch).end("verified", cost_usd=0.5, unreported_requests=1)
    write_zip(store, here, store.batches.find(orders.batch), content := io.BytesIO(), replays=5)

    archive = zipfile.ZipFile(content)
    page = archive.read("report.html").decode()
    links = {unquote(link) for link in re.findall('(?:href|src)="(?!data:)([^"]*)"', page)}
    anchors = {f"#{name}" for name in re.findall(' id="([^"]*)"', page)}
    assert links - anchors == set(archive.namelist()) - {"report.html"}
    assert archive.read(f"files/{run.run.id}/note #1 é.pdf") == b"%PDF"
    listed = page.partition('<ol class="card rows">')[2]
    assert (listed.count("<li>"), listed.count("Earlier: error")) == (6, 2)
    assert "data:image/png" in page
    assert set(re.findall(r"(.{9})\$0\.5000", page)) == {"at least "}
