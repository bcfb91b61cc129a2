"""Reads rows that each name their own columns: JSON, JSON Lines, and maps in the manifest."""

import json
import re
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from deskfleet.manifest.parse.errors import Location, ManifestError
from deskfleet.manifest.parse.row_source import RowOptions
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows._table import (
    AmbiguousCell,
    Cell,
    Line,
    MissingColumns,
    Row,
    column_positions,
    make_row,
)

_JSON_CURE = "Write a list of objects, or one object on each line."
_NESTED = AmbiguousCell("is a list or a map, not a value", "Give each value a column of its own.")
_GAP = re.compile(r"[\s,]*")
# Numbers stay as they are written, and an object's pairs are kept so that duplicates show.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=tuple
)


def inline_rows(
    nodes: Sequence[Node], columns: Set[str], options: RowOptions | None = None
) -> Iterator[Row]:
    for node in nodes:
        pairs = [(name, child.value) for name, child in node.entries().items()]
        yield _row(node.location, pairs, columns)


def json_rows(
    path: Path, text: str, columns: Set[str], options: RowOptions | None = None
) -> Iterator[Row]:
    """Decodes the objects one by one, so that each row has its line number."""
    text = text.rstrip()
    position, end = 0, len(text)
    if text.lstrip().startswith("["):
        if not text.endswith("]"):
            raise ManifestError(
                Location(path, text.count("\n") + 1), "the list is not closed", _JSON_CURE
            )
        position, end = text.index("[") + 1, end - 1
    line, counted = 1, 0
    while (gap := _GAP.match(text, position)) and (start := gap.end()) < end:
        line, counted = line + text.count("\n", counted, start), start
        try:
            pairs, position = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = f"this is not valid JSON: {error.msg}"
            raise ManifestError(Location(path, error.lineno), cause, _JSON_CURE) from None
        except RecursionError:
            raise ManifestError(Location(path, line), "is nested too deeply", _JSON_CURE) from None
        if not isinstance(pairs, tuple):
            raise ManifestError(Location(path, line), "a row must be an object", _JSON_CURE)
        if position == len(text) and not text[:start].strip():
            _reject_wrapper_object(Location(path, line), pairs, columns)
        if pairs:
            yield _row(Location(path, line), pairs, columns)


def _reject_wrapper_object(
    location: Location, pairs: Sequence[tuple[str, object]], columns: Set[str]
) -> None:
    """Refuses a lone object that lacks the columns and holds a list of objects."""
    try:
        column_positions(Line(location, [name for name, _ in pairs]), columns)
    except MissingColumns as missing:
        for name, value in pairs if missing.columns == columns else ():
            if isinstance(value, list) and all(isinstance(item, tuple) for item in value):
                cause = f"the rows are inside an object, under `{name}`"
                raise ManifestError(
                    location, cause, "Give the list itself: `[{...}, {...}]`."
                ) from None


def _row(location: Location, pairs: Sequence[tuple[str, object]], columns: Set[str]) -> Row:
    header = Line(location, [name for name, _ in pairs])
    at = column_positions(header, columns)
    return make_row(header, Line(location, [_cell(value) for _, value in pairs]), at)


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        if re.search("[\0\ud800-\udfff]", value):
            return AmbiguousCell("holds an escape that is no character", "Remove it.")
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    return "" if value is None else _NESTED
