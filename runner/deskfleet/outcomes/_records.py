"""Whether JSON holds a record, holds it with other values, or says that there is none."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from deskfleet.outcomes._findings import PRESENT, Finding, Verdict
from deskfleet.outcomes._subset import difference, parse_json
from deskfleet.outcomes._words import shows

_PAGING = re.compile(r"count|total|page|limit|offset|size|start|max|more|took", re.IGNORECASE)
_TALLY = re.compile(
    r"(@odata\.)?(total_?)?(count|total|size|results|items|elements)", re.IGNORECASE
)


@dataclass(frozen=True)
class Sought:
    """What names the record, which tells its wrong values from another record's."""

    key: tuple[str, ...] = ()
    """The values of the key of the write whose receipt this is."""
    asked: str = ""
    """The address or the arguments. A target may repeat them whether or not it has the record."""

    def is_among(self, records: Sequence[str], expected: Sequence[str]) -> bool:
        """Where nothing expected is a name, the question itself has picked the records."""
        names = [value for value in self.key if any(shows(text, value) for text in expected)]
        names = names or [text for text in expected if shows(self.asked, text)]
        return any(all(shows(record, name) for name in names) for record in records)


def judge_json(expected: JsonValue, source: str, sought: Sought) -> Finding:
    try:
        actual = parse_json(source)
        problem = difference(expected, actual)
        return Finding(_verdict(expected, actual, sought), problem) if problem else PRESENT
    except (ValueError, RecursionError):
        return Finding(Verdict.UNAVAILABLE, "the answer is not JSON")


def _verdict(expected: JsonValue, actual: JsonValue, sought: Sought) -> Verdict:
    if _lacks_items(expected, actual):
        if _holds_no_data("", actual):
            return Verdict.ABSENT
        if not _names_a_record(expected, sought):
            return Verdict.NOT_SHOWN
    texts = ["\n".join(_leaves(record)) for record in _records(expected, actual)]
    there = sought.is_among(texts, list(_leaves(expected)))
    return Verdict.MISMATCHED if there else Verdict.NOT_SHOWN


def _records(expected: JsonValue, actual: JsonValue) -> list[JsonValue]:
    """None where the answer has another shape altogether, as an error message has."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return [actual] if expected.keys() & actual.keys() else []
    return actual if isinstance(expected, list) and isinstance(actual, list) else []


def _names_a_record(expected: JsonValue, sought: Sought) -> bool:
    """Whether the key is expected at the top, which makes a list a part of the record."""
    return isinstance(expected, dict) and any(value in sought.key for value in expected.values())


def _lacks_items(expected: JsonValue, actual: JsonValue) -> bool:
    """Whether a list is empty where one with items was expected."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return any(_lacks_items(value, actual.get(key)) for key, value in expected.items())
    return isinstance(expected, list) and bool(expected) and actual == []


def _holds_no_data(name: str, value: JsonValue) -> bool:
    """An empty list beside other data may be an order without lines, or come with an error."""
    if isinstance(value, dict):
        return all(_holds_no_data(key, inner) for key, inner in value.items())
    if name in ("ok", "success", "status"):
        return value is True or value in ("ok", "OK", "success")
    if isinstance(value, int | float):
        return not value if _TALLY.fullmatch(name) else bool(_PAGING.search(name))
    return not value


def _leaves(value: JsonValue) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    else:
        yield value if isinstance(value, str) else getattr(value, "written", json.dumps(value))
