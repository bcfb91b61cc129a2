"""The two ends of a connection. Nothing is read until the last read was passed on."""

import asyncio
import socket
import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import suppress
from http import HTTPStatus

import h11

from deskfleet_network.proxy._cipher import Cipher
from deskfleet_network.proxy._meter import Attempt
from deskfleet_network.proxy._stops import Failure, Hangup, Refusal

_CHUNK = 64 * 1024
_LINGER_SECONDS = 2


class Peer(ABC):
    """A socket that is spoken to in HTTP events at first, and perhaps in raw bytes later."""

    def __init__(self, sock: socket.socket, http: h11.Connection) -> None:
        sock.setblocking(False)
        with suppress(OSError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.http = http
        self._sock = sock
        self._unread = b""
        self._cipher: Cipher | None = None

    @abstractmethod
    def _lost(self) -> Exception: ...

    @abstractmethod
    def _garbled(self, error: h11.RemoteProtocolError) -> Exception:
        """h11's messages quote what was sent, which may be secret, so none is passed on."""

    async def read(self) -> bytes:
        if self._unread:
            data, self._unread = self._unread, b""
            return data
        if self._cipher is None:
            return await self._receive()
        try:
            data = self._cipher.decrypt(b"")
            while not (data or self._cipher.ended) and (received := await self._receive()):
                data = self._cipher.decrypt(received)
        except ssl.SSLError:
            raise self._lost() from None
        return data

    async def start_tls(self, cipher: Cipher) -> None:
        """From here on, reads and writes are the plain text inside. Raises ssl.SSLError."""
        received = b""
        while not cipher.shake_hands(received):
            await self._transmit(cipher.to_send())
            if not (received := await self.read()):
                raise self._lost()
        await self._transmit(cipher.to_send())
        self._cipher = cipher

    async def _receive(self) -> bytes:
        await asyncio.sleep(0)  # a socket that is always ready would never yield to other tasks
        try:
            return await asyncio.get_running_loop().sock_recv(self._sock, _CHUNK)
        except OSError:
            raise self._lost() from None

    def unread(self, data: bytes) -> None:
        self._unread = data + self._unread

    async def write(self, data: bytes) -> None:
        try:
            data = self._cipher.encrypt(data) if self._cipher else data
        except ssl.SSLError:
            raise self._lost() from None
        await self._transmit(data)

    async def _transmit(self, data: bytes) -> None:
        await asyncio.sleep(0)
        try:
            await asyncio.get_running_loop().sock_sendall(self._sock, data)
        except OSError:
            raise self._lost() from None

    async def next_event(self) -> h11.Event | type[h11.PAUSED]:
        try:
            while (event := self.http.next_event()) is h11.NEED_DATA:
                self.http.receive_data(await self.read())
        except h11.RemoteProtocolError as error:
            _, closed = self.http.trailing_data
            raise (self._lost() if closed else self._garbled(error)) from None
        return event if isinstance(event, h11.Event) else h11.PAUSED

    async def body(self) -> AsyncIterator[bytes]:
        """Trailers are dropped, since they would be headers that nobody has looked at."""
        while isinstance(part := await self.next_event(), h11.Data):
            yield bytes(part.data)

    async def send(self, event: h11.Event) -> None:
        if isinstance(event, h11.Data) and not event.data:
            return  # an empty chunk would end the body
        if data := self.http.send(event):
            await self.write(data)

    def leave_http(self) -> None:
        """Give back whatever the parser had read beyond the last message."""
        self.unread(self.http.trailing_data[0])

    def end_writing(self) -> None:
        with suppress(OSError):
            if self._cipher:
                self._sock.send(self._cipher.goodbye())
        with suppress(OSError):
            self._sock.shutdown(socket.SHUT_WR)


class Guest(Peer):
    def __init__(self, sock: socket.socket, head_bytes: int) -> None:
        super().__init__(sock, h11.Connection(h11.SERVER, head_bytes))
        self._head_bytes = head_bytes

    def restart_http(self) -> None:
        self.http = h11.Connection(h11.SERVER, self._head_bytes)

    async def linger(self) -> None:
        """Closing on unread bytes resets the connection, which could wipe out our last answer."""
        self.end_writing()
        with suppress(TimeoutError, Hangup):
            async with asyncio.timeout(_LINGER_SECONDS):
                while await self.read():
                    pass

    def _lost(self) -> Exception:
        return Hangup("the guest hung up")

    def _garbled(self, error: h11.RemoteProtocolError) -> Exception:
        status = HTTPStatus(error.error_status_hint)
        if status is HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE:
            return Refusal("the request's headers are too large", status)
        return Refusal("the request is not valid HTTP/1.1", status)


class Server(Peer):
    """Every byte to or from a server is charged to the attempt."""

    def __init__(self, sock: socket.socket, head_bytes: int, attempt: Attempt) -> None:
        super().__init__(sock, h11.Connection(h11.CLIENT, head_bytes))
        self._attempt = attempt

    async def _receive(self) -> bytes:
        data = await super()._receive()
        self._attempt.count(received=len(data))
        return data

    async def _transmit(self, data: bytes) -> None:
        self._attempt.count(sent=len(data))
        await super()._transmit(data)

    def _lost(self) -> Exception:
        return Failure(f"{self._attempt.target} hung up before it had finished its answer")

    def _garbled(self, error: h11.RemoteProtocolError) -> Exception:
        return Failure(f"{self._attempt.target} did not answer in valid HTTP/1.1")
