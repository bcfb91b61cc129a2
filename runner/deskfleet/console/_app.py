"""Builds the console's FastAPI application, and serves it on a port."""

import ipaddress
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from deskfleet.console._auth import REQUIRE_VIEWER, RUN_ROLE
from deskfleet.console._errors import AsciiJsonResponse, ErrorBody, add_error_handlers
from deskfleet.console._middleware import MetricsMiddleware, SecurityMiddleware
from deskfleet.console._services import Services, open_services
from deskfleet.console.routes import API_PREFIX, ROUTERS
from deskfleet.errors import HostError
from deskfleet.jobs import delivering_results
from deskfleet.monitoring import ConsoleMonitor
from deskfleet.settings import Settings
from deskfleet.store import Store

_GRACE_SECONDS = 5
_STATIC = Path(__file__).with_name("static")


def make_app() -> FastAPI:
    """The API and the pages. Only the static files, which hold no data, need no token."""
    app = FastAPI(
        title="deskfleet",
        version="1",
        openapi_url=None,
        redirect_slashes=False,
        default_response_class=AsciiJsonResponse,
        generate_unique_id_function=lambda route: route.name,
        # A trace of a rejected request would hold what a person typed during a takeover.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    api = APIRouter(
        prefix=API_PREFIX, dependencies=[REQUIRE_VIEWER], responses={"4XX": {"model": ErrorBody}}
    )
    for router in ROUTERS:
        api.include_router(router)
    api.add_api_route("/openapi.json", openapi, tags=[RUN_ROLE])
    app.include_router(api)
    app.add_api_route("/", index, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC), "static")
    add_error_handlers(app)
    return app


def openapi(request: Request) -> AsciiJsonResponse:
    """This document."""
    return AsciiJsonResponse(request.app.openapi())


async def index() -> FileResponse:
    return FileResponse(_STATIC / "index.html")


@dataclass(frozen=True)
class ConsoleServer:
    """The console on a listening socket. Connections wait there until `run` answers them."""

    app: ASGIApp
    listener: socket.socket
    services: Services

    @property
    def on_loopback(self) -> bool:
        return ipaddress.ip_address(self.listener.getsockname()[0]).is_loopback

    @property
    def url(self) -> str:
        host, port, *_ = self.listener.getsockname()
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def run(self) -> None:
        """Serves until SIGINT or SIGTERM, and then raises that signal again.

        It first resumes the jobs' batches, so that no client takes one of them to have ended.
        """
        self.services.job_batches.resume_interrupted()
        with delivering_results(self.services.store, self.services.settings):
            self._server().run([self.listener])

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Serves from a thread, for the length of the block. It resumes and delivers nothing."""
        server = self._server()
        thread = threading.Thread(target=server.run, args=([self.listener],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.services.run_tokens.wait_until_end_is_seen()
            server.should_exit = True
            thread.join()

    def link_to(self, run: str, name: str) -> str:
        """An address at which its holder can take over this run under `name`, and do no more."""
        return f"{self.url}/#token={self.services.run_tokens.create(run, name)}"

    def _server(self) -> uvicorn.Server:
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
        return uvicorn.Server(config)


@contextmanager
def open_console(
    store: Store,
    settings: Settings,
    *,
    host: str,
    port: int,
    allowed_hosts: Sequence[str],
    metrics: str | None,
) -> Iterator[ConsoleServer]:
    """Binds the console's port and starts its services, for the length of the block."""
    app, monitor = make_app(), ConsoleMonitor(store)
    wrapped = MetricsMiddleware(SecurityMiddleware(app, allowed_hosts), monitor)
    with (
        _listen(host, port) as listener,
        monitor.serving(metrics),
        open_services(store, settings) as app.state.services,
    ):
        yield ConsoleServer(wrapped, listener, app.state.services)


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
