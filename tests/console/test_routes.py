"""The API's access control and errors. Routes come from the app, and roles from the manual."""

import http.client
import json
import re
import time
from pathlib import Path

import pytest
from fastapi.routing import iter_route_contexts

from deskfleet.console import make_app
from deskfleet.manifest import Manifest
from tests.conftest import make_home
from tests.support.cli import Deskfleet
from tests.support.console import ConsoleProcess
from tests.support.ledger import make_identity
from tests.support.prometheus import fetch, free_port, parse_metrics, promtool
from tests.support.store import start_next_run
from tests.support.tasks import make_task

DOCS = Path(__file__).parents[2] / "docs/reference"
ROLES = ["view", "approve", "operate"]
PAGES = {"/", "/static"}
ROUTES = [
    f"{method} {route.path.removeprefix('/api/v1')}"
    for route in iter_route_contexts(make_app().routes)
    if route.path not in PAGES
    for method in route.methods
]
CHANGING_ROUTES = [route for route in ROUTES if not route.startswith("GET")]
TABLE = re.findall(r"^\| `(\w+ /\S+)` \| (\w+)(, run)? \|", (DOCS / "api.md").read_text(), re.M)
DOCUMENTED = {route: role for route, role, _ in TABLE}
OPEN_TO_RUN = {route for route, _, run in TABLE if run}


@pytest.fixture(scope="module")
def metrics_port():
    return free_port()


@pytest.fixture(scope="module")
def console(tmp_path_factory, metrics_port):
    deskfleet = Deskfleet(make_home(tmp_path_factory.mktemp("routes") / "home"), "container")
    options = "--allow-host=Desk.example", f"--metrics={metrics_port}", "--log-format=json"
    with ConsoleProcess(deskfleet, *options) as console:
        yield console


@pytest.fixture(scope="module")
def clients(console):
    return {role: console.client(role) for role in (None, "run", *ROLES)}


def call(client, route, **options):
    method, path = route.split()
    return client.request(method, re.sub(r"\{\w+\}", "none", path), **options)


def error_of(answer):
    error = answer.json()["error"]
    assert error["cause"] and error["cure"] and error["cure"] == error["cure"].strip()
    return answer.status_code, error["code"]


def sign_in(console, token):
    client = console.client()
    answer = client.post("/session", headers={"Authorization": f"Bearer {token}"})
    return client, {"X-CSRF-Token": answer.json()["csrf"]}


def queue_batch(console, count):
    """A batch of the fleet's, which no runner has to keep alive."""
    task, batches = make_task(), console.store.batches
    tasks = tuple(task.model_copy(update={"id": f"row-{n}"}) for n in range(count))
    batch = batches.new_id()
    batches.create(batch, Manifest(Path("rows.yaml"), tasks), "container", submitted=True)
    return batch


def test_the_manual_and_the_openapi_document_name_every_route_and_its_role(clients):
    assert sorted(DOCUMENTED) == sorted(ROUTES)
    described = {
        f"{method.upper()} {path.removeprefix('/api/v1')}": max(
            (role for each in operation["security"] for role in each["token"]), key=ROLES.index
        )
        for path, methods in clients["view"].get("/openapi.json").json()["paths"].items()
        for method, operation in methods.items()
    }
    assert described == DOCUMENTED


def test_a_viewer_can_change_nothing_but_its_own_session():
    assert {r for r in CHANGING_ROUTES if DOCUMENTED[r] == "view"} == {
        "POST /session",
        "DELETE /session",
    }


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_needs_a_token_in_the_header(console, clients, route):
    token = console.tokens["operate"]
    for options in (
        {},
        {"headers": {"Authorization": f"Bearer {token[:-1]}"}},
        {"params": {"token": token, "access_token": token}},
    ):
        assert error_of(call(clients[None], route, **options)) == (401, "token")


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_admits_its_role_and_no_weaker_one(clients, route):
    for role in ROLES:
        answer = call(clients[role], route)
        if ROLES.index(role) < ROLES.index(DOCUMENTED[route]):
            assert error_of(answer) == (403, "role")
        else:
            assert answer.status_code in (200, 204, 400, 404), answer.text


@pytest.fixture(scope="module")
def foreign_batch(console):
    return queue_batch(console, 1)


