"""The socket to a guest. A screen's pixels are read straight into the buffer that is painted."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Wire:
    """For one caller at a time. Nothing is read until it is asked for."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self._sock = sock
        self._busy = self._cut = False

    async def write(self, data: bytes) -> None:
        with self._in_use():
            await asyncio.get_running_loop().sock_sendall(self._sock, data)

    async def read(self, length: int) -> bytearray:
        """Exactly that many bytes, or EOFError."""
        data = bytearray(length)
        rest = memoryview(data)
        with self._in_use():
            while rest:
                if not (count := await asyncio.get_running_loop().sock_recv_into(self._sock, rest)):
                    raise EOFError
                if rest := rest[count:]:
                    await asyncio.sleep(0)  # or a steady drip would keep the event loop to itself
        return data

    def cut(self) -> None:
        """Wakes a caller that waits. The descriptor stays for as long as the loop watches it."""
        self._cut = True
        with suppress(OSError):
            self._sock.shutdown(socket.SHUT_RDWR)
        if not self._busy:
            self._sock.close()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        self._busy = True
        try:
            yield
        finally:
            self._busy = False
            if self._cut:
                self._sock.close()
