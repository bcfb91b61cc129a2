"""The values that a routine's `${...}` stand for, in one line of one row."""

from collections.abc import Mapping

from deskfleet.manifest import RoutineRow, normalise_column
from deskfleet.manifest.parse.template import Template
from deskfleet.manifest.spec.base import FieldError
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.typed import ISO, PLAIN, TWO_READINGS
from deskfleet.manifest.typed.columns import TypedColumns

COUNT, INDEX, NUMBER = "rows.count", "row.index", "row.number"
COUNTERS = (COUNT, INDEX, NUMBER)


class NotCovered(Exception):
    """The routine cannot be played for this row. The message names no value of it."""


class Untried(NotCovered):
    """The row has a value that no teaching row is known to have had."""


class LineValues(dict[str, str]):
    """Maps a reference, such as `due:MM/DD/YYYY`, to its text. Raises NotCovered.

    Without a `line` it stands outside any loop, and has only what all lines share. `columns` types
    those that the manifest has left untyped.
    """

    def __init__(
        self, row: RoutineRow, columns: Mapping[str, ColumnType], line: int | None = None
    ) -> None:
        declared = {
            name: ColumnType(date=ISO) if kind == "date" else ColumnType(number=PLAIN)
            for name, kind in row.types.items()
        }
        self.row, self.line = row, line
        self.types = {**columns, **declared}
        self._inferred = set(map(normalise_column, columns.keys() - declared))
        self._typed = TypedColumns(self.types)
        self._names = {normalise_column(name): name for name in row.lines[0]}
        self[COUNT] = str(len(row.lines))
        if line is not None:
            self.update({INDEX: str(line), NUMBER: str(line + 1)})

    def column_of(self, reference: str) -> str | None:
        """The column that a reference names, as the row spells it. Raises FieldError."""
        return self._names.get(normalise_column(self._typed.column_of(reference)))

    def fill(self, template: str) -> str:
        return Template.parse(template).fill(self)

    def __missing__(self, reference: str) -> str:
        if (column := self.column_of(reference)) is None:
            raise NotCovered(f"it has no `{reference}`")
        lines = self.row.lines if self.line is None else [self.row.lines[self.line]]
        cell, *others = {line.get(column, "") for line in lines}
        if others:
            raise NotCovered(f"its lines differ in `{column}`")
        if normalise_column(column) in self._inferred and TWO_READINGS.fullmatch(cell.strip()):
            raise NotCovered(f"its `{column}` can be read as two numbers")
        try:
            text = self._typed.value(reference, cell, self.row.locale) if cell.strip() else ""
        except FieldError:
            raise NotCovered(f"its `{column}` cannot be written as `${{{reference}}}`") from None
        self[reference] = text
        return text


def each_line(row: RoutineRow, columns: Mapping[str, ColumnType]) -> list[LineValues]:
    return [LineValues(row, columns, line) for line in range(len(row.lines))]
