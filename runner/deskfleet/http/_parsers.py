"""Parsers for URL-encoded, multipart and JSON fields, which keep each value's byte offsets.

The standard library's parsers do not say where a value is, and accept input that servers read in
different ways. These raise AmbiguousRequest for it.
"""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.message import Message
from itertools import count
from typing import NoReturn
from urllib.parse import quote_plus, unquote_to_bytes

from deskfleet.http._charset import AmbiguousRequest, Charset, codec_for, parse_content_type

_URLENCODED_PAIR = re.compile(rb"(?=[^&])([^&=]*)=?([^&]*)")
_PART_HEADER = re.compile(rb"(content-(?:disposition|type|length)):[ \t]*([^\r\n]*)", re.IGNORECASE)
_PART_DISPOSITION = re.compile(
    rb'form-data; *name=(?:"([^"\\]*)"|([\w.-]+))(?:; *filename="([^"]*)(?<!\\)")?', re.IGNORECASE
)
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|\{\s*+\}|\[\s*+\]|[][{}]|[^][{}",:\s]++')
_MAX_NAME_LENGTH = 1000
"""Every leaf repeats the names above it, so a small body could otherwise fill the memory."""

_JsonTokens = deque[re.Match[bytes]]


@dataclass(frozen=True)
class FormField:
    """One field, with the span of its value in the bytes, so that only that can be replaced."""

    name: str
    value: str
    start: int
    end: int
    encode: Callable[[str], bytes] | None
    """Encodes another value for this span. None for a file, and for most of JSON's literals."""


def query_fields(data: bytes, charset: Charset) -> Iterator[FormField]:
    """The fields of `name=value&name=value`."""

    def decode(part: bytes) -> str:
        return charset.decode(unquote_to_bytes(part.replace(b"+", b" ")))

    def encode(value: str) -> bytes:
        return quote_plus(charset.encode(value)).encode()

    for pair in _URLENCODED_PAIR.finditer(data):
        yield FormField(decode(pair[1]), decode(pair[2]), *pair.span(2), encode)


def form_fields(body: bytes, charset: Charset) -> Iterator[FormField]:
    """The fields of a URL-encoded body. A browser escapes both things that are refused here."""
    if body.lstrip().startswith((b"{", b"[")):
        raise AmbiguousRequest("it is labelled as a form but looks like JSON")
    if any(b"=" in pair.partition(b";")[2] for pair in body.split(b"&")):
        raise AmbiguousRequest("some servers would start another field at its `;`")
    return query_fields(body, charset)


def multipart_fields(
    body: bytes, content_type: Message, charset: Charset, size_of: Callable[[bytes], int]
) -> Iterator[FormField]:
    """The fields of multipart/form-data, only as browsers write it. A file gives name and size."""
    boundary = content_type.get_boundary("")
    is_repeated = content_type["Content-Type"].lower().count("boundary=") > 1
    if is_repeated or not (boundary and boundary.isascii()):
        raise AmbiguousRequest("it does not name exactly one boundary")
    delimiter = f"--{boundary}".encode()
    preamble, *parts = body.split(delimiter)
    if preamble or not parts or parts.pop() not in (b"--", b"--\r\n"):
        raise AmbiguousRequest("it does not start and end with its boundary")
    end = 0
    for part in parts:
        end += len(delimiter) + len(part)
        if not (part.startswith(b"\r\n") and part.endswith(b"\r\n")):
            raise AmbiguousRequest("its boundary is not on a line of its own")
        yield _parse_part(part[2:-2], end - 2, delimiter, charset, size_of)


def _parse_part(
    part: bytes, end: int, delimiter: bytes, charset: Charset, size_of: Callable[[bytes], int]
) -> FormField:
    head, blank_line, content = part.partition(b"\r\n\r\n")
    headers = _parse_part_headers(head)
    disposition = _PART_DISPOSITION.fullmatch(headers.get(b"content-disposition", b""))
    if not (blank_line and disposition):
        raise AmbiguousRequest("a part is not plainly named")
    name, start = charset.decode(disposition[1] or disposition[2] or b""), end - len(content)
    if (filename := disposition[3]) is not None:
        summary = f"{charset.decode(filename)} ({size_of(content)} bytes)"
        return FormField(name, summary, start, end, None)
    content_type = parse_content_type(headers.get(b"content-type", b"").decode("latin-1"))
    if label := content_type.get_content_charset():
        charset = Charset(codec_for(label), declared=True)

    def encode(value: str) -> bytes:
        if delimiter in (data := charset.encode(value)):
            raise AmbiguousRequest("the new value holds the boundary")
        return data

    return FormField(name, charset.decode(content), start, end, encode)


def _parse_part_headers(head: bytes) -> dict[bytes, bytes]:
    headers = {}
    for line in head.split(b"\r\n"):
        header = _PART_HEADER.fullmatch(line)
        if not header or header[1].lower() in headers:
            raise AmbiguousRequest("a part has an unusual or repeated header")
        headers[header[1].lower()] = header[2]
    return headers


def json_fields(body: bytes) -> list[FormField]:
    """The leaves of a JSON document, under dotted names such as `items.0.sku`.

    `json` checks the syntax first, so the tokens need no checking.
    """
    try:
        json.loads(body.decode(), parse_int=str, parse_constant=_reject_constant)
        return list(_json_value_fields(deque(_JSON_TOKEN.finditer(body)), ()))
    except (json.JSONDecodeError, UnicodeError, RecursionError):
        raise AmbiguousRequest("it is not valid JSON in UTF-8") from None


def json_items(body: bytes) -> list[bytes]:
    """The bytes of each item of a valid JSON list."""
    items, depth, start = [], 0, 0
    for token in list(_JSON_TOKEN.finditer(body))[1:-1]:
        if depth == 0:
            start = token.start()
        depth += (token[0] in (b"{", b"[")) - (token[0] in (b"}", b"]"))
        if depth == 0:
            items.append(body[start : token.end()])
    return items


def _reject_constant(constant: str) -> NoReturn:
    raise AmbiguousRequest(f"JSON has no {constant}")


def _json_value_fields(tokens: _JsonTokens, path: tuple[str, ...]) -> Iterator[FormField]:
    token, name = tokens.popleft(), ".".join(path)
    if len(name) > _MAX_NAME_LENGTH:
        raise AmbiguousRequest(f"a field's name is longer than {_MAX_NAME_LENGTH} characters")
    if token[0] == b"{":
        yield from _json_object_fields(tokens, path)
    elif token[0] == b"[":
        indexes = count()
        while tokens[0][0] != b"]":
            yield from _json_value_fields(tokens, (*path, str(next(indexes))))
        tokens.popleft()
    elif token[0].startswith(b'"'):
        yield FormField(name, _decode_json_string(token[0]), *token.span(), _encode_json_string)
    else:
        encode = _encode_json_number if token[0].isdigit() else None
        yield FormField(name, b"".join(token[0].split()).decode(), *token.span(), encode)


def _json_object_fields(tokens: _JsonTokens, path: tuple[str, ...]) -> Iterator[FormField]:
    is_nested_by_key: dict[str, bool] = {}
    while (token := tokens.popleft()[0]) != b"}":
        key, nested = _decode_json_string(token), tokens[0][0] in (b"{", b"[")
        if key in is_nested_by_key and (nested or is_nested_by_key[key]):
            raise AmbiguousRequest("an object or list is given twice, and servers keep only one")
        is_nested_by_key[key] = nested
        yield from _json_value_fields(tokens, (*path, key))


def _decode_json_string(token: bytes) -> str:
    text: str = json.loads(token.decode())
    text.encode()  # raises for half of a surrogate pair
    return text


def _encode_json_number(value: str) -> bytes:
    """Digits as the number that a page would have made of them, and anything else as a string."""
    if value.isascii() and value.isdigit():
        return (value.lstrip("0") or "0").encode()
    return _encode_json_string(value)


def _encode_json_string(value: str) -> bytes:
    return json.dumps(value).encode()
