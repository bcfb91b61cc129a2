"""Checks and writes with a login's session, which ends at the worst moments."""

import asyncio
from dataclasses import replace
from urllib.parse import urlencode

import pytest

from deskfleet.actions import Click, Point
from deskfleet.checks import CheckContext, look_up_record, probe_session, run_check
from deskfleet.checks._fetch import fetch
from deskfleet.manifest import Check, HttpCheck, load_manifest
from deskfleet.screen import Element, Page, ScreenContext
from deskfleet.sessions import Session, SessionUnavailable
from deskfleet.store import Store
from deskfleet.writes import Allowed, WriteGuard, reconcile_task
from deskfleet_network.proxy import Request, Response, ResponseLost
from tests.support import site as sites
from tests.support.egress import PATIENCE
from tests.support.ledger import start_run
from tests.support.login_sites import HOST, URL, Account, LoginSite, redirect

ORDER = ("A-001", "clerk1")
HTML, JSON = (("Content-Type", "text/html"),), (("Content-Type", "application/json"),)
LOGIN_FORM = "<form><input type=password></form>"


class Desk:
    """A task of the site, and its `SessionSource`, which signs in without a browser."""

    def __init__(self, site, store, settings, folder):
        self.site, self.store, self._settings, self._folder = site, store, settings, folder
        self._session = None
        self.load()

    def load(self, *, late_commit=0, **write):
        """`write` replaces keys of the task's write."""
        [declared] = self.site.document()["tasks"][0]["writes"]
        path = self.site.manifest(self._folder, rows=1, task={"writes": [declared | write]})
        [self.task] = load_manifest(path).tasks
        self.account, self.receipt = self.task.login.accounts[0], self.task.writes[0].receipt
        context = CheckContext.from_settings(self.task, self._settings, self)
        self.context = replace(context, timeout=PATIENCE, late_commit=late_commit)

    async def signed_in(self):
        if not self._session or await self.has_expired(self._session.open()):
            self._session = Session(self.task.login, self.account)
            form = {"user": "clerk1", "password": self.site.accounts[0].password}
            check = HttpCheck(url=f"{URL}/login", form=form, session=True)
            await fetch(check, replace(self.context, session=self._session.open(signing_in=True)))
        return self._session.open()

    async def has_expired(self, session):
        probe = await probe_session(self.account.signed_in, self.context, session)
        if probe.state == "cannot_tell":
            raise SessionUnavailable("site_down", "the site is down")
        return probe.state == "signed_out"

    async def start(self):
        """The guard of a new run."""
        context = replace(self.context, session=await self.context.login.current())
        self.run = start_run(self.store, self.task)
        return WriteGuard(self.task, self.run, self.store, context, lambda _: None, self._ask)

    async def order(self, guard, answer, *, commits=False, expires=True):
        """Places the order, to which the site gives that answer."""

        async def send(_):
            self.site.orders += [ORDER] * commits
            if expires:
                self.site.expire()
            if answer is ResponseLost:
                raise ResponseLost
            return answer

        with self.context.login.held():
            return await guard.check_request(post("/orders"), send, has_secret=False)

    async def _ask(self, *_):
        self.site.expire()  # a person may take hours
        return Allowed()


def post(path):
    form = (("Content-Type", "application/x-www-form-urlencoded"),)
    return Request("POST", "http", HOST, 80, path, form, urlencode({"reference": "A-001"}).encode())


def to(location, **more):
    return Response(302, (("Location", location),), **more)


def page(body, status=200):
    return Response(status, HTML, body.encode())


@pytest.fixture
def desk(settings, tmp_path):
    settings = settings.model_copy(update={"home": tmp_path})
    with LoginSite() as site, Store(settings) as store:
        yield Desk(site, store, settings, tmp_path)


def expire_at(site, path, times=1):
    """The session ends just before each of the next requests for that path."""
    route, left = site.routes[path], iter(range(times))

    def answer(request):
        if next(left, None) is not None:
            site.expire()
        return route(request)

    site.routes[path] = answer


# Reading


