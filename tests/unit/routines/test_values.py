"""Where a learnt value comes from, and which rows a doubt about that sends to the model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskfleet.manifest import placeholder
from deskfleet.routines import NotCovered, NotLearnt
from deskfleet.routines._plan import plan_replay
from deskfleet.routines._routine import read_routine
from tests.support.traces import SITE, Run, Taught, field, tasks_of


def rows_of(header, *lines):
    return [dict(zip(header.split(), line.split("|"), strict=True)) for line in lines]


def fills_all(task):
    run = Run(task)
    for column, value in run.row.items():
        if value:
            run.fill(column.title(), value)
    return run.save(**run.row)


def test_a_routine_holds_columns_and_secrets_by_name_and_requires_the_rows_values(tmp_path):
    secret = {"pin": {"env": "PIN", "url": f"{SITE}/login", "field": "pin"}}
    rows = rows_of("ref name", "A-1|Ann Lee", "B-2|Bo Berg", "C-3|Cy ${ref}")
    *taught, other = tasks_of(tmp_path, rows, "Order ${ref} for ${name}", secrets=secret)

    def run(task):
        run = Run(task).fill("PIN", placeholder("pin"))
        run.fill("Subject", f"Order {run.row['ref']} for {run.row['name']}")
        return run.save(id=run.row["ref"], token=f"t{id(run)}", kind="order")

    routine = Taught(*map(run, taught))

    values = [step.get("value") for step in routine.steps]
    assert values == ["${secrets.pin}", "Order ${ref} for ${name}", None]
    assert routine.entered(other) == [placeholder("pin"), "Order C-3 for Cy ${ref}"]
    assert routine.plan(other).require == {"save": {"id": "C-3"}}


def test_one_row_teaches_nothing(tmp_path):
    (task,) = tasks_of(tmp_path, rows_of("ref", "A-1"))
    with pytest.raises(NotLearnt, match="two verified rows"):
        Taught(fills_all(task))


@pytest.mark.parametrize(
    ("columns", "cells", "typed"),
    [
        (
            {"x": {"date": "DD.MM.YYYY"}},
            "3.2.2027 24.12.2027 1.7.2028",
            "02/03/2027 12/24/2027 07/01/2028",
        ),
        ({}, "2027-02-03 2027-12-24 2028-07-01", "03.02.2027 24.12.2027 01.07.2028"),
        ({}, "02/03/2027 12/24/2027 07/01/2028", "2027-02-03 2027-12-24 2028-07-01"),
        ({"x": {"number": "1.234,5"}}, "1.234,5 8 2.000.000,25", "1,234.50 8.00 2,000,000.25"),
        ({}, "12,5 7,25 1.250,75", "12.5 7.25 1250.75"),
        ({}, "007 1.10 0042", "007 1.10 0042"),
    ],
)
def test_a_reformatted_date_or_number_is_recognised(tmp_path, columns, cells, typed):
    rows = [{"ref": f"R-{n}x", "x": cell} for n, cell in zip("abc", cells.split(), strict=True)]
    *taught, other = tasks_of(tmp_path, rows, source={"columns": columns})
    *first, last = typed.split()
    runs = [
        Run(t).fill("Ref", Run(t).row["ref"]).fill("X", v).save()
        for t, v in zip(taught, first, strict=True)
    ]
    assert Taught(*runs).entered(other) == ["R-cx", last]


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        (
            ("A-1|Oslo|Oslo", "B-2|Bern|Bern", "C-3|Rome|Rome", "D-4|Rome|Riga"),
            "`a` and `b` differ",
        ),
        (("A-1|EUR|x1", "B-2|EUR|y2", "C-3|EUR|z3", "D-4|USD|z4"), "no teaching row had its `a`"),
        (
            ("A-1|Oslo|", "B-2|Bern|", "C-3|Rome|", "D-4|Rome|fragile"),
            "no teaching row had its `b`",
        ),
        (("A-1|Oslo|x1", "B-2|Bern|y2", "C-3|Rome|z3", "D-4||z4"), "its `a` is empty"),
    ],
)
def test_a_row_that_would_settle_a_doubt_goes_to_the_model_and_then_settles_it(
    tmp_path, rows, doubt
):
    one, two, alike, unlike = tasks_of(tmp_path, rows_of("ref a b", *rows))
    routine = Taught(fills_all(one), fills_all(two))

    assert routine.entered(alike) == [cell for cell in rows[2].split("|") if cell]
    assert not any(cell in routine.text for cell in ("Oslo", "EUR", "A-1"))
    with pytest.raises(NotCovered, match=doubt):
        routine.plan(unlike)

    settled = Taught(*map(fills_all, (one, two, unlike)))
    for task, row in ((alike, rows[2]), (unlike, rows[3])):
        assert settled.entered(task) == [cell for cell in row.split("|") if cell]


def test_a_column_that_was_always_empty_needs_no_trace_to_stay_so(tmp_path):
    *taught, other = tasks_of(tmp_path, rows_of("ref note", "A-1|", "B-2|", "C-3|"))
    routine = read_routine(tmp_path, Taught(*map(fills_all, taught)).text)
    assert len(plan_replay(routine, other, taught_by=[]).steps) == 2


def test_dates_that_read_the_same_both_ways_do_not_settle_their_order(tmp_path):
    rows = rows_of("due", "2027-03-03", "2027-04-04", "2027-05-06")
    *taught, other = tasks_of(tmp_path, rows, source={"columns": {"due": {"date": "YYYY-MM-DD"}}})
    typed = "03/03/2027", "04/04/2027"
    routine = Taught(*(Run(t).fill("Due", v).save() for t, v in zip(taught, typed, strict=True)))
    with pytest.raises(NotCovered, match="differ in it"):
        routine.plan(other)


@pytest.mark.parametrize(("default", "is_learnt"), [("Normal", True), ("Low", False)])
@pytest.mark.parametrize("role", ["combobox", "radio"])
def test_a_field_that_a_run_left_at_its_default_is_still_the_columns(
    tmp_path, role, default, is_learnt
):
    tasks = tasks_of(tmp_path, rows_of("ref level", "A-1|normal", "B-2|urgent"))
    runs = [Run(task, {("radio", default), ("radio", "Urgent")}) for task in tasks]
    for run in runs:
        run.values["Level"] = default
        run.fill("Ref", run.row["ref"])
    if role == "radio":
        runs[1].fill(field("Urgent", role), True)
    else:
        runs[1].fill(field("Level", role), "Urgent")
    routine = Taught(*(run.save() for run in runs))
    assert ("${level}" in str(routine.steps), routine.asks) == (is_learnt, not is_learnt)


def test_a_checkbox_follows_its_column_and_is_never_merely_optional(tmp_path):
    box = field("Express", "checkbox")
    yes, no, *others = tasks_of(
        tmp_path, rows_of("ref rush", "A-1|yes", "B-2|no", "C-3|No", "D-4|Y", "E-5|maybe")
    )
    routine = Taught(
        Run(yes).fill("Ref", "A-1").click(box, value=True).save(), Run(no).fill("Ref", "B-2").save()
    )
    assert [routine.entered(task) for task in others[:2]] == [["C-3", False], ["D-4", True]]
    with pytest.raises(NotCovered):
        routine.plan(others[2])


@pytest.mark.parametrize(
    ("values", "is_asked"),
    [
        (("HAV-1", "FLU-9", "HAV-2"), True),
        (("17.05.2031",) * 3, True),
        (("Standard",) * 2, True),
        (("Standard",) * 3, False),
        (("Warehouse",) * 2, False),
        (("Large",) * 3, True),
        (("2031-06-16",) * 3, True),
    ],
)
def test_a_value_from_neither_row_nor_prompt_stays_the_models(tmp_path, values, is_asked):
    """One that three runs agree on is a constant, unless it is a date or a rule's outcome."""
    tasks = tasks_of(
        tmp_path, rows_of("ref", "A-1", "B-2", "C-3"), "${ref} to the warehouse. Large if heavy."
    )
    runs = [
        Run(t).fill("Ref", Run(t).row["ref"]).fill("Kind", v).save()
        for t, v in zip(tasks, values, strict=False)
    ]
    routine = Taught(*runs)
    kept = {"action": "fill", "element": {"role": "textbox", "label": "Kind"}, "value": values[0]}
    assert routine.steps[1] == ({"ask": 'Set "Kind" as the task needs.'} if is_asked else kept)


