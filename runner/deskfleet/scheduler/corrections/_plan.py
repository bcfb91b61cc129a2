"""Corrects rows of an ended batch in place, unless that could enter a record twice."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from deskfleet.manifest import (
    Provenance,
    RowFile,
    RowProblem,
    RowsError,
    SourceRow,
    Task,
    load_rows,
    normalise_column,
)
from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.rows import Row, StoredCell, read_row_file
from deskfleet.operations.unsettled_writes import UnsettledWrite, unsettled_writes
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store import Run, Store, TaskAttempts
from deskfleet.store._results import Correction
from deskfleet.writes import identity_of

Rebuild = Callable[[Mapping[str, Sequence[SourceRow]]], Mapping[str, tuple[Task, Provenance]]]
"""Makes tasks of rows with the batch's manifest, by their old ids. It raises RowsError."""

_MAX_PROBLEMS = 200
_LINE_END = re.compile("\r\n?")
_AT_THE_SITE = "Put its old values back, and change the record at the site."


class Refusal(NamedTuple):
    """Why a task's rows may not be changed."""

    cause: str
    cure: str


@dataclass(frozen=True)
class CellChange:
    """One cell that a person corrected."""

    line: int | None
    column: str
    old: str
    new: str


class CellEdit(NamedTuple):
    """New texts for some cells of a row. `position` tells apart rows that share a line."""

    task: str
    line: int | None
    position: int | None
    cells: Mapping[str, str]


@dataclass(frozen=True)
class EditedTask:
    """A task with all its rows as they are to be."""

    stored: TaskAttempts
    rows: Sequence[SourceRow]
    changes: Sequence[CellChange]
    shown_lines: Mapping[int | None, int | None]
    """For each row's own line, the line at which its corrector sees it."""

    def problem(self, refusal: Refusal) -> RowProblem:
        line = self.changes[0].line
        return RowProblem(self.shown_lines.get(line, line), None, *refusal)


def why_not_correctable(run: Run, writes: Sequence[UnsettledWrite]) -> Refusal | None:
    """What the task's current run says against changing its rows."""
    if run.status in SUCCESS_STATUSES:
        return Refusal("this row is done", _AT_THE_SITE)
    if not run.ended:
        return Refusal("this row is running or waiting to run", "Wait for the batch to end.")
    if run.status == "unknown" and (not writes or any(w.state == "unknown" for w in writes)):
        return Refusal("this row may have been entered", "Look at the site, and settle it first.")
    return None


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
            if edit.line in (None, row.line) and edit.position in (None, row.position)
        ]
        if len(found) != 1:
            cause = f"task {edit.task!r} has {len(found) or 'no'} such rows"
            cure = "Give one row's `task` and its `line` or `position`."
            problems.append(RowProblem(edit.line, None, cause, cure))
            continue
        row = rows[found[0]]
        for name in edit.cells.keys() - dict(row.cells).keys():
            cure = "Spell it as the row's `cells` do."
            problems.append(RowProblem(row.line, name, "the row has no such column", cure))
        rows[found[0]] = _with_cells(row, edit.cells)
    _raise_if_any(problems)
    edited = (
        EditedTask(stored[task], rows, [*_changes(zip(old[task], rows, strict=True))], {})
        for task, rows in new.items()
    )
    return [each for each in edited if each.changes]


def edit_by_workbook(store: Store, batch: str, workbook: bytes) -> list[EditedTask]:
    """The tasks whose lines in a results workbook differ from their rows.

    A line that was copied or deleted is added to its group or taken from it. A task with no line
    left stays as it is.
    """
    by_task = defaultdict(list)
    for line in _read_workbook(workbook):
        by_task[line.results.get("task", "")].append(line)
    stored, edited, problems = store.results.of_tasks(batch, list(by_task)), [], []
    for task, lines in by_task.items():
        each = _edit_by_lines(stored[task], lines) if task in stored else None
        if each is None or (each.changes and not _came_from(store, each.stored.run, lines[0])):
            cause = "this is no row of this batch's results"
            cure = "Download them again and correct that file. Put new rows in a new batch."
            problems.append(RowProblem(lines[0].location.line, None, cause, cure))
        elif each.changes:
            edited.append(each)
    _raise_if_any(problems)
    return edited


def plan_corrections(
    store: Store, batch: str, edited: Sequence[EditedTask], rebuild: Rebuild
) -> list[Correction]:
    """Makes the tasks of the edited rows. Raises RowsError unless every one may be stored."""
    runs = ((each, each.stored.run) for each in edited)
    refusals = (
        (each, why_not_correctable(run, unsettled_writes(store, run))) for each, run in runs
    )
    _raise_if_any([each.problem(refusal) for each, refusal in refusals if refusal])
    try:
        rebuilt = rebuild({each.stored.run.task: each.rows for each in edited})
    except RowsError as error:
        shown = {line: at for each in edited for line, at in each.shown_lines.items()}
        _raise_if_any([p._replace(line=shown.get(p.line, p.line)) for p in error.problems])
        raise
    owners, corrections, problems = store.results.identities(batch), [], []
    for each in edited:
        run = each.stored.run
        task, origin = rebuilt[run.task]
        if (other := owners.setdefault(origin.identity(task), run.task)) != run.task:
            cause = f"this would be the same task as {other}"
            problems.append(each.problem(Refusal(cause, "Give it a key of its own.")))
        elif refusal := _could_double(store, each.stored, task):
            problems.append(each.problem(refusal))
        corrections.append(Correction(run, task, origin, [*map(asdict, each.changes)]))
    _raise_if_any(problems)
    return corrections


