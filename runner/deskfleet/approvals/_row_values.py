"""Finds the column of a task's row that a value in an approval request comes from."""

from collections.abc import Sequence

from deskfleet.manifest import SourceRow, Task
from deskfleet.manifest.typed import TypedText, is_spelling


class RowValues:
    """The values of one task's rows, as its file has them and as its writes format them."""

    def __init__(self, task: Task, rows: Sequence[SourceRow]) -> None:
        self._cells = [(name, _plain(cell)) for row in rows for name, cell in row.cells]
        declared = (v for w in task.writes for v in (*w.key.values(), *w.require.values()))
        self._typed = [each for each in declared if isinstance(each, TypedText)]

    def columns_of(self, value: str) -> list[str]:
        """The columns that have exactly this value. An empty value is in none."""
        if not (text := _plain(value)):
            return []
        typed = (each for each in self._typed if is_spelling(value, each, "data"))
        found = [name for name, cell in self._cells if cell == text]
        return list(dict.fromkeys(found or (v.column for each in typed for v in each.values)))


def _plain(text: str) -> str:
    """A form sends a line break as two characters."""
    return text.replace("\r\n", "\n")
