"""The console on a port."""

import ipaddress
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import uvicorn
from starlette.types import ASGIApp

from deskfleet.console._app import make_app
from deskfleet.console._guard import Guard
from deskfleet.console._meter import Meter
from deskfleet.console._services import open_services
from deskfleet.errors import HostError
from deskfleet.monitoring import ConsoleMonitor
from deskfleet.settings import Settings
from deskfleet.store import Store

_GRACE_SECONDS = 5


@dataclass(frozen=True)
class Listening:
    """Connections are accepted already, and are answered once it runs."""

    app: ASGIApp
    listener: socket.socket

    @property
    def on_loopback(self) -> bool:
        return ipaddress.ip_address(self.listener.getsockname()[0]).is_loopback

    @property
    def url(self) -> str:
        host, port, *_ = self.listener.getsockname()
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def run(self) -> None:
        """Until SIGINT or SIGTERM, which is then raised again."""
        config = uvicorn.Config(
            self.app,
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        uvicorn.Server(config).run([self.listener])


@contextmanager
def listening(
    store: Store,
    settings: Settings,
    *,
    host: str,
    port: int,
    allowed_hosts: Sequence[str],
    metrics: str | None,
) -> Iterator[Listening]:
    app, monitor = make_app(), ConsoleMonitor(store)
    guarded = Meter(Guard(app, allowed_hosts), monitor)
    with (
        _listen(host, port) as listener,
        monitor.serving(metrics),
        open_services(store, settings) as app.state.services,
    ):
        yield Listening(guarded, listener)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        why = getattr(error, "strerror", None) or error
        raise HostError(
            f"The console cannot listen on port {port} of {host}: {why}.",
            "Give --port a free port, and --host an address of this machine.",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
