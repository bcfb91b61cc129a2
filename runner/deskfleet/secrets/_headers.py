"""A placeholder in a header, where it stands either as it is or inside Basic credentials."""

import base64
import re
from contextlib import suppress
from dataclasses import replace

from deskfleet_network.proxy import Request

_BASIC = re.compile("(basic +)(.+)", re.IGNORECASE)
_SENDABLE = re.compile(r"[^\x00-\x20\x7f]([^\x00-\x1f\x7f]*[^\x00-\x20\x7f])?")


def in_header(request: Request, name: str, placeholder: str) -> bool:
    return with_header_value(request, name, placeholder, "x") != request


def with_header_value(request: Request, name: str, placeholder: str, value: str) -> Request:
    """Raises ValueError if the value would break the header, or start another."""
    headers = tuple(
        (key, _swapped(text, placeholder, value) if key.lower() == name.lower() else text)
        for key, text in request.headers
    )
    return replace(request, headers=headers)


def basic_tokens(sent: Request, asked: Request, name: str) -> dict[bytes, bytes]:
    """The Basic credentials that were sent, and those that the guest gave in their place."""
    real, given = (_BASIC.fullmatch(each.header(name) or "") for each in (sent, asked))
    return {real[2].encode(): given[2].encode()} if real and given else {}


def _swapped(text: str, placeholder: str, value: str) -> str:
    if placeholder in text:
        if not _SENDABLE.fullmatch(value):
            raise ValueError("it holds a control character, or starts or ends with a space")
        return text.replace(placeholder, value.encode().decode("latin-1"))
    if basic := _BASIC.fullmatch(text):
        with suppress(ValueError):
            before = base64.b64decode(basic[2], validate=True)
            if (after := before.replace(placeholder.encode(), value.encode())) != before:
                return basic[1] + base64.b64encode(after).decode()
    return text
