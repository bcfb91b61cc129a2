"""Surveying a page for a routine: its digest, its controls, and the ways to name an element."""

import json
import re
from dataclasses import replace
from random import Random

import pytest

from deskfleet.actions import Locator, Point
from tests.conformance.naming_pages import CASES, table
from tests.support.page_driver import refused
from tests.support.surveys import assert_locators_lead_back

EDIT = "<button><svg width=16 height=16><path d='M0 0h16v16H0z'/></svg> Edit</button>"


@pytest.fixture
def reader(driver):
    return driver.desktop.reader


async def point_of(driver, selector):
    """The middle of an element on the screen. A selector may also be an expression in brackets."""
    node = selector if selector[0] == "(" else f"document.querySelector({json.dumps(selector)})"
    box = await driver.value(f"{node}.getBoundingClientRect().toJSON()")
    left, top, _, _ = (await driver.pages.state()).viewport
    return Point(int(left + box["x"] + box["width"] / 2), int(top + box["y"] + box["height"] / 2))


async def at(driver, selector):
    return (await driver.desktop.reader.survey(await point_of(driver, selector))).element


@pytest.mark.parametrize("page", CASES)
async def test_each_locator_leads_back_to_its_element(driver, reader, page):
    await driver.show(CASES[page][0])
    random, tried = Random(page), 0
    refs = re.findall(r"\[(ref_\d+)]", await reader.outline("interactive", 30))
    for ref in random.sample(refs, min(5, len(refs))):
        if element := (await reader.survey(ref)).element:
            some = random.sample(element.locators, min(3, len(element.locators)))
            await assert_locators_lead_back(reader, replace(element, locators=some))
            tried += len(some)
    assert tried


async def test_the_only_result_of_a_search_is_still_named_by_its_record(driver, reader):
    await driver.show("<input value=C-7>" + table("Code|Name ▲|", f"a|C-7|Ann Lee|{EDIT}"))
    button = await at(driver, "path")
    edit = {"role": "button", "name": "Edit"}
    assert button.locators[0] == Locator(**edit)
    for within in "C-7", {"Code": "C-7"}, "Ann Lee", {"Name": "Ann Lee"}:
        assert Locator(**edit, within=within) in button.locators
    assert (button.record, button.is_field, button.value) == (("C-7", "Ann Lee"), False, None)
    assert not any(locator.nth for locator in button.locators)
    cell = await at(driver, "td:nth-child(2)")
    assert Locator(role="cell", column="Name", within={"Code": "C-7"}) in cell.locators
    for element in button, cell:
        await assert_locators_lead_back(reader, element)


async def test_two_texts_name_a_record_that_neither_names_alone(driver):
    rows = (f"{row}|{EDIT}" for row in ("a|Ann|Lee", "b|Ann|Roy", "c|Bob|Lee"))
    await driver.show(table("First|Last|", *rows))
    locators = (await at(driver, "#a button")).locators
    assert {locator.within for locator in locators} == {(("First", "Ann"), ("Last", "Lee"))}


async def test_a_field_of_an_order_line_is_named_by_its_neighbours_and_last_by_position(
    driver, reader
):
    lines = "a|<input value=Bolt>|<input value=3>", "b|<input>|<input>"
    await driver.show(table("Product|Qty", *lines))
    first, second = [await at(driver, f"#{row} td + td input") for row in "ab"]
    assert Locator(role="textbox", column="Qty", within={"Product": "Bolt"}) in first.locators
    assert not any("3" in locator.within_texts for locator in first.locators)
    assert first.locators[-1] == Locator(role="textbox", column="Qty", nth=1)
    assert second.locators == (Locator(role="textbox", column="Qty", nth=2),)
    await assert_locators_lead_back(reader, first)


async def test_a_fields_value_is_what_a_fill_would_be_given(driver, reader):
    await driver.show(
        """<p><label id=a>Name: <input value=' Ann  Lee'></label>
        <p>Terms <select id=b><option value=1>Net 30<option value=2 selected>Prepaid</select>
        <p>Due <input id=c type=date value=2031-12-24>
        <p><input type=checkbox id=box checked> <label id=d for=box>Urgent</label>
        <p><label id=e><input type=radio hidden>Post</label>
        <p>Note <textarea id=f>one\ntwo</textarea>
        <p>Password <input id=g type=password value=hunter2>
        <p>Total <input id=h readonly value=12>"""
    )
    found = {key: await at(driver, f"#{key}") for key in "abcdefgh"}
    values = [" Ann  Lee", "Prepaid", "2031-12-24", True, False, "one\ntwo", None, None]
    assert [element.value for element in found.values()] == values
    assert [key for key, element in found.items() if not element.is_field] == ["h"]
    assert found["a"].locators[0] == Locator(role="textbox", label="Name")
    assert "hunter2" not in repr(found)
    await driver.click("Note", "textbox")
    assert (await reader.survey("focus")).element == found["f"]


