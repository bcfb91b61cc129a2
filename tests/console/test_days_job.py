"""A clerk's whole job in a browser: from today's workbook to its results, on real sandboxes.

The clerk's token may only run jobs. The site's own records say what was entered, and LibreOffice
says what the download holds.
"""

import csv
import io
import re
import subprocess
import zipfile
from datetime import date

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.console.order_site import OrderSite, order_task
from tests.console.windows import DESKTOP, PHONE, TABLET, assert_readable, button

HEADINGS = ["Order", "Customer", "Due", "Article", "Price", "Note"]
CUSTOMER = "Müller & Söhne <b>"
REJECTION = "There is no article X-404."
BATCH_TIMEOUT_MS = 400_000


@pytest.fixture(scope="module")
def site(console, image):
    with OrderSite() as site:
        manifest = console.deskfleet.manifest([order_task(site)])
        job = {"manifest": str(manifest), "backend": "container", "parallel": 2}
        published = console.client("operate").put("/jobs/orders", json=job)
        assert published.is_success, published.text
        yield site


def order_rows(good, bad):
    """An order's lines lie apart, and its cells are typed in some rows and text in others."""
    return [
        [good, CUSTOMER, date(2027, 2, 3), "007", 1234.5, "=1+1"],
        [bad, "École", "04.02.2027", "B-12", 0.1, "fragile; -20 °C"],
        [good, CUSTOMER, date(2027, 2, 3), "1E5", 8, "two\nlines"],
        [bad, "École", "04.02.2027", "X-404", "1.000,00", "+49 30"],
    ]


def as_upload(book, name):
    book.save(data := io.BytesIO())
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data.getvalue()}


def workbook(rows):
    book = openpyxl.Workbook()
    for row in [HEADINGS, *rows]:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            if isinstance(cell.value, str):
                cell.data_type = "s"
            elif isinstance(cell.value, date):
                cell.number_format = r"dd\.mm\.yyyy"
    return as_upload(book, "today's orders.xlsx")


def download(page, link, folder):
    with page.expect_download() as event:
        page.get_by_role("link", name=link).click()
    event.value.save_as(path := folder / event.value.suggested_filename)
    return path


def read_with_libreoffice(path):
    """The first sheet's rows, as Calc shows them."""
    profile = f"-env:UserInstallation={(path.parent.parent / 'office').as_uri()}"
    convert = "--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76", "--outdir", path.parent
    subprocess.run(["soffice", profile, "--headless", *convert, path], check=True, timeout=300)
    with path.with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def task_rows(page, order):
    return page.get_by_role("rowgroup", name=f"order-{order}")


def assert_readable_at_each_width(page):
    own = page.viewport_size
    for size in (*(each["viewport"] for each in (PHONE, TABLET, DESKTOP)), own):
        page.set_viewport_size(size)
        assert_readable(page)


def correct_in_place(page, order, _folder):
    button(task_rows(page, order), "Correct").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(REJECTION)
    line = dialog.get_by_role("group", name="Line 5")
    stored = dialog.get_by_role("group", name="Line 3").get_by_label("Price")
    expect(stored).to_have_value("0,1")  # the sheet's 0.1 is no text of this column
    line.get_by_label("Article").fill("007")
    line.get_by_label("Price").fill("a lot")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("Line 5, column Price")
    expect(line.get_by_label("Price")).to_have_attribute("aria-invalid", "true")
    assert_readable_at_each_width(page)
    line.get_by_label("Price").fill("1.000,00")
    button(dialog, "Save and redo").click()


