"""Records and cells: the shape into which HTML, plain text and JSON are split for matching."""

import re
from dataclasses import dataclass, field

from pydantic import JsonValue
from selectolax.lexbor import LexborNode

from deskfleet.checks._json_compare import JsonPath, leaves, parse_json, text_of
from deskfleet.checks._json_envelope import ECHO_KEYS
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._text import normalize
from deskfleet.manifest import normalise_column

_CELL_SEPARATOR = re.compile(r"\t|\||[,;](?! )| {2,}")


@dataclass(frozen=True)
class RecordCell:
    """One whole value of a record: a table cell, a form field, a heading or a paragraph."""

    value: str
    labels: tuple[str, ...] = ()
    """Its column's header and its own label, normalised."""
    node: LexborNode | None = field(default=None, compare=False)


@dataclass(frozen=True)
class JsonRecord:
    """A record of a JSON answer, and what the check expected of it."""

    value: JsonValue
    expected: JsonValue = None


@dataclass(frozen=True)
class TextRecord:
    """A candidate for the expected record: an element, a line of text or an item of JSON."""

    text: str
    cells: tuple[RecordCell, ...]
    siblings: tuple[RecordCell, ...] = ()
    """If it is one cell of a table, all the cells of its row."""
    is_row: bool = True
    """It is a row of a table or an item of a list, and not just any element."""
    is_layout: bool = False
    """It holds other selected elements."""
    row_id: int = 0
    """The same for two elements of one row."""
    ancestor_ids: frozenset[int] = frozenset()
    """The ids of the selected elements that it is nested in."""
    node: LexborNode | None = field(default=None, compare=False)
    data: JsonValue = field(default=None, compare=False)
    """The item of JSON that it was read from."""

    @property
    def row_cells(self) -> tuple[RecordCell, ...]:
        """The cells of its whole row, even if it is only one of them."""
        return self.siblings or self.cells

    def values_under(self, label: str) -> list[str]:
        """The distinct values in its row that have this label."""
        label = normalize_label(label)
        return list(dict.fromkeys(cell.value for cell in self.row_cells if label in cell.labels))


def normalize_label(label: str) -> str:
    """Makes one label of `Assigned To:`, `assigned_to` and `Assigned to *`."""
    return normalise_column(label).strip(":*▲▼↑↓")


def labelled_values(record: JsonValue) -> list[tuple[str, str]]:
    """Each value of a record, after its field's normalised name.

    Where a name recurs deeper down, it belongs to a nested record, and that value gets no label.
    """
    found = [(json_label(path), len(path), text_of(value)) for path, value in leaves(record)]
    top_depth = {name: depth for name, depth, _ in sorted(found, key=lambda each: -each[1])}
    return [(name if depth == top_depth[name] else "", text) for name, depth, text in found]


def json_label(path: JsonPath) -> str:
    return normalise_column(path[-1]) if path and isinstance(path[-1], str) else ""


def text_records(source: str, query: RecordQuery) -> list[TextRecord]:
    """The items of JSON, or else the lines of text, split at tabs, bars, commas and wide gaps."""
    try:
        document = parse_json(source)
        if isinstance(document, dict | list):
            return [_json_record(item, n) for n, item in enumerate(_json_items(document, query))]
    except (ValueError, RecursionError):
        pass
    return [_line_record(line, n) for n, line in enumerate(source.splitlines()) if line.strip()]


def _line_record(line: str, row_id: int) -> TextRecord:
    values = (normalize(each).strip('"') for each in (line, *_CELL_SEPARATOR.split(line)))
    return TextRecord(normalize(line), tuple(map(RecordCell, values)), row_id=row_id)


def _json_items(document: JsonValue, query: RecordQuery) -> list[JsonValue]:
    """An object that has an identifier is one record. Otherwise the items of its lists are."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else []
    rest: JsonValue = {key: value for key, value in document.items() if key not in ECHO_KEYS}
    if any(query.is_identifier(text_of(leaf)) for _, leaf in leaves(rest, in_lists=False)):
        return [rest]
    return [item for inner in document.values() for item in _json_items(inner, query)] or [rest]


def _json_record(item: JsonValue, row_id: int) -> TextRecord:
    cells = tuple(
        RecordCell(normalize(text), (label,) if label else ())
        for label, text in labelled_values(item)
    )
    return TextRecord(" ".join(cell.value for cell in cells), cells, row_id=row_id, data=item)
