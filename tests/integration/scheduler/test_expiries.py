"""What becomes of a task whose login's session ends, and what is found without a sandbox."""

from collections import Counter

import pytest

from deskfleet.scheduler.rechecks import recheck_writes
from tests.support.login_batches import IMAGE, SIGN_IN, batches, posting, site
from tests.support.login_sites import COOKIE, URL, cookie, redirect, references
from tests.support.scheduling import until
from tests.support.site import Response

__all__ = ["batches", "site"]

ORDER = "/orders reference=${reference}"
VERIFIED, FOUND_DONE, EXPIRED = (
    ("verified", None),
    ("verified", "already_done"),
    ("error", "session_expired"),
)


def write_of(site, **changes):
    return site.document()["tasks"][0]["writes"][0] | changes


def attempts(outcome):
    return [(run.status, run.cause) for run in (*outcome.retried, *outcome.runs)]


async def run(batches, rows=1, dry_run=False, **task):
    return await batches.start(batches.manifest(rows, task=task), dry_run=dry_run)


def expire_once(site, path, answer):
    """The next POST to the path ends the session, and gets that answer."""
    route = site.routes.get(path, lambda _: "Done.")

    def first(request):
        if request.method != "POST":
            return route(request)
        site.routes[path] = route
        site.expire()
        return answer

    site.routes[path] = first


async def test_done_rows_are_verified_afresh_with_no_sandbox_but_the_logins(batches, site):
    await run(batches, 3)
    batches.backend.boots.clear()
    site.orders.remove(("A-002", "clerk1"))

    outcome = await run(batches, 3)

    assert attempts(outcome) == [FOUND_DONE, ("failed", "record_changed"), FOUND_DONE]
    assert (len(batches.backend.boots), len(site.logins)) == (1, 2)


async def test_a_row_that_is_found_done_without_the_session_signs_nobody_in(batches, site):
    site.routes["/api"] = lambda _: {"reference": "A-001"}
    receipt = {"http": {"url": f"{URL}/api", "json": {"reference": "${reference}"}}}

    assert attempts(await run(batches, writes=[write_of(site, receipt=receipt)])) == [FOUND_DONE]
    assert not (batches.backend.boots or site.logins)


async def test_an_error_that_matches_rejected_is_bad_data_only_with_a_live_session(batches, site):
    refusal = "<html><p class=error-message>Not saved"
    writes = [write_of(site, rejected={"selector": ".error-message"})]
    expire_once(site, "/orders", refusal)
    assert attempts(await run(batches, writes=writes)) == [EXPIRED, VERIFIED]

    listing = site.routes["/orders"]
    site.routes["/orders"] = lambda request: refusal if request.form else listing(request)
    assert attempts(await run(batches, 2, writes=writes)) == [FOUND_DONE, ("failed", "rejected")]


async def test_a_task_whose_session_ends_between_its_writes_makes_each_once(batches, site):
    notes = []
    site.routes["/notes"] = lambda request: notes.append(request.form) if request.form else notes
    receipt = {"url": f"{URL}/notes", "session": True, "json": [{"reference": "${reference}"}]}
    note = write_of(site, name="note", match={"url": f"{URL}/notes"}, receipt={"http": receipt})
    site.expire_at_write(1, committed=True)

    task = posting(ORDER, "/notes reference=${reference}") | {"writes": [write_of(site), note]}

    assert attempts(await run(batches, **task)) == [EXPIRED, VERIFIED]
    assert (site.entered, len(notes)) == ({"A-001": 1}, 1)


@pytest.mark.parametrize("dry_run", [False, True])
async def test_a_run_takes_no_step_after_it_has_been_sent_to_sign_in(batches, site, dry_run):
    expire_once(site, "/search", redirect("/login"))
    task = posting("/search q=1", "/search q=2", ORDER)
    egress = site.document()["defaults"]["egress"] | {"reads": [{"url": f"{URL}/search"}]}

    outcome = await run(batches, dry_run=dry_run, egress=egress, **task)

    assert attempts(outcome) == [EXPIRED, ("unverified", None) if dry_run else VERIFIED]
    assert [request.form["q"] for request in site.received("/search")] == ["1", "1", "2"]


@pytest.mark.parametrize("has_lapsed", [True, False])
async def test_a_receipt_whose_session_ends_before_signed_in_does_gets_a_new_one(
    batches, site, has_lapsed
):
    def report(request):
        is_old = site.orders and cookie(request, COOKIE) == site.issued[0]
        is_refused = is_old if has_lapsed else request.query["q"] == "A-002"
        return redirect("/login") if is_refused else site.routes["/orders"](request)

    site.routes["/report"], write = report, write_of(site)
    write["receipt"]["http"]["url"] = f"{URL}/report?q=${{reference}}"

    outcome = await batches.start(batches.manifest(2, task={"writes": [write]}), parallel=1)

    assert [run.status for run in outcome.runs] == [
        "verified",
        "verified" if has_lapsed else "unknown",
    ]
    assert (site.entered, len(site.logins)) == (Counter(references(2)), 1 + has_lapsed)


