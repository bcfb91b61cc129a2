"""The DevTools protocol: JSON messages, each ended by a zero byte."""

import json
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from deskfleet_guest.agent._loop import Deadline, Loop

Json = dict[str, Any]


class CannotTell(Exception):
    """The browser refused a question, or did not answer it in time."""


@dataclass(frozen=True)
class Event:
    session: str | None
    method: str
    params: Json


class Pipe:
    def __init__(self, loop: Loop, sock: socket.socket, on_event: Callable[[Event], None]) -> None:
        self._loop = loop
        self._socket = sock
        self._on_event = on_event
        self._ids = count(1)
        self._waiting: dict[int, Callable[[Json], None]] = {}
        self._unsent = bytearray()
        self._partial = bytearray()
        self.closed = False
        sock.setblocking(False)
        loop.watch(sock.fileno(), self._read)

    def send(
        self,
        session: str | None,
        method: str,
        then: Callable[[Json], None] | None = None,
        /,
        **params: object,
    ) -> None:
        """Never blocks. `then` gets the whole reply, whenever that comes."""
        message: Json = {"id": next(self._ids), "method": method, "params": params}
        if session:
            message["sessionId"] = session
        if then:
            self._waiting[message["id"]] = then
        self._unsent += json.dumps(message).encode() + b"\0"
        self._flush()

    def command(
        self, session: str | None, deadline: Deadline, method: str, /, **params: object
    ) -> Json:
        """The result, which is empty if the command failed or was not answered in time."""
        replies: list[Json] = []
        self.send(session, method, replies.append, **params)
        self.wait(lambda: replies, deadline)
        return dict(replies[0].get("result", {})) if replies else {}

    def wait(self, done: Callable[[], object], deadline: Deadline) -> None:
        self._loop.until(lambda: self.closed or done(), deadline)

    def _flush(self) -> None:
        with suppress(OSError):  # it is full, and the next reply makes room; or it has closed
            del self._unsent[: self._socket.send(self._unsent)]

    def _read(self) -> None:
        try:
            received = self._socket.recv(1 << 20)
        except ConnectionError:
            received = b""
        if not received:
            self.closed = True
            self._loop.forget(self._socket.fileno())
            return
        self._partial += received
        if b"\0" in received:
            *messages, self._partial = self._partial.split(b"\0")
            for message in messages:
                self._deliver(json.loads(message.decode(errors="replace")))
        self._flush()

    def _deliver(self, message: Json) -> None:
        if "method" in message:
            params = message.get("params", {})
            self._on_event(Event(message.get("sessionId"), message["method"], params))
        elif then := self._waiting.pop(message.get("id", 0), None):
            then(message)
