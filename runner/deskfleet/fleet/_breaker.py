"""Noticing that a batch is going wrong, before all of it has."""

from collections import deque

from deskfleet.manifest import BreakerSpec

_FAILURES = ("failed", "limit", "unknown", "error")
_NO_VERDICT = ("killed", "interrupted")


class Breaker:
    def __init__(self, spec: BreakerSpec) -> None:
        self._most = spec.failures
        self._recent: deque[bool] = deque(maxlen=spec.of or spec.failures)

    def trips(self, status: str) -> str | None:
        """Counts a task's last status. It starts afresh once it has tripped."""
        if status not in _NO_VERDICT:
            self._recent.append(status in _FAILURES)
        if sum(self._recent) < self._most:
            return None
        why = f"{self._most} of the last {len(self._recent)} tasks failed"
        self._recent.clear()
        return why
