"""Which requests pass that are no declared write: reads, the login, and `egress.unsafe`."""

import fnmatch
import json
from dataclasses import replace
from itertools import product
from urllib.parse import urlencode

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.http import UrlPattern, matches_glob, split_batch
from deskfleet.manifest import Task, placeholder
from deskfleet.writes import Blocked
from deskfleet.writes._request import ParsedRequest
from deskfleet.writes._undeclared import UndeclaredRequestRules
from tests.support.manifests import Manifests
from tests.support.requests import FORM, JSON, post
from tests.support.tasks import make_task

ERP = "https://erp.example"
RPC = f"{ERP}/rpc"
CREATE = {
    "name": "create",
    "match": {"url": RPC, "fields": {"method": "order.create"}},
    "key": {"params.reference": "A-17"},
}
SEARCHES = {"url": RPC, "fields": {"method": ["*.search", "*.read"]}}
SECRET = placeholder("password")
in_both_runs = pytest.mark.parametrize("dry_run", [False, True])


def rules(*, dry_run=False, secret=None, writes=(CREATE,), **egress):
    secrets = {"password": {"env": "PASSWORD"} | secret} if secret else {}
    task = make_task(writes=writes, egress=egress, secrets=secrets)
    return UndeclaredRequestRules(Task.model_validate_json(task.model_dump_json()), dry_run=dry_run)


def refusal(rules, request, has_secret=False):
    """Why the request is blocked, or None."""
    decision = rules.check(ParsedRequest.parse(request), has_secret=has_secret)
    return decision.reason if isinstance(decision, Blocked) else None


def call(method, **params):
    return {"id": 1, "method": method, "params": params}


def sent(document, kind=JSON, target="/rpc", **options):
    body = document if isinstance(document, str) else json.dumps(document)
    return post(body, kind, target=target, **options)


def form(fields, target="/rpc"):
    return sent(urlencode(fields), FORM, target)


def entry_in(refusal):
    return yaml.safe_load(refusal.partition("can add ")[2].partition(" to egress.")[0])


@in_both_runs
@pytest.mark.parametrize("read_only", [[], ["erp.example"]])
def test_a_listed_read_passes_and_another_call_does_not(dry_run, read_only):
    guard = rules(reads=[SEARCHES], dry_run=dry_run, read_only=read_only)
    assert not refusal(guard, sent(call("order.search")))
    assert not refusal(guard, sent([call("order.search"), call("party.read")]))
    assert refusal(guard, sent(call("order.copy")))


AMBIGUOUS = {
    "a longer name": sent(call("order.search_and_delete")),
    "another case": sent(call("order.SEARCH")),
    "no such field": sent({"params": {"method": "order.search"}}),
    "only another spelling": sent({"Method": "order.search"}),
    "a repeat": sent('{"method": "order.search", "method": "order.copy"}'),
    "a second spelling": sent({"method": "order.search", "METHOD": "order.copy"}),
    "a repeat in the query": sent(call("order.search"), target="/rpc?method=order.copy"),
    "a repeat as a list": form({"method": "order.search", "method[0]": "order.copy"}),
    "a batch behind the query": sent([call("order.copy")], target="/rpc?method=order.search"),
    "a very long batch": sent([call("order.search")] * 101),
    "a batch with an odd item": sent([call("order.search"), [call("order.copy")]]),
    "an empty batch": sent([]),
    "unreadable": sent("<copy/>", "text/xml", "/rpc?method=order.search"),
    "an override": sent(call("order.search"), headers={"X-HTTP-Method-Override": "DELETE"}),
    "another method": replace(sent(call("order.search")), method="DELETE"),
    "another address": sent(call("order.search"), target="/rpc/copy"),
}


@pytest.mark.parametrize("key", ["reads", "unsafe"])
@pytest.mark.parametrize("case", AMBIGUOUS)
def test_a_permission_is_read_narrowly(key, case):
    assert refusal(rules(**{key: [SEARCHES]}), AMBIGUOUS[case])


def test_what_is_unreadable_or_overridden_is_no_read_even_at_a_listed_address():
    entry = {"url": f"{ERP}/search"}
    xml = sent("<a/>", "text/xml", "/search")
    assert "cannot count as a read" in refusal(rules(reads=[entry]), xml)
    assert refusal(rules(reads=[entry]), form({"_method": "GET"}, "/search"))
    assert not refusal(rules(unsafe=[entry]), xml)


