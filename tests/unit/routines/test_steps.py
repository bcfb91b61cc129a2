"""Which of a run's actions become steps, how their elements are named, and lines as a loop."""

from dataclasses import replace

import pytest

from deskfleet.actions import Locator
from deskfleet.routines import NotCovered
from deskfleet.routines.learning import NotLearnt
from tests.support.traces import SITE, Run, Taught, cell, control, field, tasks_of

ROWS = [
    {"ref": f"INV-{n}0", "name": name} for n, name in enumerate(["Ann", "Bob", "Cyd", "Dee"], 1)
]
SAVE = {"action": "click", "element": {"role": "button", "name": "Save"}}


def filling(label, value, role="textbox"):
    return {"action": "fill", "element": {"role": role, "label": label}, "value": value}


PLAIN = [filling("Ref", "${ref}"), filling("Name", "${name}"), SAVE]


@pytest.fixture
def runs(tmp_path):
    return [Run(task, {("button", "Preview")}) for task in tasks_of(tmp_path, ROWS)]


def finish(run, **more):
    return run.fill("Ref", run.row["ref"]).fill("Name", run.row["name"]).save(**run.row, **more)


def test_clicks_and_keys_in_a_field_become_one_fill_of_what_it_then_held(runs):
    for run in runs[:2]:
        ref, name = run.row.values()
        run.click(field("Ref")).type("Ref", f"{ref}x").key("Ref", "BackSpace", value=ref)
        run.key("Ref", "Tab").type("Name", name[:2]).click(control(name, "option"), value=name)
        run.save().click("Dashboard", to="/home")
    assert Taught(*runs[:2]).steps == PLAIN


def test_text_that_was_added_to_a_fields_own_is_not_replayed_over_it(runs):
    for run, held in zip(runs, ["Call first. ", "Fragile. "], strict=False):
        run.values["Notes"] = held
        run.fill("Name", run.row["name"]).type("Notes", run.row["ref"]).save()
    assert Taught(*runs[:2]).steps[1] == {"ask": 'Set "Notes" as the task needs.'}


def test_dead_ends_corrections_and_the_order_of_fields_make_no_difference(runs):
    one, two = runs[:2]
    one.click(control("Reports", "link"), to="/reports").click(control("Back", "link"), to="/new")
    one.fill("Ref", "oops").click("Save", was_objected_to=True)
    two.fill("Name", two.row["name"]).fill("Ref", two.row["ref"]).save(**two.row)
    assert Taught(finish(one), two).steps == PLAIN


def test_a_dialog_that_one_run_met_is_optional(runs):
    routine = Taught(finish(runs[0].dismiss("Got it")), finish(runs[1]))
    got_it = {"action": "click", "element": {"role": "button", "name": "Got it"}, "optional": True}
    assert routine.steps == [got_it, *PLAIN]


@pytest.mark.parametrize(("sent", "is_dropped"), [("no", True), ("yes", False)])
def test_a_click_that_others_could_have_made_is_dropped_only_if_the_request_shows_no_effect(
    runs, sent, is_dropped
):
    odd = finish(runs[0].click("Preview"), approved=sent, token="a")
    others = [finish(run, approved="no", token=run.row["ref"][::-1]) for run in runs[1:3]]
    routine = Taught(odd, *others)
    asked = [{"ask": "Do what the task needs here, if anything."}]
    assert routine.steps == ([] if is_dropped else asked) + PLAIN


def test_a_record_is_named_by_every_column_that_it_shows_though_its_button_was_the_only_one(runs):
    for run in runs[:2]:
        run.click(control("Edit", record=[*run.row.values(), "Open"]), to=f"/edit/{id(run)}")
        finish(run)
    routine = Taught(*runs[:2])
    element = {"role": "button", "name": "Edit", "within": ["${ref}", "${name}"]}
    assert routine.steps[0]["element"] == element
    assert [step["page"] for step in routine.data["steps"] if "page" in step] == ["/new", "/edit/*"]


