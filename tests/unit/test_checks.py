import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.outcomes import run_check
from deskfleet.outcomes._subset import difference, parse_json
from tests.support.site import Response
from tests.support.strategies import json_values
from tests.support.tasks import make_task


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


async def check(site, timeout=30, **http):
    task = make_task(
        egress={"allow": ["app.example"], "resolve": {"app.example": site.address}},
        verify=[{"http": {"url": "http://app.example/record", **http}}],
    )
    return await run_check(task.verify[0], task, timeout)


@pytest.mark.parametrize(
    ("reply", "wanted", "outcome"),
    [
        ({"name": "Ada", "id": 1}, {"json": {"name": "Ada"}}, "passed"),
        ("Saved: Ada", {"contains": "Ada"}, "passed"),
        (Response(status=404), {"status": 404}, "passed"),
        ({"name": "Bob"}, {"json": {"name": "Ada"}}, "failed"),
        ("<form>Sign in</form>", {"json": {}}, "failed"),
        (Response(status=404), {}, "failed"),
        (Response(status=302, headers={"Location": "/login"}), {}, "failed"),
        (Response(status=503), {}, "error"),
    ],
)
async def test_an_http_check_judges_the_response(site, monkeypatch, reply, wanted, outcome):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    site.routes = {"/record": reply, "/login": "Sign in"}
    assert (await check(site, **wanted)).outcome == outcome
    assert [request.headers["Host"] for request in site.requests] == ["app.example"]


async def test_a_target_that_does_not_answer_is_an_error_and_not_a_failure(site):
    site.routes["/record"] = lambda _: time.sleep(1)
    result = await check(site, timeout=0.1)
    assert (result.outcome, result.detail) == ("error", "no answer within 0.1 s")
