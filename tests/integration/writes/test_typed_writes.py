"""A write's typed values are compared by value, in its request and in the ledger."""

import json
from datetime import datetime
from pathlib import Path

import pytest
from sqlalchemy import select

from deskfleet.manifest import Manifest, Provenance
from deskfleet.manifest.rows import StoredCell
from deskfleet.manifest.typed import TypedText, join
from deskfleet.store import Store
from deskfleet.store._tables import tasks
from deskfleet.writes import identity_of, record_digest, record_digests
from deskfleet.writes._matching import WriteMismatch, match_request
from deskfleet.writes._request import ParsedRequest
from tests.support.ledger import start_run
from tests.support.requests import JSON, post
from tests.support.store import start_next_run
from tests.support.tasks import make_task
from tests.support.typed import day, number, stored, typed

URL = "https://erp.example/pay"
TRYTON_DAY = {"__class__": "date", "year": 2027, "month": 2, "day": 3}
TRYTON_PRICE = {"__class__": "Decimal", "decimal": "1234.00"}


@pytest.fixture
def store(settings, deskfleet, database_url):
    here = settings.model_copy(update={"home": deskfleet.home, "database_url": database_url})
    with Store(here) as store:
        yield store


def task_with(**write):
    return stored(make_task(writes=[{"name": "pay", "match": {"url": URL}} | write]))


def is_sent(body, **write):
    sent = post(body) if isinstance(body, str) else post(json.dumps(body), JSON)
    try:
        writes = task_with(match={"url": f"https://erp.example{sent.target}"}, **write).writes
        return bool(match_request(ParsedRequest.parse(sent), writes))
    except WriteMismatch:
        return False


@pytest.mark.parametrize(
    ("body", "is_allowed"),
    [
        ("due=02/03/2027&price=1.234,00", True),
        ("due=2027-02-03&price=1234.0&price=1234", True),
        ("due=03/02/2027&price=1234", False),
        ("due=2027-02-03&due=2027-03-02&price=1234", False),
        ("due=2027-02-03&price=1,234", False),
        ({"due": "2027-02-03T00:00:00", "price": 1234.0}, True),
        ({"due": "2027-02-03", "price": 1.234}, False),
        ({"due": TRYTON_DAY, "price": TRYTON_PRICE}, True),
        ({"due": TRYTON_DAY | {"month": 3, "day": 2}, "price": TRYTON_PRICE}, False),
        ({"due": TRYTON_DAY, "price": TRYTON_PRICE | {"decimal": "1.234"}}, False),
    ],
)
def test_a_request_may_spell_a_value_in_its_own_way(body, is_allowed):
    key, require = {"due": day(format_="MM/DD/YYYY")}, {"price": number("1234", "1.234,50")}
    assert is_sent(body, key=key, require=require) is is_allowed


def test_an_extra_line_is_found_by_its_wrapped_value():
    write = {"key": {"no": "7"}, "require": {"lines.0.price": number("1234")}}
    assert is_sent({"no": 7, "lines": [{"price": TRYTON_PRICE}]}, **write)
    assert not is_sent({"no": 7, "lines": [{"price": TRYTON_PRICE}] * 2}, **write)


def test_a_repeated_field_is_compared_by_value():
    write = {"key": {"no": "7"}, "repeated": {"price": [number("5"), number("1234.5")]}}
    assert is_sent("no=7&price=5.00&price=1.234,50&price=", **write)
    assert not is_sent("no=7&price=5.00", **write)


def test_an_untyped_thousand_is_not_sent_as_one():
    assert not is_sent({"no": 7, "qty": 1}, key={"no": "7"}, require={"qty": "1.000"})


def payment(due, price):
    """An update that has its row's values in each place that identifies it."""
    return task_with(
        name=join(["pay-", due]),
        kind="update",
        match={"url": join([URL, "/", due])},
        scope=due,
        key={"due": due, "ref": join(["A-", price])},
        require={"price": price},
        receipt={"command": {"argv": ["./has", due], "json": {"price": price}}},
    )


def due(cell="3.2.2027", format_=None, form="DD.MM.YYYY"):
    return typed(cell, format_, column="due", date=form)


def price(cell="1.234,50", format_=None, form="1.234,5"):
    return typed(cell, format_, column="price", number=form)


