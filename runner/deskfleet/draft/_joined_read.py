"""Joins a search that answers only ids with the reads of those ids.

A receipt is one request, and ids alone prove nothing. RPC interfaces that have `search` and `read`
often have both in one call too. It is used only if the site answers it with the record.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import JsonValue

from deskfleet.draft._cells import Cells
from deskfleet.draft._json_record import scalar_text
from deskfleet.draft._replay import Http, names_a_column
from deskfleet.draft._traffic import Exchange
from deskfleet.draft._words import are_alike, is_read, last_name


@dataclass(frozen=True)
class _Read:
    """A call that was given ids and the names of fields, and answered with those records."""

    method: str
    fields: list[str]
    records: list[dict[str, JsonValue]]

    @property
    def ids(self) -> list[JsonValue]:
        return [record.get("id") for record in self.records]


def joined_reads(
    search: Http, answer: Exchange, later: Sequence[Exchange], cells: Cells
) -> Iterator[Http]:
    """The search as a call that also names fields, for each place where those may go."""
    body, ids = search.get("body"), _result(answer)
    if not (isinstance(body, dict) and isinstance(params := body.get("params"), list)):
        return
    if not (ids and all(isinstance(each, int | str) for each in ids)):
        return
    method, reads = str(body.get("method")), list(filter(None, map(_as_read, later)))
    own = [r for r in reads if _subject(r.method) == _subject(method) and ids[0] in r.ids]
    if not own:
        return
    after_key = next((n + 1 for n, each in enumerate(params) if names_a_column(each)), 0)
    before_context = len(params) - isinstance(params[-1], dict)
    name = f"{method}_{last_name(own[0].method)}"
    fields: list[JsonValue] = [*dict.fromkeys(_telling_fields(own, cells))]
    for place in dict.fromkeys((before_context, after_key)):
        joined = [*params[:place], fields, *params[place:]]
        yield search | {"body": body | {"method": name, "params": joined}}


def _subject(method: str) -> str:
    return method.rpartition(".")[0]


def _result(exchange: Exchange) -> list[JsonValue]:
    with suppress(ValueError, RecursionError):
        answer = json.loads(exchange.page.source)
        result = answer.get("result") if isinstance(answer, dict) else answer
        return result if isinstance(result, list) else []
    return []


def _as_read(exchange: Exchange) -> _Read | None:
    method = exchange.parsed.call_name.get("method")
    records = [each for each in _result(exchange) if isinstance(each, dict)]
    if not (method and records and is_read(exchange.parsed)):
        return None
    params = json.loads(exchange.request.body).get("params")
    lists = (each for each in params if isinstance(each, list)) if isinstance(params, list) else ()
    fields = next((each for each in lists if each and all(isinstance(n, str) for n in each)), None)
    return _Read(method, fields, records) if fields else None


def _telling_fields(reads: Sequence[_Read], cells: Cells) -> Iterator[str]:
    """For each column, the fields that showed its value: those that are named like it, if any."""
    shown = [
        (name, text)
        for read in reads
        for name in read.fields
        for text in filter(None, map(scalar_text, _values([*read.records], name.split("."))))
    ]
    for column in cells.sample.columns:
        found = {
            name: way
            for name, text in shown
            for line in cells.sample.lines
            if (way := cells.match(column, [(line, text)]))
        }
        alike = [name for name in found if are_alike(column, name)]
        yield from alike or (name for name in found if not cells.is_common(found[name]))


def _values(value: JsonValue, path: Sequence[str]) -> Iterator[JsonValue]:
    """Those of a field such as `lines.product.name`. A step is nested as `lines` or `lines.`."""
    if not path:
        yield value
    elif isinstance(value, list):
        yield from (each for item in value for each in _values(item, path))
    elif isinstance(value, dict):
        step = f"{path[0]}." if path[1:] and f"{path[0]}." in value else path[0]
        yield from _values(value.get(step), path[1:])
