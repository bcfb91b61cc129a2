"""Runs batches on background threads, for the Python API and the console."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial

from deskfleet.errors import DeskfleetError
from deskfleet.scheduler.local import LocalScheduler
from deskfleet.scheduler.preflight import BatchPlan
from deskfleet.scheduler.results import BatchOutcome
from deskfleet.settings import Settings
from deskfleet.store import Store

_log = logging.getLogger(__name__)

_opening_store = threading.Lock()
"""Alembic keeps a migration's state in globals, so one thread opens a store at a time."""


class BatchThread:
    """One batch on a thread, an event loop and a store of its own.

    The proxy, the limits and the kill switch then keep working while the caller blocks. Nothing
    that the caller cancels is part of a run, and its loop's executor and signals are left alone.
    """

    def __init__(
        self,
        settings: Settings,
        make_plan: Callable[[], BatchPlan],
        *,
        parallel: int = 1,
        metrics: str | None = None,
        notify: Callable[[str], None] = _log.info,
        after: Sequence[Future[BatchOutcome]] = (),
    ) -> None:
        """`make_plan` is called on the thread, since it may take minutes to build an image.

        The batch is stored at once, but its tasks wait until the batches in `after` have ended.
        """
        self._settings = settings
        self._make_plan = make_plan
        self._parallel = parallel
        self._metrics = metrics
        self._notify = notify
        self._after = after
        self._lock = threading.Lock()
        self._stopped = False
        self._interrupt: Callable[[str], object] | None = None
        self.batch: str | None = None
        """The batch's id. Once it is set, a stop has to be waited for."""
        self.stored: Future[str] = Future()
        """The id once the batch is in the database, or the error that kept it out."""
        self.ended: Future[BatchOutcome] = Future()
        """Done when every sandbox is gone and every result is stored."""

    def start(self) -> None:
        # A daemon, since each keeper destroys its sandbox when this process is gone.
        threading.Thread(target=self._run, name="deskfleet", daemon=True).start()

    def stop(self, reason: str) -> bool:
        """Interrupts the batch, from any thread. False if it has not begun, and now never will."""
        with self._lock:
            self._stopped = True
            if self._interrupt:
                self._interrupt(reason)
            return self.batch is not None

    def _run(self) -> None:
        try:
            with _opening_store:
                store = Store(self._settings)
            with store:
                scheduler = LocalScheduler(
                    self._make_plan(),
                    store,
                    self._settings,
                    notify=self._notify,
                    on_stored=self.stored.set_result,
                    has_turn=lambda: all(each.done() for each in self._after),
                )
                outcome = asyncio.run(self._schedule(scheduler))
        except BaseException as error:
            if not self.stored.done():
                self.stored.set_exception(error)
            self.ended.set_exception(error)
        else:
            self.ended.set_result(outcome)

    async def _schedule(self, scheduler: LocalScheduler) -> BatchOutcome:
        loop = asyncio.get_running_loop()
        with self._lock:
            if self._stopped:
                raise asyncio.CancelledError
            self.batch = scheduler.batch
            self._interrupt = lambda reason: loop.call_soon_threadsafe(scheduler.interrupt, reason)
        try:
            return await scheduler.run(self._parallel, metrics=self._metrics)
        finally:
            with self._lock:
                self._interrupt = None


class BackgroundBatches:
    """The batches that a server has started on its own host, each on a `BatchThread`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._threads: dict[BatchThread, str | None] = {}
        """Each with the name of its queue."""
        self._close_reason: str | None = None
        self._lock = threading.Lock()

    def start(self, plan: BatchPlan, parallel: int) -> str:
        """Returns the batch's id once it is stored. Raises whatever keeps it from starting."""
        return self.start_thread(plan, parallel).stored.result()

    def start_thread(self, plan: BatchPlan, parallel: int, queue: str | None = None) -> BatchThread:
        """As `start`. The batches of one `queue` run one after another."""
        with self._lock:
            live = {each: name for each, name in self._threads.items() if not each.ended.done()}
            ahead = [each.ended for each, name in live.items() if queue and name == queue]
            thread = BatchThread(self._settings, lambda: plan, parallel=parallel, after=ahead)
            self._threads = live | {thread: queue}
            thread.start()
        batch = thread.stored.result()
        if self._close_reason:
            thread.stop(self._close_reason)
        thread.ended.add_done_callback(partial(_log_failure, batch))
        return thread

    def close(self, reason: str) -> None:
        """Interrupts every batch, and returns when their results are stored."""
        with self._lock:
            self._close_reason = reason
            threads = self._threads
        for thread in threads:
            if thread.stored.exception() is None:  # one that is being stored is waited for
                thread.stop(reason)
        wait([thread.ended for thread in threads])


def _log_failure(batch: str, ended: Future[BatchOutcome]) -> None:
    error = ended.exception() or ended.result().fatal
    if isinstance(error, DeskfleetError):
        _log.error("Error: batch %s has stopped. %s", batch, error)
    elif error:
        _log.error("A fault in deskfleet", exc_info=error)
