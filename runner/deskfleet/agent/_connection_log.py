"""Records the proxy's connections in the audit log, and tells the model which went wrong."""

from collections.abc import Callable
from dataclasses import asdict, replace

from deskfleet.agent._context import RunProgress
from deskfleet.agent._note_queue import NoteQueue
from deskfleet.agent._start_page import StartPageCheck
from deskfleet.evidence import Recorder
from deskfleet.evidence.events import ProxyEvent
from deskfleet.evidence.summary import failure_of
from deskfleet_network.proxy import ConnectionEvent

_MAX_NOTES_PER_TURN = 5
_MAX_REPEATS = 3
"""A request that sends something is told of again, as silence would suggest that it got through."""
_MAX_PATH_LENGTH = 80
_ONLY_FETCH = ("GET", "HEAD", "OPTIONS", "CONNECT", "")
_WITHHELD = "not recorded during a take-over"


class ConnectionLog:
    """Receives each `ConnectionEvent` of one run's proxy."""

    def __init__(
        self,
        recorder: Recorder,
        progress: RunProgress,
        start_page: StartPageCheck,
        scrub: Callable[[str], str],
    ) -> None:
        self._scrub = scrub
        self._recorder = recorder
        self._progress = progress
        self._start_page = start_page
        self._sending, self._fetching = NoteQueue(_MAX_REPEATS), NoteQueue(1)
        self._operator_connections: set[int] = set()
        """Opened during a takeover and not yet closed, which may be after its end."""

    def log(self, event: ConnectionEvent) -> None:
        is_private = self._progress.operator or self._recorder.is_private
        if is_private or event.id in self._operator_connections:
            self._log_for_operator(event)
            return
        self._recorder.record(logged := ProxyEvent(**asdict(event)))
        self._start_page.on_connection(event)
        only_fetches = event.method in _ONLY_FETCH
        notes = self._fetching if only_fetches else self._sending
        if event.phase == "refused":
            self._progress.note_refusal(f"connection refused: {event.reason}", minor=only_fetches)
            notes.add(f"A connection was refused: {event.reason}.")
        elif failure := failure_of(logged):
            path = self._scrub(failure.path)[:_MAX_PATH_LENGTH]
            notes.add(f"A request failed: {failure._replace(path=path).description}.")

    def take_notes(self) -> list[str]:
        """Notes for the model, since a background request shows nothing on the screen."""
        notes = self._sending.take(_MAX_NOTES_PER_TURN)
        notes += self._fetching.take(_MAX_NOTES_PER_TURN - len(notes))
        return list(map(self._scrub, notes))

    def _log_for_operator(self, event: ConnectionEvent) -> None:
        """Leaves out the path, the reason and a refused host.

        What an operator types can come back in a URL, and the runner keeps no copy to scrub it by.
        """
        if event.phase == "allowed":
            self._operator_connections.add(event.id)
        else:
            self._operator_connections.discard(event.id)
        event = replace(event, path=None, reason=event.reason and _WITHHELD)
        if event.phase == "refused":
            event = replace(event, host="", port=0)
            self._progress.note_refusal(f"connection refused: {_WITHHELD}")
        self._recorder.record(ProxyEvent(**asdict(event)))
