"""Finds the cells of a task's rows that a value in an approval request comes from."""

from collections.abc import Sequence
from dataclasses import dataclass

from deskfleet.manifest import SourceRow, Task
from deskfleet.manifest.typed import TypedText, is_spelling, typed_texts


@dataclass(frozen=True)
class RowCell:
    """The place of a cell among a task's rows."""

    column: str
    row: int
    """Its row's index."""


class RowValues:
    """The values of one task's rows, as its file has them and as its writes format them."""

    def __init__(self, task: Task, rows: Sequence[SourceRow]) -> None:
        self._cells = [
            (RowCell(column, index), _plain(text))
            for index, row in enumerate(rows)
            for column, text in row.cells
        ]
        declared = typed_texts([write.model_dump() for write in task.writes])
        self._typed = {value for text in declared for value in text.values}

    def cells_of(self, value: str) -> list[RowCell]:
        """The cells that have exactly this text or, in a typed column, this date or number."""
        typed = (each for each in self._typed if is_spelling(value, TypedText((each,)), "data"))
        texts = {_plain(value), *(each.cell for each in typed)}
        return [cell for cell, text in self._cells if text in texts]


def _plain(text: str) -> str:
    """A form sends a line break as two characters."""
    return text.replace("\r\n", "\n")