@pytest.mark.parametrize("entry", [SEARCHES, {"url": RPC, "body": r'"method": "\w+\.search"'}])
@given(methods=st.lists(st.sampled_from(["order.search", "order.copy"]), min_size=1, max_size=5))
def test_a_batch_is_a_read_exactly_when_every_call_is(entry, methods):
    refused = refusal(rules(reads=[entry]), sent(list(map(call, methods))))
    assert bool(refused) == ("order.copy" in methods)


def test_a_typed_value_does_not_satisfy_a_body_pattern():
    guard = rules(reads=[{"url": RPC, "body": "do=search"}])
    assert not refusal(guard, form({"do": "search"}))
    assert refusal(guard, form({"do": "copy", "note": "do=search"}))


DOCUMENTS = st.recursive(
    st.none() | st.integers() | st.text('a"\\[]{}, ', max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a]", max_size=2), inner),
    max_leaves=8,
)


@given(st.lists(DOCUMENTS, max_size=3), st.sampled_from([None, 1]))
def test_a_batch_is_split_into_its_items(items, indent):
    batch = [*items, {}]
    calls = split_batch(sent(json.dumps(batch, indent=indent)))
    assert [json.loads(each.body) for each in calls] == batch


@given(st.text("ab\n", max_size=6), st.lists(st.text("ab*", max_size=5), max_size=3))
def test_a_value_fits_as_it_would_a_shell_pattern(value, patterns):
    assert matches_glob(value, patterns) == any(
        fnmatch.fnmatchcase(value, each) for each in patterns
    )


PATHS = ["/" + "".join(each) for n in range(7) for each in product("ab", repeat=n)]


@given(st.text("ab*", max_size=4), st.text("ab*", max_size=4))
def test_two_addresses_overlap_exactly_when_a_path_fits_both(one, other):
    both = any(
        matches_glob(path, [f"/{one}"]) and matches_glob(path, [f"/{other}"]) for path in PATHS
    )
    assert UrlPattern.parse(f"{ERP}/{one}").overlaps(UrlPattern.parse(f"{ERP}/{other}")) == both


QUERY, MUTATION = "query Orders { orders { id } }", "mutation Copy { copyOrder(id: 7) { id } }"
STORED = {"persistedQuery": {"version": 1, "sha256Hash": "ab12"}}


def by_get(query):
    return replace(sent("", target=f"/rpc?{urlencode({'query': query})}"), method="GET")


@pytest.mark.parametrize(
    "read",
    [
        sent({"query": QUERY, "operationName": "Orders", "variables": {"query": "x", "id": 1}}),
        sent({"query": '# mutation {\n{ a(b: "mutation {") { ...F } } fragment F on A { id }'}),
        sent({"query": QUERY, "extensions": STORED}),
        sent([{"query": QUERY}, {"query": "{ me }"}]),
        sent(QUERY, "application/graphql"),
        by_get(QUERY),
        by_get("mutation testing"),
    ],
)
def test_a_graphql_query_is_a_read_by_itself(read):
    assert not refusal(rules(dry_run=True), read)


@pytest.mark.parametrize(
    "other",
    [
        sent({"query": MUTATION}),
        sent({"query": "subscription { orders }"}),
        sent({"query": f"{QUERY} {MUTATION}", "operationName": "Orders"}),
        sent({"operationName": "Orders", "extensions": STORED}),
        sent({"query": "", "extensions": STORED}),
        sent({"query": QUERY}, target="/rpc?documentId=17"),
        sent({"query": QUERY}, target=f"/rpc?{urlencode({'query': MUTATION})}"),
        sent(f'{{"query": "{MUTATION}", "query": "{QUERY}"}}'),
        sent([{"query": QUERY}, {"query": MUTATION}]),
        sent({"query": QUERY, "save": True}),
        sent({"query": {"text": QUERY}}),
        sent({"query": "shoes"}),
        sent({"query": "type A { id: ID }"}),
        sent({"query": "{a" * 5000 + "}" * 5000}),
        sent(MUTATION, "application/graphql"),
        replace(sent({"query": QUERY}), method="DELETE"),
        form({"query": QUERY}),
        by_get(MUTATION),
        by_get("mutation " + "{a" * 5000 + "}" * 5000),
    ],
)
def test_nothing_else_is_a_graphql_query(other):
    assert refusal(rules(dry_run=True), other)


