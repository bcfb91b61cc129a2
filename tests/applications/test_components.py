"""Published builds of component libraries, select boxes, masks and a grid, under the executor."""

import pytest

from deskfleet.actions import Locator
from tests.applications import install
from tests.support.executor import Harness, failed, succeeded
from tests.support.page_driver import patient_driver
from tests.support.site import Response
from tests.support.surveys import assert_locators_lead_back

CUSTOMERS = ["Acme Ltd", "Acme", "Bolt Ltd"]
SAVE = {"role": "button", "name": "Save"}


@pytest.fixture(scope="module")
async def driver(request, image, settings):
    async with patient_driver(request, image, settings) as driver:
        for file in install.components().iterdir():
            kind = "text/css" if file.suffix == ".css" else "text/javascript; charset=utf-8"
            driver.site.routes[f"/{file.name}"] = Response(file.read_bytes(), content_type=kind)
        driver.site.routes["/customers"] = lambda request: [
            name for name in CUSTOMERS if request.query["q"].lower() in name.lower()
        ]
        yield driver


@pytest.fixture
def show(driver, tmp_path):
    async def show(page, more=""):
        await driver.show((install.HERE / "components" / f"{page}.html").read_text() + more)
        return Harness(driver.desktop, tmp_path)

    return show


def field(label):
    return {"role": "combobox", "label": label}


async def assert_surveyed(driver, **values):
    """A survey gives each of these labels' fields its value, and None for several choices."""
    reader = driver.desktop.reader
    for label, value in values.items():
        ref = await reader.resolve_locator(Locator(label=label), field=True)
        element = (await reader.survey(ref)).element
        assert (element.is_field, element.value, element.record) == (True, value, ())
        assert element.locators[0].label == label
        await assert_locators_lead_back(reader, element)


async def test_a_form_in_a_mui_dialog(driver, show):
    run = await show("mui")
    assert "Order details" in (await run.click("New order", wait=60)).change.dialog
    assert (await run.click(SAVE)).change.errors == ("Choose a customer.",)

    assert 'include "Bolt Ltd"' in failed(await run.fill(field("Customer"), "Bolt"))
    succeeded(await run.fill(field("Customer"), "Acme"))
    assert '"Net 30"' in failed(await run.fill(field("Terms"), "Net"))
    succeeded(await run.fill(field("Terms"), "Net 3"))
    succeeded(await run.fill(field("Town"), "Oslo"))
    for tag in "Urgent", "Fragile", "Urgent":
        succeeded(await run.fill(field("Tags"), tag))

    await assert_surveyed(driver, Customer="Acme", Terms="Net 3", Town="Oslo", Tags=None)

    assert (await run.click(SAVE)).change.dialog_closed
    order = {"customer": "Acme", "terms": "Net 3", "town": "Oslo", "tags": ["Urgent", "Fragile"]}
    assert await driver.value("log") == [{"terms": "Net 30", "tags": []}, order]


async def test_an_ant_design_form_with_a_virtual_list_and_a_date(driver, show):
    run = await show("antd")
    assert (await run.click(SAVE, wait=60)).change.errors == ("Give a date.",)
    succeeded(await run.fill(field("Bin"), "Bin 120"))
    assert 'include "Bolt Ltd"' in failed(await run.fill(field("Supplier"), "Bolt"))
    succeeded(await run.fill(field("Supplier"), "Acme"))
    succeeded(await run.fill({"label": "Due"}, "2031-12-24"))
    await assert_surveyed(driver, Bin="Bin 120", Supplier="Acme", Due="2031-12-24")
    succeeded(await run.click(SAVE))
    assert await driver.value("log") == [{"Bin": 120, "Supplier": 1, "Due": "2031-12-24"}]


SELECT_BOXES = {
    "select2": ("jquery.min.js select2.min.js select2.min.css", "jQuery('select').select2()"),
    "tom-select": (
        "tom-select.complete.min.js tom-select.css",
        "new TomSelect(one, {plugins: ['dropdown_input']}); new TomSelect(many)",
    ),
    "choices": ("choices.min.js choices.min.css", "new Choices(one); new Choices(many)"),
}


@pytest.mark.parametrize("library", SELECT_BOXES)
async def test_a_box_that_stands_for_a_select_sends_and_shows_what_was_chosen(
    driver, show, library
):
    files, start = SELECT_BOXES[library]
    tags = {"js": "<script src=/{}></script>", "css": "<link rel=stylesheet href=/{}>"}
    loads = "".join(tags[file.rpartition(".")[2]].format(file) for file in files.split())
    run = await show("selects", f"{loads}<script>{start}</script>")
    assert '"Bolt Ltd"' in failed(await run.fill({"label": "Watchers"}, "Bolt", wait=60))
    for label, value in ("Watchers", "Smith, John"), ("Watchers", "John"), ("Customer", "Acme"):
        assert succeeded(await run.fill({"label": label}, value)).startswith("Chose")
    await assert_surveyed(driver, Customer="Acme", Watchers=None)
    sent = await driver.value("[...new FormData(document.forms[0]).values()].sort()")
    assert sent == ["Acme", "John", "Smith, John"]


async def test_masked_inputs_hold_the_value_or_the_fill_fails(driver, show):
    run = await show("masks")
    for name, value in ("Phone", "555123"), ("Amount", "8.555"), ("Born", "2031-12-24"):
        assert "did not keep the value" in failed(await run.fill(name, value))
    values = {
        "Phone": "5551234567",
        "Amount": "1500",
        "Card": "4111111111111111",
        "Born": "24/12/2031",
        "Price": "1234.5",
    }
    for name, value in values.items():
        succeeded(await run.fill(name, value))
    held = ["5551234567", 1500, "4111111111111111", "24/12/2031", 1234.5]
    assert await driver.value("held()") == held


async def test_a_record_out_of_view_in_ag_grid_is_the_one_that_is_approved(driver, show):
    """The grid has drawn the first claim below its edge, and the second not at all."""
    run = await show("grid")

    async def approve(claim, wait):
        return await run.click({"role": "button", "name": "Approve", "within": claim}, wait=wait)

    succeeded(await approve("C-1016", 60))
    failed(await approve("C-1140", 0))
    succeeded(await run.execute({"action": "scroll", "at": (400, 300), "dy": 42}))
    succeeded(await approve("C-1140", 60))
    assert await driver.value("log") == ["C-1016", "C-1140"]
