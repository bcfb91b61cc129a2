"""From one entry under `tasks:` to its tasks, one for each row."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from deskfleet.manifest import _bounds
from deskfleet.manifest._draft import Draft, Use
from deskfleet.manifest._explain import explain
from deskfleet.manifest._hints import choose_from
from deskfleet.manifest._image import ImageSpec
from deskfleet.manifest._origin import Origin
from deskfleet.manifest._paths import FromManifest
from deskfleet.manifest._problems import Place, Problem, Problems
from deskfleet.manifest._proofs import Proofs, proof_at
from deskfleet.manifest._rows import MissingColumns, Row, fold, read_rows
from deskfleet.manifest._task import Task
from deskfleet.manifest._template import LITERAL
from deskfleet.manifest._trials import Variant, variants
from deskfleet.manifest._yaml import Node

EXPANDING = ("for_each", "repeat", "matrix")
"""The keys that make several tasks of one entry."""

_SPLIT = "Split the work into several manifests."


class Expansion:
    """Gathers the tasks of one manifest, and what is wrong with them."""

    def __init__(self, folder: Path, images: dict[str, ImageSpec], problems: Problems) -> None:
        self.tasks: list[Task] = []
        self.origins: dict[str, Origin] = {}
        self._context = FromManifest(folder)
        self._images = images
        self._problems = problems
        self._ids: dict[str, Place] = {}
        self._rows = 0
        self._bytes = 0

    def add(self, entry: Node) -> None:
        """Raises Problem only when the manifest is too large to go on with."""
        try:
            found = variants(entry)
        except Problem as problem:
            self._problems.add(problem)
            return
        for variant in found:
            self._add(variant)

    def _add(self, variant: Variant) -> None:
        entry = variant.entry
        entries = dict(entry.entries())
        source = entries.pop("for_each", None)
        declared = entries["secrets"].value if "secrets" in entries else {}
        secrets = declared if isinstance(declared, dict) else ()
        drafts = [Draft(key, node, secrets) for key, node in entries.items()]
        self._spend(entry, 0, sum(draft.weight for draft in drafts))
        unread = [problem for draft in drafts for problem in draft.problems]
        self._problems.add(*unread)
        uses = [use for draft in drafts for use in draft.uses]
        rows = self._read(source, uses, entry.place)
        if unread or not rows:
            self._check_shape(entry, drafts)
            return
        times = Counter(use.column for use in uses)
        size = sum(len(row.values[column]) * n for row in rows for column, n in times.items())
        size += sum(len(name) + len(cell) for row in rows for name, cell in row.cells)
        size += len(rows) * sum(draft.weight for draft in drafts if draft.uses)
        self._spend(entry, len(rows) * len(variant.marks), size * len(variant.marks))
        self._fill(variant, drafts, rows)

    def _spend(self, entry: Node, rows: int, size: int) -> None:
        self._rows += rows
        self._bytes += size
        if self._rows > _bounds.TASKS:
            raise entry.problem(f"there are more than {_bounds.TASKS:,} tasks", _SPLIT)
        if self._bytes > _bounds.EXPANDED_BYTES:
            limit = _bounds.EXPANDED_BYTES // _bounds.MIB
            raise entry.problem(f"the tasks would take more than {limit:,} MiB", _SPLIT)

    def _read(self, source: Node | None, uses: list[Use], place: Place) -> list[Row]:
        """No rows means that a problem was noted."""
        if source is None:
            self._blame(uses, "has no row to come from", f"Add `for_each`. {LITERAL}")
            return [] if uses else [Row(place, {})]
        try:
            rows = read_rows(source, {use.column for use in uses})
        except MissingColumns as missing:
            for column in sorted(missing.columns):
                its_uses = (use for use in uses if use.column == column)
                first = min(its_uses, key=lambda use: use.node.place.line or 0)
                cure = choose_from(column, missing.header)
                self._blame([first], f"is not a column of {missing.place}", cure)
            return []
        except Problem as problem:
            self._problems.add(problem)
            return []
        return rows

    def _blame(self, uses: list[Use], cause: str, cure: str) -> None:
        self._problems.add(
            *(use.node.problem(f"`${{{use.column}}}` {cause}", cure) for use in uses)
        )

    def _check_shape(self, entry: Node, drafts: list[Draft]) -> None:
        """Without rows, whatever does not depend on them can still be checked."""
        unfilled = {use.node.place for draft in drafts for use in draft.uses}
        row = Row(entry.place, {use.column: "x" for draft in drafts for use in draft.uses})
        try:
            self._task(entry, {draft.key: draft.fill(row) for draft in drafts}, row)
        except ValidationError as error:
            found = explain(error, Task, entry, row.place, also=EXPANDING)
            self._problems.add(*(problem for problem in found if problem.row is None))
        except Problem as problem:
            if problem.place not in unfilled and problem.row is None:
                self._problems.add(problem)

    def _fill(self, variant: Variant, drafts: list[Draft], rows: list[Row]) -> None:
        """What no row changes is validated once, and then shared by all the tasks."""
        entry = variant.entry
        fixed = {draft.key: draft.fill(rows[0]) for draft in drafts if not draft.uses}
        varying = [draft for draft in drafts if draft.uses]
        uses = [use for draft in varying for use in draft.uses]
        proofs: dict[tuple[str, ...], Proofs] = {}
        for row in rows:
            try:
                task = self._task(entry, fixed | {d.key: d.fill(row) for d in varying}, row)
                fixed = {key: getattr(task, key) for key in fixed}
                if (columns := tuple(name for name, _ in row.cells)) not in proofs:
                    proofs[columns] = _proofs(columns, uses, task)
                origin = Origin.of(task, variant.model, row.cells, proofs[columns] or None)
                for trial in variant.trials(task):
                    self._keep(trial, entry.find(("id",)), row.place if len(rows) > 1 else None)
                    self.origins[trial.id] = origin
                continue
            except ValidationError as error:
                found = explain(error, Task, entry, row.place, also=EXPANDING)
            except Problem as problem:
                found = [problem]
            self._problems.add(*found)
            if all(problem.row is None for problem in found):
                return

    def _task(self, entry: Node, data: dict[str, object], row: Row) -> Task:
        image = data.get("image", "default")
        if not isinstance(image, ImageSpec):
            image = self._image(image, entry.find(("image",)), row)
        return Task.model_validate(data | {"image": image}, by_name=False, context=self._context)

    def _image(self, name: object, node: Node, row: Row) -> ImageSpec:
        if not isinstance(name, str):
            raise node.problem("must be a name", "Define the image under the top-level `images`.")
        if name not in self._images:
            problem = node.problem(f"{name!r} is not in `images`", choose_from(name, self._images))
            raise problem if name == node.value else replace(problem, row=row.place)
        return self._images[name]

    def _keep(self, task: Task, node: Node, row: Place | None) -> None:
        if first := self._ids.get(task.id):
            raise node.problem(
                f"duplicate id {task.id!r}; it is already used at {first}",
                "Give each task its own id. With `for_each`, put a unique `${column}` in it.",
                row,
            )
        self._ids[task.id] = row or node.place
        self.tasks.append(task)


def _proofs(columns: tuple[str, ...], uses: list[Use], task: Task) -> Proofs:
    found = [
        (fold(use.column), proof_at(use.keys, str(use.node.value), use.column, task))
        for use in uses
    ]
    return {
        column: tuple(sorted({proof for name, proof in found if proof and name == fold(column)}))
        for column in columns
        if column
    }
