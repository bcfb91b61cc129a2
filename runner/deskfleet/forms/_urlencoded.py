"""`name=value&name=value`, in a query or a body."""

import re
from collections.abc import Iterator
from urllib.parse import quote_plus, unquote_to_bytes

from deskfleet.forms._charset import Charset
from deskfleet.forms._field import Field, Unreadable

_PAIR = re.compile(rb"(?=[^&])([^&=]*)=?([^&]*)")


def pairs(data: bytes, charset: Charset) -> Iterator[Field]:
    def decode(part: bytes) -> str:
        return charset.decode(unquote_to_bytes(part.replace(b"+", b" ")))

    def encode(value: str) -> bytes:
        return quote_plus(charset.encode(value)).encode()

    for pair in _PAIR.finditer(data):
        yield Field(decode(pair[1]), decode(pair[2]), *pair.span(2), encode)


def form_fields(body: bytes, charset: Charset) -> Iterator[Field]:
    """A browser escapes both of the things that are refused here."""
    if body.lstrip().startswith((b"{", b"[")):
        raise Unreadable("it is labelled as a form but looks like JSON")
    if any(b"=" in pair.partition(b";")[2] for pair in body.split(b"&")):
        raise Unreadable("some servers would start another field at its `;`")
    return pairs(body, charset)
