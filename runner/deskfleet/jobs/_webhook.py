"""Sends each row's result to its job's webhook, at least once, for as long as `serve` runs."""

import asyncio
import hashlib
import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

from deskfleet.approvals import WebhookSender
from deskfleet.errors import DeskfleetError
from deskfleet.http.client import HostHttp
from deskfleet.report import RowResult, row_results
from deskfleet.settings import Settings, WebhookSettings
from deskfleet.store import Delivery, RowFilter, Store
from deskfleet.util.aio import first_of
from deskfleet.util.threads import background_thread

_POLL_SECONDS = 1
_MAX_RETRY_SECONDS = 300
_UNKNOWN_WRITE_SECONDS = 10
"""How often a result that is `unknown` is read again, since settling its write makes no new run."""
_TASKS_PER_QUERY = 100

_log = logging.getLogger(__name__)


@contextmanager
def delivering_results(store: Store, settings: Settings) -> Iterator[None]:
    """Delivers from a thread, for the length of the block. What is left is sent the next time."""

    def deliver_until_stopped(stopped: threading.Event) -> None:
        asyncio.run(first_of(_ResultSender(store, settings).run(), wait_for_stop(stopped)))

    async def wait_for_stop(stopped: threading.Event) -> None:
        await asyncio.to_thread(stopped.wait)

    with background_thread(deliver_until_stopped):
        yield


class _ResultSender:
    """Sends one message at a time to each job's webhook, so a slow receiver delays only itself."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._http = HostHttp.from_settings(settings)
        self._warned: dict[str, str] = {}

    async def run(self) -> None:
        busy: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                with self._logging_errors("a job"):
                    owing = await asyncio.to_thread(self._store.deliveries.unfinished_batches)
                    for job, batches in owing.items():
                        if job not in busy or busy[job].done():
                            busy[job] = group.create_task(self._deliver_job(job, batches))

    async def _deliver_job(self, name: str, batches: list[str]) -> None:
        """Uses the address that was published last, so that a wrong one can be put right."""
        with self._logging_errors(name):
            job = await asyncio.to_thread(self._store.jobs.latest, name)
            if job and job.webhook:
                webhook = WebhookSettings(url=job.webhook, secret_env=job.secret_env)
                sender = WebhookSender(webhook, http=self._http)
                for batch in batches:
                    await self._deliver_batch(sender, name, batch)

    async def _deliver_batch(self, sender: WebhookSender, job: str, batch: str) -> None:
        """Gives up at the first failure, until the next poll. The other tasks then go first."""
        store = self._store
        if not (due := await asyncio.to_thread(store.deliveries.due, batch, _TASKS_PER_QUERY)):
            await asyncio.to_thread(store.deliveries.finish, batch)
            return
        which = RowFilter(tasks=[each.task for each in due])
        results = await asyncio.to_thread(row_results, store, self._settings, batch, which)
        for delivery in due:
            rows = [row for row in results if (row.task, row.run) == (delivery.task, delivery.run)]
            if rows and not await self._deliver_task(sender, job, delivery, rows):
                return

    async def _deliver_task(
        self, sender: WebhookSender, job: str, delivery: Delivery, rows: list[RowResult]
    ) -> bool:
        record, outcome = self._store.deliveries.record, _outcome_digest(rows[0])
        for number, row in enumerate(() if outcome == delivery.sent else rows):
            data = {"job": job, "batch": delivery.batch, **asdict(row)}
            if failure := await sender.try_once(f"m-{outcome}-{number}", "row.ended", data):
                self._warn(job, f"The webhook of {job} fails, and is tried again: {failure}.")
                delay = min(2**delivery.failures, _MAX_RETRY_SECONDS)
                await asyncio.to_thread(
                    record, replace(delivery, failures=delivery.failures + 1), delay
                )
                return False
            self._warned.pop(job, None)
        again_in = _UNKNOWN_WRITE_SECONDS if rows[0].status == "unknown" else None
        await asyncio.to_thread(record, replace(delivery, sent=outcome, failures=0), again_in)
        return True

    @contextmanager
    def _logging_errors(self, job: str) -> Iterator[None]:
        try:
            yield
        except DeskfleetError as error:
            self._warn(job, f"The results of {job} cannot be sent yet. {error}")
        except Exception as error:
            self._warn(job, f"A fault in deskfleet holds up the results of {job}.", error)

    def _warn(self, job: str, line: str, fault: Exception | None = None) -> None:
        if self._warned.get(job) != line:
            self._warned[job] = line
            _log.warning("Warning: %s", line, exc_info=fault)


def _outcome_digest(row: RowResult) -> str:
    facts = row.run, row.status, row.done, row.values, [write.id for write in row.unknown_writes]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]
