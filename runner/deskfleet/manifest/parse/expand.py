"""Expands an entry of `tasks` into its tasks: one for each row, repeat and model."""

from collections import Counter

from pydantic import ValidationError

from deskfleet.manifest._provenance import Proofs, Provenance, SourceRow, proof_at
from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.entry_rows import entry_rows
from deskfleet.manifest.parse.errors import ErrorCollector, Location, ManifestError
from deskfleet.manifest.parse.matrix import Variant, variants
from deskfleet.manifest.parse.task_builder import TaskBuilder
from deskfleet.manifest.parse.template import LITERAL_CURE
from deskfleet.manifest.parse.validation import translate_errors
from deskfleet.manifest.parse.value_template import ColumnUse, ValueTemplate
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
        self._builder = builder
        self._errors = errors
        self._ids: dict[str, Location] = {}
        self._rows = 0
        self._bytes = 0

    def add(self, entry: Node) -> None:
        """Expands one entry. Raises ManifestError only if the manifest is too large to go on."""
        try:
            found = variants(entry)
        except ManifestError as error:
            self._errors.add(error)
            return
        for variant in found:
            self._add(variant)

    def _add(self, variant: Variant) -> None:
        entry = variant.entry
        entries = dict(entry.entries())
        source = entries.pop("for_each", None)
        declared = entries["secrets"].value if "secrets" in entries else {}
        secrets = declared if isinstance(declared, dict) else ()
        templates = [ValueTemplate(key, node, secrets) for key, node in entries.items()]
        self._check_size(entry, 0, sum(template.size for template in templates))
        template_errors = [error for template in templates for error in template.errors]
        self._errors.add(*template_errors)
        uses = [use for template in templates for use in template.uses]
        rows = entry_rows(source, uses, entry.location, self._errors, _NO_ROW_CURE)
        if template_errors or not rows:
            self._check_without_rows(entry, templates)
            return
        times = Counter(use.column for use in uses)
        size = sum(len(row.values[column]) * n for row in rows for column, n in times.items())
        size += sum(len(name) + len(cell) for row in rows for name, cell in row.cells)
        size += len(rows) * sum(template.size for template in templates if template.uses)
        self._check_size(entry, len(rows) * len(variant.suffixes), size * len(variant.suffixes))
        self._fill(variant, templates, rows)

    def _check_size(self, entry: Node, rows: int, size: int) -> None:
        self._rows += rows
        self._bytes += size
        if self._rows > bounds.MAX_TASKS:
            raise entry.error(f"there are more than {bounds.MAX_TASKS:,} tasks", _SPLIT_CURE)
        if self._bytes > bounds.MAX_EXPANDED_BYTES:
            limit = bounds.MAX_EXPANDED_BYTES // bounds.MIB
            raise entry.error(f"the tasks would take more than {limit:,} MiB", _SPLIT_CURE)

    def _check_without_rows(self, entry: Node, templates: list[ValueTemplate]) -> None:
        """Validates what does not depend on the rows, when they could not be read."""
        unfilled = {use.node.location for template in templates for use in template.uses}
        row = Row(
            entry.location, {use.column: "x" for template in templates for use in template.uses}
        )
        try:
            self._builder.build(
                entry, {template.key: template.fill(row) for template in templates}, row
            )
        except ValidationError as error:
            found = translate_errors(error, Task, entry, row.location, also=EXPANDING_KEYS)
            self._errors.add(*(each for each in found if each.row is None))
        except ManifestError as error:
            if error.location not in unfilled and error.row is None:
                self._errors.add(error)

    def _fill(self, variant: Variant, templates: list[ValueTemplate], rows: list[Row]) -> None:
        """Makes a task of each row. Values that no row changes are validated once, and shared."""
        entry = variant.entry
        fixed = {
            template.key: template.fill(rows[0]) for template in templates if not template.uses
        }
        varying = [template for template in templates if template.uses]
        uses = [use for template in varying for use in template.uses]
        proofs: dict[tuple[str, ...], Proofs] = {}
        for position, row in enumerate(rows):
            try:
                task = self._builder.build(
                    entry, fixed | {t.key: t.fill(row) for t in varying}, row
                )
                fixed = {key: getattr(task, key) for key in fixed}
                if (columns := tuple(name for name, _ in row.cells)) not in proofs:
                    proofs[columns] = _proofs(columns, uses, task)
                kept = (SourceRow(row.cells, row.location.line, position),) if row.cells else ()
                provenance = Provenance.of(task, variant.model, kept, proofs[columns] or None)
                for trial in variant.trials(task):
                    self._append(
                        trial, entry.find(("id",)), row.location if len(rows) > 1 else None
                    )
                    self.provenance[trial.id] = provenance
                continue
            except ValidationError as error:
                found = translate_errors(error, Task, entry, row.location, also=EXPANDING_KEYS)
            except ManifestError as error:
                found = [error]
            self._errors.add(*found)
            if all(each.row is None for each in found):
                return

    def _append(self, task: Task, node: Node, row: Location | None) -> None:
        if task.id.startswith("login:") and task.id.split(":")[1] in self._builder.logins:
            raise node.error(f"{task.id!r} is kept for a login's own runs", "Change the id.", row)
        if first := self._ids.get(task.id):
            raise node.error(
                f"duplicate id {task.id!r}; it is already used at {first}",
                "Give each task its own id. With `for_each`, put a unique `${column}` in it.",
                row,
            )
        self._ids[task.id] = row or node.location
        self.tasks.append(task)


def _proofs(columns: tuple[str, ...], uses: list[ColumnUse], task: Task) -> Proofs:
    found = [
        (normalise_column(use.column), proof_at(use.keys, str(use.node.value), use.column, task))
        for use in uses
    ]
    return {
        column: tuple(
            sorted({proof for name, proof in found if proof and name == normalise_column(column)})
        )
        for column in columns
        if column
    }
