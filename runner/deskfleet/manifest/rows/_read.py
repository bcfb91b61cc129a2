"""Chooses a row reader by a file's contents, since its extension is often wrong."""

import re
from collections.abc import Callable, Iterator, Set
from functools import partial
from itertools import islice
from pathlib import Path

from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.errors import Location, ManifestError
from deskfleet.manifest.parse.files import decode_rows, read_bytes
from deskfleet.manifest.parse.row_source import RowFile, RowOptions
from deskfleet.manifest.parse.yaml import Node, resolve_path
from deskfleet.manifest.rows._csv import csv_rows
from deskfleet.manifest.rows._json import inline_rows, json_rows
from deskfleet.manifest.rows._table import Row
from deskfleet.manifest.rows._workbook import workbook_rows
from deskfleet.workbook import SAVE_AGAIN

_NO_OPTIONS = RowOptions()
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MARKUP = re.compile(
    rb"(?i)[\s\xbb-\xff]*(mime-version:|<(\?xml|!doctype|!--|(html|head|meta|body|table|div|style)[\s>]))"
)
_BARE_XLS_STARTS = (b"\t\0\x04\0", b"\t\x02\x06\0", b"\t\x04\x06\0", b"\t\x08")
"""Of Excel 4 and earlier, and of simple exporters. They rarely say what their encoding is."""


def read_rows(
    source: Node,
    columns: Set[str],
    options: RowOptions = _NO_OPTIONS,
    upload: RowFile | None = None,
) -> list[Row]:
    """Reads at least one row, each with a value for exactly these columns."""
    if upload:
        return read_row_file(upload, columns, options)
    if isinstance(source.value, list):
        return _counted(inline_rows(source.value, columns, options), "the list", source.error)
    path = resolve_path(source)
    rows = _rows(path, read_bytes(path, bounds.MAX_ROW_FILE_BYTES), columns, options)
    return _counted(rows, str(source.value), source.error)


def read_row_file(
    upload: RowFile, columns: Set[str] = frozenset(), options: RowOptions = _NO_OPTIONS
) -> list[Row]:
    """Reads the rows of an uploaded file."""
    path = Path(Path(upload.name.replace("\\", "/")).name or "rows")
    error = partial(ManifestError, Location(path))
    if len(upload.data) > bounds.MAX_ROW_FILE_BYTES:
        raise error(f"is larger than {bounds.MAX_ROW_FILE_BYTES // bounds.MIB} MiB", "Split it.")
    return _counted(_rows(path, upload.data, columns, options), "the file", error, upload.max_rows)


def _counted(
    found: Iterator[Row],
    name: str,
    error: Callable[[str, str], ManifestError],
    most: int = bounds.MAX_TASKS,
) -> list[Row]:
    rows = list(islice(found, most + 1))
    if not rows:
        raise error(f"{name} has no rows", "Add at least one.")
    if len(rows) > most:
        raise error(f"{name} has more than {most:,} rows", "Split it.")
    return rows


def _rows(path: Path, data: bytes, columns: Set[str], options: RowOptions) -> Iterator[Row]:
    if data.startswith(_WORKBOOK_STARTS):
        return workbook_rows(path, data, columns, options)
    if _MARKUP.match(data[:1024].replace(b"\0", b"")):
        cause = "is a web page or an XML document, whatever its name says"
        raise ManifestError(Location(path), cause, SAVE_AGAIN)
    if data.startswith(_BARE_XLS_STARTS):
        raise ManifestError(Location(path), "is an xls file of a kind before Excel 95", SAVE_AGAIN)
    if data.startswith(b"%PDF-"):
        raise ManifestError(Location(path), "is a PDF", "Export the table as xlsx or CSV.")
    text = decode_rows(path, data, options.encoding)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r'[\s\[]*\{\s*["}]', text):
        return json_rows(path, text, columns, options)
    return csv_rows(path, text, columns)
