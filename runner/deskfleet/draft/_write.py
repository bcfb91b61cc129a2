"""Finds the request that saved the row, and describes it as an entry of `writes`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from deskfleet.checks import error_selectors, is_rejection
from deskfleet.draft._addresses import url_pattern
from deskfleet.draft._cells import Cells, Found
from deskfleet.draft._sample import Sample
from deskfleet.draft._traffic import Exchange
from deskfleet.draft._words import (
    action_of,
    are_alike,
    is_credential,
    is_read,
    is_site_id,
    last_name,
    looks_random,
    name_of,
    names_a_change,
    words,
)
from deskfleet.http import is_json, mutation_fields
from deskfleet.manifest import RejectionSpec
from deskfleet.manifest.typed import wrapped_text
from deskfleet.manifest.writing import literal
from deskfleet.writes import ParsedRequest

_EMPTY = ("", "null", "[]", "{}")
_NUMBER = re.compile(r"\d+")
_Fields = Sequence[tuple[str, str]]


@dataclass
class DraftedWrite:
    """The request that saved the row, and where the row's columns are in it."""

    exchange: Exchange
    match: dict[str, object]
    key: dict[str, Found] = field(default_factory=dict)
    key_in_path: dict[str, str] = field(default_factory=dict)
    require: dict[str, Found] = field(default_factory=dict)
    each_row: dict[str, Found] = field(default_factory=dict)
    repeated: dict[str, Found] = field(default_factory=dict)
    rejected: dict[str, object] | None = None
    attempts: list[Exchange] = field(default_factory=list)
    """Every request of its kind that had the key, with those that the site refused."""

    @property
    def fields(self) -> dict[str, Found]:
        return self.key | self.require | self.each_row | self.repeated

    def names_of(self, column: str) -> list[str]:
        """What the request calls a column."""
        return [last_name(name) for name, each in self.fields.items() if each.column == column]

    def entry(self) -> dict[str, object]:
        """Its keys in a manifest, but for the receipt."""

        def references(fields: dict[str, Found]) -> dict[str, object]:
            return {name: found.reference for name, found in fields.items()}

        lines = {"each_row": references(self.each_row)} if self.each_row else {}
        entry = {
            "match": self.match,
            "key": references(self.key) | self.key_in_path,
            "require": references(self.require) | lines,
            "repeated": {name: [{"each_row": f.reference}] for name, f in self.repeated.items()},
        }
        return {name: value for name, value in entry.items() if value}


def find_write(exchanges: Sequence[Exchange], cells: Cells) -> DraftedWrite | None:
    """The likeliest of the requests that may change something, and that carry the whole key."""
    changes = (each for each in exchanges if not all(map(is_read, each.parsed.calls)))
    candidates = [write for each in changes if (write := _describe(each, cells))]
    saved = [each for each in candidates if not each.exchange.was_refused]
    if not saved:
        return None
    write = max(reversed(saved), key=_likelihood)
    write.attempts = [each.exchange for each in candidates if each.match == write.match]
    write.rejected = _rejection(write)
    for found in write.fields.values():
        cells.choose(found)
    return write


def _likelihood(write: DraftedWrite) -> tuple[bool, int, bool]:
    """A step before the save may have more columns than it, but is not named or answered as one."""
    columns, response = {each.column for each in write.fields.values()}, write.exchange.response
    is_named_so = any(names_a_change(action_of(call)) for call in write.exchange.parsed.calls)
    is_answered_so = bool(response and response.status in (201, 302, 303))
    return is_named_so or is_answered_so, len(columns), is_answered_so


def _describe(exchange: Exchange, cells: Cells) -> DraftedWrite | None:
    parsed, sample = exchange.parsed, cells.sample
    if parsed.parse_error or parsed.request.websocket:
        return None
    url = url_pattern(exchange, sample)
    fields = [(name, text) for name, text in _unwrapped(parsed) if _is_lasting(name, sample)]
    write = DraftedWrite(exchange, _match(parsed, url, sample))
    for column in sample.key:
        found = {n: f for n, text in fields if (f := cells.match(column, [(sample.row, text)]))}
        alike = [name for name in found if are_alike(column, last_name(name))]
        in_path = [each for each in url.split("/") if each.endswith(f"${{{column}}}")]
        if names := alike or [n for n in found if not (in_path or cells.is_common(found[n]))]:
            write.key[literal(names[0])] = found[names[0]]
        elif in_path:
            write.key_in_path[column] = in_path[0]
        elif len(found) == 1:
            write.key |= {literal(name): each for name, each in found.items()}
        else:
            return None
    fields = [
        (n, text) for n, text in fields if literal(n) not in write.key and n not in parsed.call_name
    ]
    if sample.group_by:
        fields = list(_take_lines(write, fields, cells))
    write.require = _required(fields, cells, in_json=is_json(parsed.request))
    return write


def _is_lasting(name: str, sample: Sample) -> bool:
    """Whether a field has this name for other rows too, unlike `qty[BOLT-8]` or `qty_5017`."""
    return not (sample.is_shown_in(name) or looks_random(name) or re.search(r"\d{4}", name))


