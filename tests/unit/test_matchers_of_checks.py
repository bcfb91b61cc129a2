"""The matchers behind checks: JSON subsets, whole values, visible text and cookies."""

import html
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.manifest import Rejected
from deskfleet.outcomes import SessionCookies, is_rejection
from deskfleet.outcomes._document import Document
from deskfleet.outcomes._findings import Verdict
from deskfleet.outcomes._records import Sought, judge_json
from deskfleet.outcomes._subset import difference, parse_json
from deskfleet.outcomes._words import plain, shows
from deskfleet_network.proxy import Request, Response
from tests.support.strategies import json_values


@given(json_values)
def test_a_document_holds_itself(document):
    assert difference(document, parse_json(json.dumps(document).encode())) is None


@given(
    st.lists(json_values, min_size=1, max_size=4), st.lists(json_values, max_size=3), st.randoms()
)
def test_more_keys_more_items_and_another_order_do_not_matter(items, more, random):
    actual = items + more
    random.shuffle(actual)
    assert difference({"items": items}, {"items": actual, "other": 1}) is None


@pytest.mark.parametrize(
    ("expected", "body", "problem"),
    [
        ({"a": {"b": 1}}, '{"a": {"b": 2}}', "$.a.b is 2, not 1"),
        ({"a": None}, "{}", "$.a is missing"),
        ({"a": True}, '{"a": 1}', "$.a is 1, not true"),
        ({"a": "007"}, '{"a": 7}', '$.a is 7, not "007"'),
        ([1, 1], "[1, 2]", "$ has no item like 1"),
        ([], "[1]", "$ is not empty"),
        ({"a": "12", "b": "1.10", "c": "true"}, '{"a": 12, "b": 1.10, "c": true}', None),
        ([{}, {"a": 1}], '[{"a": 1}, {"a": 2}]', None),
    ],
)
def test_a_difference_names_its_place(expected, body, problem):
    assert difference(expected, parse_json(body.encode())) == problem


values = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=12)
names = st.from_regex(r"[A-Z]{1,3}-[0-9]{1,4}", fullmatch=True)


@given(values)
def test_a_value_is_found_between_spaces(value):
    assert shows(f"before {value}\nafter", value)


@given(names, st.sampled_from(["{}0", "X{}", "{}-2", "{}.5", "{},000", "A-{}", "{}_b"]))
def test_a_value_is_not_found_inside_a_longer_one(name, longer):
    assert not shows(longer.format(name), name)
    assert shows(f"{longer.format(name)} ({name}).", name)


@pytest.mark.parametrize(
    ("text", "value", "found"),
    [
        ("10 results", "0 results", False),
        ("-100", "100", False),
        ("1,100", "100", False),
        ("ann@example.com.au", "ann@example.com", False),
        ("Total:$100.", "100", True),
        ("Ada\xa0 Lovelace", "Ada Lovelace", True),
        ("Zoe\u0308", "Zoë", True),
        ("注文が保存されました", "保存", True),
    ],
)
def test_the_edges_of_a_value(text, value, found):
    assert shows(text, value) is found


@given(values)
def test_a_value_survives_being_shown_in_html(value):
    page = Document.read(f"<table><td>{html.escape(value)}<td>x".encode(), "text/html")
    assert page.select("tbody td") == [plain(value), "x"]


@given(st.binary(max_size=60), st.sampled_from([None, "text/html", "text/html; charset=hex", ";"]))
def test_any_body_can_be_read(body, content_type):
    page = Document.read(body, content_type)
    assert isinstance(page.text, str)
    assert not page.asks_to_log_in


def test_a_page_is_read_in_its_own_character_set_at_any_depth():
    body = ("<meta charset=latin-1>" + "<span>" * 3000 + "Zoë").encode("latin-1")
    assert Document.read(body, "text/html").text == "Zoë"


