"""Reads and edits the fields of a request: those of its query, then those of its body."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count

from deskfleet.http._charset import AmbiguousRequest, Charset, codec_for, parse_content_type
from deskfleet.http._parsers import (
    FormField,
    form_fields,
    json_fields,
    json_items,
    multipart_fields,
    query_fields,
)
from deskfleet_network.proxy import Request


def request_fields(request: Request, charset: str = "utf-8") -> list[tuple[str, str]]:
    """A request's names and values, in order and with repeats. Raises AmbiguousRequest.

    `charset` is that of the form's page, and applies unless the request declares one.
    """
    fields = (
        *query_fields(_query_bytes(request), Charset(charset)),
        *_body_fields(request, charset),
    )
    return [(field.name, field.value) for field in fields]


def replace_in_field(
    request: Request, name: str, old: str, new: str, charset: str = "utf-8"
) -> Request:
    """Replaces `old` with `new` inside each field of this name, and changes no other byte."""
    fields = enumerate(request_fields(request, charset))
    values = {n: text.replace(old, new) for n, (key, text) in fields if key == name and old in text}
    return replace_fields(request, values, charset)


def replace_fields(request: Request, values: Mapping[int, str], charset: str = "utf-8") -> Request:
    """Gives fields new values, by their positions in `request_fields`. No other byte changes.

    A field that is neither text nor a whole number stays as it is.
    """
    positions = count()

    def rewrite(data: bytes, fields: Iterable[FormField]) -> bytes:
        pieces, end = [], 0
        for field in fields:
            if (value := values.get(next(positions))) is not None and field.encode:
                pieces += [data[end : field.start], field.encode(value)]
                end = field.end
        return b"".join([*pieces, data[end:]])

    path, separator, _ = request.target.partition("?")
    query = rewrite(_query_bytes(request), query_fields(_query_bytes(request), Charset(charset)))
    body = rewrite(request.body, _body_fields(request, charset))
    return replace(request, target=path + separator + query.decode("latin-1"), body=body)


def is_json(request: Request) -> bool:
    """Whether the body is meant as JSON. A script that names no type sends it as text/plain."""
    media_type = media_type_of(request)
    unlabelled = media_type == "text/plain" and request.body.lstrip().startswith((b"{", b"["))
    return media_type.endswith(("/json", "+json")) or unlabelled


def split_batch(request: Request) -> list[Request]:
    """One request for each call of a JSON-RPC or GraphQL batch, or else the request itself.

    The request must not be ambiguous.
    """
    if is_json(request) and request.body.lstrip().startswith(b"["):
        items = json_items(request.body)
        if any(item.startswith(b"{") for item in items):
            return [replace(request, body=item) for item in items]
    return [request]


def media_type_of(request: Request) -> str:
    return parse_content_type(request.header("content-type") or "").get_content_type()


def _query_bytes(request: Request) -> bytes:
    return request.target.partition("?")[2].encode("latin-1")


def _header_values(request: Request, header: str) -> list[str]:
    return [value for name, value in request.headers if name.lower() == header]


def _body_fields(request: Request, page_charset: str) -> list[FormField]:
    if not request.body:
        return []
    if request.spool and request.spool.is_opaque:
        raise AmbiguousRequest("it is very large, and not a form, multipart or JSON")
    if set(_header_values(request, "content-encoding")) - {"identity"}:
        raise AmbiguousRequest("it is compressed")
    content_types = _header_values(request, "content-type")
    if len(content_types) != 1:
        raise AmbiguousRequest("it does not have exactly one Content-Type")
    content_type = parse_content_type(content_types[0])
    media_type, label = content_type.get_content_type(), content_type.get_content_charset()

    def read(charset: Charset) -> list[FormField]:
        if media_type == "application/x-www-form-urlencoded":
            return list(form_fields(request.body, charset))
        size_of = request.spool.size_of if request.spool else len
        return list(multipart_fields(request.body, content_type, charset, size_of))

    if media_type in ("application/x-www-form-urlencoded", "multipart/form-data"):
        if not label and b"_charset_" in request.body:  # a field that the browser fills in
            label = next((f.value for f in read(Charset("iso8859-1")) if f.name == "_charset_"), "")
        return read(Charset(codec_for(label), declared=True) if label else Charset(page_charset))
    if media_type == "application/graphql":
        document = Charset(codec_for(label or "utf-8"), declared=True).decode(request.body)
        return [FormField("query", document, 0, len(request.body), None)]
    if not is_json(request):
        raise AmbiguousRequest("it is not a form, multipart or JSON")
    if label and codec_for(label) != "utf-8" and not request.body.isascii():
        raise AmbiguousRequest("it is JSON, but not in UTF-8")
    return json_fields(request.body)