def _match(parsed: ParsedRequest, url: str, sample: Sample) -> dict[str, object]:
    method = min(parsed.method_overrides or {parsed.method})
    match: dict[str, object] = {"url": url} if method == "POST" else {"method": method, "url": url}
    if parsed.is_mutation and (selected := mutation_fields(parsed.values("query")[0])):
        return match | {"body": rf"\b{selected[0]}\b"}
    for n, call in enumerate(parsed.calls):
        name = {k: v for k, v in name_of(call).items() if v not in sample.row.values()}
        if name and not is_read(call):
            start = "" if call is parsed else f"{n}."
            return match | {"fields": {start + k: literal(v) for k, v in name.items()}}
    return match


def _unwrapped(parsed: ParsedRequest) -> _Fields:
    """The fields, with one value for each JSON object that only wraps a date or a number."""
    members: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, text in parsed.fields if is_json(parsed.request) else ():
        parent, _, member = name.rpartition(".")
        members[parent][member] = text
    wrapped = {parent: one for parent, each in members.items() if (one := wrapped_text(each))}
    plain = [(name, text) for name, text in parsed.fields if name.rpartition(".")[0] not in wrapped]
    return [*plain, *wrapped.items()]


def _required(fields: _Fields, cells: Cells, *, in_json: bool) -> dict[str, Found]:
    """The fields that hold a column of the row, and will for every row."""
    found = {}
    for name, text in fields:
        is_single = all(other == text for each, other in fields if each == name)
        column = cells.column_of(text, [last_name(name)]) if is_single else None
        if column and not (in_json and cells.has_gaps(column.column)):  # it may be left out
            found[name] = column
    # Of a column that is in several fields, the others may be copies that a page makes at times.
    named = {each.column for name, each in found.items() if are_alike(each.column, last_name(name))}
    found = {
        name: each
        for name, each in found.items()
        if are_alike(each.column, last_name(name)) or each.column not in {*named, *cells.sample.key}
    }
    # The guard takes a field that is named like a required one for a line too many.
    loose = {_shape(name) for name, text in fields if name not in found and text not in _EMPTY}
    return {literal(n): each for n, each in found.items() if not (in_json and _shape(n) in loose)}


def _shape(name: str) -> str:
    return _NUMBER.sub("*", name)


def _take_lines(write: DraftedWrite, fields: _Fields, cells: Cells) -> _Fields:
    """Adds the columns that are sent once for each line. Returns the other fields."""
    sample, taken = cells.sample, set[str]()
    has_lines = len(sample.lines) > 1
    for column in sample.columns if has_lines else sample.line_columns:
        ways = []
        for template, names, texts in _series(fields, len(sample.lines)):
            found = cells.match(column, list(zip(sample.lines, texts, strict=True)))
            if found and taken.isdisjoint(names):
                ways.append((template, names, found))
        alike = [way for way in ways if are_alike(column, last_name(way[1][0]))]
        is_telling = len(ways) == 1 and column in sample.line_columns
        for template, names, found in alike[:1] or (ways if is_telling else []):
            if alike or not cells.is_common(found):
                (write.each_row if "${row." in template else write.repeated)[template] = found
                taken.update(names)
    return [(name, text) for name, text in fields if name not in taken]


def _series(fields: _Fields, count: int) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each way to read `count` fields as one for each line: its name, the fields, their texts."""
    values = dict(fields)
    for name in values:
        for number in reversed(list(_NUMBER.finditer(name))):
            if number[0] in ("0", "1"):
                start, end, first = name[: number.start()], name[number.end() :], int(number[0])
                names = [f"{start}{first + n}{end}" for n in range(count)]
                if (
                    all(each in values for each in names)
                    and f"{start}{first - 1}{end}" not in values
                ):
                    counter = "${row.number}" if first else "${row.index}"
                    yield literal(start) + counter + literal(end), names, [values[n] for n in names]
        texts = [text for each, text in fields if each == name]
        if len(texts) >= count and not any(texts[count:]) and (len(texts) > 1 or "[]" in name):
            yield literal(name), [name], texts[:count]


def _rejection(write: DraftedWrite) -> dict[str, object] | None:
    """How the site refused an attempt that was watched, if that tells it from the save."""
    saved = write.exchange.response
    for attempt in write.attempts:
        if not (saved and attempt.response and attempt.was_refused):
            continue
        for condition in _conditions(attempt):
            spec = RejectionSpec.model_validate(condition)
            if is_rejection(spec, attempt.response) and not is_rejection(spec, saved):
                return condition
    return None


def _conditions(attempt: Exchange) -> Iterator[dict[str, object]]:
    """What could mark a refusal. The site's message is none, since it may quote the row."""
    status = attempt.response.status if attempt.response else 0
    if status in (400, 409, 422):
        yield {"status": status}
    elif status < 400 and attempt.page.is_html:
        for selector in error_selectors(attempt.page):
            yield {"selector": selector}
    elif status < 400:
        kinds = re.findall(r'"((?:[A-Z][a-z]+)+(?:Error|Exception))"', attempt.page.source)
        for text in (*kinds, '"errors"', '"error"'):
            yield {"contains": text}


def write_name(write: DraftedWrite) -> str:
    """A name such as `save-order`, from the call or the address."""
    parsed = write.exchange.parsed
    path = "/".join(each for each in str(write.match["url"]).split("/")[3:] if "${" not in each)
    for text in (*(name for call in parsed.calls for name in call.call_name.values()), path):
        parts = (each for each in re.split("[./]", text) if not is_site_id(each))
        nouns = [w for part in parts for w in words(part) if not names_a_change(w)]
        if nouns and not is_credential("", nouns[-1]):
            return f"save-{nouns[-1][:40]}"
    return "save-record"
