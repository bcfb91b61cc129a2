"""What a batch tells Prometheus and a log collector. None of it can change how a run ends."""

from deskfleet.monitoring._console import ConsoleMonitor
from deskfleet.monitoring._logs import log_as_json
from deskfleet.monitoring._monitor import Monitor
from deskfleet.monitoring._observer import Observer
from deskfleet.monitoring._worker import Census, Problem, WorkerMonitor

__all__ = [
    "Census",
    "ConsoleMonitor",
    "Monitor",
    "Observer",
    "Problem",
    "WorkerMonitor",
    "log_as_json",
]
