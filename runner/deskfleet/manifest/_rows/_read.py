"""Choose a reader by what the source holds, since a file's ending is often wrong."""

import re
from collections.abc import Iterator, Set
from itertools import islice

from deskfleet.manifest import _bounds
from deskfleet.manifest._files import decode, read_bytes
from deskfleet.manifest._paths import beside
from deskfleet.manifest._problems import Place, Problem
from deskfleet.manifest._rows._delimited import delimited_rows
from deskfleet.manifest._rows._records import inline_rows, json_rows
from deskfleet.manifest._rows._table import Row
from deskfleet.manifest._yaml import Node


def read_rows(source: Node, columns: Set[str]) -> list[Row]:
    """At least one row, each with a value for each of `columns` and no other."""
    rows = list(islice(_rows(source, columns), _bounds.TASKS + 1))
    name = source.value if isinstance(source.value, str) else "the list"
    if not rows:
        raise source.problem(f"{name} has no rows", "Add one, or remove the task.")
    if len(rows) > _bounds.TASKS:
        raise source.problem(f"{name} has more than {_bounds.TASKS:,} rows", "Split it.")
    return rows


def _rows(source: Node, columns: Set[str]) -> Iterator[Row]:
    if isinstance(source.value, list):
        return inline_rows(source.value, columns)
    path = beside(source)
    data = read_bytes(path, _bounds.ROW_FILE_BYTES)
    if data.startswith(b"PK\x03\x04"):
        from deskfleet.manifest._rows._workbook import workbook_rows  # openpyxl is slow to import

        return workbook_rows(path, data, columns)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        cause = "is an old or password-protected Excel file"
        raise Problem(Place(path), cause, "Save it as xlsx or CSV, with no password.")
    text = decode(path, data)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r'[\s\[]*\{\s*"', text):
        return json_rows(path, text, columns)
    return delimited_rows(path, text, columns)
