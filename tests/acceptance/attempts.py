"""A run without its sandbox: the real proxy, guard and store, and a socket for a browser."""

import asyncio
import socket
import ssl
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from deskfleet.authority import host_authority
from deskfleet.manifest import Manifest
from deskfleet.outbound import Outbound
from deskfleet.outcomes import Surroundings
from deskfleet.secrets import Vault
from deskfleet.store import Store
from deskfleet.writes import WriteGuard, standing_of
from deskfleet_network.proxy import Proxy
from tests.acceptance.bank import HOST, PATIENCE
from tests.support.egress import connect, get


class Host:
    def __init__(self, settings, *, guarded):
        self.store = Store(settings)
        self.guarded = guarded
        self.authority = host_authority(settings)
        self.trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.trust.load_verify_locations(cadata=self.authority.certificate_pem)

    async def standing(self, task):
        return await standing_of(task, self.store, _around(task))

    @asynccontextmanager
    async def attempt(self, task):
        """Leaving it cuts off whatever is in flight, as a crash does."""
        batch = self.store.batches.new_id()
        self.store.batches.create(batch, Manifest(Path("payments.yaml"), (task,)), "container")
        run = self.store.runs.claim(batch).id
        guard = WriteGuard(
            task, run, self.store, _around(task), lambda *_, **__: None, None, dry_run=False
        )
        with socket.create_server(("127.0.0.1", 0)) as listener:
            attempt = Attempt(self, guard, listener.getsockname())
            proxy = Proxy(
                task.egress.rules(),
                lambda _: None,
                inspector=attempt,
                authority=self.authority,
                trust=Outbound().trust(task.image.authorities),
            )
            async with proxy.serving(listener):
                yield attempt
        self.store.batches.close(batch, None)


def _around(task):
    return Surroundings(task, PATIENCE, Vault(task))


class Attempt:
    """The guest's side of the proxy, and the proxy's inspector."""

    def __init__(self, host, guard, proxy):
        self.guard = guard
        self._host = host
        self._proxy = proxy

    async def submit(self, form):
        """Like a browser, it takes any answer or none."""
        headers = (
            "Content-Type: application/x-www-form-urlencoded",
            f"Content-Length: {len(form)}",
            "Connection: close",
        )
        reader, writer = await asyncio.open_connection(*self._proxy)
        try:
            with suppress(OSError, EOFError):
                writer.write(connect(f"{HOST}:443"))
                await reader.readuntil(b"\r\n\r\n")
                await writer.start_tls(self._host.trust, server_hostname=HOST)
                writer.write(get("/payments", *headers, method="POST", host=HOST, body=form))
                await reader.readline()
        finally:
            writer.transport.abort()

    def inspects(self, host):
        return self.guard.guards(host)

    async def judge(self, request, send):
        if not self._host.guarded:
            return request
        return await self.guard.judge(request, send, carries_secret=False) or request

    def saw(self, request, status, headers):
        """The bank sets no cookies."""

    def hidden(self):
        return {}
