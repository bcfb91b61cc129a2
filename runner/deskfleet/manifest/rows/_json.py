"""Reads rows that each name their own columns: JSON, JSON Lines, and maps in the manifest.

For a task with lines, an object that holds a list of objects gives a row for each of them, which
has the object's own fields too. A nested object's fields are columns too, as `customer.name`.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from decimal import Decimal
from pathlib import Path
from typing import TypeGuard

from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.errors import MAX_PROBLEMS, Location, ManifestError
from deskfleet.manifest.parse.row_source import RowOptions
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows._table import (
    AmbiguousCell,
    Cell,
    Line,
    MissingColumns,
    Row,
    StoredCell,
    column_positions,
    make_row,
    normalise_column,
    raise_faults,
)

_Pair = tuple[str, object]
_Pairs = Sequence[_Pair]

_JSON_CURE = "Write a list of objects, or one object on each line."
_NESTED = AmbiguousCell("is a list or a map, not a value", "Give each value a column of its own.")
_MAX_NESTED_NAME = 60
"""Of an object or list whose name is put before its fields', which multiplies its length."""
_GAP = re.compile(r"[\s,]*")
_NO_CHARACTER = re.compile("[\0\ud800-\udfff]")
_NUMBER = re.compile(rb"[^eE]{1,100}([eE][-+]?[0-9]{1,2})?")
# Numbers stay as they are written, as bytes, and an object keeps its pairs, so duplicates show.
_DECODER = json.JSONDecoder(
    parse_int=str.encode, parse_float=str.encode, parse_constant=float, object_pairs_hook=tuple
)


def inline_rows(nodes: Sequence[Node], columns: Set[str], options: RowOptions) -> Iterator[Row]:
    objects = [
        (node.location, [(name, _as_decoded(child)) for name, child in node.entries().items()])
        for node in nodes
    ]
    _check_size(objects, options)
    return _rows(objects, columns, options)


def json_rows(path: Path, text: str, columns: Set[str], options: RowOptions) -> Iterator[Row]:
    _check_size(_objects(path, text, columns, options), options)
    return _rows(_objects(path, text, columns, options), columns, options)


def _as_decoded(node: Node) -> object:
    if isinstance(node.value, dict):
        return tuple((name, _as_decoded(child)) for name, child in node.value.items())
    return node.value if isinstance(node.value, str) else list(map(_as_decoded, node.value))


def _objects(
    path: Path, text: str, columns: Set[str], options: RowOptions
) -> Iterator[tuple[Location, _Pairs]]:
    """Decodes the objects one by one, so that each has its line, and none takes much memory."""
    text = text.rstrip()
    position, end = 0, len(text)
    if text.lstrip().startswith("["):
        if not text.endswith("]"):
            raise ManifestError(
                Location(path, text.count("\n") + 1), "the list is not closed", _JSON_CURE
            )
        position, end = text.index("[") + 1, end - 1
    line, counted, seen, limit = 1, 0, 0, bounds.MAX_JSON_OBJECT
    offset, window = 0, text[: 3 * limit]
    while (gap := _GAP.match(text, position)) and (start := gap.end()) < end:
        line, counted, seen = line + text.count("\n", counted, start), start, seen + 1
        if seen > bounds.MAX_TASKS:
            cause = f"has more than {bounds.MAX_TASKS:,} rows"
            raise ManifestError(Location(path), cause, "Split it.")
        if start - offset > limit:
            offset, window = start, text[start : start + 3 * limit]
        location = Location(path, line)
        pairs, length = _decode(location, window, start - offset, offset + len(window) < len(text))
        position = start + length
        if position == len(text) and seen == 1:
            _reject_wrapper_object(location, pairs, columns, options)
        if pairs:
            yield location, pairs


