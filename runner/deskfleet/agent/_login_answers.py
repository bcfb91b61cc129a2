"""Reads a site's answer to one step of a login."""

import re
from collections.abc import Callable, Collection
from typing import Literal

from deskfleet.checks import Document, reports_error, site_error_message
from deskfleet.secrets import Vault, is_field_or_box
from deskfleet_network.proxy import Response

Answer = Literal["accepted", "next_step", "refused", "unclear"]

_CODE_INPUT = "input[autocomplete~=one-time-code i]"
_CODE = r"(?:mfa|2fa|t?otp|(?:two|second|multi).?factor|one.?time|(?:verification|security).?code)"
_NEEDED = r"(?:requir|need|missing|challenge|enter)"
_ASKS_FOR_CODE = re.compile(rf"{_CODE}.{{0,40}}{_NEEDED}|{_NEEDED}.{{0,40}}{_CODE}", re.IGNORECASE)
_DENIES = re.compile(r"invalid(?!_grant)|incorrect|wrong|failed", re.IGNORECASE)
_MAX_MESSAGE = 4000
_LOCKED = re.compile(
    r"\b(account|user)\b.{0,30}\b(locked|disabled|suspended)|locked out"
    r"|too many (failed|unsuccessful|(log|sign).?in attempts)",
    re.IGNORECASE,
)
_EXPIRED = re.compile(
    r"password.{0,20}expired|expired password|(must|need to|have to) (change|update).{0,20}password"
    r"|password.{0,20}must be changed|password (change|update) (is )?required",
    re.IGNORECASE,
)
_MAX_LINE = 300


def read_answer(
    response: Response,
    vault: Vault,
    carried: Collection[str],
    ever_sent: Collection[str],
    is_sign_in: bool,
) -> Answer:
    """What a response says of the secrets that its request carried.

    Outside a named login's sign-in, a page that asks for a code again refuses the last one only if
    it shows an error: it may be the form for the next payment.
    """
    if response.maybe_from_proxy or response.status >= 500:
        return "unclear"
    page, has_code = Document.from_response(response), any(map(vault.is_code, carried))
    inputs = page.elements("input[name]:not([type=hidden i])") if page.is_html else []
    names = [each.attributes["name"] or "" for each in inputs]
    asked = {
        secret
        for secret, spec in vault.secrets.items()
        if spec.field and any(is_field_or_box(name, spec.field) for name in names)
    }
    if has_code:
        asks_again = not asked.isdisjoint(carried) or _asks_for_code(page)
        if asks_again and (is_sign_in or site_error_message(response)):
            return "refused"
    elif error := page.is_html and site_error_message(response):
        if _is_request_for_code(error) and "password" not in error.lower():  # as django-otp's is
            return "next_step"
    elif asked.isdisjoint(carried):
        is_next = any(vault.is_code(each) or each not in ever_sent for each in asked)
        if is_next or _asks_for_code(page):
            return "next_step"
    if response.status in (401, 403) or page.is_login_page or reports_error(response):
        return "refused"
    if response.status >= 400 and _line_with(_LOCKED, page):  # a lock-out is often a 429
        return "refused"
    if response.status in (400, 422) and (has_code or is_sign_in):
        return "refused"
    return "accepted" if response.status < 400 else "unclear"


def refusal_message(response: Response, scrub: Callable[[str], str]) -> str | None:
    """The site's error message, or else what it says of an expired password or a locked account."""
    page = Document.from_response(response)
    line = _line_with(_EXPIRED, page) or _line_with(_LOCKED, page)
    return site_error_message(response, None, scrub) or (scrub(line) if line else None)


def _line_with(words: re.Pattern[str], page: Document) -> str | None:
    runs = [text for _, text in page.text_runs()] if page.is_html else [page.source]
    lines = (" ".join(text.split()) for text in runs)
    return next((line for line in lines if len(line) <= _MAX_LINE and words.search(line)), None)


def _asks_for_code(page: Document) -> bool:
    if page.is_html:
        return bool(page.elements(_CODE_INPUT))
    message = re.sub(r'"[^"]*"\s*:\s*(?:false|null)', "", page.source[:_MAX_MESSAGE])
    return _is_request_for_code(message)


def _is_request_for_code(message: str) -> bool:
    return bool(_ASKS_FOR_CODE.search(message)) and not _DENIES.search(message)
