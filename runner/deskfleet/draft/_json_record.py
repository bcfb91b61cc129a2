"""Finds the row's record in a JSON answer, and describes it as a check's `json`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from deskfleet.draft._cells import Cells, Found
from deskfleet.draft._words import are_alike
from deskfleet.draft._write import DraftedWrite
from deskfleet.manifest import MORE_ITEMS
from deskfleet.manifest.typed import wrapped_text
from deskfleet.manifest.writing import literal

_Path = tuple[str | int, ...]
_Object = dict[str, JsonValue]
_ID_NAMES = ("id", "_id", "uuid", "pk", "number", "no")


@dataclass
class Expected:
    """What a check expects of an answer, and the columns that this uses."""

    keys: _Object = field(default_factory=dict)
    used: list[Found] = field(default_factory=list)
    is_listed: bool = False
    """The record is one of a list."""


def json_expectations(answer: JsonValue, cells: Cells, write: DraftedWrite) -> Iterator[Expected]:
    """One for each object that has the key. Those in lists come first, as no echo is in one."""
    records = sorted(_records(answer, (), cells), key=lambda each: not _in_list(each[0]))
    for path, record in records:
        reader = _RecordReader(cells, write)
        expected: JsonValue = reader.fields(record, ())
        if not {*cells.sample.key} & {each.column for each in reader.used}:
            continue
        for step in reversed(path):
            expected = [expected] if isinstance(step, int) else {literal(step): expected}
        keys: _Object = {"json": expected}
        if name := _id_field(record, reader.fields(record, ())):
            keys["capture"] = {"site_id": {"json": name}}
        yield Expected(keys, reader.used, _in_list(path))


def scalar_text(value: JsonValue) -> str | None:
    """The text of a string, a number, or an object that only wraps a number or a date."""
    if isinstance(value, dict):
        return wrapped_text(value)
    return None if value is None or isinstance(value, bool | list) else str(value)


def _in_list(path: _Path) -> bool:
    return any(isinstance(step, int) for step in path)


def _records(value: JsonValue, path: _Path, cells: Cells) -> Iterator[tuple[_Path, _Object]]:
    sample = cells.sample
    if isinstance(value, dict):
        texts = filter(None, map(scalar_text, value.values()))
        if any(cells.match(c, [(sample.row, text)]) for text in texts for c in sample.key):
            yield path, value
        for name, item in value.items():
            yield from _records(item, (*path, name), cells)
    elif isinstance(value, list):
        for n, item in enumerate(value):
            yield from _records(item, (*path, n), cells)


def _id_field(record: _Object, expected: _Object) -> str | None:
    by_name = {name.lower(): name for name in record if name not in expected}
    names = (by_name[each] for each in _ID_NAMES if each in by_name)
    return next((name for name in names if scalar_text(record[name])), None)


class _RecordReader:
    """Picks the values of one record that come from the row. Each column is used once."""

    def __init__(self, cells: Cells, write: DraftedWrite) -> None:
        self.used: list[Found] = []
        self._cells = cells
        self._write = write

    def fields(self, record: _Object, above: Sequence[str]) -> _Object:
        """The record's own values come first, and those under a column's name before others."""
        found: _Object = {}
        sample = self._cells.sample
        self.used = self.used if above else []
        names_in_order = sorted(
            record, key=lambda n: (not any(are_alike(n, c) for c in sample.columns), len(n))
        )
        for name in names_in_order:
            free = [c for c in self._free(sample.own_columns) if not self._cells.has_gaps(c)]
            names = [name, *above[-1:]]
            names += [c for c in free if any(are_alike(name, n) for n in self._write.names_of(c))]
            text = scalar_text(record[name])
            if text and (column := self._cells.column_of(text, names, free)):
                self.used.append(column)
                found[name] = column.reference
        for name in names_in_order:
            if isinstance(value := record[name], dict) and scalar_text(value) is None:
                found[name] = self.fields(value, [*above, name])
            elif isinstance(value, list):
                found[name] = self._items([v for v in value if isinstance(v, dict)], name)
        return {literal(name): found[name] for name in record if found.get(name)}

    def _free(self, columns: Sequence[str]) -> list[str]:
        return [each for each in columns if each not in {found.column for found in self.used}]

    def _items(self, items: Sequence[_Object], name: str) -> JsonValue:
        if loop := self._loop(items):
            return [{"each_row": loop}]
        found: list[JsonValue] = [each for item in items if (each := self.fields(item, [name]))]
        return found if len(found) in (0, len(items)) else [*found, MORE_ITEMS]

    def _loop(self, items: Sequence[_Object]) -> _Object:
        """What each line has, if the items are the task's lines in their order or its reverse."""
        sample = self._cells.sample
        if not sample.group_by or len(items) != len(sample.lines):
            return {}
        orders = [[dict(_leaves(item, ())) for item in each] for each in (items, items[::-1])]
        best = max(map(self._line_columns, orders), key=len)
        loop: _Object = {}
        for path, found in best.items():
            place = loop
            for step in path[:-1]:
                inner = place.setdefault(literal(step), {})
                assert isinstance(inner, dict)
                place = inner
            place[literal(path[-1])] = found.reference
            self.used.append(found)
        return loop

    def _line_columns(
        self, items: Sequence[dict[tuple[str, ...], str]]
    ) -> dict[tuple[str, ...], Found]:
        cells, lines, found = self._cells, self._cells.sample.lines, {}
        for column in self._free(cells.sample.line_columns):
            names, ways = [column, *self._write.names_of(column)], {}
            for path in items[0]:
                pairs = [
                    (line, item.get(path, "")) for line, item in zip(lines, items, strict=True)
                ]
                if path not in found and (way := cells.match(column, pairs)):
                    ways[path] = way
            alike = [p for p in ways if any(are_alike(n, " ".join(p)) for n in names)]
            for path in (alike or [p for p in ways if not cells.is_common(ways[p])])[:1]:
                if not cells.has_gaps(column):
                    found[path] = ways[path]
        return found


def _leaves(item: _Object, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    for name, value in item.items():
        if (text := scalar_text(value)) is not None:
            yield (*path, name), text
        elif isinstance(value, dict):
            yield from _leaves(value, (*path, name))
