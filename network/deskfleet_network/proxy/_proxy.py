"""Accepting a guest's connections."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from deskfleet_network.allowlist import Rules, UpstreamProxy
from deskfleet_network.proxy._authority import Authority
from deskfleet_network.proxy._bodies import Memory
from deskfleet_network.proxy._gate import Gate
from deskfleet_network.proxy._inspection import Inspection
from deskfleet_network.proxy._inspector import Inspector
from deskfleet_network.proxy._meter import Meter
from deskfleet_network.proxy._outside import (
    Dialer,
    Outside,
    Resolver,
    system_dialer,
    system_resolver,
)
from deskfleet_network.proxy._peers import Guest
from deskfleet_network.proxy._records import Caps, ConnectionEvent
from deskfleet_network.proxy._session import Session

_DEFAULT_CAPS = Caps()
_ACCEPT_BACKOFF_SECONDS = 0.1


class Proxy:
    """One task's proxy. `log` runs on the event loop; if it raises, nothing is dialled.

    For the hosts that `inspector` names, `authority` signs what the guest is shown, and `trust`
    (by default, the host's authorities) verifies the real servers.
    """

    def __init__(
        self,
        rules: Rules,
        log: Callable[[ConnectionEvent], None],
        *,
        caps: Caps = _DEFAULT_CAPS,
        upstream: UpstreamProxy | None = None,
        resolver: Resolver = system_resolver,
        dialer: Dialer = system_dialer,
        inspector: Inspector | None = None,
        authority: Authority | None = None,
        trust: ssl.SSLContext | None = None,
    ) -> None:
        self._caps = caps
        outside = Outside(resolver, dialer, caps.dial_seconds)
        inspects = (lambda _: False) if inspector is None else inspector.inspects
        self._gate = Gate(rules, Meter(caps, log), outside, inspects, upstream)
        self._inspection = None
        if inspector is not None:
            trust = trust or ssl.create_default_context()
            self._inspection = Inspection(inspector, authority, trust, Memory(caps))

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        """Leaving the block cuts every connection and logs its end. The listener stays open."""
        tasks: set[asyncio.Task[None]] = set()
        with listener.dup() as own:  # so that its owner may close the listener at any time
            own.setblocking(False)
            tasks.add(asyncio.create_task(self._accept(own, tasks)))
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
                tasks.clear()  # a cancelled task's traceback leads back here, in a cycle

    async def _accept(self, listener: socket.socket, tasks: set[asyncio.Task[None]]) -> None:
        places = asyncio.Semaphore(self._caps.concurrent)

        def finish(sock: socket.socket, task: asyncio.Task[None]) -> None:
            sock.close()
            tasks.discard(task)
            places.release()

        while await places.acquire():
            sock = await _next_connection(listener)
            guest = Guest(sock, self._caps.head_bytes)
            task = asyncio.create_task(Session(self._gate, guest, self._inspection).run())
            task.add_done_callback(partial(finish, sock))
            tasks.add(task)


async def _next_connection(listener: socket.socket) -> socket.socket:
    """`loop.sock_accept` can drop a connection, and log an error, when it is cancelled."""
    loop = asyncio.get_running_loop()
    while True:
        waiting = asyncio.Event()
        loop.add_reader(listener, waiting.set)
        try:
            await waiting.wait()
        finally:
            loop.remove_reader(listener)
        try:
            return listener.accept()[0]
        except OSError:  # out of descriptors, most likely; nothing tells us when one is free
            await asyncio.sleep(_ACCEPT_BACKOFF_SECONDS)
