"""A task's cells as the texts that a person corrects.

A workbook may show a stored number as `1.234` in a column whose texts are like `1.234,5`. Whoever
changed that to `1.235` would enter 1235, so such a cell is offered in its column's own form.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from deskfleet.manifest import JobColumn, SourceRow, load_rows, normalise_column
from deskfleet.manifest.rows import StoredCell
from deskfleet.manifest.spec.base import FieldError
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.typed.columns import TypedColumns
from deskfleet.scheduler.corrections import EditedTask
from deskfleet.workbook import formats_showing, shown_in


@dataclass(frozen=True)
class FormCell:
    """A cell as text that means the same if it is sent back."""

    column: str
    text: str
    format: str | None
    """How a date or number is written in this column."""


@dataclass(frozen=True)
class FormRow:
    """A row that is to be corrected."""

    line: int | None
    number: int
    cells: list[FormCell]


class CellForms:
    """Turns the dates and numbers of a workbook into their columns' texts, and back."""

    def __init__(self, columns: Sequence[JobColumn]) -> None:
        self._typed = {normalise_column(each.name): each for each in columns if each.format}
        self._reader = TypedColumns(
            {n: ColumnType.model_validate({c.type: c.format}) for n, c in self._typed.items()}
        )

    def rows(self, rows: Sequence[SourceRow], locale: str) -> list[FormRow]:
        return [
            FormRow(row.line, number, [self._form_cell(*each, locale) for each in row.cells])
            for number, row in enumerate(rows, 1)
        ]

    def with_values(self, edited: EditedTask, locale: str) -> EditedTask:
        """A date or number that was typed over stays one, so that the results can be added up."""
        rows = []
        for before, row in zip(load_rows(edited.stored.cells), edited.rows, strict=True):
            old = dict(before.cells)
            cells = tuple((n, self._as_stored(n, new, old[n], locale)) for n, new in row.cells)
            rows.append(row._replace(cells=cells))
        return replace(edited, rows=rows)

    def _form_cell(self, name: str, cell: str, locale: str) -> FormCell:
        column = self._typed.get(normalise_column(name))
        if column and isinstance(cell, StoredCell):
            with suppress(FieldError):  # the form has too few decimals for it
                cell = self._reader.value(f"{column.name}:{column.format}", cell, locale)
        return FormCell(name, str(cell), column.format if column else None)

    def _as_stored(self, name: str, text: str, old: str, locale: str) -> str:
        """The text as a value in the old cell's format, or a plain one, if that reads the same."""
        column = self._typed.get(normalise_column(name))
        if not (column and text.strip() and isinstance(old, StoredCell)) or isinstance(
            text, StoredCell
        ):
            return text
        try:
            plain = str(self._reader.value(column.name, text, locale))
        except FieldError:  # it is reported where the task is built
            return text
        is_date = column.type == "date"
        value = datetime.fromisoformat(plain) if is_date else Decimal(plain)
        own = [old.code] if old.code else formats_showing(old, old.value)
        for code in (*own, "yyyy-mm-dd" if is_date else "General"):
            if shown := shown_in(value, code):
                with suppress(FieldError):
                    cell = StoredCell(shown, value, code)
                    if self._reader.value(column.name, cell, locale) == plain:
                        return cell
        return text
