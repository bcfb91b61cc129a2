"""Sends an `http` check's request from the host, to the address that the browser would reach."""

import asyncio
import json
from base64 import b64encode
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import quote, urlencode, urlsplit

import httpx2

from deskfleet.checks._context import CheckContext
from deskfleet.manifest import HttpCheck
from deskfleet.secrets import Vault
from deskfleet.sessions import RunSession
from deskfleet.util.urls import port_of
from deskfleet_network import proxy
from deskfleet_network.allowlist import normalise_host
from deskfleet_network.proxy import Request, Response

_MAX_BYTES = 16 * 2**20
_USUAL_HEADERS = {"Accept": "*/*", "Cache-Control": "no-cache", "User-Agent": "deskfleet"}


class FetchError(Exception):
    """No usable response came, which says nothing about the record."""

    def __init__(self, why: str, *, is_transient: bool = False) -> None:
        super().__init__(why)
        self.is_transient = is_transient
        """The site is down or slow, and may answer later."""


@dataclass(frozen=True)
class FetchResult:
    """The response to a check's request."""

    response: Response
    lacked_session: bool
    """The check wants the task's login, and there was none to send."""
    url: str = field(repr=False)
    """As it was sent, secrets included."""


async def fetch(check: HttpCheck, context: CheckContext) -> FetchResult:
    """Makes one request. It follows no redirect, so secrets and cookies go nowhere else."""
    try:
        url = await _build_url(check, context)
        headers = await _build_headers(check, context.vault)
        if context.task.locale:  # so that the site words its page as it did for the browser
            headers.setdefault("Accept-Language", context.task.regional.accept_language)
        content = await _build_body(check, context.vault)
        method = check.method or ("GET" if content is None else "POST")
        session = context.session if check.session else None
        wants_cookies = check.session and not session
        cookies = context.cookies.header_for(str(url)) if wants_cookies else None
        if cookies:
            headers = _with_cookies(headers, cookies)
        request = _build_request(method, url, headers, content)
        if not session:
            response = await _send(request, context)
            return FetchResult(response, wants_cookies and not cookies, str(url))
        lacked_session = not session.has_credentials_for(request)
        return FetchResult(await _send_with(session, request, context), lacked_session, str(url))
    except TimeoutError:
        raise FetchError(
            f"no answer within {context.timeout:g} s{_proxy_hint(check, context)}",
            is_transient=True,
        ) from None
    except (proxy.UnsendableRequest, httpx2.InvalidURL, UnicodeError):
        # Their own messages quote the value, in encodings that scrubbing does not know.
        raise FetchError("the address or a header holds a character that cannot be sent") from None
    except proxy.Unreachable as error:
        raise FetchError(f"{error}{_proxy_hint(check, context)}", is_transient=True) from None
    except proxy.RequestFailed as error:
        raise FetchError(str(error)) from None


async def fetch_start_page(context: CheckContext) -> Response | None:
    """What the task's start page answers a visitor who has no session. None for no answer."""
    assert context.task.start_url
    check = HttpCheck(url=context.task.start_url, headers={"Accept": "text/html"})
    try:
        return (await fetch(check, context)).response
    except FetchError:
        return None


def _proxy_hint(check: HttpCheck, context: CheckContext) -> str:
    return context.http.proxy_hint(check.url, context.task.egress.allow_list())


async def _build_url(check: HttpCheck, context: CheckContext) -> httpx2.URL:
    """Resolves secrets in the path and query, but not in the host name, which resolvers see."""
    parts = urlsplit(check.url)
    encode = partial(quote, safe="")
    path = await context.vault.resolve(parts.path, encode)
    query = await context.vault.resolve(parts.query, encode)
    return httpx2.URL(parts._replace(path=path, query=query, fragment="").geturl())


async def _build_headers(check: HttpCheck, vault: Vault) -> httpx2.Headers:
    headers = httpx2.Headers(_USUAL_HEADERS)
    if check.body is not None:
        headers.update({"Content-Type": "application/json", "Accept": "application/json"})
    if check.form is not None:
        headers["Content-Type"] = "application/x-www-form-urlencoded"
    if check.basic_auth:
        pair = await vault.resolve(f"{check.basic_auth.user}:{check.basic_auth.password}")
        headers["Authorization"] = _basic_auth(pair)
    for name, value in check.headers.items():
        headers[name] = await vault.resolve(value)
    return headers


def _with_cookies(headers: httpx2.Headers, cookies: str) -> httpx2.Headers:
    """Adds the session's cookies to any that the check sets itself."""
    own = [value for name, value in headers.raw if name.lower() == b"cookie"]
    others = [(name, value) for name, value in headers.raw if name.lower() != b"cookie"]
    return httpx2.Headers([*others, (b"Cookie", b"; ".join([*own, cookies.encode("latin-1")]))])


async def _build_body(check: HttpCheck, vault: Vault) -> bytes | None:
    if check.form is not None:
        fields = {name: await vault.resolve(value) for name, value in check.form.items()}
        return urlencode(fields).encode()
    if check.body is not None:
        text = await vault.resolve(json.dumps(check.body), lambda value: json.dumps(value)[1:-1])
        return text.encode()
    return None


def _build_request(
    method: str, url: httpx2.URL, headers: httpx2.Headers, content: bytes | None
) -> Request:
    try:
        host = normalise_host(url.raw_host.decode())
    except ValueError:
        raise FetchError("the address does not name a valid host") from None
    if url.userinfo:
        headers["Authorization"] = _basic_auth(f"{url.username}:{url.password}")
    return Request(
        method,
        "https" if url.scheme == "https" else "http",
        host,
        port_of(url.scheme, url.port),
        url.raw_path.decode(),
        tuple((name.decode("latin-1"), value.decode("latin-1")) for name, value in headers.raw),
        content or b"",
    )


async def _send_with(session: RunSession, request: Request, context: CheckContext) -> Response:
    """The session may first refresh its token, at a host that only its login may reach."""

    async def send(each: Request) -> Response:
        is_for_check = (each.host, each.port) == (request.host, request.port)
        task = context.task if is_for_check else session.session.account.task
        return await _send(each, replace(context, task=task))

    return await session.fetch(request, send)


async def _send(request: Request, context: CheckContext) -> Response:
    task, http = context.task, context.http
    trust = await asyncio.to_thread(http.server_trust, task.image.authorities)
    return await proxy.fetch(
        request,
        task.egress.allow_list(),
        http.proxy(),
        trust,
        max_bytes=_MAX_BYTES,
        seconds=context.timeout,
    )


def _basic_auth(pair: str) -> str:
    return f"Basic {b64encode(pair.encode()).decode()}"
