"""Jobs through the API: publishing, uploads, posted rows, their limits, and results by webhook."""

import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from deskfleet.jobs import Busy, JobRequest, JobStarter, posted_rows
from tests.conftest import make_home
from tests.support.cli import Deskfleet, wait_until
from tests.support.console import ConsoleProcess
from tests.support.jobs import SECRET, Shop, post_rows, wait_for_end
from tests.support.ledger import make_identity
from tests.support.store import start_next_run

_numbers = count()


@pytest.fixture(scope="module")
def shop():
    with Shop() as shop:
        yield shop


@pytest.fixture(scope="module")
def console(tmp_path_factory, shop, image):
    folder = tmp_path_factory.mktemp("jobs")
    deskfleet = Deskfleet(make_home(folder / "home"), "container")
    deskfleet.env |= SECRET
    manifest = shop.write_manifest(folder)
    options = "--backend=container", f"--webhook=http://{shop.address}/hook", "--description=Orders"
    deskfleet.json("jobs", "publish", "orders", manifest, *options)
    deskfleet.json("jobs", "publish", "other", manifest, "--backend=container")
    manifest.write_text("A later edit changes no job.")
    with ConsoleProcess(deskfleet) as console:
        yield console


def new_client(console, *jobs):
    name = f"clerk-{next(_numbers)}"
    console.tokens[name] = console.store.tokens.create(name, "run", "a test", jobs)
    return console.client(name)


@pytest.fixture
def clerk(console):
    return new_client(console, "orders")


@pytest.fixture
def held(console):
    """Batches start no task, and are killed afterwards."""
    operator = console.client("operate")
    operator.post("/pause", json={"target": "all"})
    yield
    operator.post("/kill", json={"target": "all"})
    wait_until(lambda: not console.store.batches.unfinished(), 240)
    operator.post("/unpause", json={"target": "all"})


def upload(client, text, name="today.csv", job="orders"):
    data = text.encode("utf-8-sig") if isinstance(text, str) else text
    return client.post(f"/jobs/{job}/uploads", params={"name": name}, content=data)


def start(client, uploaded, **body):
    return client.post(f"/jobs/orders/uploads/{uploaded['id']}/start", json=body)


def at_once(request, times=6):
    with ThreadPoolExecutor(times) as pool:
        answers = list(pool.map(lambda _: request(), range(times)))
    assert {answer.status_code for answer in answers} == {202}, [each.text for each in answers]
    assert sorted(answer.json()["repeated"] for answer in answers) == [False] + [True] * (times - 1)
    (batch,) = {answer.json()["batch"] for answer in answers}
    return batch


def error_of(answer):
    return answer.status_code, answer.json()["error"]["code"]


def assert_private(console, answer):
    for secret in (str(console.deskfleet.home.parent), "orders.yaml", "Confidential", "/hook"):
        assert secret not in answer.text


def test_a_file_is_checked_tried_started_once_and_warned_of_the_next_time(console, shop, clerk):
    (job,) = (listed := clerk.get("/jobs")).json()["jobs"]
    assert (job["name"], job["description"], job["can_dry_run"]) == ("orders", "Orders", True)
    assert sorted(job["columns"]) == ["customer", "ref"]
    text = "ref,customer,note\n007,Plzeň,=1+1\n8,Ada,\n"
    checked = upload(clerk, text, name="C:\\mine\\..\\today.csv").json()
    assert (checked["name"], checked["tasks"], checked["earlier"]) == ("today.csv", 2, [])
    assert checked["rows"][0] == {"line": 2, "task": "order-007", "cells": ["007", "Plzeň", "=1+1"]}

    trial = at_once(lambda: start(clerk, checked, dry_run=True, limit=1))
    wait_for_end(clerk, trial)
    (tried,) = clerk.get(f"/batches/{trial}/rows").json()["rows"]
    assert (len(tried["would_send"]), shop.orders) == (1, [])
    batch = at_once(lambda: start(clerk, checked))
    assert wait_for_end(clerk, batch)["counts"] == {"verified": 2}
    assert shop.orders == [{"ref": "007", "customer": "Plzeň"}, {"ref": "8", "customer": "Ada"}]
    results = shop.results_of(batch, 2).values()
    assert [(row["line"], row["status"]) for row in results] == [(2, "verified"), (3, "verified")]
    assert not [each for each in shop.results if each.json["data"]["batch"] == trial]

    colleague = new_client(console)
    again = upload(colleague, text, name="copy.csv").json()
    (earlier,) = again["earlier"]
    assert (earlier["id"], earlier["job"], earlier["file"]) == (batch, "orders", "today.csv")
    assert earlier["submitter"] == clerk.get("/session").json()["name"]
    assert error_of(start(colleague, again)) == (409, "conflict")
    assert error_of(start(clerk, again, again=True)) == (404, "not_found")  # another's upload
    wait_for_end(clerk, start(colleague, again, again=True).json()["batch"])
    assert len(shop.orders) == 2
    assert not list(console.deskfleet.home.parent.rglob("*.csv"))
    for path in ("/jobs/orders/batches", f"/batches/{batch}", f"/batches/{batch}/rows"):
        answer = clerk.get(path)
        assert answer.status_code == 200
        assert_private(console, answer)
    assert_private(console, listed)


