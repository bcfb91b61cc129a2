"""Turns a watched read into the request of a check, with no token and no value of the row."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from urllib.parse import parse_qsl, quote, unquote

from pydantic import JsonValue

from deskfleet.draft._addresses import with_key
from deskfleet.draft._cells import Cells
from deskfleet.draft._sample import Sample
from deskfleet.draft._traffic import Exchange
from deskfleet.draft._words import (
    is_credential,
    is_read,
    is_site_id,
    last_name,
    looks_random,
    name_of,
    names_a_change,
    only_shows,
)
from deskfleet.http import is_json
from deskfleet.manifest.writing import REFERENCE

Http = dict[str, JsonValue]
"""The keys of an `http` check."""

_CACHE_BUSTER = re.compile(r"1\d{9}(\d{3})?")
_PAGING = re.compile(r"\W*(page|offset|limit|start\w*|\w*size|per_?page)")
_PLAIN_HEADERS = ("X-Requested-With", "HX-Request")


@dataclass(frozen=True)
class Replayer:
    """Knows what a manifest must not hold."""

    sample: Sample
    is_private: Callable[[str], bool]
    """Whether a text holds a password, or a value of the session."""
    start_url: str = ""
    """Every run opens it, so it is a read whatever its name."""

    def requests(self, exchange: Exchange) -> Iterator[Http]:
        """The ways to ask again, the shortest first. There is none unless it is surely a read."""
        parsed, response = exchange.parsed, exchange.response
        if not (response and response.status == 200 and response.body and is_read(parsed)):
            return
        if parsed.parse_error or self._may_change(exchange):
            return
        http: Http = {"url": self._url(exchange)}
        request = exchange.request
        headers: Http = {name: value for name in _PLAIN_HEADERS if (value := request.header(name))}
        if not (exchange.page.is_html or request.body):
            headers["Accept"] = "application/json"
        if headers:
            http["headers"] = headers
        if is_json(request) and request.body:
            body = self._json(json.loads(request.body), "")
            if isinstance(body, dict) and "method" in body and "id" in body:
                body["id"] = 1
            variants = [http | {"body": _without_context(body)}, http | {"body": body}]
        elif request.body:
            in_query = len(_query(exchange))
            variants = [http | {"form": dict(self._pairs(parsed.fields[in_query:]))}]
        else:
            http |= {} if parsed.method == "GET" else {"method": parsed.method}
            by_key_alone = http | {"url": self._url(exchange, with_ids=False)}
            variants = [by_key_alone, http] if names_a_column(http) else [http]
        for n, each in enumerate(variants):
            if each not in variants[:n] and not any(map(self.must_hide, texts_in(each))):
                yield each

    def reveals(self, template: str) -> bool:
        """Whether a text for a file has a secret, a session's value or a telling one of the row."""
        text = unquote(REFERENCE.sub(" ", template))
        return self.is_private(text) or self.sample.is_shown_in(text)

    def must_hide(self, template: str) -> bool:
        """Whether it reveals something, or has what looks like a token."""
        return self.reveals(template) or looks_random(unquote(REFERENCE.sub(" ", template)))

    def _may_change(self, exchange: Exchange) -> bool:
        """Some sites delete or sign out on a GET, which its address then says."""
        parsed = exchange.parsed
        if exchange.origin + exchange.request.target == self.start_url.partition("#")[0]:
            return False
        segments = [with_key(unquote(each), self.sample) for each in parsed.path.split("/")]
        _, *after_key = [*dropwhile(lambda each: "${" not in each, segments)] or [""]
        if not all("${" in each or only_shows(each) for each in after_key):
            return True
        names = [each for each in segments if each and not (is_site_id(each) or "${" in each)]
        return any(map(names_a_change, (*names[-1:], *map(last_name, name_of(parsed).values()))))

    def _url(self, exchange: Exchange, *, with_ids: bool = True) -> str:
        """A number in a search may be the site's id of something that only this row has."""
        segments = (unquote(each.partition(";")[0]) for each in exchange.parsed.path.split("/"))
        path = "/".join(_quoted(with_key(each, self.sample), "@:,") for each in segments)
        pairs = self._pairs(_query(exchange))
        pairs = [(n, t) for n, t in pairs if with_ids or not t.isdecimal() or _PAGING.fullmatch(n)]
        query = "&".join(f"{_quoted(name, '@[]$')}={_quoted(text, '@:,*')}" for name, text in pairs)
        return exchange.origin + path + f"?{query}" * bool(query)

    def _pairs(self, fields: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        return [
            (name, self._text(name, text))
            for name, text in fields
            if not self._is_fleeting(name, text)
        ]

    def _json(self, value: JsonValue, name: str) -> JsonValue:
        match value:
            case dict():
                kept = {k: v for k, v in value.items() if not self._is_fleeting(k, v)}
                return {key: self._json(item, key) for key, item in kept.items()}
            case list():
                return [self._json(item, name) for item in value]
            case str():
                return self._text(name, value)
        return value

    def _text(self, name: str, text: str) -> str:
        """A key as short as `1` is also a page's number, and that is no place for it."""
        return text if _PAGING.fullmatch(name) and text.isdecimal() else with_key(text, self.sample)

    def _is_fleeting(self, name: str, value: JsonValue) -> bool:
        """A token, a time stamp or another of the row's cells, which would be wrong later."""
        if not isinstance(value, str) or REFERENCE.search(with_key(value, self.sample)):
            return False
        is_a_cell = self._cells.column_of(value, [name])
        return bool(is_credential(name, value) or _CACHE_BUSTER.fullmatch(value) or is_a_cell)

    @cached_property
    def _cells(self) -> Cells:
        return Cells(self.sample)


def texts_in(value: JsonValue) -> Iterator[str]:
    """Each text in a JSON value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from (text for pair in value.items() for each in pair for text in texts_in(each))
    elif isinstance(value, list):
        yield from (text for each in value for text in texts_in(each))


def names_a_column(value: JsonValue) -> bool:
    return any(map(REFERENCE.search, texts_in(value)))


def _query(exchange: Exchange) -> list[tuple[str, str]]:
    return parse_qsl(exchange.request.target.partition("?")[2], keep_blank_values=True)


def _quoted(template: str, safe: str) -> str:
    parts = REFERENCE.split(template)
    return "".join(
        part if n % 2 else quote(part.replace("$${", "${"), safe) for n, part in enumerate(parts)
    )


def _without_context(body: JsonValue, name: str = "") -> JsonValue:
    """An RPC call with its context emptied, which is the browser's state and not the question."""
    if isinstance(body, dict):
        is_context = name == "context" and not names_a_column(body)
        return {} if is_context else {k: _without_context(v, k) for k, v in body.items()}
    if name == "params" and isinstance(body, list) and body and isinstance(body[-1], dict):
        return [*body[:-1], _without_context(body[-1], "context")]
    return body
