"""The rows of a `for_each`. Every value is text, as the person who saved it saw it."""

from deskfleet.manifest._rows._read import read_rows
from deskfleet.manifest._rows._table import MissingColumns, Row, fold

__all__ = ["MissingColumns", "Row", "fold", "read_rows"]
