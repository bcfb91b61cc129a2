"""A row that is edited and run in another batch is neither entered twice nor falsely verified."""

import io
from types import SimpleNamespace

import openpyxl
import pytest
from sqlalchemy import update

from deskfleet.agent._entered_values import check_entered_values
from deskfleet.agent._result import AttemptResult
from deskfleet.errors import InputError
from deskfleet.manifest import RowsError
from deskfleet.store._tables import runs
from tests.support.order_batches import MANIFEST, Orders, orders, saved
from tests.support.store import connected, here, sqlite_only, store

__all__ = ["here", "orders", "store"]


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
