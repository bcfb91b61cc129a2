"""The edits that a person has made in a batch's results workbook."""

from collections import defaultdict
from collections.abc import Sequence

from deskfleet.manifest import RowFile, RowProblem, SourceRow, load_rows, normalise_column
from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.rows import Row, read_row_file
from deskfleet.scheduler.corrections._edits import (
    EditedTask,
    changes,
    raise_if_any,
    rows_error,
    with_cells,
)
from deskfleet.store import Store, TaskAttempts
from deskfleet.workbook import clean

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
        elif not _is_as_downloaded(each, lines[0].results["run"]):
            edited.append(each)
            problems += [
                RowProblem(line.location.line, name, cell.cause, cell.cure)
                for line in lines
                for name, cell in line.ambiguous
            ]
    raise_if_any(problems)
    return edited


def _read(data: bytes) -> list[Row]:
    try:
        return read_row_file(RowFile("results.xlsx", data))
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

    Nor is a note in a new column beside a row that is done, or a cell there that cannot be read.
    """
    old = dict(row.cells)
    spelt = {normalise_column(name): name for name in old}
    unread = {name for name, _ in line.ambiguous}
    edited = {}
    for heading, cell in line.cells:
        name = spelt.get(normalise_column(heading), heading)
        if is_done and (name not in old or heading in unread):
            continue
        was = old.get(name, "")
        edited[name] = was if was != clean(was) == cell else cell
    return edited


def _is_as_downloaded(edited: EditedTask, run: str) -> bool:
    """Whether the lines differ only by corrections that were made since the workbook's run."""
    attempts = edited.stored.attempts
    ids = [each.id for each in attempts]
    later = attempts[ids.index(run) + 1 :] if run in ids else attempts
    as_it_was = {
        (change["line"], change["column"]): change["old"]
        for each in reversed(later)
        for change in each.changes or ()
    }
    return all(as_it_was.get((each.line, each.column)) == each.new for each in edited.changes)
