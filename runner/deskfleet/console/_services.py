"""The long-lived objects that the routes depend on."""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Annotated, cast

from fastapi import Depends, Request

from deskfleet.console._bodies import RateLimits
from deskfleet.console._sessions import BrowserSessions, RunTokens
from deskfleet.console._uploads import Uploads
from deskfleet.errors import DeskfleetError
from deskfleet.fleet.live import Live
from deskfleet.jobs import JobStarter, LocalJobBatches
from deskfleet.operations.retention import sweep
from deskfleet.scheduler.background import BackgroundBatches
from deskfleet.settings import Settings
from deskfleet.store import Store
from deskfleet.util.threads import background_thread

_SWEEP_SECONDS = 5
_SCREEN_THREADS = 16
_FILES_PARSED_AT_ONCE = 2

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Services:
    """What a route works with. There is one for the life of the server."""

    settings: Settings
    store: Store
    sessions: BrowserSessions
    live: Live
    background: BackgroundBatches
    screen_pool: ThreadPoolExecutor
    """Threads for fetching screens alone, so that unresponsive hosts cannot delay a kill."""
    job_batches: LocalJobBatches
    starter: JobStarter
    uploads: Uploads
    run_tokens: RunTokens = field(default_factory=RunTokens)
    rate_limits: RateLimits = field(default_factory=RateLimits)
    parsing: asyncio.Semaphore = field(
        default_factory=lambda: asyncio.Semaphore(_FILES_PARSED_AT_ONCE)
    )
    """Held while an uploaded file is parsed."""
    starting: defaultdict[str, asyncio.Lock] = field(
        default_factory=lambda: defaultdict(asyncio.Lock)
    )
    """By job. Requests wait here and not in threads, so that they cannot delay a kill."""


async def _get_services(request: Request) -> Services:
    return cast(Services, request.app.state.services)


ServicesDep = Annotated[Services, Depends(_get_services)]


@contextmanager
def open_services(store: Store, settings: Settings) -> Iterator[Services]:
    with ExitStack() as stack:
        uploads = Uploads()
        stack.enter_context(_periodic_sweep(store, settings, uploads))
        live = stack.enter_context(closing(Live(store, settings)))
        screen_pool = stack.enter_context(ThreadPoolExecutor(_SCREEN_THREADS))
        background = BackgroundBatches(settings)
        stack.callback(background.close, "its console was stopped")
        job_batches = LocalJobBatches(store, settings, background)
        stack.callback(job_batches.unmark_paused)
        yield Services(
            settings=settings,
            store=store,
            sessions=BrowserSessions(),
            live=live,
            background=background,
            screen_pool=screen_pool,
            job_batches=job_batches,
            starter=JobStarter(store, settings, job_batches),
            uploads=uploads,
        )


@contextmanager
def _periodic_sweep(store: Store, settings: Settings, uploads: Uploads) -> Iterator[None]:
    """Repeats the sweep that each command makes, so that a dead runner's runs are closed."""

    def sweep_until_stopped(stopped: threading.Event) -> None:
        last_cause = None
        while not stopped.wait(_SWEEP_SECONDS):
            uploads.expire()
            try:
                store.check_schema()
                sweep(store, settings)
            except DeskfleetError as error:
                if error.cause != last_cause:
                    _log.warning("Warning: %s", error)
                last_cause = error.cause

    sweep(store, settings)
    with background_thread(sweep_until_stopped):
        yield
