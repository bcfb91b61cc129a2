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


async def was_refused_as_signed_out(
    request: Request, response: Response, context: CheckContext
) -> bool:
    """Whether the answer is a refusal of some kind, and the login's session has ended.

    An ended session is not enough, since a site may accept a write, end the session, and commit
    later. Nor is a 5xx a refusal, or anything that an upstream proxy may have written.
    """
    if response.through_proxy or response.status >= 500 or response.status in _ACCEPTED_OR_UNSURE:
        return False
    if not (context.login and context.session):
        return False
    version = context.session.version
    if not await context.login.has_surely_expired():
        # The probe may have renewed a token that had run out.
        return response.status >= 400 and context.session.version != version
    if await asyncio.to_thread(_is_refusal, response):
        return True
    return await _is_what_the_signed_out_get(request, response, context)


def may_mean_signed_out(response: Response) -> bool:
    """Whether the status and headers alone are those that the signed-out often get."""
    return response.status in _SIGNED_OUT_STATUSES or redirects_to_login(response)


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
