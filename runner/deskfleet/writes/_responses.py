"""Classifies a site's reaction to a write: its HTTP response, or a message on its page.

A rejection alone frees nothing. The write is freed only if its receipt is absent as well.
"""

import re
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qs, urlsplit

from deskfleet.checks import contains_word, is_login_page, is_rejection
from deskfleet.manifest import RejectionSpec, Write
from deskfleet.store import WritePhase
from deskfleet_network.proxy import Response

ReadPage = Callable[[], Awaitable[str | None]]
"""Returns the text of the guest's page, or None if it cannot be read."""

_GATEWAY_FAILURES = (502, 504)
"""The site's own gateway has lost the response."""
_DEFAULT_REJECTION = RejectionSpec(status=(422,))
_LOGIN_PATH = re.compile(
    r"(^|[/_-])((log|sign)[-_]?(in|on)|sso|sessions?/new)(\.\w+|_form)?/?$", re.IGNORECASE
)


def classify_response(write: Write, response: Response) -> WritePhase:
    """The ledger's phase for a write that got this response. It may parse the body, so it blocks.

    A status that an upstream proxy may have written after the site committed counts as `lost`.
    """
    if _is_turned_away(response):
        return "turned_away"
    is_too_large = response.status == 413  # a gateway says so, whatever the application would say
    if is_too_large or is_rejection(write.rejected or _DEFAULT_REJECTION, response):
        return "rejected"
    is_lost = response.maybe_from_proxy or response.status in _GATEWAY_FAILURES
    return "lost" if is_lost else "response"


async def rejections_on_page(write: Write, read_page: ReadPage) -> list[str] | None:
    """The page's lines that hold `rejected.contains`. None without that text or a readable page."""
    message = write.rejected and write.rejected.contains
    if not message or (text := await read_page()) is None:
        return None
    return [line for line in text.splitlines() if contains_word(line, message)]


def _is_turned_away(response: Response) -> bool:
    """Whether the site wants a new login, or fewer requests."""
    if response.through_proxy:  # which may say the same after the site has committed
        return False
    if response.status == 403:
        return is_login_page(response)
    return response.status in (401, 429) or redirects_to_login(response)


def redirects_to_login(response: Response) -> bool:
    """Whether it leads to a sign-in page, or to an OAuth provider."""
    if not 300 <= response.status < 400:
        return False
    try:
        location = urlsplit(response.header("Location") or "")
    except ValueError:
        return False
    is_oauth = {"client_id", "response_type"} <= parse_qs(location.query).keys()
    return is_oauth or bool(_LOGIN_PATH.search(location.path))