@pytest.mark.parametrize(
    ("name", "data", "lines"),
    [
        ("a.csv", "ref,customer\n1,Ada\n1,Bob\n2,Cy,extra\n", {4}),
        ("a.csv", "ref,customer\n1,Ada\n1,Bob\n", {3}),
        ("a.csv", "ref,client\n1,Ada\n", {1, None}),
        ("a.csv", b"", {1, None}),
        pytest.param("a.csv", "ref,customer\n" + "1,Ada\n" * 20_001, {None}, id="too many"),
        ("a.xlsx", b"PK\x03\x04 cut short", {None}),
        ("a.yaml", "version: 1", {1, None}),
    ],
)
def test_a_files_problems_have_lines_and_nothing_of_the_host(console, clerk, name, data, lines):
    answer = upload(clerk, data, name)
    checked = answer.json()
    assert checked["id"] is None and {each["line"] for each in checked["problems"]} & lines
    assert all(each["cause"] and each["cure"] for each in checked["problems"])
    assert_private(console, answer)


def test_a_dry_run_takes_the_first_tasks_and_only_the_last_uploads_are_kept(console, clerk, held):
    text = "ref,customer\n" + "".join(f"d{number},Ada\n" for number in range(5))
    first, *_, last = [upload(clerk, text).json() for _ in range(9)]
    assert error_of(start(clerk, first)) == (404, "not_found")
    for extra in (
        {"limit": 2},
        {"backend": "container"},
        {"manifest": "/m.yaml"},
        {"dryrun": True},
    ):
        assert error_of(start(clerk, last, **extra)) == (400, "input")
    trial = start(clerk, last, dry_run=True).json()
    assert trial["tasks"] == 3
    assert len(clerk.post(f"/batches/{trial['batch']}/stop").json()["killed"]) == 3
    assert wait_for_end(clerk, trial["batch"])["counts"] == {"killed": 3}
    assert start(clerk, last, dry_run=True).json()["batch"] != trial["batch"]


def test_a_token_sees_only_its_jobs_and_their_batches(console, clerk, held):
    rows = [{"ref": "o1", "customer": "Ada"}]
    others = post_rows(new_client(console), "k", rows, job="other").json()["batch"]
    own = post_rows(clerk, "k", rows).json()["batch"]
    assert own != others
    for answer in (
        clerk.get("/jobs/other"),
        clerk.get("/jobs/other/batches"),
        upload(clerk, "ref,customer\n1,Ada\n", job="other"),
        post_rows(clerk, "k", rows, job="other"),
        clerk.get(f"/batches/{others}"),
        clerk.get(f"/batches/{own[:-2]}"),
        clerk.post(f"/batches/{others}/stop"),
    ):
        assert error_of(answer) == (404, "not_found")
    assert console.store.batches.find(others).killed_by is None


@pytest.mark.parametrize(
    ("body", "indexes"),
    [
        (b'[{"ref": "b1", "customer": "Ada"}, 7, {}]', [1, 2]),
        (b'[{"ref": "b1",\n"customer": "Ada"},\n\n{"ref": "b1", "customer": "Bob"}]', [1]),
        (b'[{"ref": "b1", "customer": "A"}, {"ref": "b2"}, {"customer": "C"}]', [1, 2]),
        (b'[{"ref": "b1", "customer": NaN}]', [0]),
        (b'{"rows": []}', []),
        (b"[]", []),
        (b'[{"ref": "b1"', []),
        (b"[" * 100_000, []),
        (b"\xff", []),
    ],
    ids=range(9),
)
def test_bad_rows_are_refused_whole_and_by_index(console, clerk, body, indexes):
    before = clerk.get("/jobs/orders/batches").json()["batches"][:1]
    answer = post_rows(clerk, "bad", body)
    assert error_of(answer) == (400, "input")
    assert [each["index"] for each in answer.json()["error"].get("problems", [])] == indexes
    assert clerk.get("/jobs/orders/batches").json()["batches"][:1] == before
    assert_private(console, answer)


