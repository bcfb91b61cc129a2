"""Finds a check's record in a JSON answer, compares its values and counts its copies.

The answer is either one record or holds lists of records. A list of records may hold others too,
but a list inside a record, such as an order's lines, must be exactly as expected.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from pydantic import JsonValue

from deskfleet.checks._json_compare import (
    JsonPath,
    closest_index,
    describe_mismatch,
    first_difference,
    leaves,
    parse_json,
    text_of,
    unmatched_items,
    value_at,
    values_equal,
)
from deskfleet.checks._json_envelope import (
    ECHO_KEYS,
    PAGING_KEY,
    RESULTS_KEY,
    has_more_pages,
    has_own_text,
    holds_no_data,
    is_null_result,
    unwrap_record,
)
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._records import JsonRecord, json_label, labelled_values
from deskfleet.checks._results import PRESENT, Conclusion, Lookup, check_count, mismatch_or_present
from deskfleet.checks._site_errors import rpc_error
from deskfleet.checks._text import is_same_value
from deskfleet.manifest import MORE_ITEMS, Count

NOT_JSON = Lookup(Conclusion.UNAVAILABLE, "the answer is not JSON")

_Identifiers = dict[JsonPath, JsonValue]
"""The expected values that identify a record, by their paths within it."""


def match_json(expected: JsonValue, source: str, query: RecordQuery, count: Count = None) -> Lookup:
    """Evaluates a check's `json` against the text of an answer."""
    try:
        return _match_answer(expected, parse_json(source), query, count)
    except (ValueError, RecursionError):
        return NOT_JSON


def _match_answer(
    expected: JsonValue, answer: JsonValue, query: RecordQuery, count: Count
) -> Lookup:
    expects_error = isinstance(expected, dict) and expected.keys() & {"error", "errors"}
    if not expects_error and (error := rpc_error(answer)):
        return Lookup(Conclusion.UNAVAILABLE, f"the answer is an error: {error}")
    record_lists = dict(_record_lists(expected, answer, query))
    if not record_lists:
        return _match_single_record(expected, answer, query, count)
    lookups: list[Lookup] = []
    for path, items in record_lists.items():
        records = value_at(answer, path)
        if records and isinstance(records, list):
            lookups += _match_list(items, records, query, count, has_more_pages(answer, records))
        elif (records == [] or is_null_result(answer, path)) and holds_no_data(answer):
            lookups.append(Lookup(Conclusion.ABSENT, "the answer lists no record"))
        else:
            lookups.append(Lookup(Conclusion.NOT_SHOWN, first_difference(expected, answer) or ""))
    if not (lookup := _combine(lookups)).is_present:
        return lookup
    problem = first_difference(_ignore_lists(expected, list(record_lists)), answer)
    return mismatch_or_present(problem).with_records(r for each in lookups for r in each.records)


def _record_lists(
    expected: JsonValue, answer: JsonValue, query: RecordQuery, path: JsonPath = ()
) -> Iterator[tuple[JsonPath, list[JsonValue]]]:
    """The expected lists that are lists of records. Any other list is a part of one record."""
    if isinstance(expected, list) and expected and not path:
        yield path, expected
    if not isinstance(expected, dict) or _identifiers(expected, query):
        return
    parent = answer if isinstance(answer, dict) else {}
    own = (text_of(v) for k, v in parent.items() if k not in ECHO_KEYS and not PAGING_KEY.search(k))
    parent_is_record = query.is_record_page or any(map(query.is_identifier, own))
    for key, inner in expected.items():
        if not isinstance(inner, list):
            yield from _record_lists(inner, parent.get(key), query, (*path, key))
        elif inner:
            has_identifiers = any(_identifiers(item, query) for item in inner)
            if RESULTS_KEY.fullmatch(key):
                is_envelope = not (parent_is_record or has_own_text(parent))
                holds_records = has_identifiers or is_envelope or key.startswith("result")
            else:
                holds_records = has_identifiers and not parent_is_record
            if holds_records:
                yield (*path, key), inner


