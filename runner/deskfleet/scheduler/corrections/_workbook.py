"""The edits that a person has made in a batch's results workbook."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from deskfleet.manifest import RowFile, RowProblem, SourceRow, load_rows, normalise_column
from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.parse.row_source import RowOptions
from deskfleet.manifest.rows import Row, StoredCell, read_row_file
from deskfleet.scheduler.corrections._edits import (
    CellChange,
    EditedTask,
    changes,
    raise_if_any,
    rows_error,
    with_cells,
)
from deskfleet.store import Store, TaskAttempts
from deskfleet.workbook import clean

_EVERY_ROW = RowOptions(hidden_rows="include")
"""A row may be edited under one filter, and hidden by the next."""
_OUTDATED = (
    "Delete this task's lines from the file to leave it as it is, or download the results again "
    "and correct it there."
)
_NO_SUCH_ROW = (
    "this is no row of this batch's results",
    "Correct the workbook that was downloaded from this batch. To add a line to a group, copy a "
    "whole one. Put new rows in a new batch.",
)


def edit_by_workbook(store: Store, batch: str, workbook: bytes) -> list[EditedTask]:
    """The tasks whose lines in a results workbook differ from their rows.

    A line that was copied or deleted is added to its group or taken from it. A task with no line
    left stays as it is.
    """
    by_task = defaultdict(list)
    for line in _read(workbook):
        by_task[line.results.get("task", "")].append(line)
    stored, edited, problems = store.results.of_tasks(batch, list(by_task)), [], []
    for task, lines in by_task.items():
        each = _edit_by_lines(stored[task], lines) if task in stored else None
        if each and not each.changes:
            continue
        named = store.results.of_run(lines[0].results.get("run", ""))
        if not (each and named and named.run.id == each.stored.run.id):
            problems.append(RowProblem(lines[0].location.line, None, *_NO_SUCH_ROW))
            continue
        since = _corrections_since(each.stored, lines[0].results["run"])
        if not _is_as_downloaded(each, since):
            edited.append(each)
            problems += _undoing(each, since)
            problems += [
                RowProblem(line.location.line, name, cell.cause, cell.cure)
                for line in lines
                for name, cell in line.ambiguous
            ]
    raise_if_any(problems)
    return edited


def _read(data: bytes) -> list[Row]:
    try:
        return read_row_file(RowFile("results.xlsx", data), options=_EVERY_ROW)
    except ManifestError as error:
        problem = RowProblem(error.location.line, error.key or None, error.cause, error.cure)
        raise rows_error([problem]) from None


def _edit_by_lines(stored: TaskAttempts, lines: Sequence[Row]) -> EditedTask | None:
    """None if the task has no rows, or they have expired."""
    if not (old := load_rows(stored.cells, stored.run.position)):
        return None
    unused, pairs, shown = list(old), list[tuple[SourceRow, SourceRow]](), {}
    for line in lines:
        same = (row for row in unused if str(row.line or "") == line.results.get("line", ""))
        if before := next(same, None):
            unused.remove(before)
            pairs.append((before, with_cells(before, _edited_cells(before, line, stored.is_done))))
        else:
            before = old[-1]._replace(cells=())
            pairs.append((before, before._replace(cells=line.cells)))
        shown[before.line] = line.location.line
    removed = [(row, row._replace(cells=())) for row in unused]
    rows = sorted((row for _, row in pairs), key=lambda row: row.position)
    return EditedTask(stored, rows, changes(pairs + removed), shown)


def _edited_cells(row: SourceRow, line: Row, is_done: bool) -> dict[str, str]:
    """By the row's own names. The reader trims every cell, which is no edit.

    Nor, in a row that is done, is a note in a new column, a cell that cannot be read, or the format
    that a whole column was given.
    """
    old = dict(row.cells)
    spelt = {normalise_column(name): name for name in old}
    unread = {name for name, _ in line.ambiguous}
    edited = {}
    for heading, cell in line.cells:
        name = spelt.get(normalise_column(heading), heading)
        if is_done and (name not in old or heading in unread or _is_reformatted(old[name], cell)):
            continue
        was = old.get(name, "")
        edited[name] = was if was != clean(was) == cell else cell
    return edited


def _is_reformatted(old: str, new: str) -> bool:
    return isinstance(old, StoredCell) and isinstance(new, StoredCell) and old.value == new.value


def _corrections_since(stored: TaskAttempts, run: str) -> list[CellChange]:
    """Those that were made after the workbook's run, the oldest first."""
    ids = [each.id for each in stored.attempts]
    later = stored.attempts[ids.index(run) + 1 :] if run in ids else stored.attempts
    return [CellChange(**change) for each in later for change in each.changes or ()]


def _is_as_downloaded(edited: EditedTask, since: Sequence[CellChange]) -> bool:
    """Whether the lines differ only by those corrections."""
    as_it_was = {(each.line, each.column): each.old for each in reversed(since)}
    removed = {(each.column, each.old) for each in since if not each.new}
    return all(
        as_it_was.get((each.line, each.column)) == each.new
        or (not each.old and (each.column, each.new) in removed)
        for each in edited.changes
    )


def _undoing(edited: EditedTask, since: Sequence[CellChange]) -> Iterator[RowProblem]:
    """A problem for each change that may only be a cell from before one of those corrections."""
    cells = {(name, str(cell)): cell for row in edited.rows for name, cell in row.cells}
    for change in edited.changes:
        cell = cells.get((change.column, change.new), change.new)
        if any(each.column == change.column and _may_be(cell, each.old) for each in since):
            cause = f"{change.new!r} was corrected to {change.old!r} after this download"
            yield RowProblem(edited.shown_lines.get(change.line), change.column, cause, _OUTDATED)


def _may_be(cell: str, text: str) -> bool:
    """A correction keeps only text, and a spreadsheet may since have shown a value otherwise."""
    if not isinstance(cell, StoredCell):
        return cell == clean(text)
    digits, others = (re.sub(r"\D", "", each).strip("0") for each in (cell, text))
    return isinstance(cell.value, datetime) or digits == others
