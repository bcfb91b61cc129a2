"""Sorts the requests beside the write into `egress.reads` and `egress.unsafe`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from deskfleet.draft._addresses import url_pattern
from deskfleet.draft._sample import Sample
from deskfleet.draft._traffic import Exchange
from deskfleet.draft._words import action_of, is_credential, is_read, name_of, words
from deskfleet.draft._write import DraftedWrite
from deskfleet.http import UrlPattern, is_graphql_query
from deskfleet.manifest.writing import literal
from deskfleet.writes import ParsedRequest

_Rules = dict[tuple[str, str, str], set[str]]
"""By method, address and the field that names the call: its names."""


@dataclass
class RequestRules:
    """The entries that let the watched requests through."""

    reads: list[dict[str, object]] = field(default_factory=list)
    unsafe: list[dict[str, object]] = field(default_factory=list)


def request_rules(
    exchanges: Sequence[Exchange], write: DraftedWrite, sample: Sample
) -> RequestRules:
    """Only the write's host is guarded, so only its requests need a rule.

    Another change to the row's record gets none, since nothing would stop a repeat of it.
    """
    reads: _Rules = {}
    unsafe: _Rules = {}
    for exchange in exchanges:
        if exchange.request.host != write.exchange.request.host or exchange in write.attempts:
            continue
        url = url_pattern(exchange, sample)
        for column in sample.key:  # a login shares these rules, and has no row
            url = url.replace(f"${{{column}}}", "*")
        for call in exchange.parsed.calls:
            if not call.unsafe_methods or (is_read(call) and is_graphql_query(call.request)):
                continue
            if not is_read(call) and _has_key(call, sample):  # it may be the save that counts
                continue
            name, value = _call_pattern(call)
            if not name and UrlPattern.parse(url).may_match(write.exchange.request):
                name, value = _own_field(call, write.exchange.parsed), "*"
                if not name:
                    continue
            for method in call.unsafe_methods:
                rules = reads if is_read(call) else unsafe
                rules.setdefault((method, url, name), set()).add(value)
    return RequestRules(_entries(reads), _entries(unsafe))


def _has_key(call: ParsedRequest, sample: Sample) -> bool:
    texts = {*(text for _, text in call.fields), *map(unquote, call.path.split("/"))}
    return all(sample.row[column] in texts for column in sample.key)


def _call_pattern(call: ParsedRequest) -> tuple[str, str]:
    """The field that names a call, and its value. A read's holds for any kind of record."""
    name, value = next(iter(name_of(call).items()), ("", ""))
    if "." not in value or not is_read(call):
        return name, value
    action = action_of(call)
    if words(action)[:2] == ["on", "change"]:  # there is one for each field of a form
        action = action[: action.lower().index("change") + len("change")] + "*"
    return name, f"*.{action}" if value.endswith(f".{action_of(call)}") else value


def _own_field(call: ParsedRequest, write: ParsedRequest) -> str:
    """A field that tells a request from the write, with which it shares its address."""
    own = (
        name for name, text in call.fields if not (write.values(name) or is_credential(name, ""))
    )
    return next(own, "")


def _entries(rules: _Rules) -> list[dict[str, object]]:
    entries = []
    for (method, url, name), values in rules.items():
        entry: dict[str, object] = {} if method == "POST" else {"method": method}
        entry["url"] = url
        if name:
            entry["fields"] = {literal(name): sorted(map(literal, values))}
        entries.append(entry)
    return entries