def correct_in_workbook(page, _order, folder):
    book = openpyxl.load_workbook(download(page, "Download results", folder))
    assert REJECTION in [cell.value for cell in book.active[5]]
    book.active["D5"] = "007"
    button(page, "Upload corrections").click()
    page.get_by_label("Choose the corrected file").set_input_files(as_upload(book, "fixed.xlsx"))


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("prefix", "screen", "correct"),
    [
        ("P", PHONE, correct_in_place),
        ("D", DESKTOP, correct_in_workbook),
    ],
    ids=["phone", "desktop"],
)
def test_a_workbook_goes_from_upload_to_results(visit, site, tmp_path, prefix, screen, correct):
    visit.expect_errors("status of 400")
    good, bad = f"{prefix}-01", f"{prefix}-02"
    rows = order_rows(good, bad)
    site.orders.clear()
    site.requests.clear()
    page = visit("run", **screen)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Jobs"])
    page.get_by_role("link", name="orders").click()
    expect(page.get_by_role("list", name="Columns")).to_contain_text("Due like DD.MM.YYYY")

    page.get_by_label("Choose a file").set_input_files(
        workbook([*rows, ["X", "Ann", "31.02.2027", "007", 1, ""]])
    )
    expect(page.get_by_role("list", name="Problems")).to_contain_text("Line 6, column Due")
    expect(button(page, "(Start|Try)")).to_have_count(0)
    assert_readable_at_each_width(page)
    page.get_by_label("Choose a file").set_input_files(workbook(rows))
    expect(page.get_by_text("has 4 rows in 2 tasks, and no problems")).to_be_visible()
    expect(task_rows(page, good).get_by_role("row")).to_contain_text(["007", "1E5"])

    if screen is PHONE:
        button(page, "Try a dry run").click()
        expect(page.get_by_text("The dry run is over.")).to_be_visible(timeout=BATCH_TIMEOUT_MS)
        tried = task_rows(page.get_by_label("3. Start it"), good)
        expect(tried).to_contain_text("Would have sent create-order")
        sent = [good, CUSTOMER, "02/03/2027", "007", "1234.50", "1E5", "8.00"]
        expect(tried.get_by_role("definition")).to_have_text(sent)
        assert not site.received("/orders")
    assert_readable_at_each_width(page)

    button(page, "Start 4 rows").click()
    button(page.get_by_role("dialog"), "Start").dblclick()
    expect(button(task_rows(page, bad), "Correct")).to_be_visible(timeout=BATCH_TIMEOUT_MS)
    expect(task_rows(page, bad)).to_contain_text(f"The site said: {REJECTION}")
    expect(task_rows(page, good)).to_contain_text(re.compile("verified.*number000041", re.DOTALL))
    assert [order["reference"] for order in site.orders] == [good]
    assert_readable_at_each_width(page)

    correct(page, bad, tmp_path)
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_text("Done: 2 of 2 tasks.")).to_be_visible(timeout=BATCH_TIMEOUT_MS)
    expect(task_rows(page, bad)).to_contain_text(re.compile("verified.*number000042", re.DOTALL))
    expect(page.get_by_text(REJECTION)).to_be_hidden()
    page.get_by_text("1 earlier attempt").click()
    expect(page.get_by_text(REJECTION)).to_be_visible()
    expect(task_rows(page, bad)).to_contain_text("Line 5, Article: X-404 → 007")
    assert_readable_at_each_width(page)

    assert len(site.received("/orders")) == 3
    assert [
        [*(order[key] for key in ("id", "reference", "customer", "due"))]
        + [value for line in order["lines"] for value in line.values()]
        for order in site.orders
    ] == [
        ["000041", good, CUSTOMER, "02/03/2027", "007", "1234.50", "1E5", "8.00"],
        ["000042", bad, "École", "02/04/2027", "B-12", "0.10", "007", "1000.00"],
    ]
    results = read_with_libreoffice(download(page, "Download results", tmp_path))
    wanted = [*HEADINGS, "deskfleet: status", "deskfleet: number (record)"]
    assert [[row[name] for name in wanted] for row in results] == [
        [good, CUSTOMER, "03.02.2027", "007", "1234.5", "=1+1", "verified", "000041"],
        [bad, "École", "04.02.2027", "B-12", "0.1", "fragile; -20 °C", "verified", "000042"],
        [good, CUSTOMER, "03.02.2027", "1E5", "8", "two\nlines", "verified", "000041"],
        [bad, "École", "04.02.2027", "007", "1.000,00", "+49 30", "verified", "000042"],
    ]
    if screen is DESKTOP:
        rejected = page.request.get(f"/api/v1/batches/{page.url.rpartition('/')[2]}/rows").json()
        replay = visit("view", f"run/{rejected['rows'][-1]['earlier'][0]['run']}")
        expect(replay.get_by_label("This step")).to_contain_text("create-order")
        with zipfile.ZipFile(download(page, "the full report", tmp_path)) as report:
            assert {name.rpartition(".")[2] for name in report.namelist()} >= {"html", "xlsx"}