@pytest.mark.parametrize("route", ROUTES)
def test_the_role_run_reaches_only_jobs_and_their_batches(clients, foreign_batch, route):
    answer = call(clients["run"], route.replace("{batch}", foreign_batch))
    if route not in OPEN_TO_RUN:
        assert error_of(answer) == (403, "role")
    elif "{batch}" in route or "{job}" in route:
        assert error_of(answer) == (404, "not_found")
    else:
        assert route.split()[1] in ("/session", "/openapi.json", "/jobs") and answer.is_success


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Host": "other.example"}, (421, "host")),
        ({"Host": "127.0.0.1.other.example"}, (421, "host")),
        ({"Host": "localhost:80@other.example"}, (421, "host")),
        ({"Origin": "https://other.example"}, (403, "origin")),
        ({"Origin": "http://127.0.0.1:1"}, (403, "origin")),
        ({"Origin": "null"}, (403, "origin")),
        ({"Host": "desk.example", "Origin": "http://desk.example"}, (403, "origin")),
        ({"Sec-Fetch-Site": "same-site"}, (403, "origin")),
    ],
)
def test_another_site_reaches_no_route_even_with_a_token(clients, headers, expected):
    for route in ROUTES:
        assert error_of(call(clients["operate"], route, headers=headers)) == expected


def test_a_cookie_changes_nothing_without_its_own_csrf_token(console):
    client, csrf = sign_in(console, console.tokens["operate"])
    _, other_csrf = sign_in(console, console.tokens["operate"])
    for route in CHANGING_ROUTES:
        assert error_of(call(client, route)) == (403, "csrf")
        assert error_of(call(client, route, headers=other_csrf)) == (403, "csrf")
    assert client.get("/session").json() == {"name": "operator", "role": "operate"}
    assert error_of(client.post("/session", headers=csrf)) == (401, "token")

    copied = {"Cookie": "; ".join(f"{name}={value}" for name, value in client.cookies.items())}
    assert client.delete("/session", headers=csrf | {"Origin": console.url}).status_code == 204
    assert error_of(client.get("/session", headers=copied)) == (401, "token")