@pytest.mark.parametrize("words", ["on 2031-05-17", "by BERG", "Seen by Dr. Who"])
def test_words_around_a_column_are_judged_as_any_constant_is(tmp_path, words):
    rows = rows_of("ref clerk", "A-1|Bo Berg", "B-2|Bo Berg", "C-3|Bo Berg")
    runs = [Run(task) for task in tasks_of(tmp_path, rows)]
    for run in runs:
        run.values["Note"] = "Seen by Dr. Who"
        run.fill("Ref", run.row["ref"]).fill("Note", f"{words} {run.row['ref']}").save()
    assert Taught(*runs).steps[1] == {"ask": 'Set "Note" as the task needs.'}


@pytest.mark.parametrize(
    "rule",
    [
        lambda run: run.fill("Amount", "6900").save(amount="6900"),
        lambda run: run.fill("Credit", "7000").save(amount="7000", side="credit"),
        lambda run: run.fill("Amount", "7000").fill("Remark", "big").save(amount="7000 big"),
        lambda run: run.fill("Amount", "7000").click("Discount").save(amount="6900"),
    ],
)
def test_the_one_run_that_shows_a_rule_is_never_left_out(tmp_path, rule):
    *usual, odd = map(Run, tasks_of(tmp_path, rows_of("ref sum", "A-1|50", "B-2|80", "C-3|7000")))
    for run in usual:
        run.fill("Ref", run.row["ref"]).fill("Amount", run.row["sum"]).save(amount=run.row["sum"])
    routine = Taught(*usual, rule(odd.fill("Ref", "C-3")))
    assert routine.asks and len(routine.traces) == 3


