"""Each kind of check, run as an entry of `verify` and as a receipt."""

import asyncio
import hashlib
import sys
import threading
from base64 import b64decode

import pytest

from deskfleet.checks import CheckContext, look_up_record, needs_run, run_check, session_hosts
from deskfleet.manifest import Check, placeholder
from deskfleet.screen import PageText
from deskfleet.secrets import Vault
from deskfleet_network.proxy import Request
from tests.support.site import Response, Site
from tests.support.tasks import make_task

PRESENT = ("passed", "present")
ABSENT = ("failed", "absent")
MISMATCHED = ("failed", "mismatched")
UNLISTED = ("failed", "unlisted")
DUPLICATED = ("failed", "duplicated")
NOT_SHOWN = ("failed", "cannot_tell")
UNAVAILABLE = ("error", "cannot_tell")

SECRET = 'p&ss/w"rd é' + "x" * 300
TOKEN = placeholder("token")
LOGIN = '<form action="/login?next=INV-1">INV-1 <input type=PASSWORD></form>'
RECORD = {"ref": "INV-1", "name": "Ada"}
ROW = {"selector": "tbody tr", "text": "INV-1", "contains": "Ada"}
SEARCH = ROW | {"absent": {"contains": "0 results"}}


@pytest.fixture(scope="module")
def server():
    with Site() as site:
        yield site


