"""Which of the browser's requests may still change what an action leaves on the screen."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from deskfleet_guest.agent._loop import Deadline, Timeouts
from deskfleet_guest.agent.browser._pipe import Json
from deskfleet_guest.agent.browser._target import Target

_STREAMS = ("EventSource", "Media", "Ping", "Prefetch")
_CURSOR = re.compile(r"(?<==)(?![a-z][A-Za-z_.-]*(?:&|$))[^&]*")
"""A value in a query that is no plain word. A poll changes those from one repeat to the next."""


@dataclass
class _Errand:
    """A request, and each repeat of it that follows at once, as a poll's do."""

    target: Target
    loader: str
    address: str
    began: float
    background: bool = False
    ended: float = 0
    """By the browser's clock, since the agent may hear of it late."""


@dataclass(frozen=True)
class _Message:
    """What a page has sent on a WebSocket. Nothing says whether it will be answered."""

    target: Target
    worth_waiting: Deadline


class Requests:
    def __init__(self, timeouts: Timeouts) -> None:
        self._timeouts = timeouts
        self._open: dict[str, _Errand] = {}
        self._ended: list[_Errand] = []
        self._messages: dict[str, _Message] = {}
        self._input_awaits_look = False
        self.answered_at = 0.0
        """When the last one that was waited for came to an end."""

    def unanswered(self) -> set[Target]:
        """The tabs with a request open that may be the last input's, waited for or not."""
        return {errand.target.tab for errand in self._open.values() if not errand.background}

    def waiting(self) -> set[Target]:
        """The tabs worth waiting for. Only the first look after an input waits for any age."""
        oldest = 0 if self._input_awaits_look else time.monotonic() - self._timeouts.settle
        errands = [e for e in self._open.values() if not e.background and e.began > oldest]
        messages = [m for m in self._messages.values() if m.worth_waiting.left]
        return {e.target.tab for e in errands} | {m.target.tab for m in messages}

    def before_input(self) -> None:
        """What has long been going on is not this input's effect.

        If nobody has looked since the last input, it may be that one's, and has to be older.
        """
        age = self._timeouts.settle if self._input_awaits_look else self._timeouts.lasting
        for errand in (*self._open.values(), *self._ended):
            errand.background |= errand.began < time.monotonic() - age
        self._messages.clear()
        self._input_awaits_look = True

    def after_look(self) -> None:
        self._input_awaits_look = False

    def note(self, target: Target, method: str, params: Json) -> None:
        key = params.get("requestId", "")
        match method:
            case "Network.requestWillBeSent" if params.get("type") not in _STREAMS:
                self._open[key] = self._errand(target, params)
            case "Network.loadingFinished" | "Network.loadingFailed" if key in self._open:
                self._end(self._open.pop(key), params["timestamp"])
            case "Network.webSocketFrameSent" if self._input_awaits_look:
                self._messages.setdefault(key, _Message(target, Deadline(self._timeouts.lasting)))
            case "Network.webSocketFrameReceived" if key in self._messages:
                if self._messages[key].worth_waiting.left:
                    self._messages[key] = _Message(target, Deadline(0))
                    self.answered_at = time.monotonic()

    def left_page(self, tab: Target, loader: str) -> None:
        """The old page's requests are dropped without a word."""
        self._drop(lambda errand: errand.target.tab is tab and errand.loader != loader)

    def left_target(self, target: Target) -> None:
        self._drop(lambda errand: errand.target is target)

    def _errand(self, target: Target, params: Json) -> _Errand:
        request, loader = params["request"], params["loaderId"]
        address = f"{request['method']} {_CURSOR.sub('', request['url'])}"
        self._forget_ended(params["timestamp"])
        for index, earlier in enumerate(self._ended):
            if (earlier.target, earlier.loader, earlier.address) == (target, loader, address):
                return self._ended.pop(index)
        return _Errand(target, loader, address, time.monotonic())

    def _end(self, errand: _Errand, timestamp: float) -> None:
        errand.ended = timestamp
        self._forget_ended(timestamp)
        self._ended.append(errand)
        if not errand.background:
            self.answered_at = time.monotonic()

    def _forget_ended(self, timestamp: float) -> None:
        self._ended = [e for e in self._ended if timestamp - e.ended < self._timeouts.quiet]

    def _drop(self, is_gone: Callable[[_Errand], bool]) -> None:
        self._open = {key: errand for key, errand in self._open.items() if not is_gone(errand)}
