"""Reads an entry's `for_each` into the groups of rows that fill it, one for each task."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from deskfleet.manifest._provenance import SourceRow
from deskfleet.manifest.parse.entry_rows import missing_column_errors
from deskfleet.manifest.parse.errors import ErrorCollector, Location, ManifestError
from deskfleet.manifest.parse.groups import LINES, Group, Grouper, cell_error
from deskfleet.manifest.parse.host_defaults import host_locale
from deskfleet.manifest.parse.images import as_data
from deskfleet.manifest.parse.row_source import RowFile, RowOptions
from deskfleet.manifest.parse.template import Template
from deskfleet.manifest.parse.validation import translate_errors
from deskfleet.manifest.parse.value_template import ColumnUse
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import MissingColumns, Row, normalise_column, read_rows
from deskfleet.manifest.spec.base import FieldError, closest
from deskfleet.manifest.spec.for_each import ForEach
from deskfleet.manifest.spec.regional import RegionalSettings
from deskfleet.manifest.typed.columns import TypedColumns
from deskfleet.status import SUCCESS_STATUSES

StoredTasks = Sequence[Sequence[SourceRow]]
"""The rows of each of several tasks."""

_STORED = Path("rows")


@dataclass
class RowSource:
    """One `for_each`, in its long form."""

    node: Node
    spec: ForEach

    @classmethod
    def parse(cls, node: Node, errors: ErrorCollector) -> "RowSource | None":
        if not isinstance(node.value, dict):
            node = replace(node, value={"rows" if isinstance(node.value, list) else "file": node})
        entries = node.entries()
        if "rows" in entries and isinstance(entries["rows"].value, list):
            entries = entries | {"rows": replace(node, value=[])}  # their reader checks them
        try:
            return cls(node, ForEach.model_validate(as_data(replace(node, value=entries))))
        except ValidationError as error:
            errors.add(*translate_errors(error, ForEach, node))
            return None

    @cached_property
    def types(self) -> TypedColumns:
        return TypedColumns(self.spec.columns)

    @cached_property
    def uses(self) -> list[ColumnUse]:
        """The columns that it names itself."""
        named = [("group_by", self.spec.group_by), ("columns", self.spec.columns)]
        return [
            ColumnUse(name, self.node.find((key, name)), ("for_each", key))
            for key, names in named
            for name in names
        ]


@dataclass
class GroupReader:
    """Reads the rows of one entry, and types and groups them."""

    source: RowSource
    entry: Node
    number: int
    """The entry's index in `tasks`."""
    uses: Sequence[ColumnUse]
    """Those of the entry's other keys."""
    has_loop: bool
    errors: ErrorCollector
    given: RowFile | StoredTasks | None = None
    """Untrusted rows that stand in for the source's."""
    has_lines: bool = field(init=False)
    """Whether a task is made of lines. If it is not, `${rows}` is an ordinary column."""
    rows: Sequence[Row] = field(default=(), init=False)
    """As `groups` read them."""

    def __post_init__(self) -> None:
        spec = self.source.spec
        self.has_lines = bool(self.has_loop or spec.group_by or spec.lines)

    @property
    def lists_lines(self) -> bool:
        return self.has_lines and any(map(_is_lines, self.uses))

    def groups(self) -> list[Group]:
        """The groups that have no error."""
        rows = self.rows = self._rows()
        if not self.has_lines:
            typed = (self._typed(r, r.values.keys()) for r in rows if not self.errors.is_full)
            return [Group([row], [position]) for position, row in enumerate(typed) if row]
        for row in rows if self.lists_lines else ():
            self.errors.add(
                *(cell_error(row, n, cell.cause, cell.cure) for n, cell in row.ambiguous)
            )
        keys = self.source.spec.group_by
        if not keys and any(row.parent is None for row in rows):
            # A results workbook has nested JSON as plain rows.
            keys = tuple(use.column for use in self.uses if use.keys == ("id",) and rows[0].results)
            if not keys:
                self._refuse_flat(rows[0])
                return []
        shared = {u.column for u in self.uses if u.node.loop_index is None and not _is_lines(u)}
        grouper = Grouper(keys, shared, self.source.spec.fill_down, self._typed, self.errors)
        return grouper.groups(rows)

    def source_row(self, position: int) -> SourceRow:
        row = self.rows[position]
        is_done = row.results.get("status") in SUCCESS_STATUSES
        done_as = row.results.get("task") if is_done else None
        came_from = row.results.get("run") or None, row.results.get("line")
        return SourceRow(row.cells, row.location.line, position, self.number, done_as, *came_from)

    def _refuse_flat(self, row: Row) -> None:
        if self.given:
            cure = "Give JSON objects that each hold a list of lines."
            self.errors.add(cell_error(row, "", "has no list of lines", cure))
        else:
            cause = "the task uses `each_row` or `${rows}`, and nothing says which rows go together"
            cure = "Write it like `for_each: {file: orders.csv, group_by: order}`."
            self.errors.add(self.source.node.error(cause, cure))

    def _rows(self) -> list[Row]:
        uses = [use for use in self.uses if not (self.has_lines and _is_lines(use))]
        uses += self.source.uses
        may_be_lines = not self.has_lines and any(map(_is_lines, uses))
        try:
            return self._read({use.column for use in uses})
        except MissingColumns as missing:
            if not (may_be_lines and LINES in missing.columns):
                found = _missing(missing) if self.given else missing_column_errors(missing, uses)
                self.errors.add(*found)
                return []
        except ManifestError as error:
            if not (may_be_lines and error.key == LINES):
                of_a_row = replace(error, row=error.location, column=error.key)
                self.errors.add(of_a_row if self.given else error)
                return []
        self.has_lines = True
        return self._rows()

    def _read(self, columns: Set[str]) -> list[Row]:
        if not isinstance(self.given, RowFile | None):
            return [_row(row, n, columns) for n, rows in enumerate(self.given) for row in rows]
        spec, entries = self.source.spec, self.source.node.entries()
        node = entries.get("file") or entries.get("rows")
        if node is None and self.given is None:
            cure = "Add `file`, or publish the manifest as a job, which is given its rows."
            raise self.source.node.error("names no rows", cure)
        in_loops = frozenset(use.column for use in self.uses if use.node.loop_index is not None)
        options = RowOptions(
            spec.encoding, spec.sheet, spec.hidden_rows, self.has_lines, spec.lines, in_loops
        )
        return read_rows(node or self.source.node, columns, options, self.given)

    def _typed(self, row: Row, columns: Set[str]) -> Row | None:
        if not self.source.spec.columns:
            return row
        values, found, locale = dict(row.values), {}, self._locale(row)
        for reference, column in self._typed_references.items():
            if column in columns:
                try:
                    values[reference] = self.source.types.value(
                        reference, row.values[column], locale
                    )
                except FieldError as error:
                    found[normalise_column(column)] = cell_error(
                        row, column, str(error), error.cure
                    )
        self.errors.add(*(found[name] for name in sorted(found)))
        return None if found else row._replace(values=values)

    @cached_property
    def _typed_references(self) -> dict[str, str]:
        """Each way in which a typed column is named, bare or with a format, and that column."""
        typed = set(map(normalise_column, self.source.spec.columns))
        return {
            reference: use.column
            for use in (*self.uses, *self.source.uses)
            if normalise_column(use.column) in typed
            for reference in (use.column, use.reference or use.column)
        }

    def _locale(self, row: Row) -> str:
        """The task's, in whose language a date may name its month."""
        try:
            return self._locale_template.fill(row.values) or self._host_locale
        except (FieldError, KeyError):  # it is reported where the task is built
            return RegionalSettings().locale

    @cached_property
    def _locale_template(self) -> Template:
        text = node.value if (node := self.entry.entries().get("locale")) else ""
        return Template.parse(text if isinstance(text, str) and text not in ("null", "~") else "")

    @cached_property
    def _host_locale(self) -> str:
        return host_locale()


def _is_lines(use: ColumnUse) -> bool:
    return use.column == LINES and use.node.loop_index is None


def _row(stored: SourceRow, task: int, columns: Set[str]) -> Row:
    location = Location(_STORED, stored.line)
    cells = {normalise_column(name): cell for name, cell in stored.cells}
    if missing := {column for column in columns if normalise_column(column) not in cells}:
        raise MissingColumns(location, missing, [name for name, _ in stored.cells])
    values = {column: cells[normalise_column(column)] for column in columns}
    return Row(location, values, stored.cells, parent=task)


def _missing(missing: MissingColumns) -> list[ManifestError]:
    """The errors for the sender of untrusted rows, who cannot change the manifest."""
    found, at = [], missing.location
    for column in sorted(missing.columns):
        similar = closest(column, missing.header[:1000])
        cure = f"Add it, or rename `{similar}`." if similar else "Add a column of this name."
        found.append(ManifestError(at, "is missing", cure, column, at, column))
    return found
