"""Reads the rows of a `for_each`. Every value is text, as the person who saved it saw it."""

from deskfleet.manifest.rows._read import read_row_file, read_rows
from deskfleet.manifest.rows._table import (
    RESULT_PREFIX,
    RESULTS_SHEET,
    MissingColumns,
    Row,
    StoredCell,
    normalise_column,
)

__all__ = [
    "RESULTS_SHEET",
    "RESULT_PREFIX",
    "MissingColumns",
    "Row",
    "StoredCell",
    "normalise_column",
    "read_row_file",
    "read_rows",
]
