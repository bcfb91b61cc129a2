"""Requests in, replies out, for as long as the host stays."""

import json
import socket
import traceback
from contextlib import suppress
from typing import Any

from deskfleet_guest import protocol
from deskfleet_guest.agent._errors import Broken, Failed, HostGone, Missed
from deskfleet_guest.agent._loop import Deadline, Loop
from deskfleet_guest.agent._session import Session

_IDLE = 3600
_VSOCK_WRITE_BYTES = 16 << 10
"""Linux splits a larger vsock write over several buffers, and an older Firecracker sends the
first of those twice when the host is slow to read."""


class _Inbox:
    """Read during every wait, so that a hang-up ends even a long key hold at once."""

    def __init__(self, host: socket.socket) -> None:
        self._host = host
        self._bytes = bytearray()
        self.requests: list[dict[str, Any]] = []

    def read(self) -> None:
        received = b""
        with suppress(OSError):  # A snapshot cuts a connection with ENOTCONN.
            received = self._host.recv(1 << 16)
        if not received:
            raise HostGone
        self._bytes += received
        start = protocol.HEADER_BYTES
        while len(self._bytes) >= start:
            end = start + protocol.decode_header(bytes(self._bytes[:start])).message
            if len(self._bytes) < end:
                break
            self.requests.append(json.loads(self._bytes[start:end]))
            del self._bytes[:end]


def serve(host: socket.socket, session: Session, loop: Loop) -> None:
    host.setblocking(True)
    host.set_inheritable(False)
    inbox = _Inbox(host)
    loop.watch(host.fileno(), inbox.read)
    try:
        with suppress(HostGone):
            while True:
                if loop.until(lambda: inbox.requests, Deadline(_IDLE)):
                    for part in _answer(session, inbox.requests.pop(0)):
                        _send(host, memoryview(part))
    finally:
        loop.forget(host.fileno())
        session.release()


def _send(host: socket.socket, data: memoryview) -> None:
    most = len(data) if host.family == socket.AF_UNIX else _VSOCK_WRITE_BYTES
    try:
        while data:
            host.sendall(data[:most])
            data = data[most:]
    except OSError:
        raise HostGone from None


def _answer(session: Session, request: dict[str, Any]) -> list[bytes | memoryview]:
    """The packet in parts, so that a screen's pixels are not copied."""
    try:
        reply = session.handle(request.pop("op"), request)
        head = protocol.encode_head({"status": "ok", "value": reply.value}, len(reply.pixels))
        return [head, reply.pixels]
    except HostGone:
        raise
    except Failed as error:
        status, message = "missed" if isinstance(error, Missed) else "failed", str(error)
    except Broken as error:
        status, message = "broken", str(error)
    except Exception as error:
        traceback.print_exc()
        status, message = "broken", f"the agent failed with {error!r}"
    return [protocol.encode({"status": status, "value": message[: protocol.MAX_TEXT]})]
