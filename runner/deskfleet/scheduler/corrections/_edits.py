"""A task with its rows as a person has edited them, and the edits that name single cells."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from deskfleet.manifest import RowProblem, RowsError, SourceRow, load_rows
from deskfleet.manifest.parse.errors import MAX_PROBLEMS
from deskfleet.manifest.rows import StoredCell
from deskfleet.store import Store, TaskAttempts

_LINE_END = re.compile("\r\n?")
_NOT_DIGIT = re.compile(r"\D")


@dataclass(frozen=True)
class CellChange:
    """One cell that a person corrected."""

    line: int | None
    column: str
    old: str
    new: str


class CellEdit(NamedTuple):
    """New texts for some cells of a row. Rows of one line differ in `number`, from 1 in a task."""

    task: str
    line: int | None
    number: int | None
    cells: Mapping[str, str]


@dataclass(frozen=True)
class EditedTask:
    """A task with all its rows as they are to be."""

    stored: TaskAttempts
    rows: Sequence[SourceRow]
    changes: Sequence[CellChange]
    shown_lines: Mapping[int | None, int | None]
    """For each row's own line, the line at which its corrector sees it."""

    def problem(self, cause: str, cure: str) -> RowProblem:
        line = self.changes[0].line
        return RowProblem(self.shown_lines.get(line, line), None, cause, cure)


def edit_cells(store: Store, batch: str, edits: Sequence[CellEdit]) -> list[EditedTask]:
    """The tasks that these edits change. Raises RowsError for one that names no cell."""
    stored = store.results.of_tasks(batch, [edit.task for edit in edits])
    old = {task: load_rows(each.cells, each.run.position) for task, each in stored.items()}
    new, problems = {task: list(rows) for task, rows in old.items()}, []
    for edit in edits:
        rows = new.get(edit.task, [])
        found = [
            index
            for index, row in enumerate(rows)
            if edit.line in (None, row.line) and edit.number in (None, index + 1)
        ]
        if len(found) != 1:
            cause = f"task {edit.task!r} has {len(found) or 'no'} such rows"
            cure = "Give one row's `task` and its `line` or `number`."
            problems.append(RowProblem(edit.line, None, cause, cure))
            continue
        row = rows[found[0]]
        for name in edit.cells.keys() - dict(row.cells).keys():
            cure = "Spell it as the row's `cells` do."
            problems.append(RowProblem(row.line, name, "the row has no such column", cure))
        rows[found[0]] = with_cells(row, edit.cells)
    raise_if_any(problems)
    edited = (
        EditedTask(stored[task], rows, changes(zip(old[task], rows, strict=True)), {})
        for task, rows in new.items()
    )
    return [each for each in edited if each.changes]


def with_cells(row: SourceRow, texts: Mapping[str, str]) -> SourceRow:
    """An unchanged cell stays as it is, with the date or number that its workbook stored."""
    old = dict(row.cells)
    changed = {name: new for name, new in texts.items() if _differs(old.get(name, ""), new)}
    added = [(name, new) for name, new in changed.items() if name not in old]
    return row._replace(cells=(*((n, changed.get(n, cell)) for n, cell in row.cells), *added))


def changes(pairs: Iterable[tuple[SourceRow, SourceRow]]) -> list[CellChange]:
    """The cells that differ between each row as it was and as it is to be."""
    found = []
    for before, after in pairs:
        old, new = dict(before.cells), dict(after.cells)
        for name in old | new:
            if _differs(was := old.get(name, ""), now := new.get(name, "")):
                found.append(CellChange(before.line, name, str(was), str(now)))
    return found


def _differs(old: str, new: str) -> bool:
    """A spreadsheet may change a date's form or a number's marks, and a form changes line ends."""
    if isinstance(old, StoredCell) and isinstance(new, StoredCell):
        has_other_digits = _NOT_DIGIT.sub("", old) != _NOT_DIGIT.sub("", new)
        return old.value != new.value or (isinstance(old.value, Decimal) and has_other_digits)
    return _LINE_END.sub("\n", old) != _LINE_END.sub("\n", new)


def raise_if_any(problems: Sequence[RowProblem]) -> None:
    if problems:
        raise rows_error(problems)


def rows_error(problems: Sequence[RowProblem]) -> RowsError:
    first = problems[0]
    place = f" (line {first.line})" if first.line else ""
    cause = f"Nothing was corrected: {first.cause}{place}."
    return RowsError(cause, first.cure, problems[:MAX_PROBLEMS], len(problems) > MAX_PROBLEMS)