async def test_a_click_in_a_selects_open_list_is_on_the_select(driver):
    await driver.show("Terms <select><option>A<option>B</select><br><button>Save this</button>")
    await driver.click("Terms", "combobox")
    assert (await at(driver, "button")).role == "combobox"
    await driver.do("key", keys="Escape")


async def test_layout_menus_and_toolbars_are_no_records(driver):
    await driver.show(
        """<nav><ul><li>Go to <a id=a href=#>Issues</a><li>Or <a href=#>Users</a></ul></nav>
        <table><tr><th>Title<td><input id=b><tr><th>Status<td><select><option>New</select>
        <tr><td>Then<td><button id=c>Submit</button></table>
        <table><tr><td><button id=d>Cut</button><td><button>Copy</button></table>
        <table><tr><th>Id<th>Title<tr><td>1<td>Toner<tr><td colspan=2><a id=e href=#>Next</a>
        </table>
        <table><tr><td>OPS-3<td><a id=f href=#>Open</a></table>
        <ul><li>Ann Lee <button id=g>Call</button></ul>"""
    )
    records = {key: (await at(driver, f"#{key}")).record for key in "abcdefg"}
    assert {key for key, texts in records.items() if texts} == {"f", "g"}


async def test_frames_and_shadow_roots_are_entered_and_blank_spots_are_nothing(driver, reader):
    await driver.show(
        """<div id=host style='width: 90px'></div><canvas onclick=1></canvas>
        <iframe srcdoc='<button style="position: fixed; inset: 0">Framed</button>'></iframe>
        <div id=blank style='height: 50px'></div><script>host.attachShadow({mode: "closed"})
        .innerHTML = "<button style='width: 90px'>Shadowed</button>"</script>"""
    )
    for selector, name in ("#host", "Shadowed"), ("iframe", "Framed"):
        assert (await at(driver, selector)).ref == await driver.ref(name)
    for target in await point_of(driver, "canvas"), await point_of(driver, "#blank"):
        assert (await reader.survey(target)).element is None
    for target in Point(300, 5), "focus", None:
        assert (await reader.survey(target)).element is None
    with refused("There is no ref_999999"):
        await reader.survey("ref_999999")


async def test_the_digest_follows_content_and_not_focus_or_scroll(driver, reader):
    await driver.show(
        """<p>Name <input id=a><p><input type=checkbox id=b> Urgent<details id=c><summary>More
        </summary></details><p id=d style='margin-top: 2000px'>Saved</p>
        <dialog id=e><button>OK</button></dialog>"""
    )
    first = await reader.survey(None)
    assert first.controls == {("textbox", "Name"), ("checkbox", "Urgent"), ("button", "More")}
    await driver.run("a.focus(); scrollTo(0, 900)")
    assert await reader.survey(None) == first
    digests = {first.digest}
    for change in "a.value = 'x'", "b.checked = true", "c.open = true", "d.append('!')":
        await driver.run(change)
        digests.add((await reader.survey(None)).digest)
    assert len(digests) == 5
    await driver.run("e.showModal()")
    assert (await reader.survey(None)).controls == {("button", "OK")}


async def test_a_survey_leaves_the_last_fill_guarded(driver, reader):
    await driver.show(
        """Name <input id=a> Town <input>
        <script>addEventListener("mousemove", () => a.value = "")</script>"""
    )
    town = await driver.ref("Town", "textbox")
    point = await point_of(driver, "input + input")
    await driver.fill("Name", "Ann", "textbox")
    assert (await reader.survey(point)).element.ref == town
    await driver.do("move", to=point)
    assert (await reader.survey("focus")).element.value == ""
    with refused("did not keep"):
        await driver.fill("Town", "Oslo", "textbox")


async def test_a_name_can_take_any_count(driver):
    for name in "Drafts (12)", "Drafts":
        await driver.show(f"<button>Drafts of old (3)</button><button>{name}</button>")
        assert await driver.ref("Drafts (*)") == await driver.ref(name)