@pytest.mark.parametrize(
    ("answer", "check", "state"),
    [
        ("<p>Hello, clerk<li>clerk<li>Sign out clerk", {"contains": "clerk"}, "signed_in"),
        ("<html><a class=out>A</a><a class=out>B</a>", {"selector": ".out"}, "signed_in"),
        ({"result": {"user": "clerk", "id": 1}}, {"json": {"result": {"id": 1}}}, "signed_in"),
        ("<html><p>Hello, guest", {"contains": "clerk"}, "signed_out"),
        (
            "<html><p>clerk<b id=me>guest</b>",
            {"selector": "#me", "contains": "clerk"},
            "signed_out",
        ),
        ("<html><p>Hello", {"selector": ".out"}, "signed_out"),
        (f"<html><p>Sign in as clerk{LOGIN_FORM}", {"contains": "clerk"}, "signed_out"),
        ({"id": 1, "error": {"message": "No"}}, {"json": {"result": {"id": 1}}}, "signed_out"),
        (redirect("/login"), {}, "signed_out"),
        *((sites.Response("clerk", n), {"contains": "clerk"}, "signed_out") for n in (401, 404)),
        *((sites.Response("", n), {}, "cannot_tell") for n in (407, 429, 500, 503)),
    ],
)
async def test_signed_in_tells_an_ended_session_from_a_site_that_is_down(
    desk, answer, check, state
):
    session = await desk.signed_in()
    desk.site.routes["/who"] = lambda _: answer
    signed_in = Check.model_validate({"http": {"url": f"{URL}/who"} | check})

    assert (await probe_session(signed_in, desk.context, session)).state == state


async def test_the_empty_list_of_the_signed_out_is_no_absence(desk):
    desk.site.orders.append(ORDER)
    none = Check(http=desk.receipt.http.model_copy(update={"count": 0}))
    no_rows = {"url": f"{URL}/orders", "session": True, "selector": "#orders:not(:has(td))"}
    for check, outcome in (
        (desk.receipt, "passed"),
        (none, "failed"),
        (Check(http=no_rows), "failed"),
    ):
        expire_at(desk.site, "/orders")
        assert (await run_check(check, desk.context)).outcome == outcome
    assert len(desk.site.logins) == 4

    with desk.context.login.held():
        expire_at(desk.site, "/orders")
        assert (await run_check(none, desk.context)).outcome == "error"
    assert len(desk.site.logins) == 4, "nobody signs in underneath a sandbox"


async def test_an_absence_needs_the_probes_answer(desk):
    await desk.context.login.current()
    desk.site.routes["/me"] = lambda _: sites.Response("", 503)
    receipt = await look_up_record(desk.receipt, desk.context, wait=False)

    assert (receipt.answer, receipt.site_down) == ("cannot_tell", True)


async def test_a_check_that_ends_every_session_does_not_sign_in_for_ever(desk):
    expire_at(desk.site, "/orders", times=99)
    with pytest.raises(SessionUnavailable) as raised:
        await run_check(desk.receipt, desk.context)

    assert (raised.value.code, len(desk.site.logins)) == ("session_expired", 2)


async def test_a_check_without_the_session_signs_nobody_in_and_names_the_cure(desk):
    check = Check(http={"url": f"{URL}/new", "headers": {"Accept": "text/html"}})

    assert (await run_check(check, desk.context)).detail.endswith("give it `session: true`")
    assert not desk.site.logins


# Writing

REFUSALS = [
    *(Response(status) for status in (400, 401, 403, 419, 440)),
    to("/login?next=/orders"),
    to("https://sso.example/auth?client_id=desk&response_type=code"),
    to("/anmelden?x=1"),  # as the start page answers now
    page(LOGIN_FORM),
    page("<p class=error-message>We can't validate your session (csrf failure)"),
    page("<h1>Your session has expired</h1>"),
    Response(200, JSON, b'{"jsonrpc": "2.0", "id": 1, "error": {"code": 100}}'),
    Response(200, JSON, b'[{"jsonrpc": "2.0", "id": 1, "error": {"message": "No"}}]'),
]
MAY_STILL_COMMIT = [
    page("<h1>Thank you</h1><a href=/login>Sign in</a>"),
    page("<p class=error>One line was left out", 202),
    Response(200, JSON, b'{"queued": true, "errors": []}'),
    Response(204),
    to("/orders"),
    *(page(LOGIN_FORM, status) for status in (408, 500, 503, 504)),
    Response(401, through_proxy=True),
    to("/login", through_proxy=True),
    ResponseLost,
]


@pytest.mark.parametrize(
    ("answer", "commits", "state"),
    [
        *((answer, False, "freed") for answer in REFUSALS),
        *((answer, False, "unknown") for answer in MAY_STILL_COMMIT),
        *((answer, True, "confirmed") for answer in (Response(401), to("/login"), to("/orders"))),
    ],
)
async def test_a_write_that_meets_the_end_of_its_session(desk, answer, commits, state):
    desk.site.routes["/new"] = lambda _: redirect("/anmelden")
    guard = await desk.start()
    await desk.order(guard, answer, commits=commits)
    [entry] = desk.store.writes.list_all()
    assert entry.state == "unknown", "only a live session can settle it"
    assert not any(value in repr(entry) for value in desk.site.issued)

    assert [check.state for check in (await guard.final_status()).checks] == [state]
    assert len(desk.site.logins) == 2