@pytest.mark.parametrize(
    "choose",
    [
        lambda run, n: run.click(control("Edit", record=[f"Vaccine {n}"]), to="/edit"),
        lambda run, n: run.dismiss(f"Vaccine {n}"),
        lambda run, n: run.key("Search", "Down").key("Search", "Enter", to="/edit"),
        lambda run, n: run.open(f"/edit/{n}"),
    ],
    ids=["a row", "a name", "by arrow keys", "an address"],
)
def test_a_record_that_no_column_names_is_left_to_the_model(runs, choose):
    routine = Taught(*(finish(choose(run, n)) for n, run in zip("XY", runs, strict=False)))
    assert [*routine.steps[0], *routine.steps[1:]] == ["ask", *PLAIN]
    assert "Vaccine" not in routine.text


def test_a_section_with_changing_texts_is_no_record_and_a_fragment_is_a_page(runs):
    for total, run in enumerate(runs[:2]):
        run.url = f"{SITE}/#sale/{total};view=3"
        finish(run.click(control("New", record=["Lines", f"Total {total}"])))
    routine = Taught(*runs[:2])
    assert routine.data["steps"][:2] == [
        {"page": "/#sale/*"},
        {"action": "click", "element": {"role": "button", "name": "New"}},
    ]


@pytest.mark.parametrize(
    "address",
    [
        "/edit?token=abcdefgh",
        "/edit?s=QwErTyUiOpAs",
        "/edit;jsessionid=9f8a7b6c5d",
        "/edit/QwErTyUiOpAsDfGh",
        "/edit/acme-ltd",
    ],
)
def test_no_token_or_slug_that_all_runs_shared_reaches_the_file(tmp_path, address):
    tasks = tasks_of(tmp_path, [row | {"name": "Acme Ltd."} for row in ROWS[:2]])
    routine = Taught(*(finish(Run(task).open(address)) for task in tasks))
    assert routine.asks == 1 and address[6:].rpartition("=")[2] not in routine.text


def test_a_count_in_a_name_and_the_host_of_an_address_are_left_out(runs):
    for count, run in enumerate(runs[:2], 7):
        run.open(f"/find?q={run.row['ref']}&all=1").wait(2).click(f"Drafts ({count})", to="/new")
        finish(run)
    routine = Taught(*runs[:2])
    assert routine.steps[:2] == [
        {"action": "navigate", "url": "/find?q=${ref}&all=1"},
        {"action": "click", "element": {"role": "button", "name": "Drafts (*)"}, "wait": 9},
    ]
    assert routine.plan(runs[2].task).steps[0].action.url == f"{SITE}/find?q=INV-30&all=1"


def test_a_label_with_a_digit_is_preferred_to_the_hint_beside_it(tmp_path):
    own = field("Address 1")
    hinted = replace(own, locators=(*own.locators, Locator(role="textbox", within="As printed")))
    runs = [Run(task) for task in tasks_of(tmp_path, ROWS)[:2]]
    routine = Taught(*(finish(run.fill(hinted, run.row["name"])) for run in runs))
    assert routine.steps[0] == filling("Address 1", "${name}")


def orders(folder, *sizes):
    rows = [
        {"ref": f"PO-{order}x", "sku": f"S{order}k{line}", "qty": str(10 * order + line + 5)}
        for order, size in enumerate(sizes, 1)
        for line in range(size)
    ]
    return tasks_of(folder, rows, "${ref}: ${rows}", {"group_by": "ref"})


def enter_lines(task, adds_first):
    run, sent = Run(task).fill("Ref", Run(task).row["ref"]), []
    for n, line in enumerate(task.routine.row.lines):
        if n or adds_first:
            run.click("Add line")
        run.fill(cell("Item", n + 1), line["sku"]).fill(cell("Qty", n + 1), line["qty"])
        sent += [("sku", line["sku"]), (f"lines.{n}.qty", line["qty"])]
    return run.save(*sent, ("sku", ""))


