"""Works out which record a check is about, from the write's key and the check's own request.

An *identifier* is an expected value that tells the record from others: a value of the key, or, if
the request holds none of those, an expected value that the request holds too. A check finds its
record by the identifiers first, and compares the other values afterwards.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from deskfleet.checks._json_compare import leaves, text_of
from deskfleet.checks._text import Values, decimal_of, is_same_value, may_contain, normalize
from deskfleet.manifest import Check, Task, Write, normalise_column
from deskfleet.manifest.typed import TWO_READINGS, TypedText

_Field = TypeVar("_Field")

_PAGING_PARAMETER = re.compile(
    r"[@$_]?(page|per_?page|page_?size|size|limit|offset|start(with)?|top|skip|sort|columns|v)",
    re.IGNORECASE,
)
_SEARCH_SEGMENTS = ("search", "find", "q", "query", "filter")
"""In a path such as `/search/OPS-41`, what follows one of these is a search term."""
_API_VERSION = re.compile(r"v[0-9.]+")
_MIN_DISTINCTIVE_LENGTH = 3
"""Shorter values turn up in addresses and in other values by chance."""


@dataclass(frozen=True)
class RecordQuery:
    """The record that a check looks for: its key, and how the check's request asks for it."""

    key: Mapping[str, str] = field(default_factory=dict)
    """The fields and values of the write's key."""
    path: tuple[str, ...] = ()
    """The segments of the URL's path."""
    terms: tuple[str, ...] = ()
    """The text in the query, the body or the arguments. A target may repeat it in any answer."""
    numbers: tuple[str, ...] = ()
    """The numbers in the body, most of which are not about the record."""
    filtered: bool = False
    """The request has a query, a body or arguments."""

    @staticmethod
    def from_check(check: Check, task: Task) -> "RecordQuery":
        """A receipt gets its write's key, and any other check the keys that it refers to."""
        same = check.without_capture
        owners = [w for w in task.writes if any(c.without_capture == same for c in checks_of(w))]
        keys = [write.key for write in owners[:1] or task.writes]
        if not owners:
            keys = [key for key in keys if any(_refers_to(check, v) for v in key.values())]
        merged = {f"{n}.{name}": value for n, key in enumerate(keys) for name, value in key.items()}
        return replace(_parse_request(check), key=merged)

    @property
    def requested_key(self) -> list[str]:
        """The values of the key that the request holds."""
        return [v for v in self.key.values() if self.requests(v) or v in self.numbers]

    @property
    def key_values(self) -> list[str]:
        """The values of the key to look for: those that the request holds, or else all."""
        return self.requested_key or list(self.key.values())

    @property
    def is_record_page(self) -> bool:
        """Whether the URL is that of one record, as `/orders/7` is, and not of a list."""
        if not self.path or any(map(self.searches_for, self.key.values())):
            return False
        last = self.path[-1]
        return _looks_like_id(last) or any(may_contain(last, v) for v in self.key.values())

    @property
    def has_key_in_path(self) -> bool:
        """Whether the path picks the record, as it also does in `/orders/7/lines`."""
        return any(self.requests(v) and not self.searches_for(v) for v in self.key_values)

    def searches_for(self, value: str) -> bool:
        """Whether the value is in the request's search terms."""
        return any(may_contain(term, value) for term in self.terms)

    def requests(self, value: str) -> bool:
        """Whether the value is in the request's search terms or its path."""
        segments = self.path if len(value) >= _MIN_DISTINCTIVE_LENGTH else self.path[-1:]
        return self.searches_for(value) or any(may_contain(part, value) for part in segments)

    def is_identifier(self, value: str) -> bool:
        if normalize(value) in Values(map(normalize, self.key.values())):
            return True
        return not self.requested_key and self.requests(value)

    def identifying_fields(self, expected: Mapping[_Field, tuple[str, str]]) -> list[_Field]:
        """Of fields with a label and a value, those that hold identifiers.

        There is one for each value, so that a key of `7` is not also taken for a price.
        """
        by_value: dict[str, _Field] = {}
        for each, (label, value) in expected.items():
            is_key_field = normalise_column(label) == self.key_label(value)
            if self.is_identifier(value) and (value not in by_value or is_key_field):
                by_value[value] = each
        return list(by_value.values())

    def key_label(self, value: str) -> str | None:
        """The normalised name of the key's field that has this value."""
        names = (name for name, held in self.key.items() if is_same_value(value, held))
        return next((normalise_column(name.rpartition(".")[2]) for name in names), None)

    def conflicting_key(self, values_under: Callable[[str], list[str]]) -> str | None:
        """Describes another key that a record has in the key's field, given its values by label.

        A key in the path never conflicts. It picks the record itself, or its parts, whose fields
        are their own.
        """
        if self.is_record_page or self.has_key_in_path:
            return None
        key = self.key_values
        for label in filter(None, map(self.key_label, key)):
            held = list(filter(None, values_under(label)))
            wanted = [value for value in key if self.key_label(value) == label]
            if held and not any(_is_same_key(a, b) for a in held for b in wanted):
                return f'{label} "{held[0]}"'
        return None

    def find_look_alike(self, texts: Iterable[str]) -> str | None:
        """A text that a substring search for the key would find, as `OPS-30` is for `OPS-3`."""
        searched = [
            value.casefold()
            for value in self.key.values()
            if len(value) >= _MIN_DISTINCTIVE_LENGTH and self.searches_for(value)
        ]
        return next((text for text in texts if any(v in text.casefold() for v in searched)), None)

    def find_mention(self, identifiers: Iterable[str], texts: Iterable[str]) -> str | None:
        """A text that shows an identifier or a value of the key, in any case or as a number."""
        values = [
            value if isinstance(value, TypedText) else value.casefold()
            for value in (*identifiers, *self.key.values())
        ]
        numbers = set(map(decimal_of, values)) - {None}
        for text in texts:
            folded = text.casefold()
            if decimal_of(text) in numbers or any(
                may_contain(text if isinstance(v, TypedText) else folded, v) for v in values
            ):
                return text
        return None

    def would_list(self, identifiers: Iterable[str]) -> bool:
        """Whether the request is a search for an identifier, or for a whole list.

        Any other request picks its records by something else, so one that lacks the identifier may
        be this record with another value.
        """
        is_whole_list = not self.filtered and not any(map(_looks_like_id, self.path))
        return any(is_whole_list or self.requests(each) for each in identifiers)