def _decode(location: Location, window: str, start: int, is_cut: bool) -> tuple[_Pairs, int]:
    """The object that starts there, and its length."""
    if window[start] in '["0123456789-':
        raise ManifestError(location, "a row must be an object", _JSON_CURE)
    try:
        pairs, end = _DECODER.raw_decode(window, start)
    except json.JSONDecodeError as error:
        pairs, end = None, len(window) if is_cut and "Unterminated" in error.msg else error.pos
        if end - start <= bounds.MAX_JSON_OBJECT:
            line = (location.line or 1) + window.count("\n", start, error.pos)
            cause = f"this is not valid JSON: {error.msg}"
            raise ManifestError(location._replace(line=line), cause, _JSON_CURE) from None
    except RecursionError:
        raise ManifestError(location, "is nested too deeply", _JSON_CURE) from None
    if end - start > bounds.MAX_JSON_OBJECT:
        cause = f"this object is longer than {bounds.MAX_JSON_OBJECT:,} characters"
        raise ManifestError(location, cause, _JSON_CURE)
    if not isinstance(pairs, tuple):
        raise ManifestError(location, "a row must be an object", _JSON_CURE)
    return pairs, end - start


def _reject_wrapper_object(
    location: Location, pairs: _Pairs, columns: Set[str], options: RowOptions
) -> None:
    """Refuses a lone object that lacks the columns and holds a list of objects."""
    own = columns - options.line_columns
    if own and _missing(pairs, own) == own and not options.lines:
        for name, value in pairs:
            if _is_list_of_objects(value):
                cause = f"the rows are inside an object, under `{name}`"
                raise ManifestError(location, cause, "Give the list itself: `[{...}, {...}]`.")


def _check_size(objects: Iterable[tuple[Location, _Pairs]], options: RowOptions) -> None:
    """Counts the values that the rows would hold, before memory is spent on them."""
    values = 0
    for location, nested in objects:
        pairs = list(_flattened(nested))
        lists = [value for _, value in pairs if options.nested and _is_list_of_objects(value)]
        sizes = (sum(len(pairs) + len(line) for line in each[: bounds.MAX_LINES]) for each in lists)
        if (values := values + max([len(pairs), *sizes])) > bounds.MAX_JSON_VALUES:
            cause = f"has more than {bounds.MAX_JSON_VALUES:,} values"
            raise ManifestError(Location(location.file), cause, "Split it.")


def _rows(
    objects: Iterable[tuple[Location, _Pairs]], columns: Set[str], options: RowOptions
) -> Iterator[Row]:
    """Reads on past a wrong object, so that the refusal lists every one."""
    has_rows = False
    faults: list[ManifestError | MissingColumns] = []
    for number, (location, nested) in enumerate(objects):
        try:
            for row in _rows_of(location, list(_flattened(nested)), number, columns, options):
                has_rows = True
                yield row
        except (ManifestError, MissingColumns) as fault:
            faults.append(fault)
        if len(faults) > MAX_PROBLEMS:
            break
    lacking = [fault for fault in faults if isinstance(fault, MissingColumns)]
    is_in_none = lacking and set.intersection(*(set(fault.columns) for fault in lacking))
    if is_in_none and not has_rows:  # so the manifest may have misspelt it
        raise lacking[0]
    raise_faults([error for fault in faults for error in _errors(fault)])


def _rows_of(
    location: Location, pairs: _Pairs, number: int, columns: Set[str], options: RowOptions
) -> Iterator[Row]:
    key = _lines_key(location, pairs, columns, options) if options.nested else None
    if key is None:
        yield _row(location, pairs, columns)
    else:
        for line in _lines(location, pairs, key, columns, options):
            yield _row(location, line, columns)._replace(parent=number)


def _errors(fault: ManifestError | MissingColumns) -> list[ManifestError]:
    if isinstance(fault, ManifestError):
        return [fault]
    cure = "Give it in every row, even if it is empty."
    return [ManifestError(fault.location, "is missing", cure, key) for key in sorted(fault.columns)]


def _flattened(pairs: _Pairs, prefix: str = "", room: int = _MAX_NESTED_NAME) -> Iterator[_Pair]:
    """An object's fields, with those of each object in it under dotted names."""
    for name, value in pairs:
        left = room - len(name) - 1
        if isinstance(value, tuple) and left > 0 and _has_columns(value):
            yield from _flattened(value, f"{prefix}{name}.", left)
        elif _is_list_of_objects(value):
            lines = (tuple(_flattened(line, room=left)) for line in value)
            yield prefix + name, list(lines) if left > 0 else _NESTED
        else:
            yield prefix + name, value