def test_a_graphql_address_in_reads_lets_no_mutation_through():
    assert refusal(rules(reads=[{"url": RPC}], writes=(), dry_run=True), sent({"query": MUTATION}))


@given(st.lists(st.sampled_from([*'{}()"#\n:$@a ', "query", "mutation", "..."])).map("".join))
def test_no_text_around_a_mutation_makes_a_read_of_it(text):
    assert refusal(rules(), sent({"query": f"{MUTATION} {text}"}))


def test_a_websocket_passes_a_dry_run_only_as_a_read():
    socket = replace(sent("", target="/live"), method="GET", websocket=True)
    entry = entry_in(refusal(rules(), socket))
    assert not refusal(rules(unsafe=[entry]), socket)
    assert refusal(rules(unsafe=[entry], dry_run=True), socket)
    assert not refusal(rules(reads=[entry], dry_run=True), socket)


@pytest.mark.parametrize(
    ("refused", "fields"),
    [
        (sent(call("order.price", reference="A-17")), {"method": "order.price"}),
        (sent([call("order.price", reference="A-17")]), {"method": "order.price"}),
        (sent({"method": "call", "params": {"method": "price"}}), {"params.method": "price"}),
        (sent({"query": "mutation P { a }", "operationName": "P"}), {"operationName": "P"}),
        (sent({"query": 'mutation { price(of: "A-17") }'}), {"query": "*price*"}),
        (form({"__EVENTTARGET": "ctl$land", "ref": "A-17"}), {"__EVENTTARGET": "ctl$land"}),
    ],
)
@pytest.mark.parametrize("key", ["reads", "unsafe"])
def test_a_refusal_gives_an_entry_for_that_call_alone(refused, fields, key):
    said = refusal(rules(), refused)
    assert "A-17" not in said and "egress.reads" in said
    assert entry_in(said) == {"method": ["POST"], "url": RPC, "fields": fields}
    guard = rules(**{key: [entry_in(said)]})
    assert not refusal(guard, refused)
    assert refusal(guard, sent(call("order.copy"))) and refusal(guard, sent({"query": MUTATION}))


def test_a_refusal_does_not_take_a_rows_value_for_a_method():
    assert "Cheque" not in refusal(rules(), sent({"id": 7, "method": "Cheque", "sum": 3}))


@pytest.mark.parametrize("key", ["reads", "unsafe"])
@pytest.mark.parametrize(
    ("entry", "written", "covers"),
    [
        ({"url": RPC}, RPC, True),
        ({"url": f"{ERP}/*"}, RPC, True),
        ({"url": f"{ERP}/RPC/"}, RPC, True),
        ({"url": RPC}, f"{ERP}/r*", True),
        ({"url": f"{ERP}/*/rpc"}, f"{ERP}/db/*", True),
        ({"url": RPC}, f"{RPC}?do=create", True),
        ({"url": RPC, "fields": {"method": ["*.read", "order.*"]}}, RPC, True),
        (SEARCHES, RPC, False),
        ({"url": RPC, "body": "search"}, RPC, False),
        ({"url": f"{RPC}?do=search"}, f"{RPC}?do=create", False),
        ({"url": f"{ERP}/search/*"}, RPC, False),
        ({"url": f"{ERP}/*", "method": "WEBSOCKET"}, RPC, False),
    ],
)
def test_an_entry_that_covers_a_write_must_be_narrowed(tmp_path, key, entry, written, covers):
    keys = {
        "writes": json.dumps([CREATE | {"match": CREATE["match"] | {"url": written}}]),
        "egress": json.dumps({"allow": ["erp.example"], key: [entry]}),
    }
    if covers:
        said = " ".join(Manifests(tmp_path).refusal(**keys).split())
        assert "covers the address of the write `create`" in said and "Narrow it" in said
    else:
        assert getattr(Manifests(tmp_path).tasks(**keys)[0].egress, key)[0].url == entry["url"]