def test_behind_a_proxy_the_cookie_needs_tls(console):
    proxied = {"Host": "desk.example", "Origin": "https://desk.example"}
    cookie = console.client("view").post("/session", headers=proxied).headers["Set-Cookie"]
    assert {"Secure", "HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))


def test_revoking_ends_open_sessions_for_good(console):
    deskfleet = console.deskfleet
    token = deskfleet.json("tokens", "create", "phone", "--role=approve")["token"]
    client, _ = sign_in(console, token)
    assert client.get("/session").json() == {"name": "phone", "role": "approve"}
    assert not any(token.encode() in path.read_bytes() for path in deskfleet.home.glob("*.db*"))

    assert deskfleet.json("tokens", "revoke", "phone")["revoked"]
    console.store.tokens.create("phone", "operate", "a test")
    assert error_of(client.get("/overview")) == (401, "token")
    bearer = {"Authorization": f"Bearer {token}"}
    assert error_of(client.get("/overview", headers=bearer)) == (401, "token")


def test_no_answer_may_be_cached_framed_or_shared(console, clients):
    for answer in (
        clients[None].get(f"{console.url}/"),
        clients[None].get(f"{console.url}/static/theme.css"),
        clients[None].get("/runs", headers={"Host": "other.example"}),
        clients["view"].get("/runs"),
        clients["view"].options("/runs"),
    ):
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert answer.headers["Cache-Control"] == "no-store"
        assert not any(name.startswith("access-control") for name in answer.headers)


@pytest.mark.parametrize(
    "name", ["../own", "..%2Fown", "%2e%2e%2fown", "..%5Cown", "own%00", "{absolute}", "0" * 64]
)
def test_a_frames_name_cannot_reach_another_file(console, name):
    (run,) = console.store.runs.latest(queue_batch(console, 1))
    frames = console.deskfleet.home / "batches" / run.batch / run.id / "frames"
    frames.mkdir(parents=True)
    (frames.parent / "own.png").write_text("not a frame")
    name = name.format(absolute=str(frames.parent / "own").replace("/", "%2F"))
    connection = http.client.HTTPConnection(console.url.removeprefix("http://"))  # keeps the dots
    bearer = {"Authorization": f"Bearer {console.tokens['view']}"}
    for path in (f"/api/v1/runs/{run.id}/frames/{name}.png", "/static/../_app.py"):
        connection.request("GET", path, headers=bearer)
        assert json.load(connection.getresponse())["error"]["code"] == "not_found"
    connection.close()


@pytest.mark.parametrize(
    ("route", "options", "expected"),
    [
        ("POST /kill", {"json": {}}, (400, "input")),
        ("POST /kill", {"json": {"target": ""}}, (404, "not_found")),
        ("POST /kill", {"data": {"target": "all"}}, (400, "input")),
        ("POST /kill", {"content": b'{"target": "all"}'}, (400, "input")),
        ("POST /kill", {"json": {"target": "all", "reason": "\x1b[2J"}}, (400, "input")),
        ("POST /kill", {"content": b" " * 262_145}, (413, "too_large")),
        ("POST /kill", {"content": [b"{}"]}, (411, "length")),
        ("POST /batches", {"json": {"manifest": "relative.yaml"}}, (400, "input")),
        ("POST /batches", {"json": {"manifest": "/m.yaml", "dryrun": True}}, (400, "input")),
        ("GET /runs", {"params": {"offset": 10**30}}, (400, "input")),
        ("GET /runs", {"params": {"status": "verifed"}}, (400, "input")),
        ("GET /runs", {"params": {"batch": "b-nope"}}, (404, "not_found")),
        ("POST /batches", {"json": {"manifest": "/no/such.yaml"}}, (400, "input")),
        ("GET /runs/%00", {}, (404, "not_found")),
        ("PUT /kill", {}, (405, "method")),
    ],
)
def test_bad_input_gets_a_cause_and_cure(console, clients, route, options, expected):
    assert error_of(call(clients["operate"], route, **options)) == expected
    assert console.store.pauses.active() == []


def test_a_manifests_path_must_be_absolute(clients):
    error = clients["operate"].post("/batches", json={"manifest": "m.yaml"}).json()["error"]
    assert error["cause"] == "body.manifest: give an absolute path on the console's host."


@pytest.mark.parametrize(
    ("kind", "mark"),
    [("html", "<html"), ("csv", '"row-1",'), ("json", '"row-1"'), ("xml", "<testsuite")],
)
def test_a_report_is_a_download_and_never_a_page_of_the_console(console, clients, kind, mark):
    batch = queue_batch(console, 2)
    answer = clients["operate"].get(f"/batches/{batch}/report.{kind}")
    assert answer.headers["Content-Disposition"] == f'attachment; filename="{batch}.{kind}"'
    assert mark in answer.text


def test_ten_thousand_runs_are_paged_and_filtered(console, clients):
    batch = queue_batch(console, 10_000)
    first = console.store.batches.queued(batch, 1)[0]
    console.store.runs.finish(first.id, status="failed", reason="100% odd", answer=["\ud800"])

    def listed(**filters):
        started = time.monotonic()
        page = clients["view"].get("/runs", params={"batch": batch, **filters}).json()
        assert time.monotonic() - started < 10
        return [run["task"] for run in page["runs"]], page["total"]

    assert listed(offset=9998) == (["row-9998", "row-9999"], 10_000)
    assert listed(status="queued", limit=1) == (["row-1"], 9999)
    assert listed(search="ROW-7777") == (["row-7777"], 1)
    assert listed(search="%") == listed(cause="odd") == (["row-0"], 1)
    assert clients["view"].get(f"/runs/{first.id}").json()["answer"] == ["\ud800"]

    clients["operate"].post("/pause", json={"target": batch})
    shown = clients["view"].get(f"/batches/{batch}").json()
    assert (shown["state"], shown["counts"]) == ("paused", {"queued": 9999, "failed": 1})
    assert clients["operate"].post("/unpause", json={"target": batch}).json()["lifted"]


def test_an_unknown_write_is_settled_once_under_the_tokens_name(console, clients):
    store, operator = console.store, clients["operate"]
    run = start_next_run(store, queue_batch(console, 1))
    entry = store.writes.intend(make_identity(), run.id, key={"reference": "A7"})
    settle = f"/writes/{entry.id}/settle"
    absent = {"committed": False, "reason": "not in the journal"}
    assert error_of(operator.post(settle, json=absent)) == (409, "conflict")  # it is on its way

    store.runs.finish(run.id, status="unknown", unsettled={entry.id: 1})
    assert operator.get("/overview").json()["unknown_writes"] == 1
    (write,) = operator.get("/writes").json()["writes"]
    assert (write["key"], write["run"], write["has_receipt"]) == (entry.key, run.id, False)
    assert operator.post(f"/writes/{write['id']}/look").json() == {"write": write, "receipt": None}
    assert error_of(operator.post(settle, json=absent | {"reason": " "})) == (400, "input")
    settled = operator.post(settle, json={"committed": True, "reason": "seen"}).json()
    assert (settled["state"], settled["history"][-1]["by"]) == ("confirmed", "operator")
    (row,) = operator.get("/runs", params={"batch": run.batch}).json()["runs"]
    assert [(each["state"], each["by"]) for each in row["doubts"]] == [("confirmed", "operator")]
    assert error_of(operator.post(settle, json=absent)) == (409, "conflict")


def test_metrics_and_the_log_record_what_happened_and_hold_no_token(console, clients, metrics_port):
    clients["view"].post("/pause", params={"token": console.tokens["view"]})
    exposition = fetch(metrics_port)
    promtool("check", "metrics", stdin=exposition)
    assert parse_metrics(exposition)["console_requests_total:pause:403"] >= 1
    for name in re.findall(r"# TYPE deskfleet_(\w+)(?<!_created) ", exposition):
        assert f"`{name}" in (DOCS / "monitoring.md").read_text()
    log = console.log.read_text()
    last = json.loads(log.splitlines()[-1])
    assert (last["by"], last["route"], last["status"]) == ("viewer", "pause", 403)
    assert "dft_" not in log + exposition
    assert "Traceback" not in log
