"""Checks compare a typed column by value, and never by a spelling that has two readings."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from deskfleet.checks import CheckContext, contains_word, look_up_record
from deskfleet.checks._json_compare import parse_json, values_equal
from deskfleet.checks._text import displays_number, shows
from deskfleet.manifest.typed import join
from deskfleet.secrets import Vault
from tests.support.answers import KEY, ROW, table, task_with
from tests.support.site import Site
from tests.support.typed import DATE_FORMS, NUMBER_FORMS, day, days, decimals, number, stored

DUE, PRICE = day(), number("1234.5")
US = day(format_="MM/DD/YYYY")


@pytest.mark.parametrize(
    ("value", "same", "other"),
    [
        (
            DUE,
            "3.2.2027|03. 02. 2027|2027/02/03|Feb. 3, 2027|3rd February 2027|2027-02-03 00:00:00",
            "2027-03-02|02.03.2027|03/02/2027|02/03/2027|03.02.27|13.2.2027|Mar 2, 2027",
        ),
        (US, "02/03/2027|2/3/2027|2027-02-03|3-FEB-2027", "03/02/2027|03.02.2027|12/3/2027"),
        (day("2027-02-13"), "13/02/2027|02/13/2027", "13/03/2027"),
        (day("2027-03-03", locale="de-DE"), "3. März 2027|03/03/2027", "3. Mai 2027"),
        (
            PRICE,
            "1234.50|1.234,50 €|$1,234.50|CHF 1'234.50|1234,5 zł|US$ 1,234.5",
            "1234.51|12345|123,450|1.2345|-1234.5|-$1,234.50|(1,234.50)|1234.50-|11,234.50",
        ),
        (number("-5"), "-5.00|−5,00 €|-$5|($5.00)|5.00-", "5|-50|-5.1"),
        (number("1.234"), "1.2340", "1.234|1,234|1234"),
        (number("1234"), "1234|1.234,00|1,234.00", "1.234|1,234|1'234'000"),
        (number("1"), "1.00|1,0", "1.000|1,000|0.1|.1|1'000"),
        (number("1234", "1.234,5"), "1.234|1,234.00", "1,234"),
        (number("1.234", "1.234,5"), "1,234", "1.234"),
        (number("0.125"), "0,125|0.125", "125|10.125"),
        (join(["Due ", DUE, ": ", PRICE]), "Due 3.2.2027: 1.234,50", "Due 2.3.2027: 1.234,50"),
    ],
)
def test_a_page_shows_a_value_in_any_spelling_with_one_reading(value, same, other):
    for texts, is_shown in ((same, True), (other, False)):
        for text in texts.split("|"):
            assert shows(text, value) is is_shown, text
            assert contains_word(f"It is {text} now.", value) is is_shown, text


def test_what_stands_beside_a_number_can_make_it_another():
    assert shows("1 234,50", PRICE)
    assert not contains_word("Widget 1 234.50", PRICE)
    assert not contains_word("1 234,50", number("234.5", "1 234,50"))
    assert not shows("$5.00", number("5", "1.234,50 €"))
    assert not any(shows(text, number("5")) for text in ("5 kg", "5%", "5 DOZ", "5 € 0"))


@pytest.mark.parametrize(
    ("expected", "answer", "is_equal"),
    [
        *((PRICE, each, True) for each in ["1234.50", '"1234.500"', "1.2345e3", '"1.234,50 €"']),
        (PRICE, '{"__class__": "Decimal", "decimal": "1234.50"}', True),
        (number("20"), '"20.000"', True),
        (number("1234", "1.234,5"), "1.234", False),
        (number("1.234", "1.234,5"), "1.234", True),
        (number("0.1"), "0.10000000000000001", False),
        (number("1"), "true", False),
        (US, '"2027-02-03T00:00:00"', True),
        (US, '"2027-02-03T00:00:00.000+01:00"', True),
        (US, '"2027-02-03T09:00:00"', False),
        (US, '{"__class__": "date", "year": 2027, "month": 2, "day": 3}', True),
        (US, '{"__class__": "date", "year": 2027, "month": 3, "day": 2}', False),
        (US, '{"__class__": "datetime", "year": 2027, "month": 2, "day": 3, "hour": 9}', False),
        ("1.000", "1", False),
        ("1.000", '"1.000"', True),
        ("1.00", "1", True),
    ],
)
def test_json_is_compared_by_value(expected, answer, is_equal):
    assert values_equal(expected, parse_json(answer)) is is_equal


def test_an_untyped_thousand_is_not_one():
    assert not displays_number("1", "1.000")
    assert displays_number("1", "1.00")


@settings(max_examples=40)
@given(days, st.sampled_from([None, *DATE_FORMS]))
def test_a_swapped_day_and_month_never_match(value, format_):
    right = date.fromisoformat(value)
    right = right.replace(day=min(right.day, 12))
    assume(right.day != right.month)
    swapped, expected = str(date(right.year, right.day, right.month)), day(str(right), format_)
    assert shows(str(expected), expected)
    for form in (format_, None, "DD.MM.YYYY", "D MMM YYYY"):
        assert not shows(str(day(swapped, form)), expected)


@settings(max_examples=40)
@given(decimals, st.sampled_from(NUMBER_FORMS), st.sampled_from([1000, -1, 10]))
def test_another_number_never_matches(value, form, factor):
    assume(Decimal(value))
    shown, other = str(number(value, form)), str(Decimal(value) * factor)
    assert shows(shown, number(value, form))
    assert not any(shows(shown, number(other, format_)) for format_ in (form, None))
    assert not shows(str(number(other, form)), number(value))


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        yield site


async def receipt(site, reply, spec, key=KEY, query="OPS-3"):
    """Reads a stored task's receipt."""
    site.routes = {"/list": reply}
    task = stored(task_with({"http": {"url": f"http://{site.address}/list?q={query}"} | spec}, key))
    context = CheckContext(task, 30, Vault(task))
    return await look_up_record(task.writes[0].receipt, context, wait=False)


