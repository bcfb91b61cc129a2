"""Compares a row that an earlier run has entered with the row as that run had it.

A receipt may prove only some columns. If another has changed since, the site has its old value, and
the task must not pass for `verified`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from deskfleet.agent._context import AttemptContext
from deskfleet.agent._result import AttemptResult
from deskfleet.errors import InputError
from deskfleet.manifest import SourceRow, load_rows, normalise_column
from deskfleet.manifest.rows import StoredCell
from deskfleet.store import TaskAttempts
from deskfleet.workbook import clean
from deskfleet.writes import identity_of

_CURE = "Put the old values back, or change the record at the site. A new record needs a new key."


def check_entered_values(
    attempt: AttemptContext, result: AttemptResult, proved: Mapping[str, Sequence[str]]
) -> AttemptResult:
    """Fails a row that a person has edited since, and leaves any other `unverified`. It blocks.

    The other may be a line of a nightly export, in which a cell changes with no intent to enter it.
    """
    unproved = {normalise_column(name): name for name, by in proved.items() if not by}
    if not (unproved and (run := _entered_by(attempt, result))):
        return result
    own, old = map(attempt.store.results.of_run, (attempt.run, run))
    if not (own and old and old.cells):
        return result
    rows, used = load_rows(own.cells), set(map(normalise_column, proved))
    changed = _corrected_since(old, run)
    if old.run.id != own.run.id:
        found = _changed_columns(rows, load_rows(old.cells), used, unproved.keys())
        changed |= found if found and not _is_same_task(attempt, old) else set()
    if not (columns := ", ".join(name for column, name in unproved.items() if column in changed)):
        return result
    detail = (
        f"{run} entered it, and nothing shows that the record has this row's {columns}. {_CURE}"
    )
    is_edited = any(row.from_run for row in rows) or any(each.changes for each in own.attempts)
    if is_edited and not own.run.again:
        reason = "the row was changed after it was entered"
        failure = AttemptResult("failed", "record_changed", reason, detail, may_retry=False)
        return replace(failure, values=result.values)
    reason = "already done, but with other values than the row has"
    return replace(result, status="unverified", cause="already_done", reason=reason, detail=detail)


def _entered_by(attempt: AttemptContext, result: AttemptResult) -> str | None:
    """The run that sent the task's last write or, with none declared, its input. Never this one."""
    task, store = attempt.task, attempt.store
    if not task.writes:
        run = result.cause == "already_done" and store.history.last_with_input(attempt.run)
        return run.id if run else None
    entries = (
        store.writes.get(identity_of(write, task), is_update=write.effective_kind == "update")
        for write in task.writes
    )
    runs = [entry.run for entry in entries if entry and entry.phase and entry.run]
    return runs[-1] if runs and attempt.run not in runs else None


def _corrected_since(stored: TaskAttempts, run: str) -> set[str]:
    """The columns of the task that were corrected after this run of it, and not put back."""
    ids = [each.id for each in stored.earlier]
    later = stored.earlier[ids.index(run) + 1 :] if run in ids else []
    before, after = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for change in (change for each in later for change in each.changes or ()):
        before[change["column"], change["old"]] += 1
        after[change["column"], change["new"]] += 1
    return {normalise_column(column) for column, _ in after - before}


def _changed_columns(
    rows: Sequence[SourceRow], old_rows: Sequence[SourceRow], used: Set[str], unproved: Set[str]
) -> set[str]:
    """The unproved columns that differ. The order of lines is none of the record's."""
    new, old = ([_values(row) for row in each] for each in (rows, old_rows))
    shared = used & set().union(*new) & set().union(*old)

    def differ(columns: Set[str], *, with_empty: bool = True) -> bool:
        return _count_lines(new, columns, with_empty) != _count_lines(old, columns, with_empty)

    if alone := {each for each in shared & unproved if differ({each}, with_empty=False)}:
        return alone
    if not differ(shared) or differ(shared - unproved):
        return set()
    moved = {each for each in shared & unproved if not differ(shared - {each})}  # among the lines
    return moved or set(shared & unproved)


def _count_lines(
    rows: Sequence[Mapping[str, object]], columns: Set[str], with_empty: bool
) -> Counter[tuple[object, ...]]:
    """How often each line occurs, by these columns alone."""
    lines = (tuple(row.get(column, "") for column in sorted(columns)) for row in rows)
    return Counter(line for line in lines if with_empty or set(line) != {""})


def _values(row: SourceRow) -> dict[str, object]:
    """A spreadsheet may show a stored value otherwise each time that it is saved."""
    return {
        normalise_column(name): cell.value if isinstance(cell, StoredCell) else clean(cell)
        for name, cell in row.cells
    }


def _is_same_task(attempt: AttemptContext, old: TaskAttempts) -> bool:
    """Whether other cells gave the same instructions, as two spellings of a typed value do."""
    try:
        task = attempt.store.batches.task_of(old.run)
    except InputError:  # it has just expired
        return False
    return (task.prompt, task.model) == (attempt.task.prompt, attempt.task.model)