def intend(store, task):
    identity = identity_of(task.writes[0], task)
    return store.writes.intend(identity, start_run(store, task), is_update=True)


def test_one_key_in_two_spellings_is_one_write(store):
    first = payment(due(), price())
    second = payment(
        due("2/3/2027", "DD-MM-YYYY", "M/D/YYYY"), price("1234.5", "1,234.50", "1234.5")
    )
    assert record_digest(first.writes[0]) == record_digest(second.writes[0])
    store.writes.confirm(intend(store, first), "ann", "it is there")
    assert intend(store, second) is None
    assert intend(store, payment(due("2.3.2027"), price()))


@pytest.mark.parametrize(
    "untyped",
    [
        ("3.2.2027", "1.234,50"),  # this very file
        ("03.02.2027", "1.234,5"),  # as it was before a spreadsheet saved it again
        ("03.02.2027", "1234,50"),
        ("3.2.2027", "1234,5"),
        ("02-03-2027", "1234.50"),  # a file in the site's form
        ("2027-02-03", "1234.5"),
    ],
)
def test_a_type_does_not_make_a_write_look_new(store, untyped):
    old, new = payment(*untyped), payment(due(format_="MM-DD-YYYY"), price(format_="1234.50"))
    entry = intend(store, old)
    assert intend(store, new) is None
    entry = store.writes.confirm(entry, "ann", "it is there")
    assert intend(store, new) is None
    assert entry.requires_the_same(identity_of(new.writes[0], new))
    assert entry.record in record_digests(new.writes[0])

    store.writes.free(store.writes.advance(entry, "lost", "ann"), "ann", "it is gone")
    assert intend(store, new).id == entry.id
    assert intend(store, payment(due("03.02.2027"), price("1234,500"))) is None


@pytest.mark.parametrize(
    ("new", "is_surely_the_same"),
    [
        (("3.2.2027", "1.234,50"), True),  # `columns` is removed
        ((due(), "1.234,50"), False),  # one type is
        ((due(form="MM.DD.YYYY"), price()), False),  # the cell is now the 2nd of March
    ],
)
def test_no_change_to_columns_enters_the_same_cells_again(store, new, is_surely_the_same):
    new = payment(*new)
    entry = intend(store, payment(due(), price()))
    assert intend(store, new) is None
    entry = store.writes.confirm(entry, "ann", "it is there")
    assert intend(store, new) is None
    assert entry.requires_the_same(identity_of(new.writes[0], new)) is is_surely_the_same


def test_a_second_column_of_a_key_may_be_typed_later(store):
    assert intend(store, payment(due(), "1.234,50"))
    assert intend(store, payment(due(), price())) is None


def test_dates_that_only_look_alike_are_different_writes(store):
    def in_sheet(shown, day):
        return due(StoredCell(shown, datetime.fromisoformat(day)))

    for each in [
        due("03.02.2027", "MM.DD.YYYY"),
        due("02.03.2027", "MM.DD.YYYY"),  # the first one, in the site's format
        in_sheet("04.05.2027", "2027-04-05"),  # the sheet's format is not the column's
        in_sheet("05.04.2027", "2027-05-04"),
        in_sheet("6-Jul", "2027-07-06"),
        in_sheet("6-Jul", "2028-07-06"),
    ]:
        assert intend(store, payment(each, price())), each


def test_a_thousand_is_not_taken_for_a_typed_decimal(store):
    assert intend(store, payment(due(), price("1,234")))
    assert intend(store, payment(due(), price("1.234")))


@pytest.mark.parametrize(
    "ids",
    [
        ("3.2.2027", due(), due("03.02.2027"), "03.02.2027"),
        (due(), "3.2.2027", due(form="MM.DD.YYYY")),
    ],
)
def test_no_change_to_columns_makes_a_task_without_writes_look_new(store, ids):
    for id_ in ids:
        task, batch = make_task(id=id_), store.batches.new_id()
        origin = Provenance(
            task.id, "script", "xterm", typed_id=id_ if isinstance(id_, TypedText) else None
        )
        manifest = Manifest(Path("m.yaml"), (task,), provenance={task.id: origin})
        store.batches.create(batch, manifest, "container")
        store.runs.finish(start_next_run(store, batch).id, status="unverified")
    with store._database.read() as connection:
        assert len(set(connection.scalars(select(tasks.c.identity)))) == 1