def _has_columns(pairs: _Pairs) -> bool:
    """Whether it has fields, and no two of them would be the same column."""
    return 0 < len({normalise_column(name) for name, _ in pairs}) == len(pairs)


def _lines_key(
    location: Location, pairs: _Pairs, columns: Set[str], options: RowOptions
) -> str | None:
    """The key of the object's list of lines. None if the object is one line itself."""
    lists = {name: value for name, value in pairs if _is_list_of_objects(value)}
    if options.lines:
        wanted = normalise_column(options.lines)
        return next((name for name in lists if normalise_column(name) == wanted), None)
    if missing := _missing(pairs, columns):
        found = [
            name
            for name, lines in lists.items()
            if any(_missing([*line, *_prefixed(name, line)], missing) != missing for line in lines)
        ]
        found = found or [name for name, lines in lists.items() if not lines][:1]
    else:
        in_loops = options.line_columns
        found = [
            name
            for name, lines in lists.items()
            if not in_loops or any(_missing(line, in_loops) != in_loops for line in lines)
        ]
        found = [name for name in found if lists[name]] or found[:1]
    if len(found) > 1:
        cause = f"`{found[0]}` and `{found[1]}` could both be the lines"
        raise ManifestError(location, cause, f"Keep one, or add `lines: {found[0]}` to `for_each`.")
    return found[0] if found else None


def _lines(
    location: Location, pairs: _Pairs, key: str, columns: Set[str], options: RowOptions
) -> Iterator[_Pairs]:
    """The object's fields with each line's. A name that both have is `KEY.NAME` for the line's."""
    lines, *others = (value for name, value in pairs if name == key)
    if others or not isinstance(lines, list):
        raise ManifestError(location, f"duplicate column `{key}`", "Rename one of the two.")
    if not 0 < len(lines) <= bounds.MAX_LINES:
        cause = f"has {len(lines):,} lines, and must have from 1 to {bounds.MAX_LINES}"
        raise ManifestError(location, cause, "Correct it, or remove the object.", key)
    own = [(name, value) for name, value in pairs if name != key]
    taken = {normalise_column(name) for name, _ in own}
    wanted, in_loops = (set(map(normalise_column, c)) for c in (columns, options.line_columns))
    for line in lines:
        fields = []
        for (name, value), (dotted, _) in zip(line, _prefixed(key, line), strict=True):
            if (column := normalise_column(name)) in taken and column in in_loops:
                cure = f"Rename one of the two, or write `${{{dotted}}}` in the loop."
                raise ManifestError(location, "is in both the object and its line", cure, name)
            is_dotted = column in taken or normalise_column(dotted) in wanted
            fields.append((dotted if is_dotted else name, value))
        yield own + fields


def _prefixed(key: str, line: _Pairs) -> _Pairs:
    return [(f"{key}.{name}", value) for name, value in line]


def _missing(pairs: _Pairs, columns: Set[str]) -> set[str]:
    names = {normalise_column(name) for name, _ in pairs}
    return {column for column in columns if normalise_column(column) not in names}


def _is_list_of_objects(value: object) -> TypeGuard[list[_Pairs]]:
    return isinstance(value, list) and all(isinstance(item, tuple) for item in value)


def _row(location: Location, pairs: _Pairs, columns: Set[str]) -> Row:
    names = [name for name, _ in pairs]
    if _NO_CHARACTER.search("".join(names)):
        raise ManifestError(location, "a name holds an escape that is no character", "Remove it.")
    header = Line(location, names)
    at = column_positions(header, columns)
    return make_row(header, Line(location, [_cell(value) for _, value in pairs]), at)


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        if _NO_CHARACTER.search(value):
            return AmbiguousCell("holds an escape that is no character", "Remove it.")
        return value
    if isinstance(value, bytes):
        text = value.decode()
        return StoredCell(text, Decimal(text)) if _NUMBER.fullmatch(value) else text
    if isinstance(value, float):
        text = json.dumps(value)
        return AmbiguousCell(
            f"is {text}, which is no value", "Write `null` for an empty one.", text
        )
    if isinstance(value, bool):
        return json.dumps(value)
    return "" if value is None else _NESTED
