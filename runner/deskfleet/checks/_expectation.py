"""What a check expects, in the form that tells its record from decoys and from other records."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from deskfleet.checks._json_compare import leaves, text_of
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._records import normalize_label
from deskfleet.checks._text import Values, contains_word, is_same_value, normalize
from deskfleet.manifest import MORE_ITEMS, CommandCheck, HttpCheck
from deskfleet.manifest.typed import TypedText

_RELATION = re.compile(
    r"parent|related|replace[sd]|supersede|block(s|ed)|depends|duplicate|original|previous|^after$"
    r"|^links?$|^linked"
)
"""Labels under which one record names another."""
_DELETED = re.compile("(is)?(deleted|removed|trashed)|notsaved|unsaved")
_DELETED_FLAG = re.compile("@?(is)?(deleted|removed|trashed)(at|on)?|dryrun")
_SAVED_FLAGS = ("saved", "persisted")
_STATUS_LABELS = ("status", "state")
NO = re.compile(
    r"false|no?|0(\.0*)?|null|none|never|[-–—]?|0000-.*|0001-.*|\{\}|\[\]", re.IGNORECASE
)
"""A flag's value when it is not set. A date that is not set may be all zeros."""
_AMOUNT = re.compile("qty|quantity|amount|price|total|count|hours|weight|stock")


@dataclass(frozen=True)
class Expectation:
    """A check's expected values and labels, with the keys by which its record is known."""

    check: HttpCheck | CommandCheck
    query: RecordQuery

    @property
    def selector(self) -> str | None:
        return self.check.selector if isinstance(self.check, HttpCheck) else None

    @cached_property
    def values(self) -> list[str]:
        """Every single value that the check expects in the answer."""
        expected = [self.check.contains, self.check.json_]
        if isinstance(self.check, HttpCheck):
            expected = [self.check.text, *expected, *self.check.fields.values()]
        return Values(text_of(v) for _, v in leaves(expected) if v not in (None, MORE_ITEMS))

    @cached_property
    def labels(self) -> set[str]:
        """The normalised names of the fields that the check expects."""
        names = [str(name) for path, _ in leaves(self.check.json_) for name in path]
        if isinstance(self.check, HttpCheck):
            names += self.check.fields
        return set(map(normalize_label, names))

    @cached_property
    def keys(self) -> list[str]:
        """The values that identify the record. Without any, the check is not about one record."""
        query = self.query
        requested = [*query.terms, *(query.path[-1:] if query.is_record_page else ())]
        keys = query.key_values or [
            *filter(query.is_identifier, self.values),
            *filter(_is_reference, requested),
        ]
        return Values(map(normalize, keys))

    @cached_property
    def is_list(self) -> bool:
        """Whether the answer should list records, and not show one record or its parts."""
        return not (self.query.is_record_page or self.query.has_key_in_path)

    def shows_key(self, text: str) -> bool:
        """Whether it shows the key. On a record's page, any part of the key will do."""
        keys = self.keys if self.is_list else (*self.keys, *self.query.key.values())
        return any(
            contains_word(text, key)
            if isinstance(key, TypedText)
            else contains_word(text.casefold(), key.casefold())
            for key in keys
        )

    def is_other_key(self, text: str) -> bool:
        """Whether it is shaped like the key, as `OPS-9` is, and the check does not name it."""
        text = normalize(text)
        return (
            _shape(text) in self._key_shapes and text not in self.keys and not self._is_named(text)
        )

    def is_other_key_part(self, label: str, text: str) -> bool:
        """Whether a field of a key with several fields has another number, such as another line.

        A value of another shape says nothing, since a request may hold an id and a list a name.
        """
        key = self.query.key.items()
        if len(key) < 2:
            return False
        wanted = [value for name, value in key if normalize_label(name.rpartition(".")[2]) == label]
        is_alike = any(_shape(value) == _shape(text) for value in wanted)
        is_equal = any(v.lstrip("0") == text.lstrip("0") or is_same_value(text, v) for v in wanted)
        return is_alike and not is_equal and label not in self.labels

    def is_relation(self, label: str) -> bool:
        """Whether a field, such as `parent`, refers to another record, and is not the key's own."""
        return bool(_RELATION.search(label)) and label not in self.labels | self._key_labels

    def marks_deleted(self, label: str, text: str) -> bool:
        """Whether a field that the check does not name says that its record is gone or unsaved."""
        if label in self.labels or label == normalize_label(self.check.contains or ""):
            return False
        if label in _STATUS_LABELS:
            return bool(_DELETED.fullmatch(normalize_label(text))) and text not in self.values
        if label in _SAVED_FLAGS:
            return text.lower() in ("false", "no")
        return bool(_DELETED_FLAG.fullmatch(label)) and not NO.fullmatch(text)

    def has_key_only_as_amount(self, fields: Iterable[tuple[str, str]]) -> bool:
        """Whether a record's labelled values have a key such as `7` only as a quantity."""
        labels = [label for label, text in fields if text in self.keys and text.isdigit()]
        return (
            len(self.keys) == 1
            and bool(labels)
            and all(_AMOUNT.fullmatch(label) and label not in self._key_labels for label in labels)
            and self.labels.isdisjoint(labels)
        )

    @cached_property
    def _key_labels(self) -> set[str | None]:
        return set(map(self.query.key_label, self.query.key.values()))

    @cached_property
    def _key_shapes(self) -> set[str]:
        return {_shape(key) for key in self.keys if _is_reference(key)}

    def _is_named(self, text: str) -> bool:
        expected = (*self.values, *self.query.key.values())
        return self.query.requests(text) or any(contains_word(value, text) for value in expected)


def _is_reference(text: str) -> bool:
    return any(map(str.isdigit, text)) and any(map(str.isalpha, text))


def _shape(text: str) -> str:
    return re.sub(r"\d+", "0", text)
