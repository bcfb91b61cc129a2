"""What the row readers are told beside a path: how to read the file, or what to read instead."""

from dataclasses import dataclass, field
from typing import Literal

from deskfleet.manifest.parse import bounds


@dataclass(frozen=True)
class RowFile:
    """An uploaded row file, which is untrusted. Its name is only shown, and never opened."""

    name: str
    data: bytes = field(repr=False)
    max_rows: int = bounds.MAX_TASKS


@dataclass(frozen=True)
class RowOptions:
    """The keys of a `for_each` that say how its file is read."""

    encoding: str | None = None
    sheet: str | None = None
    hidden_rows: Literal["skip", "include"] | None = None
    nested: bool = False
    """Whether the task uses lines, so that a JSON object gives a row for each of its lines."""
    lines: str | None = None
    """The key of that list, if an object has several."""
    line_columns: frozenset[str] = frozenset()
    """The columns that the task's loops use."""