def _match_single_record(
    expected: JsonValue, answer: JsonValue, query: RecordQuery, count: Count
) -> Lookup:
    """For an answer that is one record, perhaps in an envelope."""
    identifiers = _identifiers(expected, query)
    if not identifiers and isinstance(answer, dict):
        # The `id` beside a `result` is JSON-RPC's, and not the record's.
        own: JsonValue = {k: v for k, v in answer.items() if k != "id" or "result" not in answer}
        if other_key := _conflicting_key(own, query):
            return _another_record(other_key)
    problem = _identifier_mismatch(identifiers, answer) or first_difference(expected, answer)
    if problem is None:
        return check_count(1, count, _describe(identifiers)).with_records(
            [JsonRecord(answer, expected)]
        )
    path, expected_record = unwrap_record(expected)
    if not query.is_record_page and is_null_result(answer, path) and holds_no_data(answer):
        return Lookup(Conclusion.ABSENT, "the answer holds no record")
    is_empty = _lacks_items(expected, answer) and holds_no_data(answer)
    if is_empty or not _has_similar_shape(expected_record, value_at(answer, path)):
        return Lookup(Conclusion.NOT_SHOWN, problem)
    has_an_identifier = any(_is_identified(dict([each]), answer) for each in identifiers.items())
    if not identifiers or has_an_identifier or query.is_record_page:
        return Lookup(Conclusion.MISMATCHED, problem)
    was_requested = any(query.requests(text_of(each)) for each in identifiers.values())
    if was_requested and _rules_out(identifiers, [answer], query):
        return Lookup(Conclusion.UNLISTED, problem, lists_others=True)
    return Lookup(Conclusion.NOT_SHOWN, problem)


def _match_list(
    items: list[JsonValue],
    records: list[JsonValue],
    query: RecordQuery,
    count: Count,
    is_paged: bool,
) -> Iterator[Lookup]:
    """Matches the expected `items` against the `records` that the answer lists.

    Items with the same identifiers, such as the lines of one order, are matched together.
    """
    count = "any" if MORE_ITEMS in items else count
    groups: dict[str, list[JsonValue]] = {}
    for item in items:
        if item != MORE_ITEMS:
            groups.setdefault(_describe(_identifiers(item, query)), []).append(item)
    for description, group in groups.items():
        if not (identifiers := _identifiers(group[0], query)):
            yield _match_by_key(group, records, query, count, is_only_group=len(groups) == 1)
        elif matching := [record for record in records if _is_identified(identifiers, record)]:
            yield _compare_values(group, matching, count, description)
        else:
            yield _not_in_list(identifiers, group[0], records, query, is_paged)


def _match_by_key(
    items: list[JsonValue],
    records: list[JsonValue],
    query: RecordQuery,
    count: Count,
    *,
    is_only_group: bool,
) -> Lookup:
    """For expected items with no identifier. The key picks the records, if any of them shows it."""
    key = query.key_values if is_only_group else []
    description = ", ".join(map(repr, key))
    other_keys = [_conflicting_key(record, query) for record in records]
    if all(other_keys):
        return _another_record(other_keys[0] or "")
    records = [record for record, other in zip(records, other_keys, strict=True) if not other]
    if key and (matching := [record for record in records if _has_all(record, key)]):
        return _compare_values(items, matching, count, description)
    if key and query.requested_key:  # the target has picked the records by the key
        if similar := query.find_look_alike(_texts(records)):
            cure = "put the key's field in `json`"
            detail = f'no record has {description} ({cure}), only "{similar}"'
            return Lookup(Conclusion.NOT_SHOWN, detail)
        if count is None and len(records) > 1:
            return mismatch_or_present(first_difference(items, records)).with_records(
                _fitting(items, records)
            )
        return _compare_values(items, records, count, description)
    missing, _ = unmatched_items(items, records)
    if missing:
        conclusion = Conclusion.MISMATCHED if len(records) == 1 else Conclusion.NOT_SHOWN
        return Lookup(conclusion, _compare_values(items, records, "any", "").detail)
    matching = [r for r in records if any(not first_difference(item, r) for item in items)]
    return _compare_values(items, matching, count, "these values")


def _compare_values(
    items: list[JsonValue], records: list[JsonValue], count: Count, description: str
) -> Lookup:
    """Checks the number and the values of the records that have the expected identifiers."""
    if len(items) > 1:
        expected = [*items, MORE_ITEMS] if count == "any" else items
        return mismatch_or_present(first_difference(expected, records)).with_records(
            _fitting(items, records)
        )
    if not (counted := check_count(len(records), count, description)).is_present:
        return counted
    [item] = items
    wrong = [record for record in records if first_difference(item, record)]
    if not wrong or (count == "any" and len(wrong) < len(records)):
        return PRESENT.with_records(_fitting(items, records))
    return mismatch_or_present(first_difference(item, wrong[closest_index(item, wrong)]))


def _fitting(items: list[JsonValue], records: list[JsonValue]) -> Iterator[JsonRecord]:
    """The records that are as one of the items expects."""
    for record in records:
        fitted = (JsonRecord(record, item) for item in items if not first_difference(item, record))
        yield from islice(fitted, 1)