@given(json_values, json_values, names)
def test_json_that_holds_the_key_is_never_absent(expected, more, key):
    for actual in ([key, more], {"items": [], "ref": key}, {"items": [{"ref": key}], "x": more}):
        for wanted in (expected, [expected], {"items": [expected]}):
            verdict = judge_json(wanted, json.dumps(actual), Sought((key,))).verdict
            assert verdict is not Verdict.ABSENT


@pytest.mark.parametrize(
    ("rejected", "status", "body", "verdict"),
    [
        ({"status": [400, 422]}, 422, "", True),
        ({"status": [400, 422]}, 500, "", False),
        ({"selector": ".error"}, 200, "<p class=error>Required", True),
        ({"selector": ".error"}, 200, "<div hidden><p class=error>Required", False),
        ({"status": [200], "selector": ".error"}, 500, "<p class=error>Oops", False),
        ({"contains": "can't be blank"}, 200, "<html>can&#39;t be blank", True),
        ({"contains": "Invalid"}, 200, "<html><script>'Invalid'</script>Saved", False),
        ({"json": {"ok": False}}, 200, '{"ok": false, "why": "x"}', True),
        ({"json": {"ok": False}}, 200, '{"ok": fal', False),
    ],
)
def test_a_rejection_meets_all_that_is_given(rejected, status, body, verdict):
    response = Response(status, body=body.encode())
    assert is_rejection(Rejected.model_validate(rejected), response) is verdict


def visit(target="/login", cookie=None, host="app.example"):
    return Request("GET", "https", host, 443, target, (("Cookie", cookie),) if cookie else ())


@pytest.mark.parametrize(
    ("attributes", "address", "sent"),
    [
        ("", "https://app.example/any/where", True),
        ("", "https://other.example/", False),
        ("", "https://sub.app.example/", False),
        ("; Domain=app.example", "https://sub.app.example/", True),
        ("; Domain=other.example", "https://other.example/", False),
        ("; Path=/admin", "https://app.example/admin/x", True),
        ("; Path=/admin", "https://app.example/administrator", False),
        ("; Secure; HttpOnly; SameSite=Lax", "https://app.example/", True),
        ("; Secure", "http://app.example/", False),
        ("; Max-Age=0", "https://app.example/", False),
    ],
)
def test_a_cookie_goes_only_where_it_belongs(attributes, address, sent):
    cookies = SessionCookies()
    cookies.note_response(visit(), [("set-cookie", f"id=1{attributes}")])
    cookies.note_request(visit("/", "id=1"))
    assert cookies.header_for(address) == ("id=1" if sent else None)


@pytest.mark.parametrize(
    ("host", "written"), [("erp", "erp:8443"), ("192.0.2.1", "192.0.2.1"), ("::1", "[::1]")]
)
def test_a_host_without_a_domain_keeps_its_cookies(host, written):
    cookies = SessionCookies()
    cookies.note_response(visit(host=host), [("Set-Cookie", 'a="x y"'), ("Set-Cookie", "b=c==")])
    assert cookies.header_for(f"https://{written}/x") == 'a="x y"; b=c=='


def test_a_cookie_that_a_script_set_goes_only_where_the_browser_sent_it():
    cookies = SessionCookies()
    cookies.note_request(visit("/app/list?next=/x/", "token=old"))
    cookies.note_request(visit("/api/me", "token=new"))
    assert cookies.header_for("https://app.example/app/orders/1") == "token=new"
    for address in ("https://app.example/", "http://app.example/app/", "https://b.example/app/"):
        assert cookies.header_for(address) is None


def test_a_late_request_does_not_bring_back_an_old_login():
    cookies = SessionCookies()
    cookies.note_request(visit("/", "id=anonymous"))
    cookies.note_response(visit(), [("Set-Cookie", "id=ada")])
    cookies.note_request(visit("/", "id=anonymous"))
    assert cookies.header_for("https://app.example/") == "id=ada"
