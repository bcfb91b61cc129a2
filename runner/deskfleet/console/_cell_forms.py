"""A task's cells as the texts that a person corrects.

A workbook may show a stored number as `1.234` in a column whose texts are like `1.234,5`. Whoever
changed that to `1.235` would enter 1235, so such a cell is offered in its column's own form.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from deskfleet.manifest import JobColumn, SourceRow, normalise_column
from deskfleet.manifest.rows import StoredCell
from deskfleet.manifest.spec.base import FieldError
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.typed.columns import TypedColumns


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
    position: int
    cells: list[FormCell]


def form_rows(
    rows: Sequence[SourceRow], columns: Sequence[JobColumn], locale: str
) -> list[FormRow]:
    typed = {normalise_column(each.name): each for each in columns if each.format}
    types = {name: ColumnType.model_validate({c.type: c.format}) for name, c in typed.items()}
    reader = TypedColumns(types)

    def form_cell(name: str, cell: str) -> FormCell:
        column = typed.get(normalise_column(name))
        if column and isinstance(cell, StoredCell):
            with suppress(FieldError):  # the form has too few decimals for it
                cell = reader.value(f"{column.name}:{column.format}", cell, locale)
        return FormCell(name, str(cell), column.format if column else None)

    return [
        FormRow(row.line, row.position, [form_cell(*each) for each in row.cells]) for row in rows
    ]
