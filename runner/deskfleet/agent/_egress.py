"""The proxy's events, as the log and the model get them."""

from dataclasses import asdict
from urllib.parse import urlsplit

from deskfleet.agent._job import Progress
from deskfleet.evidence import Recorder
from deskfleet_network.allowlist import Endpoint, normalise_host
from deskfleet_network.proxy import ConnectionEvent

_TOLD_AT_ONCE = 5


class EgressWatch:
    def __init__(self, recorder: Recorder, progress: Progress, start_url: str | None) -> None:
        self._recorder = recorder
        self._progress = progress
        self._untold: dict[str, None] = {}
        self._start = _endpoint_of(start_url) if start_url else None
        self._first_id: int | None = None
        self.first_fault: str | None = None
        """Why the first request to the start page's server got nowhere, if so."""

    def log(self, event: ConnectionEvent) -> None:
        self._recorder.note("connection", **asdict(event))
        if self._first_id is None and Endpoint(event.host, event.port) == self._start:
            self._first_id = event.id
        if (
            event.id == self._first_id
            and event.phase in ("refused", "failed")
            and not event.received
        ):
            self.first_fault = event.reason
        if event.phase == "refused":
            self._progress.count_refusal(f"connection refused: {event.reason}")
            if len(self._untold) < _TOLD_AT_ONCE:
                self._untold[f"A connection was refused: {event.reason}."] = None

    def take_notes(self) -> list[str]:
        """A refused tunnel or background request shows no reason on screen, so say it in words."""
        notes, self._untold = list(self._untold), {}
        return notes


def _endpoint_of(url: str) -> Endpoint:
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return Endpoint(normalise_host(parts.hostname or ""), port)