async def test_a_401_that_leaves_the_session_alive_ends_nothing(batches, site):
    site.routes["/search"] = lambda _: Response("", 401)
    egress = site.document()["defaults"]["egress"] | {"reads": [{"url": f"{URL}/search"}]}

    assert attempts(await run(batches, egress=egress, **posting("/search q=1", ORDER))) == [
        VERIFIED
    ]


@pytest.mark.parametrize(("committed", "last"), [(False, VERIFIED), (True, FOUND_DONE)])
async def test_a_task_without_declared_writes_runs_again_if_its_checks_say_so(
    batches, site, committed, last
):
    site.expire_at_write(1, committed=committed)
    task = posting(ORDER, "/new") | {"writes": None, "verify": [write_of(site)["receipt"]]}

    assert attempts(await run(batches, **task)) == [EXPIRED, last]
    assert site.entered == {"A-001": 1}


@pytest.mark.parametrize(("committed", "last"), [(False, VERIFIED), (True, FOUND_DONE)])
async def test_a_task_that_gains_a_login_looks_again_for_what_its_own_session_missed(
    batches, site, committed, last
):
    site.expire_at_write(1, committed=committed)
    task = {"writes": None, "verify": [write_of(site)["receipt"]]}
    by_itself = site.document()["logins"]["desk"] | posting(SIGN_IN, ORDER) | {"login": None}
    del by_itself["signed_in"]

    assert attempts(await run(batches, **task, **by_itself)) == [("failed", "check_failed")]
    assert attempts(await run(batches, **task)) == [last]
    assert site.entered == {"A-001": 1}


@pytest.mark.parametrize("repeatable", [False, True])
async def test_a_models_word_does_not_count_once_its_session_has_ended(batches, site, repeatable):
    expire_once(site, "/orders", "Nothing here.")

    outcome = await run(batches, writes=None, repeatable=repeatable)

    assert attempts(outcome) == [EXPIRED, *[("unverified", None)] * repeatable]
    assert repeatable or "repeatable: true" in outcome.runs[0].reason


async def test_nobody_is_left_to_approve_a_write_whose_session_has_ended(
    batches, site, monkeypatch
):
    monkeypatch.setattr("deskfleet.agent._expiry._KEEP_ALIVE_SECONDS", 0.02)
    task = {"writes": [write_of(site, approval="required")]}
    running = batches.start(batches.manifest(1, task=task), attended=True)
    pending = batches.store.approvals.waiting

    await until(pending)
    [first], probes = pending(), len(site.received("/me"))
    await until(lambda: len(site.received("/me")) > probes + 1)
    site.expire()
    await until(lambda: [each for each in pending() if each.id != first.id])
    [second] = pending()
    batches.store.approvals.decide(second.id, "approved", "ann")

    assert attempts(await running) == [EXPIRED, VERIFIED]
    assert site.entered == {"A-001": 1}


async def test_a_late_commit_is_found_by_its_batch_or_by_reconcile(batches, site, monkeypatch):
    monkeypatch.setattr("deskfleet.scheduler.preflight.make_backend", lambda *_: batches.backend)
    monkeypatch.setattr("deskfleet.scheduler.preflight.ensure_image", lambda *_, **__: IMAGE)
    store, listing = batches.store, site.routes["/orders"]

    def accept_for_later(request):
        if request.form.get("reference") == "A-003":
            site.orders.append(("A-001", "clerk1"))
        return Response("", 202) if request.form else listing(request)

    site.routes["/orders"] = accept_for_later
    outcome = await batches.start(batches.manifest(3), parallel=1, batch={"breaker": False})
    assert [run.status for run in outcome.runs] == ["verified", "unknown", "unknown"]
    site.orders += [(reference, "clerk1") for reference in references(3)[1:]]
    unknown = store.writes.list_all("unknown")

    password, site.accounts[0].password = site.accounts[0].password, "changed"
    results = await recheck_writes(unknown, store, batches.settings, "ann")
    assert all("the login `desk` failed" in each.receipt.detail for each in results)
    assert len(site.failed_logins) <= 2

    site.accounts[0].password = password
    results = await recheck_writes(unknown, store, batches.settings, "ann")
    assert [each.entry.state for each in results] == ["confirmed"] * 2
    assert (site.entered, len(site.logins)) == (Counter(references(3)), 2)
