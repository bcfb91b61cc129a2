"""Runs batches with a login through the real scheduler, attempts and proxy, with no browser.

The sandbox is an HTTP client. Typing `/path name=value ...` makes it post that form.
"""

import asyncio
import re
import socket
from dataclasses import replace
from types import SimpleNamespace

import pytest

from deskfleet.manifest import load_manifest
from deskfleet.sandbox.desktop import BrowserCookie, BrowserState
from deskfleet.scheduler.local import LocalScheduler
from deskfleet.scheduler.preflight import BatchPlan
from deskfleet.scheduler.resume import plan_resume
from deskfleet.settings import PoolSettings
from deskfleet.store import Store
from tests.benchmarks._idle import IdleBackend
from tests.simulation.guest import ClientGuest, ClientSandbox
from tests.support.login_sites import HOST, LoginSite
from tests.support.scheduling import quick_settings, until

SIGN_IN = "/login user=clerk1 password=${secrets.password}"
IMAGE = SimpleNamespace(name="default", digest="client")


@pytest.fixture
def site(monkeypatch):
    with LoginSite() as site:
        for name, value in site.env.items():
            monkeypatch.setenv(name, value)
        yield site


@pytest.fixture
def batches(site, tmp_path, monkeypatch):
    monkeypatch.setattr("deskfleet.agent._sign_in._POLL_SECONDS", 0.01)
    monkeypatch.setattr("deskfleet.logins._shared._CONFIRM_SECONDS", 0)
    settings = quick_settings(tmp_path / "home", pool=PoolSettings(size=0))
    timeouts = settings.timeouts.model_copy(update={"settle": 0.05, "late_commit": 0, "poll": 0.02})
    settings = settings.model_copy(update={"timeouts": timeouts})
    with Store(settings) as store:
        yield LoginBatches(site, settings, store, tmp_path)


def posting(*forms):
    """The keys of a task or a login whose script posts these forms."""
    turns = [{"action": "type", "text": form} for form in forms]
    return {"interface": "desktop", "model": {"provider": "script", "turns": turns}}


class FormBackend(IdleBackend):
    def __init__(self):
        super().__init__()
        self.gates = {}
        """A post to one of these paths waits for its event."""
        self.waiting = []
        """The path of each post that has come to a gate."""

    async def boot(self, image, shape):
        self.boots.append(shape)
        listener = socket.create_server(("127.0.0.1", 0))
        guest = FormGuest(listener.getsockname()[1], self)
        return ClientSandbox(guest, listener, guest)


class FormGuest(ClientGuest):
    def __init__(self, proxy_port, backend):
        super().__init__(proxy_port)
        self._backend = backend
        self._csrf = {}

    async def perform(self, action):
        path, *fields = action.text.split()
        if gate := self._backend.gates.get(path):
            self._backend.waiting.append(path)
            await gate.wait()
        form = dict(field.split("=", 1) for field in fields) | self._csrf
        await self._request("POST", self._url.join(path), data=form)

    async def settle(self):
        return True

    async def page_text(self):
        return None

    async def read_browser_state(self):
        jar = self._client.cookies.jar
        return BrowserState(
            tuple(BrowserCookie(c.name, c.value, HOST, http_only=True) for c in jar)
        )

    async def restore_browser_state(self, state):
        for cookie in state.cookies:
            self._client.cookies.set(cookie.name, cookie.value, cookie.domain, cookie.path)

    async def _request(self, method, url, **options):
        page = await super()._request(method, url, **options)
        if token := page and re.search(r"name=csrf value=(\w+)", page.text):
            self._csrf = {"csrf": token[1]}
        return page


class LoginBatches:
    """Batches for one `LoginSite`, in one home."""

    def __init__(self, site, settings, store, folder):
        self.site, self.settings, self.store = site, settings, store
        self.backend = FormBackend()
        self.lines = []
        self.scheduler = None
        self._folder = folder

    @property
    def batch(self):
        return self.scheduler.batch

    def manifest(self, rows=2, *, login=None, task=None):
        login = posting(SIGN_IN) | (login or {})
        task = posting("/orders reference=${reference}") | (task or {})
        return load_manifest(self.site.manifest(self._folder, rows, login=login, task=task))

    def start(self, manifest, *, parallel=2, attended=False, batch=None, batch_id=None, **plan):
        """The batch as an asyncio task, which may be awaited at once."""
        if batch:
            manifest = replace(manifest, batch=manifest.batch.model_copy(update=batch))
        plan = BatchPlan(manifest, self.backend, {"default": IMAGE}, batch=batch_id, **plan)
        self.scheduler = LocalScheduler(plan, self.store, self.settings, notify=self.lines.append)
        return asyncio.create_task(self.scheduler.run(parallel, attended=attended))

    def resume(self):
        resumes = plan_resume(self.store, self.settings, self.batch)
        return self.start(resumes.manifest, resumes=resumes)

    def running(self):
        """What each running run is doing, by task."""
        return {run.task: run for run in self.store.runs.running(self.batch)}

    async def until_waiting(self, rows):
        """Returns the running runs once the login is at its gate, and these many rows wait."""

        def is_so():
            doing = [run.doing for run in self.running().values()]
            return self.backend.waiting and doing.count("waiting for the login desk") == rows

        await until(is_so)
        return self.running()

    def close_gate(self, path="/login"):
        self.backend.gates[path] = gate = asyncio.Event()
        return gate
