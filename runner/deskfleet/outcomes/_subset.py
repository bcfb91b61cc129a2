"""Whether a JSON document holds what a check expects."""

import json

from pydantic import JsonValue


def difference(expected: JsonValue, actual: JsonValue, path: str = "$") -> str | None:
    """The first thing that `actual` lacks, or None.

    A map may have more keys. A list may have more items, in any order, but each expected item
    needs one of its own. Text from a row matches a number or truth value that is written the same.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key not in actual:
                return f"{path}.{key} is missing"
            if found := difference(value, actual[key], f"{path}.{key}"):
                return found
        return None
    if isinstance(expected, list) and isinstance(actual, list):
        return _unmatched(expected, actual, path)
    return None if _same(expected, actual) else f"{path} is {_show(actual)}, not {_show(expected)}"


def _same(expected: JsonValue, actual: JsonValue) -> bool:
    if isinstance(expected, str) and isinstance(actual, int | float):
        return expected in (json.dumps(actual), getattr(actual, "written", None))
    return expected == actual and isinstance(expected, bool) == isinstance(actual, bool)


def _unmatched(expected: list[JsonValue], actual: list[JsonValue], path: str) -> str | None:
    if not expected and actual:
        return f"{path} is not empty"
    owner: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        """Bipartite matching: taking the first fit could starve a more particular item."""
        for index, item in enumerate(actual):
            if index not in tried and difference(expected[wanted], item) is None:
                tried.add(index)
                if index not in owner or place(owner[index], tried):
                    owner[index] = wanted
                    return True
        return False

    for wanted, item in enumerate(expected):
        if not place(wanted, set()):
            return f"{path} has no item like {_show(item)}"
    return None


class _Decimal(float):
    """Remembers its spelling, so that `12.50` in a row matches `12.50` in a response."""

    def __init__(self, written: str) -> None:
        self.written = written


def parse_json(source: str | bytes) -> JsonValue:
    document: JsonValue = json.loads(source, parse_float=_Decimal)
    return document


def _show(value: JsonValue) -> str:
    """Text is quoted whole and unescaped, so that a secret in it can still be scrubbed."""
    return f'"{value}"' if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
