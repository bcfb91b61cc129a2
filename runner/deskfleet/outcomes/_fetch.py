"""One GET from the host, to the same address that the task's browser would reach."""

import asyncio
import ssl
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx2

from deskfleet.manifest import Task

_MAX_BYTES = 16 * 2**20


class Unreachable(Exception):
    """No answer came, which says nothing about the task."""


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    text: str


async def fetch(address: str, task: Task, timeout: float) -> Reply:
    """Redirects are not followed: a login page that answers 200 must not pass for the record."""
    try:
        async with asyncio.timeout(timeout):
            return await _get(httpx2.URL(address), task)
    except TimeoutError:
        raise Unreachable(f"no answer within {timeout:g} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        raise Unreachable(str(error) or type(error).__name__) from None


async def _get(url: httpx2.URL, task: Task) -> Reply:
    name = url.raw_host.decode()
    headers = {"Host": url.netloc.decode(), "Cache-Control": "no-cache"}
    port = url.port or (443 if url.scheme == "https" else 80)
    if override := task.egress.rules().override(name, port):
        url = url.copy_with(host=override[0], port=override[1])
    trust = await asyncio.to_thread(_trust, task.image.authorities)
    async with (
        httpx2.AsyncClient(verify=trust, trust_env=False, timeout=None) as client,
        client.stream("GET", url, headers=headers, extensions={"sni_hostname": name}) as response,
    ):
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _MAX_BYTES:
                raise Unreachable(f"the response is over {_MAX_BYTES >> 20} MiB")
        text = body.decode(response.encoding or "utf-8", errors="replace")
        return Reply(response.status_code, bytes(body), text)


@cache
def _trust(authorities: tuple[Path, ...]) -> ssl.SSLContext:
    """The host's authorities, and those that the task's own browser trusts."""
    context = ssl.create_default_context()
    for path in authorities:
        context.load_verify_locations(path)
    return context
