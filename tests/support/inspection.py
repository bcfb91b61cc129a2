"""An inspector that does as a test tells it, and a guest's side of an inspected connection."""

import ssl
from contextlib import asynccontextmanager

import httpx2

from deskfleet_network.proxy import Inspector
from tests.support.egress import PATIENCE, proxied

SHOP, OTHER = "shop.example", "other.example"


async def let_pass(request, send):
    return request


async def send_whole(request, send):
    return await send(request)


class Scripted(Inspector):
    def __init__(self, verdict=let_pass, hidden=None, hosts=(SHOP,), streams=False):
        self._streams = streams
        self.judged, self.seen = [], []
        self._verdict, self._hidden, self._hosts = verdict, hidden or {}, hosts

    def inspects(self, host):
        return host in self._hosts

    def reads_body(self, request):
        return not self._streams

    async def judge(self, request, send):
        self.judged.append(request)
        return await self._verdict(request, send)

    def on_response(self, request, response_status, response_headers):
        self.seen.append((request, response_status, dict(response_headers)))

    def redactions(self):
        return self._hidden


def trusting(authority):
    """As strict as Python 3.13 is by default, and it would take HTTP/2 if it could."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=authority.certificate_pem)
    context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(["h2", "http/1.1"])
    return context


@asynccontextmanager
async def inspected(sites, inspector, authority, trust, upstream=None, **options):
    """The rig gains `client`, a guest that trusts the proxy's authority and no other."""
    inspection = {
        "inspector": inspector,
        "authority": authority,
        "trust": trust,
        "upstream": upstream,
    }
    async with proxied(sites, inspection=inspection, **options) as rig:
        proxy = f"http://127.0.0.1:{rig.port}"
        async with httpx2.AsyncClient(
            proxy=proxy, verify=trusting(authority), trust_env=False, timeout=PATIENCE
        ) as rig.client:
            yield rig
