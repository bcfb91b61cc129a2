"""multipart/form-data as browsers write it. Parsers differ on the rest, so the rest is refused."""

import re
from collections.abc import Iterator
from email.message import Message

from deskfleet.forms._charset import Charset, codec_for, media_type
from deskfleet.forms._field import Field, Unreadable

_HEADER = re.compile(rb"(content-(?:disposition|type|length)):[ \t]*([^\r\n]*)", re.IGNORECASE)
_DISPOSITION = re.compile(
    rb'form-data; *name=(?:"([^"\\]*)"|([\w.-]+))(?:; *filename="([^"]*)(?<!\\)")?', re.IGNORECASE
)


def multipart_fields(body: bytes, media: Message, charset: Charset) -> Iterator[Field]:
    boundary = media.get_boundary("")
    if (
        not (boundary and boundary.isascii())
        or media["Content-Type"].lower().count("boundary=") > 1
    ):
        raise Unreadable("it does not name exactly one boundary")
    delimiter = f"--{boundary}".encode()
    preamble, *parts = body.split(delimiter)
    if preamble or not parts or parts.pop() not in (b"--", b"--\r\n"):
        raise Unreadable("it does not start and end with its boundary")
    end = 0
    for part in parts:
        end += len(delimiter) + len(part)
        if not (part.startswith(b"\r\n") and part.endswith(b"\r\n")):
            raise Unreadable("its boundary is not on a line of its own")
        yield _field(part[2:-2], end - 2, delimiter, charset)


def _field(part: bytes, end: int, delimiter: bytes, charset: Charset) -> Field:
    head, gap, content = part.partition(b"\r\n\r\n")
    headers = _headers(head)
    disposition = _DISPOSITION.fullmatch(headers.get(b"content-disposition", b""))
    if not (gap and disposition):
        raise Unreadable("a part is not plainly named")
    name, start = charset.decode(disposition[1] or disposition[2] or b""), end - len(content)
    if (filename := disposition[3]) is not None:
        return Field(name, f"{charset.decode(filename)} ({len(content)} bytes)", start, end, None)
    media = media_type(headers.get(b"content-type", b"").decode("latin-1"))
    if label := media.get_content_charset():
        charset = Charset(codec_for(label), declared=True)

    def encode(value: str) -> bytes:
        if delimiter in (data := charset.encode(value)):
            raise Unreadable("the new value holds the boundary")
        return data

    return Field(name, charset.decode(content), start, end, encode)


def _headers(head: bytes) -> dict[bytes, bytes]:
    headers = {}
    for line in head.split(b"\r\n"):
        header = _HEADER.fullmatch(line)
        if not header or header[1].lower() in headers:
            raise Unreadable("a part has an unusual or repeated header")
        headers[header[1].lower()] = header[2]
    return headers