def test_a_file_that_is_sent_as_a_form_is_refused_as_one(clerk):
    answer = clerk.post("/jobs/orders/uploads?name=a.csv", files={"file": b"ref,customer\n1,A"})
    assert "multipart" in answer.json()["error"]["cause"]


def test_a_post_needs_a_key_and_takes_no_other_option(clerk):
    rows = [{"ref": "n1", "customer": "Ada"}]
    assert error_of(clerk.post("/jobs/orders/batches", json=rows)) == (400, "input")
    for option in ("dryrun", "webhook", "backend"):
        assert error_of(post_rows(clerk, "k", rows, **{option: "1"})) == (400, "input")


@pytest.mark.parametrize(("route", "limit"), [("uploads?name=a.csv", 16), ("batches", 4)])
def test_a_body_over_its_limit_is_refused_before_it_is_sent(console, route, limit):
    connection = http.client.HTTPConnection(console.url.removeprefix("http://"), timeout=120)
    headers = {"Content-Length": str(limit * 2**20 + 1)}
    connection.request("POST", f"/api/v1/jobs/orders/{route}", headers=headers)
    assert json.load(connection.getresponse())["error"]["code"] == "too_large"
    connection.close()


def test_small_posts_take_turns_and_too_many_are_refused(console, clerk, held):
    def post(number):
        return post_rows(clerk, f"s{number}", [{"ref": f"s{number}", "customer": "Ada"}])

    assert [post(number).status_code for number in range(20)] == [202] * 20
    assert (error_of(refused := post(20)), refused.headers["Retry-After"]) == ((429, "busy"), "5")
    assert post(0).json()["repeated"]


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MAX_OPEN", 1, "1 batches"), ("MAX_OPEN_TASKS", 3, "more than 3 tasks")],
)
def test_all_jobs_share_the_limits_on_unfinished_work(
    console, held, settings, monkeypatch, limit, value, cause
):
    rows = [{"ref": "c1", "customer": "Ada"}, {"ref": "c2", "customer": "Bob"}]
    assert post_rows(new_client(console), "k", rows, job="other").status_code == 202
    monkeypatch.setattr(f"deskfleet.jobs._start.{limit}", value)
    file, digest = posted_rows(json.dumps(rows).encode())
    request = JobRequest(console.store.jobs.latest("orders"), file, digest, "clerk", limit)
    with pytest.raises(Busy, match=cause):
        JobStarter(console.store, settings, local=None).start(request)
    assert console.store.jobs.open_batches() == {"other": 1}


def test_a_result_is_sent_again_once_its_unknown_write_is_settled(console, shop, clerk, held):
    batch = post_rows(clerk, "u", [{"ref": "u1", "customer": "Ada"}]).json()["batch"]
    store = console.store
    run = start_next_run(store, batch)
    entry = store.writes.intend(make_identity(), run.id, key={"ref": "u1"})
    store.runs.finish(run.id, status="unknown", unsettled={entry.id: 1})
    shop.results_of(batch, 1)
    seen = {"committed": True, "reason": "seen"}
    console.client("operate").post(f"/writes/{entry.id}/settle", json=seen).raise_for_status()
    assert [len(row["unknown_writes"]) for row in shop.results_of(batch, 2).values()] == [1, 0]


def test_a_fault_of_the_job_is_told_only_to_operators(console, shop, tmp_path):
    manifest, operator = shop.write_manifest(tmp_path), console.client("operate")
    (policy := tmp_path / "policy.yaml").write_text("preset: unattended")
    manifest.write_text(manifest.read_text().replace("{preset: unattended}", "policy.yaml"))
    job = {"manifest": str(manifest), "backend": "container"}
    assert operator.put("/jobs/broken", json=job).status_code == 200
    policy.unlink()
    rows = [{"ref": "1", "customer": "Ada"}]
    answer = post_rows(new_client(console), "k", rows, job="broken")
    assert error_of(answer) == (503, "unavailable") and "policy" not in answer.text
    assert "policy.yaml" in post_rows(operator, "k", rows, job="broken").text
    assert error_of(operator.put("/jobs/broken", json={"manifest": str(manifest)}))[0] == 400
    assert console.deskfleet.json("jobs", "remove", "broken")["removed"]
    assert [job["name"] for job in console.deskfleet.json("jobs", "list")["jobs"]] == [
        "orders",
        "other",
    ]
    assert error_of(post_rows(operator, "k", rows, job="broken")) == (404, "not_found")


@pytest.mark.parametrize(
    ("old", "new", "options", "cause"),
    [
        ("order-${ref}", "order", {}, "the id is the same for every row"),
        ("", "", {"webhook": "hooks.example"}, "not an address"),
        ("", "", {"secret_env": "whsec_AAAA="}, "not named by a variable"),
    ],
)
def test_a_job_that_could_not_work_is_not_published(
    console, shop, tmp_path, old, new, options, cause
):
    manifest = shop.write_manifest(tmp_path)
    manifest.write_text(manifest.read_text().replace(old, new))
    answer = console.client("operate").put("/jobs/no", json={"manifest": str(manifest), **options})
    assert cause in answer.json()["error"]["cause"]


