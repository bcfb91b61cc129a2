"""The leaves of a JSON document, under dotted names. `json` itself judges the syntax."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import NoReturn

from deskfleet.forms._field import Field, Unreadable

_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|\{\s*+\}|\[\s*+\]|[][{}]|[^][{}",:\s]++')
_LONGEST_NAME = 1000
"""Every leaf repeats the names above it, so a small body could otherwise fill the memory."""

_Tokens = deque[re.Match[bytes]]


def json_fields(body: bytes) -> list[Field]:
    try:
        json.loads(body.decode(), parse_int=str, parse_constant=_refuse)
        return list(_value(deque(_TOKEN.finditer(body)), ()))
    except (json.JSONDecodeError, UnicodeError, RecursionError):
        raise Unreadable("it is not valid JSON in UTF-8") from None


def json_items(body: bytes) -> list[bytes]:
    """The bytes of each item of a valid JSON list."""
    items, depth, start = [], 0, 0
    for token in list(_TOKEN.finditer(body))[1:-1]:
        if depth == 0:
            start = token.start()
        depth += (token[0] in (b"{", b"[")) - (token[0] in (b"}", b"]"))
        if depth == 0:
            items.append(body[start : token.end()])
    return items


def _refuse(constant: str) -> NoReturn:
    raise Unreadable(f"JSON has no {constant}")


def _value(tokens: _Tokens, path: tuple[str, ...]) -> Iterator[Field]:
    token, name = tokens.popleft(), ".".join(path)
    if len(name) > _LONGEST_NAME:
        raise Unreadable(f"a field's name is longer than {_LONGEST_NAME} characters")
    if token[0] == b"{":
        yield from _members(tokens, path)
    elif token[0] == b"[":
        indexes = count()
        while tokens[0][0] != b"]":
            yield from _value(tokens, (*path, str(next(indexes))))
        tokens.popleft()
    elif token[0].startswith(b'"'):
        yield Field(name, _string(token[0]), *token.span(), _encode)
    else:
        yield Field(name, b"".join(token[0].split()).decode(), *token.span(), None)


def _members(tokens: _Tokens, path: tuple[str, ...]) -> Iterator[Field]:
    nests: dict[str, bool] = {}
    while (token := tokens.popleft()[0]) != b"}":
        key, nested = _string(token), tokens[0][0] in (b"{", b"[")
        if key in nests and (nested or nests[key]):
            raise Unreadable("an object or list is given twice, and servers keep only one")
        nests[key] = nested
        yield from _value(tokens, (*path, key))


def _string(token: bytes) -> str:
    text: str = json.loads(token.decode())
    text.encode()  # Half of a surrogate pair is no text.
    return text


def _encode(value: str) -> bytes:
    return json.dumps(value).encode()