@pytest.mark.parametrize("adds_first", [True, False])
@pytest.mark.parametrize("sizes", [(2, 1), (1, 3), (2, 2)])
def test_lines_become_a_loop_for_any_number_of_them(tmp_path, sizes, adds_first):
    *taught, one, four = orders(tmp_path, *sizes, 1, 4)
    routine = Taught(*(enter_lines(task, adds_first) for task in taught))

    for task in (one, four):
        expected, plan = enter_lines(task, adds_first), routine.plan(task)
        assert [
            (step.action.element.model_dump(), getattr(step.action, "value", None))
            for step in plan.steps
        ] == [
            (each.element.locators[0].model_dump(), getattr(each.action, "value", None))
            for each in expected.actions
        ]
        lines = task.routine.row.lines
        quantities = {f"lines.{n}.qty": line["qty"] for n, line in enumerate(lines)}
        assert plan.require == {"save": {"sku": tuple(line["sku"] for line in lines), **quantities}}


def ticking_after_lines(folder, ticks):
    """Orders whose lines have these ticks. A box is ticked after the first line that has one."""
    rows = [
        {"ref": f"PO-{order}x", "sku": f"S{order}k{line}", "rush": tick}
        for order, own in enumerate(ticks, 1)
        for line, tick in enumerate(own.split())
    ]
    runs = []
    for task in tasks_of(folder, rows, "${ref}: ${rows}", {"group_by": "ref"}):
        run = Run(task).fill("Ref", task.routine.row.lines[0]["ref"])
        for n, line in enumerate(task.routine.row.lines):
            if n:
                run.click("Add line")
            run.fill(cell("Item", n + 1), line["sku"])
            if line["rush"] == "yes" and "Rush" not in run.values:
                run.fill(field("Rush", "checkbox"), True)
        runs.append(run.save())
    return runs


@pytest.mark.parametrize("other", ["no no no", "no"])
def test_a_field_that_was_set_between_two_lines_is_set_for_an_order_of_one(tmp_path, other):
    *taught, single = ticking_after_lines(tmp_path, ["yes yes", other, "yes"])
    assert Taught(*taught).entered(single.task) == ["PO-3x", "S3k0", True]


def test_a_value_that_was_entered_only_between_lines_is_not_left_out_of_the_last(tmp_path):
    runs = []
    for task in orders(tmp_path, 3, 3):
        runs.append(run := Run(task))
        for n, line in enumerate(task.routine.row.lines):
            if n:
                run.fill("Copy to", line["ref"]).click("Add line")
            run.fill(cell("Item", n + 1), line["sku"]).fill(cell("Qty", n + 1), line["qty"])
    with pytest.raises(NotLearnt, match="between lines"):
        Taught(*(run.save() for run in runs))


def test_orders_of_one_line_teach_nothing_of_several(tmp_path):
    *taught, two = orders(tmp_path, 1, 1, 2)
    runs = [Run(task) for task in taught]
    for run in runs:
        run.fill("Ref", run.row["ref"]).fill("Item", run.row["sku"]).fill("Qty", run.row["qty"])
    with pytest.raises(NotCovered, match="several lines"):
        Taught(*(run.save() for run in runs)).plan(two)


@pytest.mark.parametrize(("title", "is_named"), [("Lines", True), ("Taxes", False)])
def test_one_run_names_a_section_only_if_the_prompt_does(tmp_path, title, is_named):
    run = Run(tasks_of(tmp_path, ROWS, "Enter ${ref} for ${name}, with its lines.")[0])
    step = Taught(finish(run.click(control("New", record=(title,)))), from_one=True).steps[0]
    assert (step.get("element", {}).get("within") == title) is is_named


def test_a_click_on_a_native_lists_option_is_a_fill_of_that_list(runs):
    for run in runs[:2]:
        names = field("Name", "combobox")
        run.fill("Ref", run.row["ref"]).click(names).click(names, value=run.row["name"]).save()
    assert Taught(*runs[:2]).steps[1:] == [filling("Name", "${name}", "combobox"), SAVE]


def test_a_value_that_was_corrected_on_the_reloaded_form_is_left_out(runs):
    run, name = runs[0], replace(field("Name"), record=("Name", "Team"))
    run.fill(name, "oops").fill("Ref", run.row["ref"]).click("Save", was_objected_to=True)
    run.fill(replace(name, ref="reloaded"), run.row["name"]).save()
    assert Taught(run, from_one=True).steps == PLAIN
