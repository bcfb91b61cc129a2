"""The two Unix sockets that Firecracker makes in its jail: its API, and the guest's vsock."""

import asyncio
import os
import socket
import stat
from contextlib import ExitStack, suppress

from deskfleet.errors import SandboxError

_PATIENCE = 5.0
_LONGEST_REPLY = 32


async def pin(folder: int, name: str) -> int | None:
    """An O_PATH descriptor of the socket, once that accepts connections.

    Firecracker owns the folder, and a guest may subvert it. So each socket is pinned before the
    guest runs, and a symlink, which could lead to any socket of the host, is never followed.
    """
    try:
        pinned = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    except FileNotFoundError:
        return None
    if not stat.S_ISSOCK(os.fstat(pinned).st_mode):
        os.close(pinned)
        raise SandboxError(f"The jail's `{name}` is not a socket.")
    with _new_socket() as probe:
        if probe.connect_ex(path_of(pinned)) == 0:
            return pinned
    os.close(pinned)
    return None


def path_of(pinned: int) -> str:
    """Short enough for a socket's address, and free of capitals, which `Api` would lower."""
    return f"/proc/self/fd/{pinned}"


async def dial(vsock: int, port: int) -> socket.socket | None:
    """A connection to a port of the guest, or None if nothing listens there yet."""
    with ExitStack() as unless_connected:
        connection = unless_connected.enter_context(_new_socket())
        with suppress(OSError):  # That includes the timeout: a handshake can hang.
            async with asyncio.timeout(_PATIENCE):
                if await _handshake(connection, vsock, port):
                    unless_connected.pop_all()
                    return connection
    return None


async def _handshake(connection: socket.socket, vsock: int, port: int) -> bool:
    loop = asyncio.get_running_loop()
    connection.connect(path_of(vsock))
    await loop.sock_sendall(connection, b"CONNECT %d\n" % port)
    reply = b""
    while not reply.endswith(b"\n"):  # Byte by byte, because what follows the line is the agent's.
        byte = await loop.sock_recv(connection, 1)
        if not byte or len(reply) == _LONGEST_REPLY:
            return False
        reply += byte
    return reply.startswith(b"OK ")


def _new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