def test_a_stored_broad_entry_lets_nothing_through_at_the_writes_address():
    guard = rules(unsafe=[{"url": f"{ERP}/*"}])
    assert refusal(guard, sent(call("order.copy")))
    assert refusal(guard, sent(call("order.copy"), target="/RPC/"))
    assert not refusal(guard, sent({}, target="/preferences"))


FIRST_STEPS = [
    ("/session/login", sent(call("db.login", user="ann"), target="/session/login")),
    ("/rpc", sent(call("db.login", user="ann"))),
    ("/rpc", sent(call("db.login", user="ann", password=None))),
    ("/login", form({"user": "ann", "params.password": ""}, "/login")),
    ("/login", form({"params.password": "ann"}, "/login")),
    ("/login/password", form({"who": "ann"}, "/login/identify")),
    ("/rpc", form({"csrf": "1", "account[email]": "ann@erp.example"})),
]


@in_both_runs
@pytest.mark.parametrize(("address", "name"), FIRST_STEPS)
def test_a_login_in_two_posts_works_with_the_entry_that_its_refusal_gives(dry_run, address, name):
    secret = {"url": ERP + address, "field": "params.password"}
    password = sent(call("db.login", user="ann", password=SECRET), target=address)
    said = refusal(rules(secret=secret, dry_run=dry_run), name)
    assert "the user's name before the password" in said and "unsafe" not in said
    guard = rules(secret=secret, dry_run=dry_run, reads=[entry_in(said)])
    assert not refusal(guard, name) and not refusal(guard, password, True)
    assert "user's name" not in refusal(guard, sent(call("order.copy")))


@pytest.mark.parametrize("name", ["verifyOtp", "mfa.verify", "user.check_two_factor"])
def test_the_call_that_checks_a_code_is_a_step_of_the_login(name):
    guard = rules(secret={"url": RPC, "field": "params.code"})
    assert refusal(guard, sent(call("payWithOtp", code=SECRET)), True)
    assert not refusal(guard, sent(call(name, code=SECRET)), True)


@in_both_runs
@pytest.mark.parametrize("writes", [[CREATE], [CREATE | {"match": {"url": f"{ERP}/orders"}}]])
def test_only_the_login_is_excused_at_an_address_that_it_shares(dry_run, writes):
    guard = rules(secret={"url": RPC, "field": "params.password"}, dry_run=dry_run, writes=writes)
    login, copy = call("db.login", password=SECRET), call("order.copy", password=SECRET)
    assert refusal(guard, sent(copy), True)
    assert not refusal(guard, sent(login), True)
    assert refusal(guard, sent(call("session.delete", password=SECRET)), True)
    assert refusal(guard, sent([login, copy]), True)
    assert "own field" in refusal(guard, sent(call("order.copy", note=SECRET)))
    assert "own field" in refusal(guard, sent(call("db.login", password="a guess")))
    assert not refusal(guard, sent(login), True)


@in_both_runs
def test_a_password_that_confirms_a_postback_is_no_login(dry_run):
    guard = rules(secret={"url": RPC, "field": "password"}, dry_run=dry_run)
    assert not refusal(guard, form({"user": "ann", "password": SECRET}), True)
    assert refusal(guard, form({"delete": "Delete", "password": SECRET}), True)
    assert "FIELD" in refusal(guard, form({"copy": "Duplicate"}))


@in_both_runs
def test_a_key_in_every_requests_query_excuses_nothing(dry_run):
    guard = rules(secret={"url": f"{ERP}/api/*", "field": "key"}, dry_run=dry_run)
    assert not refusal(guard, replace(form({}, f"/api/me?key={SECRET}"), method="GET"), True)
    assert refusal(guard, form({}, f"/api/copy?key={SECRET}"), True)


@pytest.mark.parametrize(
    ("url", "target", "passes"),
    [(RPC, "/rpc", False), (f"{ERP}/*", "/copy", False), (f"{ERP}/token", "/token", True)],
)
def test_a_secret_in_a_header_excuses_only_an_address_of_its_own(url, target, passes):
    secret = {"url": url, "header": "Authorization"}
    request = sent({}, target=target, headers={"Authorization": SECRET})
    assert (refusal(rules(secret=secret), request, True) is None) == passes
    assert refusal(rules(secret=secret, dry_run=True), request, True)