def _not_in_list(
    identifiers: _Identifiers,
    item: JsonValue,
    records: list[JsonValue],
    query: RecordQuery,
    is_paged: bool,
) -> Lookup:
    """No record has the identifiers. That is UNLISTED only if nothing leaves a doubt."""
    detail = f"no listed record has {_describe(identifiers)}"
    if is_paged:
        return Lookup(Conclusion.NOT_SHOWN, f"{detail}, but the list has more pages")
    if _rules_out(identifiers, records, query):
        return Lookup(Conclusion.UNLISTED, detail, lists_others=True)
    texts = [text_of(each) for each in identifiers.values()]
    candidates = [each for each in records if query.find_mention(texts, _texts(each))] or records
    mismatch = _identifier_mismatch(identifiers, candidates[closest_index(item, candidates)])
    return Lookup(Conclusion.NOT_SHOWN, f"{detail}; in the nearest, {mismatch}")


def _rules_out(identifiers: _Identifiers, records: list[JsonValue], query: RecordQuery) -> bool:
    """Whether these are surely other records, and the expected one would have been among them."""
    if any(value_at(record, path) is ... for record in records for path in identifiers):
        return False
    texts = [text_of(each) for each in identifiers.values()]
    return query.would_list(texts) and not query.find_mention(texts, _texts(records))


def _combine(lookups: Sequence[Lookup]) -> Lookup:
    """One result for several expected records. If only some are there, that is not "absent"."""
    failed = [lookup for lookup in lookups if not lookup.is_present]
    for conclusion in (Conclusion.DUPLICATED, Conclusion.MISMATCHED, Conclusion.NOT_SHOWN):
        if found := next((lookup for lookup in failed if lookup.conclusion is conclusion), None):
            return found
    if failed and len(failed) < len(lookups):
        return Lookup(Conclusion.MISMATCHED, failed[0].detail)
    return failed[0] if failed else PRESENT


def _identifiers(expected: JsonValue, query: RecordQuery) -> _Identifiers:
    """The values that identify an expected record. Those inside its lists identify its lines."""
    values = {
        path: leaf
        for path, leaf in leaves(expected, in_lists=False)
        if leaf is not None and not isinstance(leaf, bool)
    }
    fields = {path: (json_label(path), text_of(value)) for path, value in values.items()}
    return {path: values[path] for path in query.identifying_fields(fields)}


def _is_identified(identifiers: _Identifiers, record: JsonValue) -> bool:
    return _identifier_mismatch(identifiers, record) is None


def _identifier_mismatch(identifiers: _Identifiers, record: JsonValue) -> str | None:
    for path, expected in identifiers.items():
        actual = value_at(record, path)
        if actual is ...:
            return f"{'.'.join(map(str, path))} is missing"
        if not values_equal(expected, actual, identifier=True):
            return describe_mismatch(expected, actual, path)
    return None


def _conflicting_key(record: JsonValue, query: RecordQuery) -> str | None:
    fields = labelled_values(record)
    return query.conflicting_key(lambda label: [text for name, text in fields if name == label])


def _another_record(other_key: str) -> Lookup:
    cure = "if it is the one that is meant, put the key's field in `json`"
    return Lookup(Conclusion.NOT_SHOWN, f"the answer's record has {other_key} ({cure})")


def _has_similar_shape(expected: JsonValue, actual: object) -> bool:
    """Whether `actual` could be the expected kind of record, with other values."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and bool(expected.keys() & actual.keys())
    return isinstance(expected, list) == isinstance(actual, list) and not isinstance(actual, dict)


def _lacks_items(expected: JsonValue, actual: JsonValue) -> bool:
    """Whether a list is empty where one with items was expected."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return any(_lacks_items(value, actual.get(key)) for key, value in expected.items())
    return isinstance(expected, list) and bool(expected) and actual == []


def _ignore_lists(expected: JsonValue, paths: list[JsonPath], path: JsonPath = ()) -> JsonValue:
    """The expected value, with any items allowed in the lists at these paths."""
    if path in paths:
        return [MORE_ITEMS]
    if isinstance(expected, dict):
        return {key: _ignore_lists(inner, paths, (*path, key)) for key, inner in expected.items()}
    return expected


def _describe(identifiers: _Identifiers) -> str:
    pairs = (f'{".".join(map(str, path))} "{text_of(v)}"' for path, v in identifiers.items())
    return ", ".join(map(str.strip, pairs)) or "these values"


def _has_all(record: JsonValue, values: list[str]) -> bool:
    texts = _texts(record)
    return all(any(is_same_value(text, value) for text in texts) for value in values)


def _texts(value: JsonValue) -> list[str]:
    return [text_of(leaf) for _, leaf in leaves(value)]
