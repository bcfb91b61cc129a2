"""What a batch tells Prometheus and a log collector. None of it can change how a run ends."""

from deskfleet.monitoring._logs import log_as_json
from deskfleet.monitoring._monitor import Monitor

__all__ = ["Monitor", "log_as_json"]