def _could_double(store: Store, stored: TaskAttempts, new: Task) -> Refusal | None:
    """Why a record that the old rows made, or may have made, would be overlooked."""
    attempts, old = [*stored.earlier, stored.run], store.batches.task_of(stored.run)
    kept = {(each.digest, each.terms) for each in (identity_of(w, new) for w in new.writes)}
    for write in old.writes:
        declared = identity_of(write, old)
        entry = store.writes.get(declared, is_update=write.effective_kind == "update")
        if entry and entry.state == "unknown":
            cause = f"its write {write.name} may have happened"
            return Refusal(cause, "Look at the site, and settle it first.")
        made_here = entry and entry.state == "confirmed" and entry.run in {r.id for r in attempts}
        if made_here and (declared.digest, declared.terms) not in kept:
            return Refusal(f"its write {write.name} has been made with these values", _AT_THE_SITE)
    if old.writes or old.repeatable or old.verify == new.verify:
        return None
    if any(run.sent_input and not run.message for run in attempts):
        cause = "this row may have been entered, and its checks would look for another record"
        return Refusal(cause, "Look at the site. If it is not there, put it in a new batch.")
    return None


def _read_workbook(data: bytes) -> list[Row]:
    try:
        return read_row_file(RowFile("results.xlsx", data))
    except ManifestError as error:
        problem = RowProblem(error.location.line, error.key or None, error.cause, error.cure)
        raise _rows_error([problem]) from None


def _edit_by_lines(stored: TaskAttempts, lines: Sequence[Row]) -> EditedTask | None:
    """None if the task has no rows, or they have expired."""
    if not (old := load_rows(stored.cells, stored.run.position)):
        return None
    unused, pairs, shown = list(old), list[tuple[SourceRow, SourceRow]](), {}
    for line in lines:
        mark = line.results.get("line", "")
        same = (row for row in unused if str(row.line or "") == mark)
        if row := next(same, None):
            unused.remove(row)
        before = row or old[-1]._replace(cells=())
        cells = dict(line.cells)
        spelt = {normalise_column(name): name for name, _ in (row or old[-1]).cells}
        cells = {spelt.get(normalise_column(name), name): cell for name, cell in cells.items()}
        pairs.append(
            (before, _with_cells(row, cells) if row else before._replace(cells=line.cells))
        )
        shown[before.line] = line.location.line
    removed = [(row, row._replace(cells=())) for row in unused]
    rows = sorted((row for _, row in pairs), key=lambda row: row.position)
    return EditedTask(stored, rows, [*_changes(iter(pairs + removed))], shown)


def _came_from(store: Store, current: Run, line: Row) -> bool:
    """Whether the line names a run of this very task, and not that of another day's batch."""
    named = line.results.get("run")
    return named == current.id or any(r.id == named for r in store.reports.other_attempts(current))


def _with_cells(row: SourceRow, texts: Mapping[str, str]) -> SourceRow:
    """An unchanged cell stays as it is, with the date or number that its workbook stored."""
    old = dict(row.cells)
    changed = {name: new for name, new in texts.items() if not _is_same(old.get(name, ""), new)}
    added = [(name, new) for name, new in changed.items() if name not in old]
    return row._replace(cells=(*((n, changed.get(n, cell)) for n, cell in row.cells), *added))


def _is_same(old: str, new: str) -> bool:
    """A spreadsheet changes line ends when it saves, and may show a stored value otherwise."""
    if isinstance(old, StoredCell) and isinstance(new, StoredCell):
        return old.value == new.value
    return _LINE_END.sub("\n", old) == _LINE_END.sub("\n", new)


def _changes(pairs: Iterator[tuple[SourceRow, SourceRow]]) -> Iterator[CellChange]:
    for before, after in pairs:
        old, new = dict(before.cells), dict(after.cells)
        for name in old | new:
            if not _is_same(old.get(name, ""), new.get(name, "")):
                yield CellChange(before.line, name, str(old.get(name, "")), str(new.get(name, "")))


def _raise_if_any(problems: Sequence[RowProblem]) -> None:
    if problems:
        raise _rows_error(problems)


def _rows_error(problems: Sequence[RowProblem]) -> RowsError:
    first = problems[0]
    place = f" (line {first.line})" if first.line else ""
    cause = f"Nothing was corrected: {first.cause}{place}."
    return RowsError(cause, first.cure, problems[:_MAX_PROBLEMS], len(problems) > _MAX_PROBLEMS)
