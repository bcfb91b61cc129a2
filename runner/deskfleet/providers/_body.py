"""A request's body. With its screenshots it can be many megabytes, so it is made in a thread."""

import asyncio
import json
from typing import Any


async def encoded(body: dict[str, Any]) -> bytes:
    return await asyncio.to_thread(_encode, body)


def _encode(body: dict[str, Any]) -> bytes:
    """In pieces, since one call of `json.dumps` would hold the GIL and so stall the event loop."""
    pieces = json.JSONEncoder(separators=(",", ":")).iterencode(body)
    return b"".join(piece.encode() for piece in pieces)
