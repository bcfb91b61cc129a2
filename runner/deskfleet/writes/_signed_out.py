"""Recognises the answer that a site gives to a write whose session has ended."""

import asyncio
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from deskfleet.checks import CheckContext, fetch_start_page, is_login_page, shows_error
from deskfleet.util.urls import format_origin
from deskfleet.writes._responses import redirects_to_login
from deskfleet_network.proxy import Request, Response

_SIGNED_OUT_STATUSES = (401, 403, 419, 440)
_ACCEPTED_OR_UNSURE = (201, 202, 204, 408)
_MAX_REQUESTS = 100


async def was_refused_as_signed_out(
    request: Request, response: Response, context: CheckContext
) -> bool:
    """Whether the answer is a refusal of some kind, and the login's session has ended.

    An ended session is not enough, since a site may accept a write, end the session, and commit
    later. Nor is a 5xx a refusal, or anything that an upstream proxy may have written.
    """
    if response.through_proxy or response.status >= 500 or response.status in _ACCEPTED_OR_UNSURE:
        return False
    if not (context.login and await context.login.has_surely_expired()):
        return False
    if await asyncio.to_thread(_is_refusal, response):
        return True
    return await _is_what_the_signed_out_get(request, response, context)


def may_mean_signed_out(response: Response) -> bool:
    """Whether the status and headers alone are those that the signed-out often get."""
    return response.status in _SIGNED_OUT_STATUSES or redirects_to_login(response)


class InputTraffic:
    """The requests that follow an input which is a write, since one of them may be that write.

    Those that start after one was refused do not count: they are too late for the session as well.
    """

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._is_following = self._has_websocket = self._has_refusal = False
        self._unrefused: list[Request] = []

    def restart(self) -> None:
        """Call it just before the input is sent."""
        self._is_following, self._has_refusal = self._context.login is not None, False
        self._unrefused = []

    def on_request(self, request: Request) -> None:
        self._has_websocket |= request.websocket
        if self._is_following and not self._has_refusal and request.method.upper() != "GET":
            self._unrefused.append(request)
            self._is_following = len(self._unrefused) < _MAX_REQUESTS

    def on_response(self, request: Request, response: Response) -> None:
        may_be_from_proxy = request.scheme == "http" and self._context.http.upstream is not None
        if may_mean_signed_out(response) and not may_be_from_proxy:
            others = [each for each in self._unrefused if each is not request]
            self._has_refusal |= len(others) < len(self._unrefused)
            self._unrefused = others

    async def was_refused_as_signed_out(self) -> bool:
        """Whether all of them were refused, and the session has ended. No WebSocket is read."""
        login = self._context.login
        is_refused = self._is_following and self._has_refusal and not self._unrefused
        if not (login and is_refused) or self._has_websocket:
            return False
        return await login.has_surely_expired()


def _is_refusal(response: Response) -> bool:
    if response.status >= 300:
        return response.status >= 400 or redirects_to_login(response)
    return is_login_page(response) or shows_error(response)


async def _is_what_the_signed_out_get(
    request: Request, response: Response, context: CheckContext
) -> bool:
    """Whether it leads to the login's first page, or is the same as the start page's answer now."""
    task = context.task
    assert task.login and task.start_url
    url = format_origin(request.scheme, request.host, request.port) + request.target
    target = _redirect_target(url, response)
    if target and any(target == _page(each.task.start_url or "") for each in task.login.accounts):
        return True
    start_page = await fetch_start_page(context)
    if start_page is None or start_page.status // 100 != response.status // 100:
        return False
    if target:
        return target == _redirect_target(task.start_url, start_page)
    return bool(response.body) and response.body == start_page.body


def _redirect_target(url: str, response: Response) -> tuple[str | None, str] | None:
    if 300 <= response.status < 400 and (location := response.header("Location")):
        with suppress(ValueError):
            return _page(urljoin(url, location))
    return None


def _page(url: str) -> tuple[str | None, str]:
    parts = urlsplit(url)
    return parts.hostname, parts.path.rstrip("/")
