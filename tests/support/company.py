"""A company's proxy on loopback. It knows only the test's servers, and may re-sign TLS."""

import asyncio
import base64
import re
from contextlib import suppress
from urllib.parse import urlsplit

from deskfleet_network.allowlist import UpstreamProxy
from tests.support.egress import RawServer

CREDENTIALS = "ann:p@ss:w/örd>>>?"
TOKEN = base64.b64encode(CREDENTIALS.encode())


def answer(status, body=b""):
    return b"HTTP/1.1 %d No\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)


class CompanyProxy(RawServer):
    """`sites` maps `host:port` to a server. With `signer`, it ends TLS to port 443 itself.

    `instead` is its own answer to a plain POST, once the server has answered.
    """

    def __init__(self, sites, signer=None):
        super().__init__(self._carry)
        self.instead = None
        self._sites, self._signer = sites, signer

    @property
    def asked(self):
        return [head.decode().partition(" HTTP/")[0] for head in self.heads]

    def setting(self, direct=(), credentials=CREDENTIALS):
        login = credentials and credentials.encode()
        return UpstreamProxy.parse(f"http://{self.address}", direct, login)

    async def _carry(self, reader, writer):
        head = self.heads[-1]
        method, target, _ = head.decode().split(" ", 2)
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        site = self._sites.get(f"{url.hostname}:{url.port or 80}")
        login = re.search(rb"(?i)proxy-authorization: Basic (\S+)\r\n", head)
        if not login or login[1] != TOKEN or site is None:
            writer.write(answer(403 if login and login[1] == TOKEN else 407))
            return
        source, sink = await asyncio.open_connection(*site.address.split(":"))
        if method == "CONNECT":
            writer.write(b"HTTP/1.0 200 Connection established\r\n\r\n")
            if self._signer and url.port == 443:
                await writer.start_tls(self._signer.server)
        else:
            origin = f"http://{url.netloc}".encode()
            sink.write(head.replace(login[0], b"").replace(origin, b"", 1))
        upload = asyncio.create_task(_copy(reader, sink))
        try:
            if self.instead and method == "POST":
                await source.read(1)
                writer.write(self.instead)
            else:
                await _copy(source, writer)
        finally:
            upload.cancel()
            sink.close()


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
