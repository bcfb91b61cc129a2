"""An entry of `tasks` compiled for one number of lines, and then filled in for each group."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from deskfleet.manifest._provenance import Proofs, proof_at
from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.parse.loops import unroll
from deskfleet.manifest.parse.value_template import ValueTemplate
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import Row, normalise_column
from deskfleet.manifest.spec.task import Task
from deskfleet.manifest.typed import TypedText


class EntryTemplate:
    """An entry with its loops unrolled, and a template for each of its keys."""

    def __init__(
        self,
        entry: Node,
        column_of: Callable[[str], str],
        lines: int = 1,
        like: "EntryTemplate | None" = None,
    ) -> None:
        """`like` is the same entry for another number of lines. Raises ManifestError."""
        self._written, self._column_of = entry, column_of
        self.entry = unroll(entry, lines)
        written, entries = entry.entries(), self.entry.entries()
        declared = entries["secrets"].value if "secrets" in entries else {}
        secrets = declared if isinstance(declared, dict) else ()
        self.looped = {key for key, node in entries.items() if node is not written[key]}
        self.templates: dict[str, ValueTemplate] = {
            key: like.templates[key]
            if like and key not in self.looped
            else ValueTemplate(key, node, secrets, column_of=column_of)
            for key, node in entries.items()
        }
        self.uses = [use for template in self.templates.values() for use in template.uses]
        self.errors = [error for template in self.templates.values() for error in template.errors]
        self.varying = [t for key, t in self.templates.items() if t.uses or key in self.looped]
        self._proofs: dict[tuple[str, ...], Proofs] = {}

    def for_lines(self, lines: int) -> "EntryTemplate":
        return EntryTemplate(self._written, self._column_of, lines, self) if self.looped else self

    def size(self, lines: Sequence[Row]) -> int:
        """At most about how many bytes a task takes. Ask the template for one line."""
        size = sum(t.size * (len(lines) if t.key in self.looped else 1) for t in self.varying)
        size += sum(len(name) + len(cell) for row in lines for name, cell in row.cells)
        for use in self.uses:
            rows = lines[:1] if use.node.loop_index is None and not self.looped else lines
            size += sum(len(row.values.get(use.column, "")) for row in rows)
        return size

    def typed_id(self, row: Row) -> TypedText | None:
        """The task's id, if a typed column is in it."""
        filled = self.templates["id"].fill(row)
        return filled if isinstance(filled, TypedText) else None

    def placed(self, error: ManifestError, lines: Sequence[Row]) -> ManifestError:
        """An error that a row caused, with the line and the column that it came from."""
        if error.row is None:
            return error
        columns = self._columns_at.get((error.location, error.key), set())
        column = next(iter(columns)) if len(columns) == 1 else ""
        return replace(error, row=lines[error.loop_index or 0].location, column=column)

    @cached_property
    def _columns_at(self) -> dict[object, set[str]]:
        found: dict[object, set[str]] = {}
        for use in self.uses:
            found.setdefault((use.node.location, use.node.key), set()).add(use.column)
        return found

    def proofs(self, lines: Sequence[Row], task: Task) -> Proofs:
        """What proves each of the lines' columns."""
        columns = tuple(dict.fromkeys(name for row in lines for name, _ in row.cells if name))
        if columns not in self._proofs:
            found = {
                (normalise_column(use.column), proof)
                for use in self.uses
                if not use.in_key
                and (proof := proof_at(use.keys, str(use.node.value), use.reference, task))
            }
            self._proofs[columns] = {
                column: tuple(sorted(p for name, p in found if name == normalise_column(column)))
                for column in columns
            }
        return self._proofs[columns]
