"""The proxy's events, as the log and the model get them."""

from dataclasses import asdict

from deskfleet.agent._job import Progress
from deskfleet.evidence import Recorder
from deskfleet_network.proxy import ConnectionEvent

_TOLD_AT_ONCE = 5


class EgressWatch:
    def __init__(self, recorder: Recorder, progress: Progress) -> None:
        self._recorder = recorder
        self._progress = progress
        self._untold: dict[str, None] = {}
        self.first_fault: str | None = None
        """Why the very first request got nowhere, if so."""

    def log(self, event: ConnectionEvent) -> None:
        self._recorder.note("connection", **asdict(event))
        if event.id == 1 and event.phase in ("refused", "failed") and not event.received:
            self.first_fault = event.reason
        if event.phase == "refused":
            self._progress.count_refusal(f"connection refused: {event.reason}")
            if len(self._untold) < _TOLD_AT_ONCE:
                self._untold[f"A connection was refused: {event.reason}."] = None

    def take_notes(self) -> list[str]:
        """A refused tunnel or background request shows no reason on screen, so say it in words."""
        notes, self._untold = list(self._untold), {}
        return notes
