"""Helpers for injecting a secret: into a header, into a form in its page's charset, or as keys."""

import base64
import re
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from deskfleet.http import UrlPattern, form_charset
from deskfleet.manifest import Secret
from deskfleet.screen import ScreenContext
from deskfleet.util.patterns import TimedPattern
from deskfleet_network.proxy import Request

_BASIC_AUTH = re.compile("(basic +)(.+)", re.IGNORECASE)
_VALID_HEADER_VALUE = re.compile(r"[^\x00-\x20\x7f]([^\x00-\x1f\x7f]*[^\x00-\x20\x7f])?")
_INDEX = re.compile(r"[-_.[]?(?:\d{0,2}|\*)\]?\Z")
_MAX_PAGES = 256
_SEARCH_SECONDS = 0.25


def is_field_or_box(name: str, field: str) -> bool:
    """Whether two names differ by an index at most, like `otp`, `otp1`, `otp[2]` and `otp.3`."""
    return _INDEX.sub("", name, count=1) == _INDEX.sub("", field, count=1)


def header_texts(request: Request, name: str) -> list[str]:
    """The texts of a header that may hold a placeholder: its value, or a user and a password."""
    values = (text for key, text in request.headers if key.lower() == name.lower())
    return [text for value in values for text in _basic_credentials(value) or (value,)]


def has_basic_credentials(request: Request) -> bool:
    return bool(_BASIC_AUTH.fullmatch(request.header("Authorization") or ""))


def edit_header(request: Request, name: str, edit: Callable[[str], str]) -> Request:
    """Edits each of `header_texts`. Raises ValueError if that would break the header."""
    headers = tuple(
        (key, _edit_value(text, edit) if key.lower() == name.lower() else text)
        for key, text in request.headers
    )
    return replace(request, headers=headers)


def basic_auth_redactions(sent: Request, original: Request, name: str) -> dict[bytes, bytes]:
    """Maps the Basic credentials that were sent to those that the guest gave."""
    real, given = (_BASIC_AUTH.fullmatch(each.header(name) or "") for each in (sent, original))
    return {real[2].encode(): given[2].encode()} if real and given else {}


def _basic_credentials(value: str) -> list[str]:
    if basic := _BASIC_AUTH.fullmatch(value):
        with suppress(ValueError):
            data = base64.b64decode(basic[2], validate=True)
            return data.decode(errors="surrogateescape").split(":", 1)
    return []


def _edit_value(value: str, edit: Callable[[str], str]) -> str:
    if before := _basic_credentials(value):
        if (after := [*map(edit, before)]) == before:
            return value
        data = ":".join(after).encode(errors="surrogateescape")
        return f"{value.partition(' ')[0]} {base64.b64encode(data).decode()}"
    text = value.encode("latin-1").decode(errors="surrogateescape")
    if (edited := edit(text)) != text and not _VALID_HEADER_VALUE.fullmatch(edited):
        raise ValueError("it holds a control character, or starts or ends with a space")
    return edited.encode(errors="surrogateescape").decode("latin-1")


class PageCharsets:
    """Remembers the charset of recent pages, since a form is sent in that of its page.

    Only the Content-Type header is read, and not `<meta charset>`.
    """

    def __init__(self) -> None:
        self._pages: OrderedDict[tuple[str, int, str], str] = OrderedDict()

    def observe_response(self, request: Request, headers: Iterable[tuple[str, str]]) -> None:
        content_type = next(
            (value for name, value in headers if name.lower() == "content-type"), ""
        )
        if "html" not in content_type.lower():
            return
        page = request.host, request.port, request.target.partition("?")[0]
        self._pages[page] = form_charset(content_type) or "utf-8"
        self._pages.move_to_end(page)
        if len(self._pages) > _MAX_PAGES:
            self._pages.popitem(last=False)

    def of_referrer(self, request: Request) -> str:
        """The codec of the page that sent this request, or else UTF-8."""
        with suppress(ValueError, KeyError):
            page = UrlPattern.parse(request.header("referer") or "")
            return self._pages[page.host, page.port, page.path]
        return "utf-8"


def may_type(secret: Secret, context: ScreenContext) -> bool:
    """Whether keys typed now would reach the secret's window or origin. If in doubt, False."""
    if secret.into != "keyboard" or (window := context.window) is None:
        return False
    in_browser = context.page or secret.origin or window.application.lower().startswith("chromium")
    if in_browser and not _has_focus_in_page(secret.origin, context):
        return False
    return secret.window is None or _window_matches(secret.window, window.title, window.application)


def _has_focus_in_page(origin: str | None, context: ScreenContext) -> bool:
    """Whether the focus is in a page at this origin, and not in the address bar or a dialog."""
    page, focus = context.page, context.focus
    if page is None or page.dialog is not None or focus is None or focus.role == "toolbar":
        return False
    with suppress(ValueError):
        shown = UrlPattern.parse(page.url).origin
        return origin is None or shown == UrlPattern.parse(origin).origin
    return False


def _window_matches(pattern: str, *names: str) -> bool:
    with suppress(TimeoutError):
        return any(TimedPattern(pattern, _SEARCH_SECONDS).search(name) for name in names)
    return False
