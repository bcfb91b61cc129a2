"""Rows that each name their own columns: JSON, JSON Lines, and maps in the manifest."""

import json
import re
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from deskfleet.manifest._problems import Place, Problem
from deskfleet.manifest._rows._table import (
    Cell,
    Line,
    MissingColumns,
    Row,
    Unclear,
    pick,
    positions,
)
from deskfleet.manifest._yaml import Node

_FORM = "Write a list of objects, or one object on each line."
_NESTED = Unclear("is a list or a map, not a value", "Give each value a column of its own.")
_GAP = re.compile(r"[\s,]*")
# Numbers stay as they are written, and an object's pairs are kept so that duplicates show.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=tuple
)


def inline_rows(nodes: Sequence[Node], columns: Set[str]) -> Iterator[Row]:
    for node in nodes:
        pairs = [(name, child.value) for name, child in node.entries().items()]
        yield _row(node.place, pairs, columns)


def json_rows(path: Path, text: str, columns: Set[str]) -> Iterator[Row]:
    """Objects are decoded one by one, which gives each its line."""
    text = text.rstrip()
    position, end = 0, len(text)
    if text.lstrip().startswith("["):
        if not text.endswith("]"):
            raise Problem(Place(path, text.count("\n") + 1), "the list is not closed", _FORM)
        position, end = text.index("[") + 1, end - 1
    line, counted = 1, 0
    while (gap := _GAP.match(text, position)) and (start := gap.end()) < end:
        line, counted = line + text.count("\n", counted, start), start
        try:
            pairs, position = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"this is not valid JSON: {error.msg}"
            raise Problem(Place(path, error.lineno), cause, _FORM) from None
        except RecursionError:
            raise Problem(Place(path, line), "is nested too deeply", _FORM) from None
        if not isinstance(pairs, tuple):
            raise Problem(Place(path, line), "a row must be an object", _FORM)
        if position == len(text) and not text[:start].strip():
            _refuse_a_wrapper(Place(path, line), pairs, columns)
        if pairs:
            yield _row(Place(path, line), pairs, columns)


def _refuse_a_wrapper(place: Place, pairs: Sequence[tuple[str, object]], columns: Set[str]) -> None:
    """A file's only object may be a row, unless it lacks columns and holds a list of objects."""
    try:
        positions(Line(place, [name for name, _ in pairs]), columns)
    except MissingColumns as missing:
        for name, value in pairs if missing.columns == columns else ():
            if isinstance(value, list) and all(isinstance(item, tuple) for item in value):
                cause = f"the rows are inside an object, under `{name}`"
                raise Problem(place, cause, "Give the list itself: `[{...}, {...}]`.") from None


def _row(place: Place, pairs: Sequence[tuple[str, object]], columns: Set[str]) -> Row:
    header = Line(place, [name for name, _ in pairs])
    at = positions(header, columns)
    return pick(header, Line(place, [_cell(value) for _, value in pairs]), at)


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        if re.search("[\0\ud800-\udfff]", value):
            return Unclear("holds an escape that is no character", "Remove it.")
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    return "" if value is None else _NESTED
