"""Whether what is typed now would land where a secret belongs. Not knowing means no."""

from contextlib import suppress

import regex

from deskfleet.forms import UrlPattern
from deskfleet.manifest import Secret
from deskfleet.screen import Context

_SEARCH_SECONDS = 0.25


def may_type(secret: Secret, context: Context) -> bool:
    if secret.into != "keyboard" or (window := context.window) is None:
        return False
    in_browser = context.page or secret.origin or window.application.lower().startswith("chromium")
    if in_browser and not _in_page(secret.origin, context):
        return False
    return secret.window is None or _finds(secret.window, window.title, window.application)


def _in_page(origin: str | None, context: Context) -> bool:
    page, focus = context.page, context.focus
    if page is None or page.dialog is not None or focus is None or focus.role == "toolbar":
        return False
    with suppress(ValueError):
        shown = UrlPattern.parse(page.url).origin
        return origin is None or shown == UrlPattern.parse(origin).origin
    return False


def _finds(pattern: str, *names: str) -> bool:
    with suppress(TimeoutError):
        return any(regex.search(pattern, name, timeout=_SEARCH_SECONDS) for name in names)
    return False
