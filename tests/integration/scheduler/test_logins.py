"""A batch's login: who signs in, who waits, and what follows when it fails or expires."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskfleet.errors import DeskfleetError
from deskfleet.logins import MAX_EXPIRIES
from deskfleet.logins._turns import Turns
from deskfleet.manifest import BreakerSpec, SpendLimits, placeholder
from deskfleet.operations.retention import collect_garbage
from deskfleet.scheduler.standalone_logins import StandaloneLogins
from deskfleet.store import JobBatch, JobDefinition, KillOrder, Store
from tests.standins import anthropic
from tests.support.cli import read_audit
from tests.support.login_batches import IMAGE, SIGN_IN, batches, posting, site
from tests.support.login_sites import URL, WRONG_PASSWORD, references
from tests.support.scheduling import statuses, until
from tests.support.site import Response

__all__ = ["batches", "site"]


def login_phases(*runs):
    logs = (read_audit({"dir": run.dir}, "login") for run in runs)
    return Counter(event["phase"] for log in logs for event in log)


def hang_up(_):
    raise ConnectionResetError


def add_job_batch(store, job, batch):
    definition = JobDefinition("job.yaml", "", "", "container", 1, {}, [], True, None, "SECRET")
    version = store.jobs.publish(job, definition, "ann").version
    store.jobs.reserve(JobBatch(batch, job, version, None, "rows", batch, announces=False))


def assert_entered_once(site, outcome, rows):
    assert statuses(outcome) == ["verified"] * rows, [run.reason for run in outcome.runs]
    assert site.entered == Counter(references(rows))


async def test_one_run_signs_in_for_all_and_is_none_of_the_tasks(batches, site):
    gate, store = batches.close_gate(), batches.store
    running = batches.start(batches.manifest(4), parallel=4, batch={"max_parallel": 3})
    login = (await batches.until_waiting(3))["login:desk"]
    assert len(batches.backend.boots) == 1, "a run's time limit starts with its sandbox"
    assert store.reports.summary(store.batches.find(batches.batch)).counts == {
        "running": 3,
        "queued": 1,
    }
    gate.set()
    outcome = await running

    assert_entered_once(site, outcome, 4)
    assert site.logins == ["clerk1"]
    assert [(run.id, run.status) for run in outcome.logins] == [(login.id, "verified")]
    assert login_phases(*outcome.logins, *outcome.runs) == {"signed_in": 1, "used": 4}
    result = outcome.as_json()
    assert (len(result["runs"]), result["retried"], result["completion"]["tasks"]) == (4, [], 4)
    assert [run["login"] for run in result["logins"]] == ["desk"]
    assert set(store.batches.provenance(batches.batch)) == set(references(4))

    again = await batches.start(batches.manifest(4))
    assert {run.cause for run in again.runs} == {"already_done"}
    assert len(site.logins) == 2, "a session ends with its batch"
    assert len(batches.backend.boots) == 1 + 4 + 1


@pytest.fixture
def claude(monkeypatch):
    """The replies that are still to come. After them the model says that it has finished."""
    replies = []
    with anthropic.AnthropicStandIn(lambda _: (replies or [anthropic.finish()]).pop(0)) as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        yield replies


def by_model():
    typing = SIGN_IN.replace("${secrets.password}", placeholder("password"))
    login = {"model": {"provider": "anthropic", "name": "claude-sonnet-5-6"}}
    return login, anthropic.act(anthropic.call("type", text=typing))


async def test_a_models_sign_in_waits_out_its_vendor_and_is_paid_for(batches, site, claude):
    login, signs_in = by_model()
    claude += [anthropic.error(429, "Too many today.", {"retry-after": "86400"})] * 3 + [signs_in]
    outcome = await batches.start(batches.manifest(1, login=login))
    assert_entered_once(site, outcome, 1)
    assert [run.cause for run in outcome.logins] == ["rate_limited"] * 3 + [None]
    batch = batches.store.batches.find(batches.batch)
    assert batch.usd == batches.store.reports.summary(batch).cost_usd == outcome.logins[-1].cost_usd
    assert batch.usd > 0


async def test_a_sign_in_that_spends_the_budget_ends_the_batch(batches, site, claude):
    login, _ = by_model()
    claude.append(anthropic.act(anthropic.call("type", text="/elsewhere a=b")))
    limits = SpendLimits(tokens=1)
    outcome = await batches.start(batches.manifest(login=login), batch={"limits": limits})
    assert [run.cause for run in outcome.logins] == ["out_of_budget"]
    assert {(run.status, run.reason) for run in outcome.runs} == {
        ("queued", "out of tokens (batch.limits.tokens is 1)")
    }


async def test_a_dry_run_really_signs_in(batches, site):
    outcome = await batches.start(batches.manifest(1), dry_run=True)
    assert (site.logins, site.orders) == (["clerk1"], [])
    assert outcome.runs[0].answer["dry_run"][0]["write"] == "place-order"


@pytest.mark.parametrize(
    ("posts", "answer", "runs"),
    [(1, None, 2), (3, None, 1), (3, "Welcome!", 1)],
    ids=["once a run", "again and again", "refused with no sign of it"],
)
async def test_a_wrong_password_is_sent_twice_in_all(
    batches, site, monkeypatch, posts, answer, runs
):
    monkeypatch.setenv("CLERK1_PASSWORD", "not-the-right-one")
    if answer:
        site.routes["/login"] = answer
    manifest = batches.manifest(4, login=posting(*[SIGN_IN] * posts), task={"retry": {"times": 3}})
    outcome = await batches.start(manifest, parallel=3)

    assert len(site.received("/login", "POST")) == 2
    assert [run.cause for run in outcome.logins] == ["login_failed"] * runs
    assert login_phases(*outcome.logins) == {"failed": runs}
    assert [(run.status, run.retries) for run in outcome.runs] == [("queued", 0)] * 4
    (line,) = (line for line in batches.lines if "paused by a login" in line)
    assert f"deskfleet show {outcome.logins[-1].id}" in line
    assert answer or (WRONG_PASSWORD.rstrip(".") in line and "Check the password" in line)


async def test_unpause_and_resume_try_again_and_the_sites_message_expires(
    batches, site, monkeypatch
):
    store, password = batches.store, site.env["CLERK1_PASSWORD"]
    monkeypatch.setenv("CLERK1_PASSWORD", "not-the-right-one")
    running = batches.start(batches.manifest(login={"evidence": {"days": 0}}), attended=True)
    for tries in (2, 4):
        store.pauses.lift(batches.batch, "ann")
        await until(lambda: store.pauses.on(batches.batch) and not batches.running())
        assert WRONG_PASSWORD.rstrip(".") in store.pauses.on(batches.batch).why
        assert len(site.failed_logins) == tries
    batches.scheduler.interrupt("Ctrl-C")
    await running

    collect_garbage(store, batches.settings)
    stored = b"".join(path.read_bytes() for path in batches.settings.home.glob("*.db*"))
    assert b"login:desk" in stored and b"not right" not in stored

    monkeypatch.setenv("CLERK1_PASSWORD", password)
    assert_entered_once(site, await batches.resume(), 2)


async def test_a_script_that_finishes_has_not_signed_in(batches, site):
    outcome = await batches.start(batches.manifest(login=posting("/elsewhere a=b")))
    assert [run.cause for run in outcome.logins] == ["login_failed"] * 2
    assert "`signed_in` does not pass: the status is 401" in outcome.logins[0].reason
    assert statuses(outcome) == ["queued"] * 2


async def test_a_script_that_runs_out_of_steps_after_signing_in_has(batches, site):
    login = posting(SIGN_IN, "/elsewhere a=b") | {"limits": {"steps": 1}}
    assert_entered_once(site, await batches.start(batches.manifest(1, login=login)), 1)
    assert site.logins == ["clerk1"]


async def test_a_check_that_passes_with_no_session_stops_the_batch(batches, site):
    login = {"signed_in": {"http": {"url": f"{URL}/orders", "contains": "New order"}}}
    outcome = await batches.start(batches.manifest(3, login=login))
    assert "passes with no session" in outcome.fatal.cause and outcome.fatal.cure
    assert (outcome.exit_code, batches.backend.boots) == (2, [])
    assert statuses(outcome) == ["queued"] * 3


@pytest.mark.parametrize(
    ("path", "method", "status"),
    [
        *(("/me", "GET", status) for status in (500, 429, None)),
        ("/login", "GET", 503),
        *(("/login", "POST", status) for status in (502, None)),
    ],
)
async def test_a_site_that_is_down_is_an_outage_and_no_failed_login(
    batches, site, path, method, status
):
    page, faults = (
        site.routes[path],
        [(lambda _: Response("Down.", status)) if status else hang_up] * 3,
    )
    site.routes[path] = lambda r: (faults.pop() if faults and r.method == method else page)(r)
    outcome = await batches.start(batches.manifest(1))
    assert_entered_once(site, outcome, 1)
    assert [run.cause for run in outcome.retried] == ["site_down"] * 3
    assert login_phases(*outcome.logins) == {"signed_in": 1}


async def test_a_probe_that_gets_no_answer_does_not_end_the_session(batches, site):
    page, faults = site.routes["/me"], [hang_up, lambda _: Response("Down.", 503)] * 2
    site.routes["/me"] = lambda r: (faults.pop() if faults and site.orders else page)(r)
    assert_entered_once(site, await batches.start(batches.manifest(), parallel=1), 2)
    assert (faults, site.logins) == ([], ["clerk1"])


async def test_after_an_expiry_one_run_signs_in_again(batches, site):
    site.expire_at_write(2, committed=False)
    site.expire_at_write(6, committed=True)
    outcome = await batches.start(
        batches.manifest(8), parallel=3, batch={"breaker": BreakerSpec(failures=1)}
    )
    assert_entered_once(site, outcome, 8)
    phases = login_phases(*outcome.logins, *outcome.runs, *outcome.retried)
    assert (len(site.logins), phases["signed_in"], phases["expired"]) == (3, 3, 2)
    assert {run.retries for run in outcome.runs} == {0}


def end_sessions_at(site, path, when=lambda request: True):
    page = site.routes[path]

    def answer(request):
        if when(request):
            site.expire()
        return page(request)

    site.routes[path] = answer


async def test_a_task_that_always_meets_an_expiry_fails_alone(batches, site):
    end_sessions_at(site, "/orders", lambda request: request.form.get("reference") == "A-001")
    outcome = await batches.start(batches.manifest(task={"retry": {"times": 2}}), parallel=1)
    assert [run.cause for run in outcome.runs] == ["session_expired", None]
    assert len(outcome.retried) == MAX_EXPIRIES - 1


async def test_tasks_that_keep_meeting_an_expiry_together_run_alone(batches, site):
    def has_company(request):
        doing = [run.doing or "" for run in batches.running().values()]
        return request.method == "POST" and sum("its turn" not in each for each in doing) > 1

    end_sessions_at(site, "/orders", has_company)
    outcome = await batches.start(batches.manifest())
    assert_entered_once(site, outcome, 2)
    assert {run.cause for run in outcome.retried} == {"session_expired"}


async def test_sessions_that_serve_no_task_hold_the_batch(batches, site):
    end_sessions_at(site, "/orders", lambda request: request.method == "POST")
    outcome = await batches.start(batches.manifest(9), parallel=1)
    assert len(site.logins) == MAX_EXPIRIES + 1
    assert "in a row ended before any task was done" in outcome.runs[-1].reason


async def test_a_session_that_dies_with_its_run_is_made_twice(batches, site):
    def has_ended(_):
        return site.logins and "login:desk" not in batches.running()

    end_sessions_at(site, "/me", has_ended)
    outcome = await batches.start(batches.manifest())
    assert (len(site.logins), statuses(outcome)) == (2, ["queued"] * 2)


async def test_killing_the_row_that_asked_first_harms_no_other(batches, site):
    gate = batches.close_gate()
    running = batches.start(batches.manifest(3), parallel=3)
    runs = await batches.until_waiting(3)
    for task in references(2):
        batches.store.runs.begin_kill(KillOrder("ann"), run=runs[task].id)
    await batches.until_waiting(1)
    gate.set()
    outcome = await running
    assert statuses(outcome) == ["killed", "killed", "verified"]
    assert [run.status for run in outcome.logins] == ["verified"]


@pytest.mark.parametrize(
    ("stop", "login", "rows"),
    [
        ("the login", "killed", "queued"),
        ("each row", "interrupted", "killed"),
        ("the batch", "killed", "killed"),
        ("Ctrl-C", "interrupted", "interrupted"),
    ],
)
async def test_a_sign_in_can_be_stopped(batches, site, stop, login, rows):
    batches.close_gate()
    running = batches.start(batches.manifest())
    runs, kill = await batches.until_waiting(2), batches.store.runs.begin_kill
    for task in {"the login": ["login:desk"], "each row": references(2)}.get(stop, ()):
        kill(KillOrder("ann"), run=runs[task].id)
    if stop == "the batch":
        kill(KillOrder("ann"), batch=batches.batch)
    if stop == "Ctrl-C":
        batches.scheduler.interrupt(stop)
    outcome = await running
    assert ([run.status for run in outcome.logins], statuses(outcome)) == ([login], [rows] * 2)
    assert site.logins == []


async def test_a_sign_in_can_be_paused(batches, site):
    gate = batches.close_gate("/first")
    running = batches.start(batches.manifest(1, login=posting("/first a=b", SIGN_IN)))
    login = (await batches.until_waiting(1))["login:desk"]
    batches.store.pauses.put(login.id, "ann", None)
    gate.set()
    await until(lambda: batches.store.runs.find(login.id).waiting_on == "pause")
    assert site.logins == []
    batches.store.pauses.lift(login.id)
    assert_entered_once(site, await running, 1)


def test_hosts_sign_in_one_at_a_time_and_share_the_tries(batches, database_url):
    manifest = batches.manifest(1)
    login = manifest.tasks[0].login
    (account,) = login.accounts

    def start(_=None):
        return store.batches.logins.start("b-fleet", "desk", account, None)

    with Store(batches.settings.model_copy(update={"database_url": database_url})) as store:
        store.batches.create("b-fleet", manifest, "container", submitted=True)
        with ThreadPoolExecutor(4) as hosts:
            (lost,) = (each.run for each in hosts.map(start, range(4)) if each.run)
        store.runs.finish_and_requeue(lost.id, status="interrupted", lost=True)
        assert [run.id for run in store.runs.logins("b-fleet")] == [lost.id], "it has no successor"

        second = start()
        assert second.sent == {"password": 1}, "the lost run may have sent it"
        result = {"status": "error", "headline": "refused", "reason": "refused: No such user."}
        store.batches.logins.finish(second.run, login, account, lambda _: "See the run", **result)
        assert store.pauses.on("b-fleet").why == "See the run, which says: No such user"
        assert start().is_refused
        store.pauses.lift("b-fleet")
        assert (third := start()).run and third.sent == {}


def test_a_jobs_open_batches_share_the_tries(batches, database_url):
    manifest = batches.manifest(1)
    login = manifest.tasks[0].login
    (account,) = login.accounts

    def start(batch):
        return store.batches.logins.start(batch, "desk", account, None)

    def fail(run):
        def count(tries):
            tries.failures += 1
            tries.sent = {"password": tries.failures}
            return "A wrong password" if tries.failures == 2 else None

        return store.batches.logins.finish(run, login, account, count, status="error")[1]

    with Store(batches.settings.model_copy(update={"database_url": database_url})) as store:
        for batch, job in {"b-1": "a", "b-2": "a", "b-3": "a", "b-other": "b"}.items():
            add_job_batch(store, job, batch)
            store.batches.create(batch, manifest, "container", submitted=True)
        assert fail(start("b-1").run) is None
        assert (second := start("b-2")).sent == {"password": 1}
        assert fail(second.run) == "A wrong password"
        assert start("b-1").given_up == start("b-3").given_up == "A wrong password"
        assert fail(start("b-other").run) is None

        store.batches.logins.give_up("b-3", login, account, "A wrong password")
        store.pauses.lift("b-3")
        assert (third := start("b-3")).run and third.sent == {}


async def test_a_batch_is_held_without_a_try_while_another_of_its_job_is(batches, site):
    store, manifest = batches.store, batches.manifest(1)
    login = manifest.tasks[0].login
    for batch in ("b-held", "b-new"):
        add_job_batch(store, "orders", batch)
    store.batches.create("b-held", manifest, "container", submitted=True)
    run = store.batches.logins.start("b-held", "desk", login.accounts[0], None).run
    store.batches.logins.finish(run, login, login.accounts[0], lambda _: "No luck", status="error")

    outcome = await batches.start(manifest, batch_id="b-new")
    assert (statuses(outcome), batches.backend.boots) == (["queued"], [])
    assert any("paused by a login" in line and "No luck" in line for line in batches.lines)


async def test_a_dead_runners_sign_in_does_not_keep_the_account(batches, site):
    store, manifest = batches.store, batches.manifest(1)
    (account,) = manifest.tasks[0].login.accounts
    store.batches.create("b-dead", manifest, "container")
    dead = store.batches.logins.start("b-dead", "desk", account, None).run
    assert_entered_once(site, await batches.start(manifest), 1)
    assert store.runs.find(dead.id).cause == "runner_lost"


async def test_outside_a_batch_one_sign_in_serves_all_and_a_failure_is_not_repeated(
    batches, site, monkeypatch
):
    monkeypatch.setattr("deskfleet.scheduler.preflight.make_backend", lambda *_: batches.backend)
    monkeypatch.setattr("deskfleet.scheduler.preflight.ensure_image", lambda *_, **__: IMAGE)
    store, tasks = batches.store, batches.manifest(3).tasks

    async def ask(logins, task):
        async with logins.source(task) as source:
            return await source.has_expired(await source.signed_in())

    async with StandaloneLogins(store, batches.settings, "container") as logins:
        assert store.batches.unfinished() == []
        assert await asyncio.gather(*(ask(logins, task) for task in tasks)) == [False] * 3
    assert (site.logins, store.batches.unfinished()) == (["clerk1"], [])

    monkeypatch.setenv("CLERK1_PASSWORD", "not-the-right-one")
    async with StandaloneLogins(store, batches.settings, "container") as logins:
        for task in tasks:
            with pytest.raises(DeskfleetError, match=f"Check the password.*{WRONG_PASSWORD}"):
                await ask(logins, task)
    assert len(site.failed_logins) == 2


async def test_a_run_that_is_to_be_alone_waits_for_the_others_and_later_ones_wait_for_it():
    turns, entered = Turns(), []

    async def enter(user):
        await turns.enter(user, alone=user == "alone")
        entered.append(user)

    async def after(leaver):
        turns.leave(leaver)
        for _ in range(10):
            await asyncio.sleep(0)
        return "".join(user[0] for user in entered)

    users = [asyncio.create_task(enter(user)) for user in ("1", "2", "alone", "3", "4")]
    steps = [await after(leaver) for leaver in (None, "1", "2", "alone")]
    assert steps == ["12", "12", "12a", "12a34"]
    await asyncio.gather(*users)
