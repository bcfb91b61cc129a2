"""One batch's monitoring, from before its first boot until its results are stored."""

import threading
import time
from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import Metric

from deskfleet.evidence import batch_folder
from deskfleet.monitoring._observer import Observer, gauge
from deskfleet.monitoring._outlets import write_textfile
from deskfleet.settings import Settings
from deskfleet.store import Store


class Monitor(Observer):
    def __init__(self, settings: Settings, store: Store, batch: str, address: str | None) -> None:
        super().__init__(settings.home, address)
        self._store = store
        self._batch = batch
        self._since = time.time()
        self._reading = threading.Lock()
        self._never_started: set[str] = set()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._read_store()
        self._series.ended.set_to_current_time()
        folder = batch_folder(self._home, self._batch)
        # One name for the latest batch, since node_exporter refuses a series that it finds twice.
        for path in (folder / "metrics.prom", self._home / "metrics" / "deskfleet.prom"):
            with self._harmless(f"write {path}"):
                write_textfile(path, generate_latest(self._series.registry))

    def collect(self) -> Iterator[Metric]:
        self._read_store()
        with self._harmless("read the holds"):
            holds = self._store.holds.listed()
            on_queue = sum(hold.target in ("all", self._batch) for hold in holds)
            yield gauge("queue_holds", "Holds that keep this batch from starting runs.", on_queue)
        yield from super().collect()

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
