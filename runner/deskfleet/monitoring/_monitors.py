"""The monitors of a batch's runner and of a worker: their runs' metrics, and their own health."""

import logging
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from deskfleet.evidence import batch_folder
from deskfleet.evidence.events import AuditEvent, EventListener
from deskfleet.monitoring._exporters import serve_metrics, write_textfile
from deskfleet.monitoring._json_log import EventLogger
from deskfleet.monitoring._loop_lag import LoopLag
from deskfleet.monitoring._metrics import Metrics, RunMetrics, gauge_sample
from deskfleet.settings import Settings
from deskfleet.store import PAUSE_ALL, Store

_log = logging.getLogger(__name__)


class RunMonitor:
    """Base class for monitoring a process that executes runs. Use it as a context manager.

    Entering serves the metrics at `address`, and raises if it cannot. After that nothing here
    raises: a fault is counted, and logged once.
    """

    def __init__(self, home: Path, address: str | None) -> None:
        self._home = home
        self._address = address
        self._metrics = Metrics()
        self._loop_lag = LoopLag()
        self._cleanup = ExitStack()
        self._warned_about: set[str] = set()

    def __enter__(self) -> Self:
        if self._address is not None:
            registry = CollectorRegistry()
            registry.register(self)
            self._cleanup.enter_context(serve_metrics(registry, self._address))
        self._loop_lag.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop_lag.stop()
        with self._tolerate_faults("close its port"):
            self._cleanup.close()

    def event_listener(self, *, is_login: bool = False) -> EventListener:
        """A new listener for the audit events of one run."""
        self._loop_lag.start()
        run_metrics, event_logger = RunMetrics(self._metrics, is_login), EventLogger()

        def listen(event: AuditEvent) -> None:
            with self._tolerate_faults("count an event"):
                run_metrics.add(event)
                event_logger.add(event)

        return listen

    def set_spare_count(self, count: int) -> None:
        """Report how many sandboxes the warm pool holds."""
        self._loop_lag.start()
        self._metrics.spares.set(count)

    def collect(self) -> Iterator[Metric]:
        """Answer one scrape. Health is served only here, since in a file it would soon be stale."""
        yield gauge_sample(
            "event_loop_lag_seconds", "The worst delay of late.", self._loop_lag.worst()
        )
        with self._tolerate_faults("read the free disk space"):
            free = shutil.disk_usage(self._home).free
            yield gauge_sample("disk_free_bytes", "Room on the home folder's disk.", free)
        yield from self._metrics.registry.collect()

    @contextmanager
    def _tolerate_faults(self, activity: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._metrics.faults.inc()
            if activity not in self._warned_about:
                self._warned_about.add(activity)
                why = getattr(error, "strerror", None) or type(error).__name__
                _log.warning(
                    "Warning: monitoring could not %s (%s). No run is hurt.", activity, why
                )


class BatchMonitor(RunMonitor):
    """Monitors one batch under `run`. On exit it writes the final metrics to text files."""

    def __init__(self, settings: Settings, store: Store, batch: str, address: str | None) -> None:
        super().__init__(settings.home, address)
        self._store = store
        self._batch = batch
        self._started_at = time.time()
        self._store_lock = threading.Lock()
        self._counted_unstarted: set[str] = set()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._read_store()
        self._metrics.batch_ended.set_to_current_time()
        folder = batch_folder(self._home, self._batch)
        # One name for the latest batch, since node_exporter refuses a series that it finds twice.
        for path in (folder / "metrics.prom", self._home / "metrics" / "deskfleet.prom"):
            with self._tolerate_faults(f"write {path}"):
                write_textfile(path, generate_latest(self._metrics.registry))

    def collect(self) -> Iterator[Metric]:
        self._read_store()
        with self._tolerate_faults("read the holds"):
            pauses = self._store.pauses.active()
            on_queue = sum(pause.target in (PAUSE_ALL, self._batch) for pause in pauses)
            yield gauge_sample(
                "queue_holds", "Holds that keep this batch from starting runs.", on_queue
            )
        yield from super().collect()

    def _read_store(self) -> None:
        """Read what no audit log holds: the queue, the ledger, and runs that never started."""
        metrics = self._metrics
        with self._store_lock, self._tolerate_faults("read the store"):
            unstarted = [run for run in self._store.runs.latest(self._batch) if not run.started]
            metrics.queue_depth.set(sum(run.ended is None for run in unstarted))
            for run in unstarted:
                if (run.ended or 0) >= self._started_at and run.id not in self._counted_unstarted:
                    self._counted_unstarted.add(run.id)
                    metrics.runs[run.status].inc()
            unknown = self._store.writes.list_all("unknown")
            metrics.unknown_writes.set(sum(entry.run_ended is not None for entry in unknown))


WorkerProblem = Literal[
    "database", "temporal", "lease", "schema", "version", "batch", "disk", "fault"
]
"""What can keep a worker from its work."""


@dataclass(frozen=True)
class FleetStats:
    """Counts for the whole fleet, which every worker reads from the database."""

    queued: int
    pauses: int
    workers: int
    unknown_writes: int


class WorkerMonitor(RunMonitor):
    """Monitors a worker, which keeps `fleet_stats` and `problems` up to date.

    A scrape asks neither PostgreSQL nor Temporal, so it is answered when they are down.
    """

    def __init__(self, home: Path, address: str | None, slots: int) -> None:
        super().__init__(home, address)
        self._slots = slots
        self.fleet_stats: FleetStats | None = None
        self.problems: dict[WorkerProblem, str] = {}

    def collect(self) -> Iterator[Metric]:
        description = "1 while this keeps the worker from some work, or from all."
        problems = GaugeMetricFamily("deskfleet_worker_problem", description, labels=["kind"])
        for kind in get_args(WorkerProblem):
            problems.add_metric([kind], kind in self.problems)
        yield problems
        yield gauge_sample(
            "worker_slots", "The most tasks that this worker runs at once.", self._slots
        )
        if stats := self.fleet_stats:
            yield gauge_sample(
                "fleet_queue_depth", "Submitted runs that wait to start.", stats.queued
            )
            yield gauge_sample(
                "fleet_holds", "Holds on submitted batches or on everything.", stats.pauses
            )
            yield gauge_sample("fleet_workers", "Workers that have a lease.", stats.workers)
            self._metrics.unknown_writes.set(stats.unknown_writes)
        yield from super().collect()
