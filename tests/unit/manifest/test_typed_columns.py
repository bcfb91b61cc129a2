"""Typed columns: reading a cell by its declared form, and writing it as the site wants."""

import pickle
from datetime import date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.manifest.rows import StoredCell
from deskfleet.manifest.spec.base import FieldError
from tests.support.typed import (
    DATE_FORMS,
    NUMBER_FORMS,
    day,
    days,
    decimals,
    number,
    typed,
)

DATE, GERMAN, ENGLISH = {"date": "DD.MM.YYYY"}, {"number": "1.234,5"}, {"number": "1,234.5"}
FEBRUARY = datetime.fromisoformat("2027-02-03")


@pytest.mark.parametrize(
    ("form", "cell", "bare"),
    [
        *((DATE, cell, "2027-02-03") for cell in ["03.02.2027", " 3.2.2027\xa0", "2027-02-03"]),
        *((DATE, c, "2027-02-03") for c in ["3. 2. 2027 00:00", "3.2.2027 12:00\u202fam"]),
        (ENGLISH, "-.5", "-0.5"),
        (DATE, StoredCell("2/3/27", FEBRUARY), "2027-02-03"),
        ({"date": "MM/DD/YYYY"}, "03/02/2027", "2027-03-02"),
        ({"date": "YYYY-DD-MM"}, "2027-03-02", "2027-02-03"),
        ({"date": "YYYYMMDD"}, StoredCell("20270203", Decimal(20270203)), "2027-02-03"),
        ({"date": "D-MMM-YYYY"}, "3-FEB-2027", "2027-02-03"),
        ({"date": "D. MMMM YYYY", "locale": "cs-CZ"}, "3. února 2027", "2027-02-03"),
        *((GERMAN, cell, "1234.5") for cell in ["1.234,5", "1234,50", "+1.234,500"]),
        (GERMAN, "1.234", "1234"),
        (ENGLISH, "1.234", "1.234"),
        (GERMAN, "−0,10", "-0.1"),
        (GERMAN, "-0,0", "0"),
        (GERMAN, StoredCell("1.234", Decimal("1.234")), "1.234"),
        (GERMAN, StoredCell("5 m2", Decimal(5)), "5"),
        (GERMAN, StoredCell("1.5E+03", Decimal(1500)), "1500"),
        (GERMAN, StoredCell("($1,234.50)", Decimal("-1234.5")), "-1234.5"),
        ({"number": "1234.5%"}, StoredCell("12.5%", Decimal("0.125")), "12.5"),
        ({"number": "1 234,5 €"}, "1\u202f234,50\xa0€", "1234.5"),
        ({"number": "$1,234.5"}, "-$1,234.50", "-1234.5"),
        ({"number": "1,23,456.5"}, "12,34,567.8", "1234567.8"),
        (ENGLISH, "1234567890123456789012345678901.01", "1234567890123456789012345678901.01"),
        (GERMAN | {"optional": True}, " ", ""),
    ],
)
def test_a_cell_is_read_by_its_columns_form(form, cell, bare):
    assert typed(cell, **form) == bare


