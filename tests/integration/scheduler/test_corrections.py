"""Correcting a batch's rows in place, by their cells or by its workbook."""

import io
import json
from datetime import datetime

import openpyxl
import pytest

from deskfleet.console._cell_forms import CellForms
from deskfleet.manifest import RowsError, describe_job
from deskfleet.operations.retention import collect_garbage
from deskfleet.report import write_xlsx
from deskfleet.report._rows import FileRow
from deskfleet.scheduler.corrections import (
    CellChange,
    CellEdit,
    edit_by_workbook,
    edit_cells,
)
from tests.support.order_batches import MANIFEST, ROWS, Orders, orders, saved
from tests.support.store import here, sqlite_only, store

__all__ = ["here", "orders", "store"]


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
