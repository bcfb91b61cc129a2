"""The cookie parser and its scope rules. Chromium is the oracle of an integration test."""

import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.http.cookie_jar import CookieJar, cookie_pairs, parse_set_cookie, with_cookie_pairs
from deskfleet_network.proxy import Request


def visit(host="app.example", path="/", scheme="https"):
    return Request("GET", scheme, host, 443, path)


words = st.sampled_from(["a", "b", "ab", "co", "uk", "com", "github", "io"])
hosts = st.lists(words, min_size=1, max_size=4).map(".".join)
paths = st.lists(st.sampled_from(["a", "ab", ""]), max_size=3).map(lambda p: "/" + "/".join(p))
pieces = ["=", ";", " ", '"', "a", "\xe9", "\0", "Max-Age", "Expires", "Domain", "Path", "9" * 400]
pieces += ["__Host-", "Secure", ".", "/", "-", "31 feb 1600 25:61:61", "²", "xn--"]


@given(st.lists(st.sampled_from(pieces), max_size=12).map("".join))
def test_any_header_is_refused_or_gives_a_pair_that_reads_back(header):
    if cookie := parse_set_cookie(header, visit()):
        pair = cookie.name, cookie.value
        assert cookie_pairs(with_cookie_pairs(visit(), [pair, ("z", "1")])) == [pair, ("z", "1")]


@given(hosts, hosts | st.none(), hosts)
def test_a_cookie_goes_only_to_its_host_or_a_domain_above_it(setter, domain, receiver):
    cookie = parse_set_cookie(f"a=1; Domain={domain or ''}", visit(setter))
    if cookie:
        assert cookie.is_in_scope(visit(setter))
    if cookie and receiver != setter and cookie.is_in_scope(visit(receiver)):
        labels = domain.split(".")
        assert setter.split(".")[-len(labels) :] == labels == receiver.split(".")[-len(labels) :]
        assert len(labels) > 1 and domain not in ("co.uk", "github.io")


@given(paths, paths)
def test_a_path_matches_only_at_a_slash(own, asked):
    cookie = parse_set_cookie(f"a=1; Path={own}", visit())
    rest = asked.removeprefix(own)
    expected = asked.startswith(own) and (not rest or own.endswith("/") or rest.startswith("/"))
    assert cookie.is_in_scope(visit(path=f"{asked}?x={own}")) == expected


@pytest.mark.parametrize(
    ("header", "host", "scheme", "domain"),
    [
        ("a=1; Domain=192.0.2.1", "192.0.2.1", "http", "192.0.2.1"),
        ("a=1; Domain=0.2.1", "192.0.2.1", "http", None),
        ("a=1; Domain=erp", "erp", "http", "erp"),
        ("a=1; Domain=github.io", "me.github.io", "https", None),
        ("a=1; Domain=corp.internal", "erp.corp.internal", "http", ".corp.internal"),
        ("a=1; Secure", "app.example", "http", None),
        ("a=1; Secure", "localhost", "http", "localhost"),
        ("a=1; Partitioned", "app.example", "https", None),
        ("__Host-a; Secure; Path=/", "app.example", "https", None),
    ],
)
def test_who_may_set_what(header, host, scheme, domain):
    cookie = parse_set_cookie(header, visit(host, scheme=scheme))
    assert (cookie and cookie.key.domain) == domain


@pytest.mark.parametrize(("skew", "lifetime"), [(3600, 0), (-3600, 600), (3600, 600)])
def test_expires_counts_from_the_servers_clock(skew, lifetime):
    now = time.time() + skew
    header = f"a=1; Expires={formatdate(now + lifetime, usegmt=True)}"
    assert parse_set_cookie(header, visit(), formatdate(now, usegmt=True)).is_live == bool(lifetime)


def test_plain_http_cannot_shadow_a_secure_cookie():
    jar, plain = CookieJar(), visit("www.app.example", scheme="http")
    jar.store(parse_set_cookie("a=1; Secure", visit()))
    assert not jar.accepts(parse_set_cookie("a=2; Domain=app.example; Path=/x", plain), plain)
    assert jar.accepts(parse_set_cookie("b=2; Domain=app.example", plain), plain)


def test_a_flood_of_cookies_is_bounded_and_spares_the_session():
    jar = CookieJar()
    for header in ["sid=1; HttpOnly", *(f"c{number}=1" for number in range(1100))]:
        jar.store(parse_set_cookie(header, visit()))
    assert len(jar.own) == 1000 and jar.for_request(visit())[0].name == "sid"
