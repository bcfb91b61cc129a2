"""The request and reply channel to a guest: one call at a time, with time and size limits."""

import asyncio
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from deskfleet.errors import GuestLost, SandboxError
from deskfleet.sandbox.desktop._replies import ErrorReply, OkReply
from deskfleet_guest import protocol

T = TypeVar("T")

_MAX_JSON_VALUES = 30_000
"""Values in one reply. Each costs about a kilobyte to reject; an honest reply has thousands."""


class ActionFailed(Exception):
    """The guest could not do what was asked, but is still usable. The message is for the model."""


class TargetMoved(ActionFailed):
    """Nothing was pressed, because the element moved or the hover changed its name."""


@dataclass(frozen=True)
class GuestRequest:
    """One request, and what its reply is allowed."""

    op: str
    arguments: Mapping[str, object] = field(default_factory=dict)
    seconds: float = 0
    """How long the work itself may take, on top of the channel's timeout."""
    may_fail: bool = False
    """Whether a failure is ActionFailed, which leaves the guest usable, and not SandboxError."""
    max_pixels: int = 0


@dataclass(frozen=True)
class GuestReply(Generic[T]):
    """A validated reply, and the pixels or file chunk that followed it."""

    value: T
    pixels: bytearray


class GuestChannel:
    """Sends requests and validates replies. Any error but ActionFailed closes it for good."""

    def __init__(self, sock: socket.socket, timeout: float) -> None:
        self._stream = _SocketStream(sock)
        self._timeout = timeout
        self._lock = asyncio.Lock()
        self._close_cause: str | None = None

    async def call(
        self, request: GuestRequest, expect: type[T], *, timeout: float | None = None
    ) -> GuestReply[T]:
        """Send a request, and validate its reply's value as `expect`."""
        timeout = timeout or self._timeout + request.seconds
        async with self._lock:
            if self._close_cause:
                raise SandboxError(self._close_cause)
            with self.closing_on_error():
                try:
                    async with asyncio.timeout(timeout):
                        return await self._exchange(request, expect)
                except TimeoutError:
                    raise SandboxError(
                        f"The guest did not answer `{request.op}` within {timeout:g} s.",
                        "On a slow or crowded host, raise `timeouts` in config.yaml.",
                    ) from None
                except (EOFError, OSError):
                    raise GuestLost(
                        self._close_cause or "The guest closed its connection."
                    ) from None

    @contextmanager
    def closing_on_error(self) -> Iterator[None]:
        """Close the channel on an error or a cancellation, after which the sides may disagree."""
        try:
            yield
        except ActionFailed:
            raise
        except protocol.ProtocolError as error:
            cause = f"The guest broke the protocol: it sent {error}."
            self.close(cause)
            raise SandboxError(cause) from None
        except SandboxError as error:
            self.close(error.cause)
            raise
        except BaseException:
            self.close("An earlier call to the guest was cut short.")
            raise

    def close(self, cause: str) -> None:
        if self._close_cause is None:
            self._close_cause = cause
            self._stream.close()

    async def _exchange(self, request: GuestRequest, expect: Any) -> GuestReply[Any]:
        await self._stream.write(protocol.encode({"op": request.op, **request.arguments}))
        header = bytes(await self._stream.read(protocol.HEADER_BYTES))
        lengths = protocol.decode_header(header, max_pixels=request.max_pixels)
        message = await self._stream.read(lengths.message)
        if has_too_many_values(message, _MAX_JSON_VALUES):
            raise protocol.ProtocolError(f"too many values in a reply to `{request.op}`")
        try:
            reply = _parser(expect).validate_json(message)
        except ValidationError:
            raise protocol.ProtocolError(f"a malformed reply to `{request.op}`") from None
        pixels = await self._stream.read(lengths.pixels)
        if isinstance(reply, OkReply):
            return GuestReply(reply.value, pixels)
        if reply.status != "broken" and request.may_fail:
            raise (TargetMoved if reply.status == "missed" else ActionFailed)(reply.value)
        raise SandboxError(f"The guest reports: {reply.value}")


def has_too_many_values(message: bytearray, limit: int) -> bool:
    """Count JSON values without parsing. Commas and brackets inside strings do not count."""
    if sum(map(message.count, b",[{")) <= limit:
        return False
    unescaped = message.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * limit:  # a name and a string for each
        return True
    outside = b"".join(unescaped.split(b'"')[::2])
    return sum(map(outside.count, b",[{")) > limit


@cache
def _parser(value: Any) -> TypeAdapter[OkReply[Any] | ErrorReply]:
    return TypeAdapter(Annotated[OkReply[value] | ErrorReply, Field(discriminator="status")])


class _SocketStream:
    """A socket for one caller at a time, which reads straight into the caller's buffer."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self._sock = sock
        self._busy = self._closed = False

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

    def close(self) -> None:
        """Wake a waiting caller. The descriptor stays open for as long as the loop watches it."""
        self._closed = True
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
            if self._closed:
                self._sock.close()
