"""Decoding a compressed response body, piece by piece."""

import zlib
from collections.abc import AsyncIterator

from deskfleet_network.proxy._stops import Failure

ACCEPTED = b"gzip, deflate"
"""The codings that a browser asks for and that can be decoded here."""

_PIECE = 64 * 1024
_USUAL_RATIO = 100
"""Beyond the size limit, a body may be this many times its compressed size: a large export is."""
_GZIP, _ZLIB, _BARE = 16 + zlib.MAX_WBITS, zlib.MAX_WBITS, -zlib.MAX_WBITS


def decoded(body: AsyncIterator[bytes], codings: list[bytes], most: int) -> AsyncIterator[bytes]:
    """A body that cannot be read cannot be searched for secrets, so it is a Failure."""
    if not codings:
        return body
    if codings not in ([b"gzip"], [b"x-gzip"], [b"deflate"]):
        raise Failure("the server's answer is compressed in a way that was not asked for")
    return _inflated(body, most)


async def _inflated(body: AsyncIterator[bytes], most: int) -> AsyncIterator[bytes]:
    stream, data, size, packed = None, b"", 0, 0
    async for part in body:
        data += part
        packed += len(part)
        while data:
            if stream is None or stream.eof:  # gzip may have several members
                if len(data) < 2:
                    break
                stream = zlib.decompressobj(_format_of(data))
            piece = None
            while piece != b"" and not stream.eof:
                try:
                    piece = stream.decompress(data, _PIECE)
                except zlib.error:
                    raise Failure("the server's compressed answer is damaged") from None
                data = stream.unused_data if stream.eof else stream.unconsumed_tail
                size += len(piece)
                if size > max(most, packed * _USUAL_RATIO):
                    raise Failure(f"the server's answer unpacks to more than {most} bytes")
                yield piece
    if data or (stream and not stream.eof):
        raise Failure("the server's compressed answer is cut short")


def _format_of(start: bytes) -> int:
    """Servers send `deflate` both with and without its zlib header (RFC 1950)."""
    if start.startswith(b"\x1f\x8b"):
        return _GZIP
    return _ZLIB if start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0 else _BARE