def orders(*rows):
    return table(*rows, head=("Ticket", "Due", "Price"))


@pytest.mark.parametrize(
    ("row", "answer", "detail"),
    [
        (("3 Feb 2027", "1.234,50\xa0€"), "present", ""),
        (("2 Mar 2027", "1.234,50"), "mismatched", 'Due is "2 Mar 2027"'),
        (("03/02/2027", "1.234,50"), "mismatched", "can be read in two ways"),
    ],
)
async def test_a_receipts_fields_are_compared_by_value(site, row, answer, detail):
    spec = ROW | {"fields": {"Due": DUE, "Price": PRICE}}
    found = await receipt(site, orders(("OPS-3", *row)), spec)
    assert (found.answer, detail in found.detail) == (answer, True)


BY_TEXT = {"selector": "tr", "text": DUE, "fields": {"Price": PRICE}}
BY_JSON = {"json": [{"due": DUE, "price": PRICE}]}
RIGHT = ("a", "03.02.2027", "1.234,50")


@pytest.mark.parametrize(
    ("reply", "spec", "answer"),
    [
        (orders(RIGHT), BY_TEXT, "present"),
        (orders(RIGHT, ("b", "3 Feb 2027", "5")), BY_TEXT, "duplicated"),
        (orders(("a", "03.02.2027", "5")), BY_TEXT, "mismatched"),
        (orders(("a", "2 Mar 2027", "1.234,50")), BY_TEXT, "unlisted"),
        (orders(("a", "02/03/2027", "1.234,50")), BY_TEXT, "cannot_tell"),
        (orders(("a", "<del>03.02.2027</del>", "1.234,50")), BY_TEXT, "cannot_tell"),
        ([{"due": "2027-02-03T00:00:00", "price": "1234.50"}], BY_JSON, "present"),
        ([{"due": "2027-02-03T00:00:00", "price": 12345}], BY_JSON, "mismatched"),
        ([{"due": "2027-03-02T00:00:00", "price": 1234.5}], BY_JSON, "unlisted"),
    ],
)
async def test_a_typed_key_finds_its_record_in_another_spelling(site, reply, spec, answer):
    assert (await receipt(site, reply, spec, {"due": US}, DUE)).answer == answer


@pytest.mark.parametrize("is_there", [True, False])
async def test_a_search_that_repeats_the_date_in_its_own_words_is_no_record(site, is_there):
    def search(request):
        asked = date.fromisoformat(request.query["q"])
        rows = [RIGHT] * (is_there and asked.year == 2027)
        return f"<ul><li>{asked:%d %b %Y}</ul>" * (not rows) + orders(*rows)

    found = await receipt(site, search, {"contains": DUE}, {"due": US}, DUE)
    assert (found.answer == "present") is is_there
