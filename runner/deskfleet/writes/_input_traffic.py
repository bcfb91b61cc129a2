"""The requests that follow a click write, which show whether its login's session had ended."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from deskfleet.checks import CheckContext
from deskfleet.writes._signed_out import was_refused_as_signed_out
from deskfleet_network.proxy import Request, Response, ResponseFilter

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_MAX_REQUESTS = 20
_ABOUT_SESSION = re.compile(
    r"^[^?]*/((log|sign)[-_]?(in|on|out|off)|token|refresh)/?(\?|$)", re.IGNORECASE
)


@dataclass
class _Exchange:
    """A request that may be the write."""

    request: Request
    response: Response | None = None
    sent_by_then: int = 0
    """How many such requests had been made when its answer began."""


class InputTraffic:
    """Follows the requests that may change a target, from an input that is a write until the next.

    Any of them may be the write, so each must have been refused. That goes for those made after a
    refusal too, since the page may have renewed its session, or been refused for another reason.
    """

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._is_following = self._has_websocket = False
        self._exchanges: list[_Exchange] = []

    def restart(self) -> None:
        """Call it just before the input is sent."""
        self._is_following, self._exchanges = self._context.login is not None, []

    def on_request(self, request: Request) -> None:
        self._has_websocket |= request.websocket
        if self._is_following and request.method.upper() not in _SAFE_METHODS:
            self._exchanges.append(_Exchange(request))
            self._is_following = len(self._exchanges) <= _MAX_REQUESTS

    def on_response(self, request: Request, head: Response) -> ResponseFilter | None:
        """A filter that keeps the response, unless it is a file or a stream."""
        exchange = next((each for each in self._exchanges if each.request is request), None)
        media_type = head.header("Content-Type") or ""
        is_message = head.status >= 300 or "html" in media_type or "/json" in media_type
        if not (self._is_following and exchange and is_message):
            return None
        exchange.sent_by_then = len(self._exchanges)

        def keep(response: Response) -> Response:
            exchange.response = response
            return response

        return keep

    async def was_refused_as_signed_out(self) -> bool:
        """Never once a WebSocket was opened, whose messages are not read."""
        if self._has_websocket or not (self._is_following and self._exchanges):
            return False
        for each in self._possible_writes():
            request, response = each.request, each.response
            if not (response and await was_refused_as_signed_out(request, response, self._context)):
                return False
        return True

    def _possible_writes(self) -> list[_Exchange]:
        """All but what a page posts once it is refused: its sign-in, and reports to other hosts."""
        count = self._exchanges[0].sent_by_then or len(self._exchanges)
        first, later = self._exchanges[:count], self._exchanges[count:]
        start_host = urlsplit(self._context.task.start_url or "").hostname
        hosts = {start_host, *(each.request.host for each in first)}
        return first + [
            each
            for each in later
            if each.request.host in hosts and not _ABOUT_SESSION.search(each.request.target)
        ]
