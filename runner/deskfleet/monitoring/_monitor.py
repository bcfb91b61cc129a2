"""One batch's monitoring, from before its first boot until its results are stored."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Self

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from deskfleet.evidence import batch_folder
from deskfleet.monitoring._logs import Journal
from deskfleet.monitoring._outlets import serving, write_textfile
from deskfleet.monitoring._pulse import Pulse
from deskfleet.monitoring._series import Series
from deskfleet.monitoring._tally import Tally
from deskfleet.settings import Settings
from deskfleet.store import Store

_log = logging.getLogger(__name__)


class Monitor:
    """Entering raises if the address cannot be served. After that, nothing here raises."""

    def __init__(self, settings: Settings, store: Store, batch: str, address: str | None) -> None:
        self._home = settings.home
        self._store = store
        self._batch = batch
        self._address = address
        self._series = Series()
        self._pulse = Pulse()
        self._cleanup = ExitStack()
        self._since = time.time()
        self._reading = threading.Lock()
        self._never_started: set[str] = set()
        self._told: set[str] = set()

    def __enter__(self) -> Self:
        if self._address is not None:
            registry = CollectorRegistry()
            registry.register(self)
            self._cleanup.enter_context(serving(registry, self._address))
        self._pulse.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._pulse.stop()
        with self._harmless("close its port"):
            self._cleanup.close()
        self._read_store()
        self._series.ended.set_to_current_time()
        folder = batch_folder(self._home, self._batch)
        # One name for the latest batch, since node_exporter refuses a series that it finds twice.
        for path in (folder / "metrics.prom", self._home / "metrics" / "deskfleet.prom"):
            with self._harmless(f"write {path}"):
                write_textfile(path, generate_latest(self._series.registry))

    def watcher(self) -> Callable[[str, Mapping[str, object]], None]:
        """What one run tells its audit events to."""
        self._pulse.start()
        tally, journal = Tally(self._series), Journal()

        def watch(event: str, fields: Mapping[str, object]) -> None:
            with self._harmless("count an event"):
                tally.add(event, fields)
                journal.add(event, fields)

        return watch

    def collect(self) -> Iterator[Metric]:
        """One scrape. Health is only here, since in a file it would soon be false."""
        self._read_store()
        yield _gauge("event_loop_lag_seconds", "The worst delay of late.", self._pulse.lag())
        with self._harmless("read the holds"):
            holds = self._store.holds.listed()
            on_queue = sum(hold.target in ("all", self._batch) for hold in holds)
            yield _gauge("queue_holds", "Holds that keep this batch from starting runs.", on_queue)
        with self._harmless("read the free disk space"):
            free = shutil.disk_usage(self._home).free
            yield _gauge("disk_free_bytes", "Room on the home folder's disk.", free)
        yield from self._series.registry.collect()

    def _read_store(self) -> None:
        """What no audit log holds: the queue, the ledger, and runs that ended without starting."""
        series = self._series
        with self._reading, self._harmless("read the store"):
            unstarted = [run for run in self._store.runs.latest(self._batch) if not run.started]
            series.queue.set(sum(run.ended is None for run in unstarted))
            for run in unstarted:
                if (run.ended or 0) >= self._since and run.id not in self._never_started:
                    self._never_started.add(run.id)
                    series.runs[run.status].inc()
            unknown = self._store.writes.listed("unknown")
            series.unknown_writes.set(sum(entry.run_ended is not None for entry in unknown))

    @contextmanager
    def _harmless(self, work: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._series.faults.inc()
            if work not in self._told:
                self._told.add(work)
                why = getattr(error, "strerror", None) or type(error).__name__
                _log.warning("Warning: monitoring could not %s (%s). No run is hurt.", work, why)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"deskfleet_{name}", meaning, value)
