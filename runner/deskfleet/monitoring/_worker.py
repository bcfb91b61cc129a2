"""A worker's figures. A scrape asks neither server, so it is answered when they are down."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from prometheus_client.core import GaugeMetricFamily, Metric

from deskfleet.monitoring._observer import Observer, gauge

Problem = Literal["database", "temporal", "lease", "schema", "version", "batch", "disk", "fault"]


@dataclass(frozen=True)
class Census:
    """The whole fleet, as every worker reads it from the database."""

    queued: int
    holds: int
    workers: int
    unknown_writes: int


class WorkerMonitor(Observer):
    def __init__(self, home: Path, address: str | None, slots: int) -> None:
        super().__init__(home, address)
        self._slots = slots
        self.census: Census | None = None
        self.problems: dict[Problem, str] = {}

    def collect(self) -> Iterator[Metric]:
        meaning = "1 while this keeps the worker from some work, or from all."
        problems = GaugeMetricFamily("deskfleet_worker_problem", meaning, labels=["kind"])
        for kind in get_args(Problem):
            problems.add_metric([kind], kind in self.problems)
        yield problems
        yield gauge("worker_slots", "The most tasks that this worker runs at once.", self._slots)
        if census := self.census:
            yield gauge("fleet_queue_depth", "Submitted runs that wait to start.", census.queued)
            yield gauge("fleet_holds", "Holds on submitted batches or on everything.", census.holds)
            yield gauge("fleet_workers", "Workers that have a lease.", census.workers)
            self._series.unknown_writes.set(census.unknown_writes)
        yield from super().collect()
