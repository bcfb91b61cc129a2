"""Keeps a row from being entered once as it was, and once more as it was corrected.

The ledger and the checks know a record by its key, so a row whose key was edited would pass for a
new one. A row of a results workbook names the run that it came from, and is compared with that
run's task. Any row is also compared with the tasks that were made by correcting it.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from shlex import quote
from typing import Self

from deskfleet.agent._context import AttemptContext
from deskfleet.agent._result import AttemptResult
from deskfleet.errors import InputError
from deskfleet.manifest import SourceRow, Task, load_rows, normalise_column
from deskfleet.manifest.rows import StoredCell
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store import LedgerEntry, RowFilter, Run, Store, TaskAttempts
from deskfleet.workbook import clean
from deskfleet.writes import entered_writes, identity_of, may_have_entered

_CURE = (
    "Put its old values back, and change the record at the site. "
    "If it is a new record, with a key of its own, empty its `deskfleet:` cells."
)
_UNKNOWN_CURE = "Look at the site, and settle it with `deskfleet reconcile {id}` first."


@dataclass(frozen=True)
class _Version:
    """A task and its rows, as one batch has them."""

    stored: TaskAttempts
    task: Task
    rows: Sequence[SourceRow]


@dataclass(frozen=True)
class RowVersions:
    """A task, and the tasks of other batches that have its rows before or after an edit."""

    store: Store
    own: _Version
    earlier: Sequence[_Version]
    """Those that its results workbook came from, if they are stored here and have not expired."""
    corrected: Sequence[_Version]

    @classmethod
    def load(cls, attempt: AttemptContext) -> Self | None:
        """None if its rows have no history, or the task may be repeated. It blocks."""
        store, task = attempt.store, attempt.task
        stored = store.results.of_run(attempt.run)
        if not stored or stored.run.again or (task.repeatable and not task.writes):
            return None
        own = _Version(stored, task, load_rows(stored.cells))
        corrected = list(_corrected_versions(store, own)) if own.rows else []
        if not (corrected or any(row.from_run or row.done_as for row in own.rows)):
            return None
        return cls(store, own, list(_earlier_versions(store, own, set())), corrected)

    def edited_result(self) -> AttemptResult | None:
        """The result of a task that was edited so that it would make a second record. It blocks."""
        for old in self.earlier:
            if not _is_edited(self.own.rows, old.rows):
                continue
            run = old.stored.run.id
            for _, entry in entered_writes(old.task, old.stored, self.store):
                if self._moves(entry) and not self._was_split_from(entry, old):
                    is_unknown = entry.state == "unknown"
                    fact = "may have been made" if is_unknown else "was made"
                    cure = _UNKNOWN_CURE.format(id=entry.id) if is_unknown else _CURE
                    return _refused(f"the write {entry.name} {fact} with another key", run, cure)
            if self._looks_elsewhere(old) and may_have_entered(old.stored):
                fact = "was entered" if old.stored.is_done else "may have been entered"
                return _refused(f"it {fact} with other values", run, _CURE)
        return next(map(self._superseded, filter(self._has_own_record, self.corrected)), None)

    @property
    def is_done(self) -> bool:
        """Whether it went through earlier. For a run that is not stored here, by its file."""
        if self.earlier:
            return any(old.stored.is_done for old in self._same_work())
        return any(row.done_as == self.own.task.id for row in self.own.rows)

    @property
    def unknown_run(self) -> Run | None:
        """The earlier run of this work that ended `unknown`."""
        runs = (old.stored.run for old in self._same_work())
        return next((run for run in runs if run.status == "unknown"), None)

    def _same_work(self) -> Iterator[_Version]:
        """The results of one manifest may be the rows of another, whose work is still to do."""
        for old in self.earlier:
            if old.stored.identity == self.own.stored.identity or (
                old.stored.application == self.own.stored.application
                and old.task.prompt == self.own.task.prompt
            ):
                yield old

    def _has_own_record(self, other: _Version) -> bool:
        """Whether the other task made a record, or may have, that this one would overlook."""
        if not _is_edited(self.own.rows, other.rows):
            return False
        if self._looks_elsewhere(other) and may_have_entered(other.stored):
            earlier = self.store.history.last_with_input(self.own.stored.run.id)
            return not (earlier and earlier.status in SUCCESS_STATUSES)  # with this key too
        own = [(write.name, write.match, write.key) for write in self.own.task.writes]
        return any(
            (write.name, write.match, write.key) not in own and self._moves(entry)
            for write, entry in entered_writes(other.task, other.stored, self.store)
        )

    def _was_split_from(self, entry: LedgerEntry, old: _Version) -> bool:
        """Whether the write was made for other lines of the old task, which kept its key."""
        if not entry.run or any(run.id == entry.run for run in old.stored.attempts):
            return False
        maker = self.store.results.of_run(entry.run)
        marks = {_mark(row) for row in load_rows(maker.cells)} if maker else set()
        runs = {run.id for run in old.stored.attempts}
        is_of_old = bool(marks) and all(run in runs for run, _ in marks)
        return is_of_old and marks.isdisjoint(map(_mark, self.own.rows))

    def _superseded(self, by: _Version) -> AttemptResult:
        own = self.own.stored.run
        again = f"deskfleet resume {own.batch} --status failed --again --only {quote(own.task)}"
        reason = "the row was corrected and run in another batch"
        detail = f"see {by.stored.run.id}. If this is another record, enter it with `{again}`."
        return AttemptResult("failed", "record_changed", reason, detail, may_retry=False)

    def _moves(self, entry: LedgerEntry) -> bool:
        """Whether the task has this write, for the same site, but would not find its entry."""
        task = self.own.task
        same = (identity_of(write, task) for write in task.writes if write.name == entry.name)
        found = (self.store.writes.get(each) for each in same if each.origin == entry.origin)
        return any(each is None or each.state == "freed" for each in found)

    def _looks_elsewhere(self, old: _Version) -> bool:
        """Whether, with no declared writes, its id or its checks would miss the old record."""
        if old.task.writes or old.task.repeatable:
            return False
        own = self.own.stored
        is_other = old.stored.identity != own.identity or old.task.verify != self.own.task.verify
        return is_other and old.stored.application == own.application


def _earlier_versions(store: Store, later: _Version, seen: set[str]) -> Iterator[_Version]:
    """Back through each batch that the rows have been in, as far as the one that did them."""
    for row in later.rows:
        if not (run := row.from_run) or run in seen or not (stored := store.results.of_run(run)):
            continue
        if _is_copy(store, row, later.stored, stored) or not (old := _version(store, stored)):
            continue
        seen.add(run)
        if is_real := not store.batches.find(stored.run.batch).dry_run:
            yield old
        if not (is_real and stored.is_done):
            yield from _other_runs_of_the_file(store, later, stored)
            if not any(each.again for each in stored.attempts):
                yield from _earlier_versions(store, old, seen)


def _corrected_versions(store: Store, own: _Version) -> Iterator[_Version]:
    """A mistyped key may be the true key of another row, so the row must have had every cell."""
    own_corrections = {column for column, _ in _corrected_cells(own)}
    for stored in store.results.corrected_elsewhere(own.stored):
        if not (other := _version(store, stored)):
            continue
        versions = [other, *_earlier_versions(store, other, set())]
        had = {cell for each in versions for cell in _cells_of(each.rows) | _corrected_cells(each)}
        is_its_source = any(each.stored.run.id == own.stored.run.id for each in versions)
        if is_its_source or _new_cells(own.rows, had) <= own_corrections:
            yield other


def _corrected_cells(version: _Version) -> set[tuple[str, str]]:
    """The cells that its task had before it was corrected in its batch."""
    changes = (change for run in version.stored.attempts for change in run.changes or ())
    return {(normalise_column(change["column"]), change["old"]) for change in changes}


def _other_runs_of_the_file(store: Store, own: _Version, old: TaskAttempts) -> Iterator[_Version]:
    """The same lines in other batches, since one workbook may be edited and run several times."""
    marks = set(map(_mark, own.rows))
    for stored in store.results.taken_up(old):
        row = next((each for each in load_rows(stored.cells) if _mark(each) in marks), None)
        if row is None or stored.run.batch == own.stored.run.batch:
            continue
        is_other_work = _is_copy(store, row, stored, old) or _is_copy(
            store, row, own.stored, stored
        )
        if not is_other_work and (other := _version(store, stored)):
            yield other


def _version(store: Store, stored: TaskAttempts) -> _Version | None:
    try:
        return _Version(stored, store.batches.task_of(stored.run), load_rows(stored.cells))
    except InputError:  # it has expired
        return None


def _mark(row: SourceRow) -> tuple[str | None, str | None]:
    return row.from_run, row.from_line


def _is_copy(store: Store, row: SourceRow, own: TaskAttempts, old: TaskAttempts) -> bool:
    """Whether the row was copied for new work: its batch has the original too."""
    if old.identity in (None, own.identity):
        return False
    others = store.results.page(own.run.batch, RowFilter(identity=old.identity))
    return any(_mark(r) == _mark(row) for each in others for r in load_rows(each.cells))


def _is_edited(rows: Sequence[SourceRow], old_rows: Sequence[SourceRow]) -> bool:
    """Whether a row is none of the old ones. A column that was added or removed does not count."""
    new, old = ([_by_column(row) for row in each] for each in (rows, old_rows))
    return not all(
        any(all(before.get(name, cell) == cell for name, cell in row.items()) for before in old)
        for row in new
    )


def _cells_of(rows: Sequence[SourceRow]) -> set[tuple[str, str]]:
    return {cell for row in rows for cell in _by_column(row).items()}


def _new_cells(rows: Sequence[SourceRow], old: Set[tuple[str, str]]) -> set[str]:
    """The old columns in which these rows have a cell that is none of the old ones."""
    known = {(name, form) for name, cell in old for form in _forms(cell)}
    new = {n for n, cell in _cells_of(rows) if known.isdisjoint((n, f) for f in _forms(cell))}
    return new & {name for name, _ in old}


def _forms(cell: str) -> list[object]:
    """Its text and any stored value, which a spreadsheet may show otherwise once it is saved."""
    return [clean(cell), cell.value] if isinstance(cell, StoredCell) else [clean(cell)]


def _by_column(row: SourceRow) -> dict[str, str]:
    return {normalise_column(name): cell for name, cell in row.cells}


def _refused(fact: str, run: str, cure: str) -> AttemptResult:
    reason = f"the row was changed after {fact}"
    return AttemptResult("failed", "record_changed", reason, f"see {run}. {cure}", may_retry=False)
