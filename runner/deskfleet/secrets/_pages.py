"""The character set of each recent page, which is the one that its forms are sent in."""

from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress

from deskfleet.forms import UrlPattern, charset_of
from deskfleet_network.proxy import Request

_REMEMBERED = 256


class PageCharsets:
    def __init__(self) -> None:
        self._pages: OrderedDict[tuple[str, int, str], str] = OrderedDict()

    def note(self, request: Request, headers: Iterable[tuple[str, str]]) -> None:
        kind = next((value for name, value in headers if name.lower() == "content-type"), "")
        if "html" not in kind.lower():
            return
        page = request.host, request.port, request.target.partition("?")[0]
        self._pages[page] = charset_of(kind) or "utf-8"
        self._pages.move_to_end(page)
        if len(self._pages) > _REMEMBERED:
            self._pages.popitem(last=False)

    def behind(self, request: Request) -> str:
        """That of the page which sent this request."""
        with suppress(ValueError, KeyError):
            page = UrlPattern.parse(request.header("referer") or "")
            return self._pages[page.host, page.port, page.path]
        return "utf-8"
