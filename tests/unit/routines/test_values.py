"""Where a learnt value comes from, and which rows a doubt about that sends to the model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskfleet.manifest import placeholder
from deskfleet.routines import NotCovered, NotLearnt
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
    *taught, other = tasks_of(tmp_path, rows, secrets=secret)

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
    ],
)
def test_a_value_from_neither_row_nor_prompt_stays_the_models(tmp_path, values, is_asked):
    """One that three runs agree on is a constant, unless it is today's date."""
    tasks = tasks_of(tmp_path, rows_of("ref", "A-1", "B-2", "C-3"), "${ref} to the warehouse")
    runs = [
        Run(t).fill("Ref", Run(t).row["ref"]).fill("Kind", v).save()
        for t, v in zip(tasks, values, strict=False)
    ]
    routine = Taught(*runs)
    kept = {"action": "fill", "element": {"role": "textbox", "label": "Kind"}, "value": values[0]}
    assert routine.steps[1] == ({"ask": 'Set "Kind" as the task needs.'} if is_asked else kept)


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
