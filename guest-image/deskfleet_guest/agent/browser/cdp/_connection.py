"""The CDP transport: JSON messages over a socket, each ended by a zero byte."""

import json
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from deskfleet_guest.agent._loop import Deadline, EventLoop

Json = dict[str, Any]

_FLUSH_SECONDS = 0.002


class QueryFailed(Exception):
    """The browser refused a query, did not answer in time, or gave an unusable answer."""


@dataclass(frozen=True)
class CdpEvent:
    """An event from the browser. `session` is None unless it is from an attached target."""

    session: str | None
    method: str
    params: Json


class CdpConnection:
    """Sends commands, matches their replies, and passes events to `on_event`."""

    def __init__(
        self, loop: EventLoop, sock: socket.socket, on_event: Callable[[CdpEvent], None]
    ) -> None:
        self._loop = loop
        self._socket = sock
        self._on_event = on_event
        self._ids = count(1)
        self._callbacks: dict[int, Callable[[Json], None]] = {}
        self._unsent = bytearray()
        self._partial = bytearray()
        self.closed = False
        sock.setblocking(False)
        loop.add_reader(sock.fileno(), self._read)

    def send(
        self,
        session: str | None,
        method: str,
        on_reply: Callable[[Json], None] | None = None,
        /,
        **params: object,
    ) -> None:
        """Send a command without blocking. `on_reply` gets the whole reply when it comes."""
        message: Json = {"id": next(self._ids), "method": method, "params": params}
        if session:
            message["sessionId"] = session
        if on_reply:
            self._callbacks[message["id"]] = on_reply
        self._unsent += json.dumps(message).encode() + b"\0"
        self._flush()

    def command(
        self, session: str | None, deadline: Deadline, method: str, /, **params: object
    ) -> Json:
        """Send a command and return its result, which is empty after a failure or a timeout."""
        replies: list[Json] = []
        self.send(session, method, replies.append, **params)
        self.wait(lambda: replies, deadline)
        return dict(replies[0].get("result", {})) if replies else {}

    def wait(self, done: Callable[[], object], deadline: Deadline) -> None:
        def is_over() -> object:
            return self.closed or done()

        while self._unsent and deadline.remaining:  # no reply comes to a command that is half sent
            if self._loop.run_until(is_over, deadline.at_most(_FLUSH_SECONDS)):
                return
            self._flush()
        self._loop.run_until(is_over, deadline)

    def _flush(self) -> None:
        with suppress(OSError):  # it is full, or has closed
            del self._unsent[: self._socket.send(self._unsent)]

    def _read(self) -> None:
        try:
            received = self._socket.recv(1 << 20)
        except ConnectionError:
            received = b""
        if not received:
            self.closed = True
            self._loop.remove_reader(self._socket.fileno())
            return
        self._partial += received
        if b"\0" in received:
            *messages, self._partial = self._partial.split(b"\0")
            for message in messages:
                self._dispatch(json.loads(message.decode(errors="replace")))
        self._flush()

    def _dispatch(self, message: Json) -> None:
        if "method" in message:
            params = message.get("params", {})
            self._on_event(CdpEvent(message.get("sessionId"), message["method"], params))
        elif on_reply := self._callbacks.pop(message.get("id", 0), None):
            on_reply(message)
