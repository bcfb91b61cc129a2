"""Notes, totals and further headers around a table are refused by line, and rows are not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.workbooks import outcome

TABLE = "ref,item,qty\na1,nut,1\na2,bolt,2.5\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TABLE + "Prepared by accounts,,\n", "4: this looks like a note"),
        (TABLE + "Ask Jo first,,\n", "4: this looks like a note"),
        (TABLE + "North region,,\na3,pin,1\n", "4: this looks like a note"),
        (TABLE + ",,\nThanks,,\n", "5: this looks like a note"),
        (TABLE + "\nChecked:,Jo,\n", "5: this looks like a note"),
        ("ref\na1\na2\nSent to the bank\n", "4: this looks like a note"),
        (
            TABLE + "\nSupplier,Town,Code\nAcme,Ulm,7\n",
            "5: this looks like a note or another table",
        ),
        (TABLE + "Grand Total,,9\n", "4: this looks like a total"),
        (TABLE + ",Summe:,9\n", "4: this looks like a total"),
        (TABLE + "North Total,,9\na3,pin,1\n", "4: this looks like a total"),
        (TABLE + ",,3.5\n", "4: this looks like a total"),
        ("ref;qty\na1;1.000,5\na2;2\nTotal due;1.002,5\n", "4: this looks like a total"),
        ("ref,qty\na1,1\na2,2\nTotal,3\n", "4: this looks like a total"),
        ("ref,item,qty\n,,(kg)\na1,nut,1\n", "2: this looks like a second line of the header"),
        (
            "ref,qty,\na1,1,\na2,2,cancelled\n",
            "3: `cancelled` stands in column 3, under no heading",
        ),
        ("ref,qty,,rate\na1,1,,5\n,,,6\n", "3: this line belongs to a table beside"),
        ("a1,1\na2,5\nref,qty\nz1,3\n", "2: this looks like a row, but the header is below"),
        ("Ann,Ulm\nBob,Rome\nref,town\nZoe,Bonn\n", "1: this looks like a row"),
        ("a1\nref\nz1\n", "1: this looks like a row"),
        ("rfe,item,qty\nb1,pin,7\n\n" + TABLE, "2: this looks like a row"),
        ("Ref,7,\nday,ref,qty\nmon,a1,1\n", "2: this line names the task's columns"),
    ],
)
def test_a_line_that_is_no_row_is_refused(text, expected):
    assert outcome(text.encode(), ["ref"]).startswith(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TABLE + "a3,,\n", "a1 a2 a3"),
        (TABLE + "\na3,pin,\n", "a1 a2 a3"),
        (TABLE + "a3,pin,3.5\n", "a1 a2 a3"),
        (TABLE + "a3,,3.5\n", "a1 a2 a3"),
        (TABLE + "Total,oil,7\n", "a1 a2 Total"),
        ("ref,qty\nTotal Oil,1\nAcme,1\nTotal Gas,5\n", "Total Oil Acme Total Gas"),
        ("ref,town,qty\nAcme,Ulm,1\nTotal Oil Ltd,,5\nBeta,Ulm,2\n", "Acme Total Oil Ltd Beta"),
        ("ref,qty\nAnn,1\nMary Jane Lee,\n", "Ann Mary Jane Lee"),
        ("ref\nAnn\n\nMary Jane\n", "Ann Mary Jane"),
        ("ref,qty\nAnn,n/a\nBob,1\nCy,2\n", "Ann Bob Cy"),
        (",ref,qty\n0,a1,1\n1,a2,2\n", "a1 a2"),
        ("Ref,,\n\nday,ref,qty\nmon,a1,1\n", "a1"),
        ("Week 3\nref\na1\n", "a1"),
        ("Week,3\nDepot,4\n\nref,qty\nAnn,1\n", "Ann"),
        ("Who,Where\nref,town\nAnn,Ulm\n", "Ann"),
    ],
)
def test_a_row_that_resembles_one_is_kept(text, expected):
    assert outcome(text.encode(), ["ref"]) == expected


def test_a_second_header_is_refused_however_it_is_spelt():
    text = TABLE + "REF,Part,Qty\nb1,pin,1\n"
    assert outcome(text.encode()).startswith("4: this line names the task's columns")


def test_a_line_of_a_results_file_is_a_row_whatever_it_resembles():
    text = "ref,qty,deskfleet: status\na1,1,failed\nTotal,,failed\n"
    assert outcome(text.encode()) == "a1=1 Total="
    assert outcome(f"{text}Sum,,\n".encode()).startswith("4: this looks like a total")


@given(
    st.lists(st.tuples(st.integers(-5, 5), st.sampled_from(["", "nut"]), st.booleans()), min_size=1)
)
def test_rows_with_a_reference_and_a_number_are_all_kept(rows):
    lines = ("\n" * gap + f"a{n},{item},{qty}\n" for n, (qty, item, gap) in enumerate(rows))
    text = "ref,item,qty\n" + "".join(lines)
    assert outcome(text.encode(), ["qty"]) == " ".join(str(qty) for qty, _, _ in rows)
