"""What a batch's runner and a worker both tell: their runs' figures, and their own health."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from prometheus_client import CollectorRegistry
from prometheus_client.core import GaugeMetricFamily, Metric

from deskfleet.monitoring._logs import Journal
from deskfleet.monitoring._outlets import serving
from deskfleet.monitoring._pulse import Pulse
from deskfleet.monitoring._series import Series
from deskfleet.monitoring._tally import Tally

_log = logging.getLogger(__name__)


class Observer:
    """Entering raises if the address cannot be served. After that, nothing here raises."""

    def __init__(self, home: Path, address: str | None) -> None:
        self._home = home
        self._address = address
        self._series = Series()
        self._pulse = Pulse()
        self._cleanup = ExitStack()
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

    def watcher(self) -> Callable[[str, Mapping[str, object]], None]:
        """What one run tells its audit events to."""
        self._pulse.start()
        tally, journal = Tally(self._series), Journal()

        def watch(event: str, fields: Mapping[str, object]) -> None:
            with self._harmless("count an event"):
                tally.add(event, fields)
                journal.add(event, fields)

        return watch

    def count_spares(self, count: int) -> None:
        self._pulse.start()
        self._series.spares.set(count)

    def collect(self) -> Iterator[Metric]:
        """One scrape. Health is only here, since in a file it would soon be false."""
        yield gauge("event_loop_lag_seconds", "The worst delay of late.", self._pulse.lag())
        with self._harmless("read the free disk space"):
            free = shutil.disk_usage(self._home).free
            yield gauge("disk_free_bytes", "Room on the home folder's disk.", free)
        yield from self._series.registry.collect()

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


def gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"deskfleet_{name}", meaning, value)
