"""A shop that takes orders, and runs that reach it through the real proxy, guard and store."""

import socket
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2

from deskfleet.checks import CheckContext
from deskfleet.evidence import to_record
from deskfleet.http.client import HostHttp
from deskfleet.manifest import Manifest
from deskfleet.secrets import Vault
from deskfleet.store import WriteIdentity
from deskfleet.writes import Allowed, Blocked, Sent, WriteGuard
from deskfleet_network.proxy import Inspector, Proxy, RequestRefused
from tests.support.egress import PATIENCE
from tests.support.site import Response
from tests.support.store import start_next_run
from tests.support.tasks import make_task

SHOP = "http://shop.example"
ORDER = {"reference": "REF-4711", "amount": "10"}


class Shop:
    """A site that takes orders and shows their receipt. Its flags make it fail in several ways."""

    def __init__(self, site):
        self.site = site
        self.orders = []
        self.commits = self.answers = self.readable = True
        self.open = threading.Event()
        self.open.set()
        site.routes |= {"/orders": self._take, "/receipt": self._show}

    @property
    def posts(self):
        return [request for request in self.site.requests if request.path != "/receipt"]

    def task(self, *, egress=None, secrets=None, **write):
        receipt = {"http": {"url": f"{SHOP}/receipt", "json": ORDER}}
        write = {
            "name": "order",
            "match": {"url": f"{SHOP}/orders"},
            "key": {"reference": ORDER["reference"]},
            "rejected": {"status": [422]} if write.get("receipt", receipt) else None,
            "receipt": receipt,
        } | write
        hosts = ["shop.example", "other.example"]
        reach = {"allow": hosts, "resolve": dict.fromkeys(hosts, self.site.address)}
        return make_task(writes=[write], egress=reach | (egress or {}), secrets=secrets or {})

    def _take(self, request):
        self.open.wait(PATIENCE)
        if request.form.get("date") == "never":
            return Response("No such date.", 422)
        if self.commits:
            self.orders.append(request.form)
        if not self.answers:
            raise ConnectionAbortedError
        return "Thank you."

    def _show(self, _):
        if not self.readable:
            return Response("Sign in.", 401)
        return self.orders[0] if self.orders else Response("Nothing.", 404)


def make_identity(name="order", origin=SHOP):
    """A write's identity, for a test of the ledger that needs no task."""
    place = {"path": [origin], "query": {}}
    return WriteIdentity(name, name, place, origin=origin, name=name, scope="shared", terms="terms")


def check_context(task, http=None):
    return CheckContext(task, PATIENCE, Vault(task), http or HostHttp())


def start_run(store, task):
    batch = store.batches.new_id()
    store.batches.create(batch, Manifest(Path("m.yaml"), (task,)), "container")
    return start_next_run(store, batch).id


class GuardedRun(Inspector):
    """One run's guard as the proxy's inspector. It is approved unless `decline_with` is set."""

    def __init__(self, store, task, *, dry_run=False, http=None):
        self.run = start_run(store, task)
        self.events, self.asked, self.decline_with, self.client = [], [], None, None
        self.context = check_context(task, http)
        self.upstream = self.context.http.proxy()
        self.guard = WriteGuard(
            task, self.run, store, self.context, self._record_event, self._approve, dry_run=dry_run
        )
        self.inspects, self.redactions = self.guard.guards, self.context.vault.redactions

    @property
    def phases(self):
        return [event["phase"] for event in self.events]

    async def order(self, **fields):
        return await self.client.post(f"{SHOP}/orders", data=ORDER | fields)

    def reads_body(self, request):
        return True

    async def judge(self, request, send):
        has_secret = self.context.vault.has_placeholder(request)
        decision = await self.guard.check_request(request, send, has_secret=has_secret)
        if isinstance(decision, Blocked):
            raise RequestRefused(decision.reason)
        return decision.response if isinstance(decision, Sent) else request

    def on_response(self, request, status, headers):
        self.context.cookies.observe_response(request, headers)

    def _record_event(self, event):
        self.events.append(to_record(event))

    async def _approve(self, title, fields):
        self.asked.append(dict(fields))
        return Blocked("declined", self.decline_with) if self.decline_with else Allowed()


@asynccontextmanager
async def guarded_run(store, task, **options):
    """Starts a run with a proxy, and yields it with an HTTP client that goes through the proxy."""
    attempt = GuardedRun(store, task, **options)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = Proxy(
            task.egress.allow_list(), lambda _: None, inspector=attempt, upstream=attempt.upstream
        )
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        transport = httpx2.AsyncHTTPTransport(proxy=address, verify=False)
        client = httpx2.AsyncClient(transport=transport, trust_env=False, timeout=PATIENCE)
        async with proxy.serving(listener), client as attempt.client:
            yield attempt
    store.runs.finish(attempt.run, status="unverified")
