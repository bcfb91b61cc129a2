import json
from dataclasses import replace
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.manifest import Write
from deskfleet.writes._matching import Misfit, write_of
from deskfleet.writes._reading import Reading
from tests.support.requests import JSON, MULTIPART, multipart, post

URL = "https://erp.example/pay"


def declared(name="pay", key=None, require=None, **match):
    return Write(
        name=name, match={"url": URL} | match, key=key or {"no": "7"}, require=require or {}
    )


def pay(body="no=7", *kind, method="POST", target="/pay", **options):
    return replace(post(body, *kind, target=target, **options), method=method)


def found(request, *writes):
    write = write_of(Reading.of(request), writes or [declared()])
    return write and write.name


@pytest.mark.parametrize(
    "sent",
    [
        pay(),
        pay("no=7&no=7"),
        pay("", target="/pay?no=7"),
        pay('{"no": 7}', JSON),
        pay(multipart([("no", "7")]), MULTIPART),
    ],
)
def test_the_key_is_read_from_any_kind_of_body(sent):
    assert found(sent) == "pay"


@pytest.mark.parametrize(
    "sent",
    [
        *map(pay, ["", "no=8", "no=7&no=8", "no=7&NO=8", "no=7&no[]=8", "No=7"]),
        pay(target="/pay?no=8"),
        pay('{"no": 7, "no": 8}', JSON),
        pay('{"no": 7', JSON),
        pay("no=7&_method=DELETE"),
        pay(headers={"X_HTTP_Method_Override": "delete"}),
        pay(method="PUT", headers={"X-HTTP-Method-Override": "POST"}),
        pay("", method="GET", target="/pay?no=7&_method=post"),
        *(pay(target=path) for path in ["/PAY", "//pay", "/pay/", "/x/../pay", "/pay;x"]),
        pay(scheme="http", port=80),
    ],
)
def test_what_a_server_might_take_differently_is_stopped(sent):
    with pytest.raises(Misfit):
        found(sent)


def test_other_requests_are_no_write():
    assert found(pay(target="/payroll")) is None
    assert found(pay("", method="GET", target="/pay?no=7")) is None


def test_a_form_may_name_the_declared_method():
    assert found(pay("no=7&_method=patch"), declared(method="PATCH")) == "pay"


def test_a_get_can_be_a_write_and_head_is_no_way_round_it():
    link = pay("", method="GET", target="/pay?no=7")
    assert found(link, declared(method="GET")) == "pay"
    with pytest.raises(Misfit):
        found(replace(link, method="HEAD"), declared(method="GET"))


def test_a_key_may_stand_in_the_declared_path():
    assert found(pay("", target="/pay/7"), declared(url=f"{URL}/7")) == "pay"
    with pytest.raises(Misfit):
        found(pay("no=8", target="/pay/7"), declared(url=f"{URL}/7"))


def test_an_escape_does_not_hide_a_mutation():
    write = declared(body=r"mutation\s+Pay", key={"variables.id": "7"})
    body = json.dumps({"query": "mutation\nPay", "variables": {"id": 7}})
    assert found(pay(body.replace("Pay", "\\u0050ay"), JSON), write) == "pay"
    assert found(pay('{"query": "query Invoices"}', JSON), write) is None


def test_fields_tell_postbacks_apart():
    write = declared(fields={"do": "save"})
    assert found(pay("no=7&do=save"), write) == "pay"
    assert found(pay("no=7&do=sort"), write) is None
    for body in ("no=7&do=sort&do=save", "no=7&do=SAVE"):
        with pytest.raises(Misfit):
            found(pay(body), write)


def test_keys_tell_writes_at_one_address_apart():
    assert found(pay("no=8"), declared(), declared("second", {"no": "8"})) == "second"
    with pytest.raises(Misfit, match="also matches"):
        found(pay(), declared(), declared("twin"))


@given(st.lists(st.tuples(st.sampled_from(["no", "sum", "x"]), st.sampled_from(["7", "07", ""]))))
def test_a_form_passes_exactly_when_every_guarded_field_has_its_value(fields):
    guarded = {pair for pair in fields if pair[0] != "x"}
    try:
        passed = found(pay(urlencode(fields)), declared(require={"sum": "7"})) == "pay"
    except Misfit:
        passed = False
    assert passed == (guarded == {("no", "7"), ("sum", "7")})
