"""Reads the rows of a `for_each`. Every value is text, as the person who saved it saw it."""

from deskfleet.manifest.rows._read import read_rows
from deskfleet.manifest.rows._table import MissingColumns, Row, normalise_column

__all__ = ["MissingColumns", "Row", "normalise_column", "read_rows"]
