"""Each row's outcome: in the workbook, in searches and in the zip."""

import csv
import io
import json
import re
import subprocess
import zipfile
from datetime import datetime
from decimal import Decimal
from urllib.parse import unquote

import openpyxl
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import update

from deskfleet.evidence import FILES_DIR, run_folder
from deskfleet.manifest import RowFile
from deskfleet.manifest.rows import StoredCell, read_row_file
from deskfleet.report import file_rows, write_xlsx, write_zip
from deskfleet.report._rows import FileRow
from deskfleet.store import RunFilter
from deskfleet.store._tables import tasks
from deskfleet.workbook import clean
from tests.support.order_batches import ROWS, VALUES, Orders, orders
from tests.support.reports import RecordedRun
from tests.support.store import connected, here, sqlite_only, store

__all__ = ["here", "orders", "store"]

AWKWARD = [
    *("007", "=1+1", "+4930123", "4111111111111111111", "1E5", "fragile; -20 °C", "'quoted"),
    *("two\nlines", "_x000D_", "_x0041_x0042_", "_xD_", "bell\x07", "tab\there", " spaces "),
    *("<r>a & b</r>", "http://a.example", "TRUE", "03/02/2027", "😀 東京", "#N/A", "{=A1}"),
]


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
