"""Finds the decoys in a JSON answer: failures, deleted records and other records."""

import json
import re
from collections.abc import Callable, Iterator

from pydantic import JsonValue

from deskfleet.checks._document import Document
from deskfleet.checks._expectation import NO, Expectation
from deskfleet.checks._json_compare import leaves, text_of
from deskfleet.checks._records import normalize_label

_SUCCESS_FLAGS = {"ok", "success", "found", "exists"}
_FAILURE = re.compile(r"error|fail(ed|ure)?|[45]\d\d", re.IGNORECASE)
_NOT_VALUES = re.compile(
    "suggestions|didyoumean|recentsearches|missing|notfound|deleted|rejected|history"
    "|(allowed|available|possible|next|previous|old)(status|state|transition|action|value).*"
    "|transitions"
)
"""Fields that hold what the record could be, was, or is not."""

_Object = dict[str, JsonValue]


def without_json_decoys(
    expectation: Expectation, answer: JsonValue
) -> Iterator[tuple[str, Document]]:
    """Each kind of decoy that the answer has, and the answer without it and those before it."""
    check = expectation.check
    # A `contains` with quotes in it tests the JSON as it is written, which pruning changes.
    if not expectation.keys or not expectation.values or '"' in (check.contains or ""):
        return
    if isinstance(answer, dict) and _reports_failure(expectation, answer):
        yield "a report of a failure", Document("null")
    pruners = {
        "a deleted record": _without_deleted,
        "a suggestion, a former value, or the name of an empty field": _without_non_values,
        "another record": _without_other_records if expectation.is_list else _unless_other_record,
    }
    for decoy, prune in pruners.items():
        if (pruned := prune(expectation, answer)) != answer:
            answer = pruned
            yield decoy, Document(_serialize(answer))


def _reports_failure(expectation: Expectation, answer: _Object) -> bool:
    """A record's own page may have a field `error`, so only a list's counts."""
    if getattr(expectation.check, "status", 200) >= 300:
        return False
    fields = _unexpected_fields(expectation, answer)
    if any(text_of(fields.get(flag)) in ("false", "0") for flag in _SUCCESS_FLAGS):
        return True
    is_envelope = not any(text_of(each) in expectation.keys for each in answer.values())
    outcomes = (text_of(fields.get(name)) for name in ("status", "code"))
    if is_envelope and "data" in answer and any(map(_FAILURE.fullmatch, outcomes)):
        return True
    return expectation.is_list and bool(fields.get("error") or fields.get("errors"))


def _without_deleted(expectation: Expectation, value: JsonValue) -> JsonValue:
    """Drops the objects that are flagged as deleted."""
    if isinstance(value, dict):
        is_the_record = any(text_of(each) in expectation.keys for each in value.values())
        # Beside a list of records, `deleted` may count or list others.
        flags = (
            (name, each)
            for name, each in value.items()
            if each is True or (is_the_record and not isinstance(each, dict | list))
        )
        if any(expectation.marks_deleted(normalize_label(n), text_of(v)) for n, v in flags):
            return None
        if is_the_record:
            has_lines = expectation.check.json_ is not None
            return _without_deleted_lines(expectation, value) if has_lines else value
    return _prune_children(value, lambda child: _without_deleted(expectation, child))


def _without_deleted_lines(expectation: Expectation, value: JsonValue) -> JsonValue:
    """Drops each item of a record's lists that is flagged as deleted."""

    def is_deleted(line: JsonValue) -> bool:
        return isinstance(line, dict) and any(
            expectation.marks_deleted(normalize_label(name), text_of(each))
            for name, each in line.items()
            if not isinstance(each, dict | list)
        )

    if isinstance(value, list):
        value = [each for each in value if not is_deleted(each)]
    return _prune_children(value, lambda child: _without_deleted_lines(expectation, child))


def _without_non_values(expectation: Expectation, value: JsonValue) -> JsonValue:
    """For `contains` alone: drops suggestions, and `"paid": false` where `paid` is expected."""
    if expectation.check.json_ is not None:
        return value
    if isinstance(value, dict):
        value = {
            name: each
            for name, each in value.items()
            if not (
                NO.fullmatch(text_of(each))
                if name == expectation.check.contains
                else _NOT_VALUES.fullmatch(normalize_label(name))
            )
        }
    return _prune_children(value, lambda child: _without_non_values(expectation, child))


def _without_other_records(expectation: Expectation, value: JsonValue) -> JsonValue:
    """Drops the objects that have another key. With `json`, the record's own parts are left."""
    if isinstance(value, dict):
        fields = [(normalize_label(name), text_of(each)) for name, each in value.items()]
        if any(expectation.is_other_key_part(*each) for each in fields):
            return None
        if expectation.has_key_only_as_amount(fields):
            return None
        texts = [
            text_of(leaf)
            for path, leaf in leaves(value)
            if not any(expectation.is_relation(normalize_label(str(name))) for name in path)
        ]
        if any(map(expectation.is_other_key, texts)) and not any(map(expectation.shows_key, texts)):
            return None
        is_the_record = any(text in expectation.keys for _, text in fields)
        if is_the_record and expectation.check.json_ is not None:
            return value
        value = {name: each for name, each in value.items() if not expectation.is_other_key(name)}
    return _prune_children(value, lambda child: _without_other_records(expectation, child))


def _unless_other_record(expectation: Expectation, answer: JsonValue) -> JsonValue:
    """For a record's own page, whose parts have keys of their own: None if it has another key."""
    if not (expectation.query.is_record_page and isinstance(answer, dict)):
        return answer
    key_labels = set(map(expectation.query.key_label, expectation.keys))
    keys = (text_of(each) for name, each in answer.items() if normalize_label(name) in key_labels)
    is_other = any(map(expectation.is_other_key, keys))
    return None if is_other and not expectation.shows_key(_serialize(answer)) else answer


def _unexpected_fields(expectation: Expectation, value: _Object) -> _Object:
    """An object's fields that the check does not name, by their normalised names."""
    fields = {normalize_label(name): each for name, each in value.items()}
    named = expectation.labels | {normalize_label(expectation.check.contains or "")}
    return {name: each for name, each in fields.items() if name not in named}


def _prune_children(value: JsonValue, prune: Callable[[JsonValue], JsonValue]) -> JsonValue:
    """Applies `prune` to each child. An item that it turns into None leaves its list."""
    if isinstance(value, dict):
        return {name: prune(each) for name, each in value.items()}
    if isinstance(value, list):
        return [kept for each in value if (kept := prune(each)) is not None or each is None]
    return value


def _serialize(value: JsonValue) -> str:
    """As `json.dumps`, but each number keeps the digits that it was written with."""
    if isinstance(value, dict):
        members = (f"{_serialize(name)}: {_serialize(each)}" for name, each in value.items())
        return "{" + ", ".join(members) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_serialize, value)) + "]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else text_of(value)
