"""Reads a site's answer to one step of a login."""

import re
from collections.abc import Collection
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
    elif asked.isdisjoint(carried) and not (page.is_html and site_error_message(response)):
        is_next = any(vault.is_code(each) or each not in ever_sent for each in asked)
        if is_next or _asks_for_code(page):
            return "next_step"
    if response.status in (401, 403) or page.is_login_page or reports_error(response):
        return "refused"
    if response.status in (400, 422) and (has_code or is_sign_in):
        return "refused"
    return "accepted" if response.status < 400 else "unclear"


def _asks_for_code(page: Document) -> bool:
    if page.is_html:
        return bool(page.elements(_CODE_INPUT))
    message = re.sub(r'"[^"]*"\s*:\s*(?:false|null)', "", page.source[:_MAX_MESSAGE])
    return bool(_ASKS_FOR_CODE.search(message)) and not _DENIES.search(message)
