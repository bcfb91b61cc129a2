"""Expands an entry of `tasks` into its tasks: one for each row or group, repeat and model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import ValidationError

from deskfleet.manifest._provenance import Provenance
from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.entry_rows import entry_rows
from deskfleet.manifest.parse.entry_template import EntryTemplate
from deskfleet.manifest.parse.errors import ErrorCollector, Location, ManifestError
from deskfleet.manifest.parse.for_each import GroupReader, RowSource, StoredTasks
from deskfleet.manifest.parse.groups import LINES, Group, cell_error, format_lines
from deskfleet.manifest.parse.matrix import Variant, variants
from deskfleet.manifest.parse.routine_use import with_routine_row
from deskfleet.manifest.parse.row_source import RowFile
from deskfleet.manifest.parse.task_builder import TaskBuilder
from deskfleet.manifest.parse.template import LITERAL_CURE
from deskfleet.manifest.parse.untrusted import forbidden_uses, keys_in_typed_text
from deskfleet.manifest.parse.validation import translate_errors
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import Row, normalise_column
from deskfleet.manifest.spec.task import Task

EXPANDING_KEYS = ("for_each", "repeat", "matrix")
"""The keys that make several tasks of one entry."""

_SPLIT_CURE = "Split the work into several manifests."
_NO_ROW_CURE = f"Add `for_each`. {LITERAL_CURE}"


class TaskExpander:
    """Collects the tasks of one manifest, and the errors in them."""

    def __init__(self, builder: TaskBuilder, errors: ErrorCollector) -> None:
        self.tasks: list[Task] = []
        self.provenance: dict[str, Provenance] = {}
        self.readers: list[GroupReader] = []
        """One for each entry and model that has a `for_each`."""
        self._builder = builder
        self._errors = errors
        self._ids: dict[str, Location] = {}
        self._rows = 0
        self._bytes = 0

    def add(self, entry: Node, number: int = 0, given: RowFile | StoredTasks | None = None) -> None:
        """Expands one entry. Raises ManifestError only if the manifest is too large to go on.

        Rows that are `given` are untrusted. If they are none at all, the entry is only checked.
        """
        try:
            found = variants(entry)
        except ManifestError as error:
            self._errors.add(error)
            return
        for variant in found:
            self._add(variant, number, given)

    def _add(self, variant: Variant, number: int, given: RowFile | StoredTasks | None) -> None:
        entries = dict(variant.entry.entries())
        node = entries.pop("for_each", None)
        source = RowSource.parse(node, self._errors) if node else None
        entry = replace(variant.entry, value=entries)
        try:
            template = EntryTemplate(entry, source.types.column_of if source else str)
        except ManifestError as error:
            self._errors.add(error)
            return
        self._check_size(entry, 0, sum(each.size for each in template.templates.values()))
        faults = template.errors + list(forbidden_uses(template.uses if given is not None else ()))
        self._errors.add(*faults)
        groups, reader = [], None
        if source:
            loops = bool(template.looped)
            reader = GroupReader(source, entry, number, template.uses, loops, self._errors, given)
            self.readers.append(reader)
            groups = reader.groups() if given is None or (given and not faults) else []
        elif template.looped and not node:
            self._errors.add(entries[min(template.looped)].error("has no lines", _NO_ROW_CURE))
        elif not node:
            rows = entry_rows(None, template.uses, entry.location, self._errors, _NO_ROW_CURE)
            groups = [Group(rows)] if rows else []
        if faults or not groups:
            self._check_without_rows(template)
            return
        trials = len(variant.suffixes)
        size = sum(template.size(group.rows) for group in groups) * trials
        size *= 2 if reader and reader.lists_lines else 1
        at = Location(groups[0].rows[0].location.file) if given else None
        self._check_size(entry, len(groups) * trials, size, at)
        self._fill(variant, template, groups, reader)

    def _check_size(self, entry: Node, rows: int, size: int, given: Location | None = None) -> None:
        self._rows += rows
        self._bytes += size
        cure = "Split the rows into several files." if given else _SPLIT_CURE
        if self._rows > bounds.MAX_TASKS:
            raise entry.error(f"there are more than {bounds.MAX_TASKS:,} tasks", cure, given)
        if self._bytes > bounds.MAX_EXPANDED_BYTES:
            limit = bounds.MAX_EXPANDED_BYTES // bounds.MIB
            raise entry.error(f"the tasks would take more than {limit:,} MiB", cure, given)

    def _check_without_rows(self, template: EntryTemplate) -> None:
        """Validates what does not depend on the rows, when there are none."""
        entry = template.entry
        unfilled = {use.node.location for use in template.uses}
        row = Row(entry.location, {use.reference: "x" for use in template.uses})
        try:
            data = {key: each.fill(row, [row]) for key, each in template.templates.items()}
            self._builder.build(entry, data, row)
        except ValidationError as error:
            found = translate_errors(error, Task, entry, row.location, also=EXPANDING_KEYS)
            self._errors.add(*(each for each in found if each.row is None))
        except ManifestError as error:
            if error.location not in unfilled and error.row is None:
                self._errors.add(error)

    def _fill(
        self,
        variant: Variant,
        for_one: EntryTemplate,
        groups: Sequence[Group],
        reader: GroupReader | None,
    ) -> None:
        """Makes a task of each group. Values that no row changes are validated once, and shared."""
        untrusted, lists_lines = bool(reader and reader.given), bool(reader and reader.lists_lines)
        varying = {each.key for each in for_one.varying}
        first = groups[0].rows[0]
        fixed = {k: each.fill(first) for k, each in for_one.templates.items() if k not in varying}
        in_prompt = {
            normalise_column(use.column)
            for use in for_one.uses
            if use.keys[0] == "prompt" and use.column != LINES
        }
        by_lines = {1: for_one}
        for group in groups:
            lines, row = group.rows, group.rows[0]
            if lists_lines:
                row = row._replace(values=row.values | {LINES: format_lines(lines, in_prompt)})
            template = for_one
            try:
                if len(lines) not in by_lines:
                    by_lines[len(lines)] = for_one.for_lines(len(lines))
                template = by_lines[len(lines)]
                if untrusted:
                    self._errors.add(*keys_in_typed_text(template.uses, lines))
                task = self._build(template, fixed, row, lines)
                fixed = {key: getattr(task, key) for key in fixed}
                spec = reader.source.spec if reader else None
                task = with_routine_row(
                    task, template.entry, template.uses, lines, spec, lists_lines=lists_lines
                )
                proofs = template.proofs(lines, task) or None
                kept = tuple(map(reader.source_row, group.positions)) if reader else ()
                provenance = Provenance.of(task, variant.model, kept, proofs)
                if typed_id := template.typed_id(row):
                    provenance = replace(provenance, typed_id=typed_id)
                at = row.location if len(groups) > 1 or untrusted else None
                for trial in variant.trials(task, at):
                    self._append(trial, template.entry.find(("id",)), at, untrusted=untrusted)
                    self.provenance[trial.id] = provenance
                continue
            except ValidationError as error:
                found = translate_errors(error, Task, template.entry, row.location, EXPANDING_KEYS)
            except ManifestError as error:
                found = [error]
            self._errors.add(*(template.placed(each, lines) for each in found))
            if self._errors.is_full or all(each.row is None for each in found):
                return

    def _build(
        self, template: EntryTemplate, fixed: Mapping[str, object], row: Row, lines: Sequence[Row]
    ) -> Task:
        if template.errors:  # that only this number of lines brings out
            raise template.errors[0]
        filled = {each.key: each.fill(row, lines) for each in template.varying}
        task = self._builder.build(template.entry, {**fixed, **filled}, row)
        steps = sum(len(turn.actions) for turn in task.model.turns)
        if "model" in template.looped and steps > task.limits.steps:  # it would stop halfway
            cause = f"this group takes {steps:,} actions, and the limit is {task.limits.steps:,}"
            raise cell_error(row, "", cause, "Raise `limits.steps`, or split the group.")
        return task

    def _append(self, task: Task, node: Node, row: Location | None, *, untrusted: bool) -> None:
        if task.id.startswith("login:") and task.id.split(":")[1] in self._builder.logins:
            raise node.error(f"{task.id!r} is kept for a login's own runs", "Change the id.", row)
        if (first := self._ids.get(task.id)) and row and untrusted:
            other = f"line {first.line}" if first.file == row.file else "the job itself"
            cause = f"gives the task {task.id!r}, and so does {other}"
            raise node.error(cause, "Correct it, or remove the row.", row)
        if first:
            raise node.error(
                f"duplicate id {task.id!r}; it is already used at {first}",
                "Give each task its own id. With `for_each`, put a unique `${column}` in it, or "
                "join a task's rows with `group_by`.",
                row,
            )
        self._ids[task.id] = row or node.location
        self.tasks.append(task)