def test_publishing_again_keeps_the_options_and_the_batches(console, shop, tmp_path, held):
    manifest, operator = shop.write_manifest(tmp_path), console.client("operate")

    def publish(*options):
        job = console.deskfleet.json("jobs", "publish", "edited", manifest, *options)
        return job["backend"], job["parallel"], job["webhook"]

    publish("--backend=container", "--parallel=3", f"--webhook=http://{shop.address}/hook")
    rows = [{"ref": "e1", "customer": "Ada"}]
    batch = post_rows(operator, "k", rows, job="edited").json()["batch"]
    checked = upload(operator, "ref,customer\ne2,Bob\n", job="edited").json()
    manifest.write_text(manifest.read_text().replace("order-${ref}", "new-${ref}"))
    assert publish() == ("container", 3, True)
    assert operator.put("/jobs/edited", json={"manifest": str(manifest)}).json()["parallel"] == 3
    unchecked = operator.post(f"/jobs/edited/uploads/{checked['id']}/start", json={})
    assert error_of(unchecked) == (409, "conflict")
    assert operator.get(f"/batches/{batch}/rows").json()["rows"][0]["task"] == "order-e1"

    manifest.write_text(f"{manifest.read_text()}    evidence: {{days: 0}}\n")
    assert publish("--webhook=") == ("container", 3, False)
    assert "kept for 0 days" in post_rows(operator, "new", rows, job="edited").text
    operator.delete("/jobs/edited")
    assert post_rows(operator, "k", rows, job="edited").json()["batch"] == batch
    assert [each["id"] for each in operator.get("/jobs/edited/batches").json()["batches"]] == [
        batch
    ]


def test_posted_rows_and_their_results_outlast_restarts(
    deskfleet, shop, tmp_path, image, database_url
):
    deskfleet.env |= SECRET | ({"DESKFLEET_DATABASE_URL": database_url} if database_url else {})
    manifest = shop.write_manifest(tmp_path)
    hook = f"--webhook=http://{shop.address}/hook"
    deskfleet.json("jobs", "publish", "orders", manifest, "--backend=container", hook)
    # The shop has these already, so nothing boots.
    shop.orders = [{"ref": "1.50", "customer": "Plzeň"}, {"ref": "p2", "customer": "Bob"}]
    body = '[{"ref": 1.50, "customer": "Plzeň"},\n {"ref": "p2",\n "customer": "Bob"}]'.encode()
    shop.listening, before = False, len(shop.received("/hook"))
    with ConsoleProcess(deskfleet) as console:
        system, operator = console.client("run"), console.client("operate")
        operator.post("/pause", json={"target": "all"})
        batch = at_once(lambda: post_rows(system, "key", body))
        paused, killed = (post_rows(system, key, shop.orders[1:]).json()["batch"] for key in "ab")
        operator.post("/pause", json={"target": paused})
        console.process.terminate()
        console.process.wait()
        deskfleet.json("kill", killed)
        console.restart()
        assert console.client("run").get(f"/batches/{batch}").json()["state"] == "paused"
        shop.wait_for("/hook", before + 1, timeout=240)

        console.restart()
        system, operator = console.client("run"), console.client("operate")
        repeat = post_rows(system, "key", body.replace(b"\n", b"")).json()
        assert repeat == {"batch": batch, "tasks": 2, "repeated": True}
        assert error_of(post_rows(system, "key", body.replace(b"Bob", b"Cy"))) == (409, "conflict")
        assert error_of(post_rows(system, "key", body, dry_run=True)) == (409, "conflict")
        shop.listening = True
        operator.post("/unpause", json={"target": "all"})
        assert wait_for_end(system, batch)["counts"] == {"verified": 2}
        polled = system.get(f"/batches/{batch}/rows").json()["rows"]
        assert [(row["line"], row["cells"]["ref"]) for row in polled] == [(1, "1.50"), (2, "p2")]
        sent = shop.results_of(batch, 2).values()
        assert list(sent) == [{"job": "orders", "batch": batch, **row} for row in polled]

        for left in (paused, killed):
            assert [row["status"] for row in shop.results_of(left, 1).values()] == ["queued"]
        assert system.post(f"/batches/{paused}/redo", json={}).is_success
        assert [row["done"] for row in shop.results_of(paused, 2).values()] == [False, True]
        wait_until(lambda: not console.store.deliveries.unfinished_batches())