@pytest.mark.parametrize(
    ("form", "cell", "cause", "cure"),
    [
        (DATE, "31.02.2027", "no day of the calendar", "24.12.2031"),
        (DATE, "31.02.", "not a date like `DD.MM.YYYY`", "24.12.2031"),
        (DATE, "03/02/2027", "not a date like", "24.12.2031"),
        (DATE, "03.02.27", "two-digit year", "four digits"),
        (DATE, "46421", "a spreadsheet keeps for a date", "Format the cell as a date"),
        (DATE, StoredCell("46421", Decimal(46421)), "a spreadsheet keeps", "Format the cell"),
        (DATE, "03.02.2027 14:30", "time of day", "Remove the time"),
        (DATE, "2027-02-02T23:00:00Z", "time of day", "Remove the time"),
        (DATE, StoredCell("3.2.2027", FEBRUARY.replace(hour=9)), "day, 09:00", "Remove the time"),
        (DATE, "", "is empty", "optional: true"),
        ({"date": "D MMMM YYYY"}, "3 Februar 2027", "not the name of one month", "`locale`"),
        ({"number": "1234,5"}, "1.234", "thousands and decimals", "like 1234,5"),
        *((GERMAN, cell, "thousands and decimals", "1.234,5") for cell in ["1,234.5", "12.34"]),
        (GERMAN, "0.234", "thousands and decimals", "1.234,5"),
        (ENGLISH, "1,23,456", "thousands and decimals", "1,234.5"),
        ({"number": "1,234"}, "1.5", "thousands and decimals", "1,234"),
        (GERMAN, "1.234,50 €", "the sign €", "like `1.234,5 €`"),
        ({"number": "1.234,5 €"}, "$5", "the sign $", "Remove it"),
        (GERMAN, "(1.234,50)", "in brackets", "minus sign"),
        (GERMAN, "5,00-", "ends with a dash", "minus sign"),
        (GERMAN, "1\xa0234,5", "U+00A0", "1.234,5"),
        (ENGLISH, "1.23457E+11", "exponent", "all its digits"),
        (ENGLISH, "007", "starts with 0", "untyped"),
        *((ENGLISH, cell, "is not a number", "1,234.5") for cell in ["NaN", ".", "--5", "٣", "-"]),
        (ENGLISH, StoredCell("2.68", Decimal("2.675")), "but holds 2.675", "ROUND"),
        (ENGLISH, StoredCell("15%", Decimal("0.15")), "percentage", "1,234.5%"),
        (ENGLISH, StoredCell("03. Feb", FEBRUARY), "is a date", "as a number"),
        (ENGLISH, StoredCell("1e999999", Decimal("1e999999")), "40 digits", "untyped"),
    ],
)
def test_a_cell_that_is_not_certain_is_refused(form, cell, cause, cure):
    with pytest.raises(FieldError) as caught:
        typed(cell, **form)
    assert cause in str(caught.value)
    assert cure in caught.value.cure


def test_a_value_is_written_in_the_format_that_is_asked_for():
    assert day(format_="MM/DD/YYYY") == "02/03/2027"
    assert day(format_="D.M.YY") == "3.2.27"
    assert day(format_="D de MMMM de YYYY", locale="es-ES") == "3 de febrero de 2027"
    assert day(format_="D MMMM", locale="pl-PL") == "3 lutego"
    assert day(format_="MMMM", locale="pl-PL") == "luty"
    assert day(format_="YYYY-MM-DDT00:00:00") == "2027-02-03T00:00:00"
    assert number("1234.5", "1,234.50") == "1,234.50"
    assert number("-1234567.125", "1.234,5 €") == "-1.234.567,125 €"
    assert number("20", "1234,5") == "20"
    assert pickle.loads(pickle.dumps(day())).parts == day().parts


@pytest.mark.parametrize(
    ("make", "value", "format_", "cause"),
    [
        (number, "0.125", "1,234.50", "would round 0.125"),
        (number, "0.5", "1,234", "would round 0.5"),
        (day, "1927-02-03", "DD.MM.YY", "would lose the century"),
        *((day, "2027-02-03", each, "not a date format") for each in ["dd.MM.YYYY", "Do MMM"]),
        *((number, "1", each, "not a number format") for each in ["#,##0.00", "1.234.5", "0,00"]),
    ],
)
def test_a_format_loses_nothing_and_is_not_guessed_at(make, value, format_, cause):
    with pytest.raises(FieldError, match=cause):
        make(value, format_)


@given(days, st.sampled_from(DATE_FORMS), st.sampled_from(["en-US", "de-DE", "fr-FR", "ru-RU"]))
def test_a_date_reads_back_as_it_was_written(value, form, locale):
    assert typed(str(day(value, form, locale)), date=form, locale=locale) == value


@given(decimals, st.sampled_from(NUMBER_FORMS))
def test_a_number_reads_back_exactly(value, form):
    assert Decimal(typed(str(number(value, form)), number=form)) == Decimal(value)


@given(st.text("0123456789.,-/ :'€(e\xa0", max_size=12), st.sampled_from(NUMBER_FORMS))
def test_any_cell_is_refused_or_keeps_its_digits(cell, form):
    def digits(text):
        return "".join(filter(str.isdecimal, text)).strip("0")

    try:
        assert digits(typed(cell, number=form)) == digits(cell)
    except FieldError as error:
        assert error.cure
    try:
        assert str(date.fromisoformat(typed(cell, **DATE)).year) in cell
    except FieldError as error:
        assert error.cure