def test_a_run_on_a_form_with_swapped_fields_is_left_to_require(tmp_path):
    rows = rows_of("ref a b", "A-1|111|222", "B-2|333|444", "C-3|555|666")
    runs = [Run(task) for task in tasks_of(tmp_path, rows)]
    for run, labels in zip(runs, ["XY", "YX", "XY"], strict=True):
        values = dict(zip(labels, (run.row["a"], run.row["b"]), strict=True))
        run.fill("Ref", run.row["ref"]).fill("X", values["X"]).fill("Y", values["Y"]).save(
            **run.row
        )
    routine = Taught(*runs)
    assert (routine.asks, routine.traces) == (0, (0, 2))
    assert routine.plan(runs[1].task).require == {"save": runs[1].row}


def test_a_box_that_every_run_ticked_under_a_condition_stays_the_models(tmp_path):
    tasks = tasks_of(tmp_path, rows_of("ref", "A-1", "B-2"), "${ref}. Tick Paid. Rush if late.")
    runs = [Run(task).fill("Ref", Run(task).row["ref"]) for task in tasks]
    for run in runs:
        run.fill(field("Paid", "checkbox"), True).fill(field("Rush", "checkbox"), True).save()
    assert [step.get("value", step.get("ask")) for step in Taught(*runs).steps[1:3]] == [
        True,
        'Set "Rush" as the task needs.',
    ]


def test_a_routine_says_what_it_takes_for_granted(tmp_path):
    rows = rows_of("ref city", "A-1|Berlin", "B-2|Bonn", "C-3|Köln")
    runs = map(Run, tasks_of(tmp_path, rows, "${ref} in ${city}. Add a remark if it is abroad."))
    text = Taught(*(r.fill("Ref", r.row["ref"]).fill("Land", "Germany").save() for r in runs)).text
    for words in "always enters 'Germany'", "No step uses 'city'", "The prompt has a condition":
        assert words in text


def test_a_long_cell_with_many_short_values_in_it_is_learnt(tmp_path):
    rows = rows_of("ref n note", f"A-1|1|{'1 ' * 999}a", f"B-2|2|{'2 ' * 999}b", "C-3|3|c")
    *taught, other = tasks_of(tmp_path, rows)
    assert Taught(*map(fills_all, taught)).entered(other) == ["C-3", "3", "c"]


CELLS = st.text(
    st.characters(codec="utf-8", exclude_categories=("Cc", "Cs", "Z")), min_size=1, max_size=12
)


@given(
    cells=st.lists(st.tuples(CELLS, CELLS), min_size=3, max_size=3),
    words=st.lists(
        st.sampled_from(["", " ", " - ", " ${x} ", ' "$" ', " #: {a} ", " true "]),
        min_size=3,
        max_size=3,
    ),
)
@settings(max_examples=60, derandomize=True, deadline=None)
def test_a_replay_enters_what_the_model_would_have_or_leaves_the_row_to_it(
    tmp_path_factory, cells, words
):
    rows = [{"ref": f"R{n}", "a": a, "b": b} for n, (a, b) in enumerate(cells)]
    *taught, other = tasks_of(tmp_path_factory.mktemp("rows"), rows)

    def values(task):
        row = Run(task).row
        return [row["ref"], row["b"], f"{words[0]}{row['a']} / {row['b']}{words[2]}"]

    def run(task):
        run = Run(task)
        for label, value in zip("XYZ", values(task), strict=True):
            run.fill(label, value)
        return run.save()

    routine = Taught(*map(run, taught))
    assert routine.entered(taught[0]) == values(taught[0]) or routine.asks
    try:
        assert routine.entered(other) == values(other) or routine.asks
    except NotCovered:
        assert routine.data.keys() & {"untried", "agree", "columns"}