@pytest.mark.parametrize("answer", [Response(403), page("<p class=error>Stock is low")])
async def test_an_error_is_no_refusal_while_the_session_lives(desk, answer):
    guard = await desk.start()
    await desk.order(guard, answer, expires=False)

    assert (await guard.final_status()).unknown


@pytest.mark.parametrize("expires", [False, True])
async def test_a_redirect_to_sign_in_with_a_live_session_names_the_likely_cause(desk, expires):
    guard = await desk.start()
    await desk.order(guard, to("/login"), expires=expires)

    assert ("the account may make" in (await guard.final_status()).problem.detail) != expires


async def test_whoever_looks_next_gives_a_refused_write_time_to_commit(desk):
    desk.load(late_commit=PATIENCE)
    await desk.order(await desk.start(), to("/login"))
    desk.store.runs.finish(desk.run, status="interrupted")
    reads = len(desk.site.received("/orders"))

    looking = asyncio.create_task(reconcile_task(desk.task, desk.store, desk.context))
    await asyncio.to_thread(desk.site.wait_for, "/orders", reads + 2)
    desk.site.orders.append(ORDER)

    assert (await looking).done


@pytest.mark.parametrize(
    ("writer", "accounts", "state"),
    [("another", 1, "unknown"), (None, 2, "unknown"), (None, 1, "freed")],
)
async def test_another_account_cannot_free_a_write(desk, writer, accounts, state):
    desk.site.accounts += [Account("clerk2")] * (accounts - 1)
    desk.load()
    guard = await desk.start()
    desk.store.runs.update(desk.run, account=writer)
    await desk.order(guard, Response(401))

    [check] = (await guard.final_status()).checks
    assert (check.state, "another account" in check.detail) == (state, state == "unknown")


async def test_another_account_cannot_confirm_a_delete_that_was_refused(desk):
    desk.load(kind="delete")
    desk.site.orders.append(ORDER)
    await desk.order(await desk.start(), Response(422), expires=False)
    desk.store.runs.update(desk.run, account="another")
    desk.site.orders.clear()  # as this account sees it

    assert (await reconcile_task(desk.task, desk.store, desk.context)).pending


@pytest.mark.parametrize(
    "write",
    [{}, {"receipt": {"http": {"url": f"{URL}/no-session-needed"}}}, {"approval": "required"}],
)
async def test_no_write_is_sent_with_a_session_that_has_ended(desk, write):
    desk.load(**write)
    guard = await desk.start()
    if "approval" not in write:
        desk.site.expire()

    assert (await desk.order(guard, page("Placed"))).response.status == 401
    assert not desk.store.writes.list_all()
    assert (await guard.final_status()).problem.cause == "session_expired"


@pytest.mark.parametrize(
    ("before", "answer", "after", "state"),
    [
        ([], page(LOGIN_FORM), [], "freed"),
        ([replace(post("/orders"), method="OPTIONS")], Response(401), [post("/login")], "freed"),
        ([], Response(401), [replace(post("/errors"), host="reports.example")], "freed"),
        ([], Response(401), [post("/token"), post("/orders")], "unknown"),
        ([], Response(400), [post("/submit")], "unknown"),
        ([], page("Thank you"), [], "unknown"),
        ([post("/unanswered")], Response(401), [], "unknown"),
        ([Request("GET", "http", HOST, 80, "/", websocket=True)], Response(401), [], "unknown"),
    ],
)
async def test_a_click_is_freed_if_all_that_it_sent_was_refused(desk, before, answer, after, state):
    desk.load(match={"element": "^Place$"})
    guard, at, save = await desk.start(), Point(1, 1), post("/orders")
    screen = ScreenContext(at, page=Page(URL, loading=False), targets=(Element("button", "Place"),))
    with desk.context.login.held():
        assert await guard.check_input(Click(at=at), screen) == Allowed()
        desk.site.expire()
        for request in (*before, save, *after):
            await guard.check_request(request, None, has_secret=False)
            if request is save:
                guard.on_response(save, answer.status, answer.headers)(answer)
        await guard.wait_until_idle()

    assert (await guard.final_status()).checks[0].state == state
