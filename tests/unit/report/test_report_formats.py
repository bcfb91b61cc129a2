"""The report's arithmetic and escaping."""

import csv
import io
import re
from xml.etree.ElementTree import Element, fromstring

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.report._csv import escape_cell
from deskfleet.report._junit import to_xml
from deskfleet.report._statistics import Trials, latency_distribution, success_rate
from deskfleet.util.percent import format_percent

TEXTS = st.text(
    st.characters(exclude_categories=()) | st.sampled_from("=+-@;,\t\r\n\"' 07<&]>\0\ud800\uffff")
)


def interval(*tasks):
    rate = success_rate([Trials(*task) for task in tasks])
    return round(rate.low, 4), round(rate.high, 4)


@pytest.mark.parametrize(
    ("passed", "tried", "published"),
    [
        (81, 263, (0.2553, 0.3662)),
        (15, 148, (0.0624, 0.1605)),
        (0, 20, (0, 0.1611)),
        (1, 29, (0.0061, 0.1718)),
    ],
)
def test_without_repeats_the_interval_is_that_of_newcombes_1998_table(passed, tried, published):
    assert interval(*[(1, 1)] * passed, *[(0, 1)] * (tried - passed)) == published
    assert interval((passed, tried)) == published


def test_repeats_that_always_agree_are_worth_one_trial_each():
    assert interval(*[(50, 50)] * 5, *[(0, 50)] * 5) == interval((5, 10)) == (0.2366, 0.7634)
    assert interval(*[(50, 50)] * 10) == interval((10, 10))


def test_repeats_count_for_more_as_tasks_differ_less():
    # The rates 0.2, 0.4, 0.6 and 0.8 have a mean whose variance is 1/60, and 0.25 * 60 is 15.
    assert interval((2, 10), (4, 10), (6, 10), (8, 10)) == interval((7.5, 15))
    assert interval(*[(5, 10)] * 10) == interval((50, 100)) == (0.4038, 0.5962)


@given(st.lists(st.lists(st.booleans(), min_size=1), min_size=1))
def test_an_interval_holds_its_rate_and_is_never_empty(tasks):
    rate = success_rate([Trials(sum(task), len(task)) for task in tasks])
    assert 0 <= rate.low <= rate.value <= rate.high <= 1
    assert rate.low < rate.high


def test_nothing_measured_gives_no_figure():
    assert (success_rate([]), latency_distribution([])) == (None, None)


def test_percentiles_are_by_nearest_rank():
    distribution = latency_distribution(range(1000, 0, -1))
    assert (distribution.p50, distribution.p90, distribution.p99, distribution.most) == (
        500,
        900,
        990,
        1000,
    )
    assert distribution.buckets == (0, 0, 0, 0, 0, 0, 1, 1, 3, 5, 10, 40, 60, 180, 300, 400)


def test_only_all_or_none_is_shown_as_all_or_none():
    assert [*map(format_percent, (0, 0.0001, 0.5, 0.9999, 1))] == [
        "0%",
        "0.1%",
        "50%",
        "99.9%",
        "100%",
    ]


@pytest.mark.parametrize(
    "text", ["=1+1", " @A1", "-2+3", "+4930123", "\uff1d1", "007", "4111111111111111", "12E3"]
)
def test_what_a_spreadsheet_would_run_or_change_becomes_text(text):
    assert escape_cell(text) == f"'{text}"


@pytest.mark.parametrize(
    "text", ["", "0", "0.5", "-12.50", "SH-007", "a=b", "Müller; 東京", "fragile; -20 °C"]
)
def test_other_cells_are_left_alone(text):
    assert escape_cell(text) == text


def test_a_cell_too_long_for_excel_is_cut():
    assert escape_cell("😀" * 20_000) == "😀" * 16_000 + "…"


@given(st.lists(TEXTS, min_size=1))
def test_no_cell_is_a_formula_whichever_separator_the_reader_expects(texts):
    written, cells = io.StringIO(), [*map(escape_cell, texts)]
    csv.writer(written, quoting=csv.QUOTE_ALL).writerow(["first", *cells])
    saved = written.getvalue().encode().decode()
    assert list(csv.reader(io.StringIO(saved, newline=""))) == [["first", *cells]]
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(saved, newline=""), delimiter=separator):
            for read in row:
                assert not re.match(r" *[=+@-]", read) or re.fullmatch(
                    r" *[+-][\w °%.,€$£]*(\".*)?", read, re.DOTALL
                )


@given(TEXTS)
def test_xml_stays_well_formed_and_keeps_what_is_printable(text):
    element = Element("failure", message=text)
    element.text = text
    read = fromstring(to_xml(element).encode())
    assert not len(read)
    if text.isprintable():
        assert read.get("message") == (read.text or "") == text