@pytest.fixture
def site(server, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    server.requests.clear()
    return server


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("CHECK_TOKEN", SECRET)


def context_for(check, site=None, timeout=30, **more):
    """A task whose only check is also the receipt of its write, where it can be one."""
    write = {"name": "add", "match": {"url": "http://app.example/add"}, "key": {"ref": "INV-1"}}
    task = make_task(
        egress={"allow": ["app.example"], "resolve": {"app.example": site.address} if site else {}},
        secrets={"token": {"env": "CHECK_TOKEN"}},
        writes=[write | {"receipt": check}] if check.keys() & {"http", "command"} else [],
        verify=[check],
    )
    return CheckContext(task, timeout, Vault(task), **more)


def http(site, timeout=30, target="/record?q=INV-1", **spec):
    return context_for({"http": {"url": f"http://app.example{target}", **spec}}, site, timeout)


def python(code, **spec):
    return context_for({"command": {"argv": [sys.executable, "-ISc", code], **spec}})


async def result(context):
    return await run_check(context.task.verify[0], context)


async def as_check_and_receipt(context):
    receipt = await look_up_record(context.task.verify[0], context, wait=False)
    return (await result(context)).outcome, receipt.answer


def search_page(*rows, note=""):
    table = "".join(f"<tr><td>{ref}<td>{name}" for ref, name in rows)
    return f"<h1>Search for INV-1 by Ada</h1><p>{len(rows)} results</p>{note}<table>{table}</table>"


@pytest.mark.parametrize(
    ("reply", "spec", "expected"),
    [
        ("Saved", {"target": "/record"}, PRESENT),
        ("Saved", {}, NOT_SHOWN),
        (Response(status=404), {}, ABSENT),
        (Response(status=404), {"status": 404}, PRESENT),
        (Response(status=404), {"absent": {"status": []}}, NOT_SHOWN),
        (Response(status=400), {}, NOT_SHOWN),
        (Response("0 results", 503), SEARCH, UNAVAILABLE),
        (Response(status=429), {}, UNAVAILABLE),
        # Login pages
        (Response(status=302, headers={"Location": "/login"}), {}, UNAVAILABLE),
        (Response(status=302, headers={"Location": "/login"}), {"status": 302}, UNAVAILABLE),
        (Response(status=401), {}, UNAVAILABLE),
        (Response(status=403), {"status": 403}, UNAVAILABLE),
        (Response("Locked", 403), {"status": 403, "contains": "Locked"}, PRESENT),
        (LOGIN, {}, UNAVAILABLE),
        (LOGIN, {"contains": "INV-1"}, UNAVAILABLE),
        (LOGIN + "0 results", SEARCH, UNAVAILABLE),
        (Response(LOGIN, 404), {}, UNAVAILABLE),
        ('<meta http-equiv=Refresh content="0; URL=/sso">', {}, UNAVAILABLE),
        ("<form>Sign in</form>", {"json": {}}, UNAVAILABLE),
        # JSON
        (RECORD | {"id": 1}, {"json": RECORD}, PRESENT),
        (RECORD | {"note": LOGIN}, {"json": RECORD}, PRESENT),
        (RECORD | {"name": "Bob"}, {"json": RECORD}, MISMATCHED),
        ({"name": "Bob"}, {"json": {"name": "Ada"}}, MISMATCHED),
        ({"error": "log in"}, {"json": RECORD}, UNAVAILABLE),
        ([], {"json": RECORD}, NOT_SHOWN),
        ([], {"json": [RECORD]}, ABSENT),
        ([RECORD | {"name": "Bob"}], {"json": [RECORD]}, MISMATCHED),
        ([RECORD | {"ref": "INV-10"}], {"json": [RECORD]}, UNLISTED),
        ({"count": 0, "next": None, "page": 1, "rows": []}, {"json": {"rows": [RECORD]}}, ABSENT),
        ({"count": 7, "rows": []}, {"json": {"rows": [RECORD]}}, NOT_SHOWN),
        ({"error": "expired", "rows": []}, {"json": {"rows": [RECORD]}}, NOT_SHOWN),
        ({"ok": False, "rows": []}, {"json": {"rows": [RECORD]}}, NOT_SHOWN),
        (RECORD | {"lines": []}, {"json": RECORD | {"lines": [{}]}}, MISMATCHED),
        ({"error": "none"}, {"json": RECORD, "absent": {"contains": "none"}}, ABSENT),
        # HTML
        (search_page(("INV-1", "Ada")), SEARCH, PRESENT),
        (search_page(*[(f"INV-{n}", "Ada") for n in range(10)]), SEARCH, PRESENT),
        (search_page(*[("INV-1", "Ada")] * 2), SEARCH, DUPLICATED),
        (search_page(("INV-1", "Ada"), note="<p hidden>0 results</p>"), SEARCH, PRESENT),
        (search_page(), SEARCH, ABSENT),
        (search_page(note="<p class=none>"), ROW | {"absent": ".none"}, ABSENT),
        (search_page(), ROW, NOT_SHOWN),
        (search_page(("INV-10", "Ada")), SEARCH, UNLISTED),
        (search_page(("INV-1", "Bob"), ("INV-2", "Ada")), SEARCH, MISMATCHED),
        (search_page(("INV-1", "Bob")), {"selector": "tr", "text": "Ada"}, MISMATCHED),
        (search_page(("INV-1", "Ada"), note="0 results"), SEARCH, UNAVAILABLE),
        (search_page(("INV-1", "Bob"), note="0 results"), SEARCH, UNAVAILABLE),
        (search_page(), {"contains": "INV-1", "absent": {"contains": "0 results"}}, ABSENT),
        ("<input name=q value=INV-1>", {"contains": "INV-1"}, NOT_SHOWN),
        ("<input name=who value=Ada>", {"selector": "[name=who]", "text": "Ada"}, PRESENT),
        ("<select><option selected>Bob<option>Ada</select>", {"contains": "Ada"}, NOT_SHOWN),
        ("<li>INV-1<li>Ada", {"target": "/record", "contains": "Ada"}, MISMATCHED),
        ("Loading", {"target": "/record", "contains": "Ada"}, NOT_SHOWN),
        # No session to send
        (Response(status=404), {"session": True}, UNAVAILABLE),
        ("Welcome, stranger", {"session": True}, UNAVAILABLE),
        (RECORD, {"session": True, "json": RECORD}, PRESENT),
    ],
)
async def test_a_response_is_judged_as_a_check_and_as_a_receipt(site, reply, spec, expected):
    site.routes = {"/record": reply, "/login": "Sign in"}
    assert await as_check_and_receipt(http(site, **spec)) == expected
    assert {(r.headers["Host"], r.path) for r in site.requests} == {("app.example", "/record")}


@pytest.mark.parametrize(("session", "cookie"), [(True, "lang=en; id=1"), (False, "lang=en")])
async def test_only_a_check_that_asks_for_the_session_sends_it(site, session, cookie):
    site.routes = {"/record": Response(status=404)}
    context = http(site, session=session, headers={"Cookie": "lang=en"})
    login = Request("POST", "http", "app.example", 80, "/login")
    context.cookies.observe_response(login, [("Set-Cookie", "id=1")])
    assert await as_check_and_receipt(context) == ABSENT
    assert site.requests[0].headers.get_all("Cookie") == [cookie]
    assert needs_run(context.task.verify[0], context.task) is session
    assert session_hosts(context.task) == ({"app.example"} if session else set())


async def test_a_secret_is_encoded_for_its_place_and_scrubbed_before_it_is_cut_short(site):
    site.routes = {"/record": lambda request: {"name": request.query["key"]}}
    headers = {"Authorization": f"Bearer {TOKEN}"}
    context = http(site, target=f"/record?key={TOKEN}", headers=headers, json={"name": "Ada"})
    assert (await result(context)).detail == f'name is "{TOKEN}", not "Ada"'
    assert site.requests[0].query == {"key": SECRET}
    assert (
        site.requests[0].headers["Authorization"].encode("latin-1").decode() == f"Bearer {SECRET}"
    )


async def test_a_check_can_post_json_or_a_form_with_secrets_and_basic_credentials(site):
    site.routes = {"/record": {"id": 1, "result": [RECORD]}}
    body = {"id": 1, "params": [TOKEN, {"$number": "8.50"}, None, True, "007"]}
    login = {"user": "robot", "password": TOKEN}
    assert (
        await as_check_and_receipt(
            http(site, body=body, basic_auth=login, json={"result": [RECORD]})
        )
        == PRESENT
    )
    sent = site.requests[0]
    assert (sent.method, sent.headers["Content-Type"]) == ("POST", "application/json")
    assert sent.json == {"id": 1, "params": [SECRET, 8.5, None, True, "007"]}
    assert b64decode(sent.headers["Authorization"].split()[1]).decode() == f"robot:{SECRET}"
    await result(http(site, form={"q": "a&b=c", "key": TOKEN}))
    assert site.requests[-1].method == "POST"
    assert site.requests[-1].form == {"q": "a&b=c", "key": SECRET}


def test_what_a_check_expects_leaves_out_how_it_asks():
    asking = {
        "url": "http://a.example",
        "body": {"q": 1},
        "wait": 9,
        "session": True,
        "absent": 400,
    }
    assert Check(http=asking | ROW).expected == ROW
    command = {"argv": ["find"], "env": {"A": "b"}, "seconds": 5, "json": RECORD}
    assert Check(command=command).expected == {"argv": ["find"], "json": RECORD}


@pytest.mark.parametrize("value", ["one\r\nX-Two: 2", None])
async def test_a_secret_that_cannot_be_sent_stops_the_check(site, monkeypatch, value):
    monkeypatch.setenv("CHECK_TOKEN", value) if value else monkeypatch.delenv("CHECK_TOKEN")
    checked = await result(http(site, headers={"X-Key": TOKEN}))
    assert (checked.outcome, site.requests) == ("error", [])
    assert "X-Two" not in checked.detail


async def test_polling_sees_a_late_commit_but_only_when_asked_to_wait(site):
    site.routes = {"/record": lambda _: RECORD if len(site.requests) > 2 else Response(status=404)}
    context = http(site, wait=60, json=RECORD)
    assert (await look_up_record(context.task.verify[0], context, wait=False)).answer == "absent"
    assert (await look_up_record(context.task.verify[0], context, wait=True)).answer == "present"


async def test_polling_ends_at_its_deadline_even_in_the_middle_of_a_request(site):
    over = threading.Event()
    site.routes = {"/record": lambda _: over.wait(60) and "" if site.requests[1:] else LOGIN}
    checked = await asyncio.wait_for(result(http(site, timeout=60, wait=0.5)), 30)
    over.set()
    assert checked.detail.startswith("the answer is a login page (status 200); if it needs a login")


async def test_a_target_that_does_not_answer_is_an_error_and_not_a_failure(site):
    over = threading.Event()
    site.routes = {"/record": lambda _: over.wait(60) and ""}
    checked = await result(http(site, timeout=0.1))
    over.set()
    assert (checked.outcome, checked.detail) == ("error", "no answer within 0.1 s")


@pytest.mark.parametrize(
    ("code", "spec", "expected"),
    [
        ("pass", {}, PRESENT),
        ("raise SystemExit(1)", {}, ABSENT),
        ("raise SystemExit('cannot connect')", {}, NOT_SHOWN),
        ("1 / 0", {}, UNAVAILABLE),
        ("raise SystemExit(2)", {}, UNAVAILABLE),
        ("raise SystemExit(3)", {}, MISMATCHED),
        ("print('INV-1|Ada')", {"contains": "Ada"}, PRESENT),
        ("print('INV-1|Bob')", {"contains": "Ada"}, MISMATCHED),
        ("print('INV-10')", {"contains": "INV-1"}, NOT_SHOWN),
        ("print([])", {"json": [RECORD]}, ABSENT),
        ("pass", {"json": [RECORD]}, UNAVAILABLE),
    ],
)
async def test_a_command_is_judged_by_its_status_and_output(code, spec, expected):
    assert await as_check_and_receipt(python(code, **spec)) == expected


async def test_a_command_gets_its_secret_in_the_environment_and_cannot_quote_it():
    context = python("import os; raise SystemExit('got ' + os.environ['KEY'])", env={"KEY": TOKEN})
    assert (await result(context)).detail == f"exit status 1: got {TOKEN}"


async def test_a_command_is_told_where_the_collected_files_are(tmp_path):
    (tmp_path / "total.txt").write_text("560")
    code = "import os; print(open(os.environ['DESKFLEET_FILES'] + '/total.txt').read())"
    check = {"command": {"argv": [sys.executable, "-ISc", code], "contains": "560"}}
    assert (await result(context_for(check, files=tmp_path))).outcome == "passed"
    assert (await result(context_for(check))).outcome == "error"


@pytest.mark.parametrize(
    ("spec", "outcome"),
    [
        ({"name": "*.csv", "contains": "100", "min_bytes": 7}, "passed"),
        ({"name": "Downloads/b.csv", "sha256": hashlib.sha256(b"7,100,x").hexdigest()}, "passed"),
        ({"name": "*.csv", "sha256": "0" * 64}, "failed"),
        ({"name": "a.csv", "contains": "100"}, "failed"),
        ({"name": "*.csv", "min_bytes": 8}, "failed"),
        ({"name": "*.pdf"}, "failed"),
    ],
)
async def test_one_collected_file_must_meet_every_condition(tmp_path, spec, outcome):
    (tmp_path / "a.csv").touch()
    (tmp_path / "b.csv").write_text("7,100,x")
    assert (await result(context_for({"file": spec}, files=tmp_path))).outcome == outcome


PAGE = PageText(url="https://app.example/orders/7", text="Order\nsaved")


@pytest.mark.parametrize(
    ("check", "left", "outcome"),
    [
        ({"file": {"name": "*"}}, {}, "error"),
        ({"page": {"url": r"/orders/\d+$", "contains": "Order saved"}}, {"page": PAGE}, "passed"),
        ({"page": {"url": "/new"}}, {"page": PAGE}, "failed"),
        ({"page": {"contains": "Paid"}}, {"page": PAGE}, "failed"),
        ({"page": {"contains": "Paid"}}, {}, "error"),
        ({"answer": {"equals": "42"}}, {"answer": " 42\n"}, "passed"),
        ({"answer": {"equals": "0"}}, {"answer": 0}, "passed"),
        ({"answer": {"equals": "42"}}, {}, "failed"),
        ({"answer": {"contains": "42"}}, {"answer": "It is 142."}, "failed"),
        ({"answer": {"matches": r"^\d+ rows"}}, {"answer": "12 rows"}, "passed"),
        ({"answer": {"json": {"n": "2"}}}, {"answer": {"n": 2, "m": 3}}, "passed"),
        ({"answer": {"json": {"n": 2}}}, {"answer": '{"n": 2}'}, "passed"),
        ({"answer": {"json": {"n": 2}}}, {"answer": "two"}, "failed"),
    ],
)
async def test_page_and_answer_checks(check, left, outcome):
    context = context_for(check, **left)
    assert (await result(context)).outcome == outcome
    assert needs_run(context.task.verify[0], context.task)