def checks_of(write: Write) -> list[Check]:
    return [check for check in (write.receipt, write.before) if check]


def _refers_to(check: Check, value: str) -> bool:
    """Whether the check asks for the value, or expects it."""
    query = _parse_request(check)
    if query.requests(value) or value in query.numbers:
        return True
    return any(may_contain(text_of(leaf), value) for _, leaf in leaves(check.expected))


def _parse_request(check: Check) -> RecordQuery:
    """What a check's URL, body or arguments ask for. The result has no key."""
    if command := check.command:
        terms = (*command.argv[1:], *command.env.values())
        return RecordQuery(terms=terms, filtered=bool(terms))
    if not (http := check.http):
        return RecordQuery()
    parts = urlsplit(http.url)
    pairs = [*parse_qsl(parts.query, keep_blank_values=True), *(http.form or {}).items()]
    body = [leaf for _, leaf in leaves(http.body or {})]
    path = [unquote(segment) for segment in parts.path.split("/") if segment]
    if len(path) > 1 and path[-2].lower() in _SEARCH_SEGMENTS:
        pairs.append(("q", path.pop()))
    return RecordQuery(
        path=tuple(path),
        terms=(
            *(value or name for name, value in pairs if not _PAGING_PARAMETER.fullmatch(name)),
            *(leaf for leaf in body if isinstance(leaf, str)),
        ),
        numbers=tuple(text_of(leaf) for leaf in body if type(leaf) in (int, float)),
        filtered=bool(pairs or body),
    )


def _is_same_key(held: str, value: str) -> bool:
    if isinstance(value, TypedText):
        return is_same_value(held, value)
    number = None if TWO_READINGS.fullmatch(value) else decimal_of(value)
    return normalize(held) == normalize(value) or (
        number is not None and number == decimal_of(held)
    )


def _looks_like_id(segment: str) -> bool:
    return any(map(str.isdigit, segment)) and not _API_VERSION.fullmatch(segment)
