"""A session whose runs reach a site through the real proxy and inspector, with no browser."""

import secrets
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

import httpx2

from deskfleet.agent._inspector import ProxyAbort, RequestInspector
from deskfleet.agent._login import LoginMonitor
from deskfleet.checks import probe_session
from deskfleet.checks._fetch import fetch
from deskfleet.manifest import Account, Check, Login
from deskfleet.sessions import Session, SessionUnavailable
from deskfleet.writes import WriteGuard
from tests.support.egress import PATIENCE, proxied
from tests.support.ledger import check_context, start_run
from tests.support.site import Response
from tests.support.tasks import make_task

APP, SSO, OTHER = "app.corp.example", "sso.corp.example", "other.example"
HOSTS = (APP, SSO, OTHER)


class _RepeatedName(str):
    """A header's name that a dict keeps beside an equal one."""

    __hash__, __eq__ = object.__hash__, object.__eq__


def setting(*cookies, body="", status=200, **headers):
    """A response that sets these cookies."""
    return Response(
        body, status, headers={_RepeatedName("Set-Cookie"): c for c in cookies} | headers
    )


def new_id():
    return secrets.token_hex(16)


def cookies_in(request):
    pairs = (each.strip().partition("=") for each in request.headers.get("Cookie", "").split(";"))
    return {name: value for name, _, value in pairs if name}


def make_session(task, url=f"http://{APP}/me", **options):
    """A session that is alive while `url` names the user `clerk`."""
    signed_in = Check.model_validate({"http": {"url": url, "contains": "clerk", "session": True}})
    account = Account(task=task, signed_in=signed_in, identity="clerk")
    session = Session(Login(name="erp", accounts=(account,), **options), account)

    async def probe(run):
        answer = await probe_session(signed_in, check_context(task), run)
        if answer.state == "cannot_tell":
            raise SessionUnavailable("site_down", answer.detail)
        return answer.state == "signed_in"

    session.probe = probe
    return session


def make_inspector(task, run_session, store=None, events=None):
    """`store` is needed only by a task with writes."""
    context = check_context(task)
    run = start_run(store, task) if store else "run"
    guard = WriteGuard(task, run, store, context, (events if store else []).append, None)
    vault = context.vault
    return RequestInspector(
        task, guard, vault, context.cookies, LoginMonitor(vault), ProxyAbort(), session=run_session
    )


class Guest:
    """One run's client. Unlike a browser, it sends every cookie that it has to every address."""

    def __init__(self, task, session, client, connections):
        self.session, self.connections = session, connections
        self.cookies = {cookie.name: cookie.value for cookie in session.browser_state().cookies}
        self.seen = ""
        """Every head and body that it was given."""
        self._task, self._client = task, client

    async def send(self, method, url, headers=(), **body):
        cookies = {"Cookie": "; ".join(map("=".join, self.cookies.items()))} if self.cookies else {}
        request = httpx2.Request(method, _absolute(url), headers=cookies | dict(headers), **body)
        response = await self._client.send(request)
        self.seen += f"{response.headers.raw}{response.text}"
        for header in response.headers.get_list("set-cookie"):
            name, _, self.cookies[name] = header.partition(";")[0].partition("=")
        return response

    async def get(self, url, **options):
        return await self.send("GET", url, **options)

    async def post(self, url, **options):
        return await self.send("POST", url, **options)

    async def check(self, url, **keys):
        """What one of the run's checks is answered, which the host sends."""
        check = Check.model_validate({"http": {"url": _absolute(url), "session": True, **keys}})
        context = check_context(self._task)
        return (await fetch(check.http, replace(context, session=self.session))).response


class SharedSession:
    def __init__(self, site, stack, login_keys, options):
        self._site, self._stack = site, stack
        self._egress = {"allow": HOSTS, "resolve": dict.fromkeys(HOSTS, site.address)}
        self.session = make_session(make_task(egress=self._egress, **login_keys), **options)

    async def sign_in(self, url="/login", **options):
        """The login's run, after it has fetched `url`."""
        guest = await self._start(self.session.account.task, self.session.open(signing_in=True))
        await guest.get(url, **options)
        return guest

    async def run(self, store=None, events=None, egress=None, **keys):
        task = make_task(egress=self._egress | (egress or {}), **keys)
        return await self._start(task, self.session.open(), store, events)

    async def _start(self, task, run_session, store=None, events=None):
        inspection = {"inspector": make_inspector(task, run_session, store, events)}
        enter = self._stack.enter_async_context
        rig = await enter(proxied(dict.fromkeys(HOSTS, self._site), inspection=inspection))
        transport = httpx2.AsyncHTTPTransport(proxy=f"http://127.0.0.1:{rig.port}", verify=False)
        client = httpx2.AsyncClient(transport=transport, trust_env=False, timeout=PATIENCE)
        guest = Guest(task, run_session, await enter(client), rig.events)
        guest.rig, guest.vault = rig, inspection["inspector"]._vault
        return guest


@asynccontextmanager
async def shared_session(site, login_keys=None, **options):
    async with AsyncExitStack() as stack:
        shared = SharedSession(site, stack, login_keys or {}, options)
        yield shared
        await shared.session.close()


def _absolute(url):
    return f"http://{APP}{url}" if url.startswith("/") else url
