"""Each guest's one allowed site. It keeps the two guests in step and takes their reports."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel

from deskfleet.doctor._boundary_guest import LOOPBACK

_REQUEST = re.compile(rb"GET /(?P<guest>[01])/(?P<step>\w+)\?(?P<note>\S*) ")


class GuestReport(BaseModel):
    unlisted_status: int
    heard_neighbour: bool
    tcp_works: bool
    udp_works: bool


class Site:
    def __init__(self, guest: int, meeting: asyncio.Barrier) -> None:
        self.name = f"guest-{guest}.boundary.test"
        self.address = ""
        self.visitors: set[int] = set()
        self.report: GuestReport | None = None
        self._meeting = meeting

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with await asyncio.start_server(self._serve, LOOPBACK, 0) as server:
            self.address = f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
            try:
                yield
            finally:
                await self._meeting.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        unusable = OSError, EOFError, ValueError, asyncio.LimitOverrunError
        with suppress(*unusable, asyncio.BrokenBarrierError):
            if request := _REQUEST.match(await reader.readuntil(b"\r\n\r\n")):
                self.visitors.add(int(request["guest"]))
                await self._take(request["step"], unquote_to_bytes(request["note"]))
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()

    async def _take(self, step: bytes, note: bytes) -> None:
        if step in (b"listening", b"probed"):
            await self._meeting.wait()
        elif step == b"report":
            self.report = GuestReport.model_validate_json(note)


def make_sites() -> list[Site]:
    meeting = asyncio.Barrier(2)
    return [Site(guest, meeting) for guest in range(2)]
