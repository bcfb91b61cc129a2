"""Compares JSON with what a check expects, and describes the first difference."""

import json
from collections.abc import Iterator, Sequence
from decimal import Decimal
from types import EllipsisType

from pydantic import JsonValue

from deskfleet.checks._text import decimal_of, format_hint
from deskfleet.manifest import MORE_ITEMS
from deskfleet.manifest.typed import TWO_READINGS, TypedText, is_spelling, wrapped_text

JsonPath = tuple[str | int, ...]


class _ExactNumber(float):
    """A JSON number that keeps its digits, which a float would round."""

    def __init__(self, written: str) -> None:
        self.written = written


def parse_json(source: str | bytes) -> JsonValue:
    """Parses JSON, and keeps each number's digits as they are written."""
    document: JsonValue = json.loads(source, parse_float=_ExactNumber)
    return document


def first_difference(
    expected: JsonValue, actual: JsonValue, path: JsonPath = (), *, more_items: bool = False
) -> str | None:
    """Describes the first place where `actual` is not as expected, if there is one.

    An object may have more keys. A list must have the expected items in any order, and may have
    others only if it ends with `...`, or with `more_items`.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key not in actual:
                return f"{_format_path((*path, key))} is missing"
            if found := first_difference(value, actual[key], (*path, key), more_items=more_items):
                return found
        return None
    if isinstance(expected, list) and isinstance(actual, list):
        return _list_difference(expected, actual, path, more_items)
    return None if values_equal(expected, actual) else describe_mismatch(expected, actual, path)


def describe_mismatch(expected: JsonValue, actual: JsonValue, path: JsonPath) -> str:
    mismatch = f"{_format_path(path)} is {_format_value(actual)}, not {_format_value(expected)}"
    is_text = isinstance(expected, str) and isinstance(actual, str)
    return mismatch + (format_hint(text_of(actual), text_of(expected)) if is_text else "")


def values_equal(expected: JsonValue, actual: JsonValue, *, identifier: bool = False) -> bool:
    """Whether two scalars are equal. Numbers are compared by value, so `20.00` equals `"20"`.

    An untyped `identifier` that the target holds as text is compared as text. So is an untyped
    `1.000`, which may be a thousand.
    """
    actual = unwrap_scalar(actual)
    if isinstance(expected, dict | list) or isinstance(actual, dict | list):
        return False
    if expected is None or actual is None or isinstance(expected, bool):
        return expected is actual
    if isinstance(expected, TypedText):
        if expected.number is not None and not isinstance(actual, str):
            return expected.number == _as_decimal(actual)
        return is_spelling(text_of(actual), expected, "data")
    if text_of(expected) == text_of(actual):
        return True
    if isinstance(expected, str) and TWO_READINGS.fullmatch(expected):
        return False
    number = _as_decimal(expected)
    return (
        number is not None
        and number == _as_decimal(actual)
        and not (identifier and isinstance(actual, str))
    )


def text_of(value: JsonValue) -> str:
    """A string as it is, and any other value as JSON writes it."""
    if isinstance(value, _ExactNumber):
        return value.written
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def leaves(value: JsonValue, *, in_lists: bool = True) -> Iterator[tuple[JsonPath, JsonValue]]:
    """Each scalar in a value, with its path. Without `in_lists`, lists are skipped."""
    if isinstance(value, dict) or (isinstance(value, list) and in_lists):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from (((key, *path), leaf) for path, leaf in leaves(inner, in_lists=in_lists))
    elif not isinstance(value, list):
        yield (), value


def value_at(value: JsonValue, path: JsonPath) -> JsonValue | EllipsisType:
    """The value at a path through objects, or `...` if there is none, since None is a value."""
    for key in path:
        if not isinstance(value, dict) or key not in value:
            return ...
        value = value[str(key)]
    return value


def closest_index(expected: JsonValue, candidates: Sequence[JsonValue]) -> int:
    """The index of the candidate that agrees in most fields, and of those in the earliest."""

    def agreement(index: int) -> tuple[int, list[bool]]:
        actual = candidates[index]
        if not (isinstance(expected, dict) and isinstance(actual, dict)):
            return 0, []
        agrees = [first_difference({key: value}, actual) is None for key, value in expected.items()]
        return sum(agrees), agrees

    return max(range(len(candidates)), key=agreement)


def unmatched_items(
    expected: Sequence[JsonValue], actual: Sequence[JsonValue], *, more_items: bool = False
) -> tuple[list[int], list[int]]:
    """Pairs expected items with actual ones, and returns the indexes left over on each side."""
    fits = [
        [n for n, item in enumerate(actual) if _fits(one, item, more_items)] for one in expected
    ]
    partner: dict[int, int] = {}

    def assign(wanted: int, tried: set[int]) -> bool:
        """Bipartite matching: taking the first fit could starve a more specific item."""
        for index in sorted(fits[wanted], key=partner.__contains__):
            if index not in tried:
                tried.add(index)
                if index not in partner or assign(partner[index], tried):
                    partner[index] = wanted
                    return True
        return False

    missing = [wanted for wanted in range(len(expected)) if not assign(wanted, set())]
    return missing, [index for index in range(len(actual)) if index not in partner]


def _fits(expected: JsonValue, actual: JsonValue, more_items: bool) -> bool:
    """Whether there is no `first_difference`. Lines are compared in pairs, so none is described."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(k in actual and _fits(v, actual[k], more_items) for k, v in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return _list_difference(expected, actual, (), more_items) is None
    return values_equal(expected, actual)


def _list_difference(
    expected: list[JsonValue], actual: list[JsonValue], path: JsonPath, more_items: bool
) -> str | None:
    wanted = [item for item in expected if item != MORE_ITEMS]
    missing, extra = unmatched_items(wanted, actual, more_items=more_items)
    if missing and extra:
        index = extra[closest_index(wanted[missing[0]], [actual[n] for n in extra])]
        return first_difference(
            wanted[missing[0]], actual[index], (*path, index), more_items=more_items
        )
    size = (
        f"{_format_path(path)} has {len(actual)} item{'s' * (len(actual) != 1)}, not {len(wanted)}"
    )
    if missing:
        return f"{size}: it lacks {_format_value(wanted[missing[0]])}"
    if not extra or MORE_ITEMS in expected or (more_items and wanted):
        return None
    cure = f"to allow more, end the list in `json` with `{MORE_ITEMS}`"
    return f"{size} ({cure}): it also has {_format_value(actual[extra[0]])}"


def unwrap_scalar(value: JsonValue) -> JsonValue:
    """A number or date that the target wraps in an object, as Tryton and MongoDB do."""
    if not isinstance(value, dict) or (text := wrapped_text(value)) is None:
        return value
    return text if decimal_of(text) is None else _ExactNumber(text)


def _as_decimal(value: JsonValue) -> Decimal | None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        try:
            return Decimal(text_of(value))
        except ArithmeticError:  # an exponent beyond Decimal's range
            return None
    return decimal_of(value) if isinstance(value, str) else None


def _format_path(path: JsonPath) -> str:
    return ".".join(map(str, path)) or "the answer"


def _format_value(value: JsonValue) -> str:
    """Text is quoted whole and unescaped, so that a secret in it can still be scrubbed."""
    value = unwrap_scalar(value)
    return f'"{value}"' if isinstance(value, str) and _as_decimal(value) is None else text_of(value)
