"""A manifest whose rows come from elsewhere: the columns that it needs, and corrected rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from deskfleet.errors import InputError
from deskfleet.manifest._load import only_for_each, read_manifest
from deskfleet.manifest._provenance import Provenance, SourceRow
from deskfleet.manifest.parse.groups import LINES
from deskfleet.manifest.rows import normalise_column
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.spec.task import Task


class JobColumn(NamedTuple):
    """A column that a job's rows must have."""

    name: str
    type: Literal["text", "date", "number"] = "text"
    format: str | None = None
    """How a date or number is written."""


@dataclass(frozen=True)
class JobShape:
    """What a manifest needs and does, whatever its rows."""

    columns: tuple[JobColumn, ...]
    group_by: tuple[str, ...]
    has_writes: bool
    id_uses_row: bool


def describe_job(path: Path, text: str | None = None) -> JobShape:
    """Checks a manifest without reading its rows, and refuses one that would trust them."""
    _, expander = read_manifest(path, text, lambda entries: {only_for_each(entries): ()})
    reader = expander.readers[0]
    spec = reader.source.spec
    uses = [use for use in reader.uses if use.column != LINES or use.node.loop_index is not None]
    shared = [*spec.group_by, *(use.column for use in uses if use.node.loop_index is None)]
    types = {normalise_column(name): kind for name, kind in spec.columns.items()}
    columns: dict[str, JobColumn] = {}
    for name in (*shared, *(use.column for use in uses), *spec.columns):
        column = _column(name, types.get(normalise_column(name)))
        columns.setdefault(normalise_column(name), column)
    writes = reader.entry.entries().get("writes")
    has_writes = bool(writes and writes.value) and all(task.writes for task in expander.tasks)
    id_uses_row = any(use.keys == ("id",) for use in uses)
    return JobShape(tuple(columns.values()), spec.group_by, has_writes, id_uses_row)


def _column(name: str, kind: ColumnType | None) -> JobColumn:
    if kind is None:
        return JobColumn(name)
    return JobColumn(name, "date" if kind.date else "number", kind.date or kind.number)


def rebuild_tasks(
    path: Path, rows: Mapping[str, Sequence[SourceRow]], text: str | None = None
) -> dict[str, tuple[Task, Provenance]]:
    """Makes each of these tasks anew from its corrected rows, which are untrusted.

    Both maps are by the task's old id. The new one differs if a column in it was corrected.
    """
    given: dict[int, dict[int, Sequence[SourceRow]]] = {}
    for task_id, own in rows.items():
        if not own:
            raise InputError(f"Task `{task_id}` has no row to correct.", "Run its manifest again.")
        given.setdefault(own[0].entry, {})[own[0].position] = own  # trials share their rows
    manifest, _ = read_manifest(
        path, text, lambda entries: {entry: list(each.values()) for entry, each in given.items()}
    )
    in_order = {entry: [r for own in each.values() for r in own] for entry, each in given.items()}
    made: dict[tuple[int, int], dict[str, tuple[Task, Provenance]]] = {}
    for task in manifest.tasks:
        origin = manifest.provenance[task.id]
        if origin.rows and origin.rows[0].entry in given:
            own = [in_order[row.entry][row.position] for row in origin.rows]
            trials = made.setdefault((own[0].entry, own[0].position), {})
            trials[task.id.removeprefix(origin.trial_of)] = task, replace(origin, rows=tuple(own))
    return {task_id: _the_trial(task_id, own, made) for task_id, own in rows.items()}


def _the_trial(
    task_id: str,
    rows: Sequence[SourceRow],
    made: Mapping[tuple[int, int], Mapping[str, tuple[Task, Provenance]]],
) -> tuple[Task, Provenance]:
    """The new task that has all these rows, and the old one's suffix of `repeat` and `matrix`."""
    for suffix, (task, origin) in made.get((rows[0].entry, rows[0].position), {}).items():
        if task_id.endswith(suffix) and len(origin.rows) == len(rows):
            return task, origin
    raise InputError(
        f"The manifest has changed, and no longer makes a task like `{task_id}` of its rows.",
        "Run the corrected rows as a new batch.",
    )
