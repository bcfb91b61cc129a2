"""Gives a task that names a routine the row to play it for."""

from collections.abc import Sequence

from deskfleet.manifest.parse.groups import LINES
from deskfleet.manifest.parse.value_template import ColumnUse
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import Row, normalise_column
from deskfleet.manifest.spec.for_each import ForEach
from deskfleet.manifest.spec.routine import RoutineRow
from deskfleet.manifest.spec.task import Task

_SEEN_BY_MODEL = ("prompt", "start_url", "model", "inputs")


def with_routine_row(
    task: Task,
    entry: Node,
    uses: Sequence[ColumnUse],
    lines: Sequence[Row],
    source: ForEach | None = None,
    *,
    lists_lines: bool = False,
) -> Task:
    """`lists_lines` says that `${rows}` shows the model every column."""
    if task.routine is None:
        return task
    uses = [use for use in uses if not (lists_lines and use.column == LINES)]
    seen = [use for use in uses if use.keys[0] in _SEEN_BY_MODEL]
    named = {normalise_column(use.column): use.column for use in seen}
    in_file = {normalise_column(name): name for row in lines for name, _ in row.cells if name}
    names = {key: name for key, name in in_file.items() if lists_lines or key in named} | named
    shared = {normalise_column(use.column) for use in uses if use.node.loop_index is None}
    in_address = {normalise_column(use.column) for use in seen if use.keys[0] == "start_url"}
    types = {normalise_column(name): t for name, t in (source.columns if source else {}).items()}
    row = RoutineRow(
        lines=tuple(_cells(line, names) for line in lines),
        shared=tuple(name for key, name in names.items() if key in shared),
        in_address=tuple(name for key, name in names.items() if key in in_address),
        types={n: "date" if types[k].date else "number" for k, n in names.items() if k in types},
        formatted=tuple(sorted({u.reference for u in seen if u.reference not in ("", u.column)})),
        locale=task.regional.locale,
    )
    use = task.routine.model_copy(update={"prompt": _words(entry.find(("prompt",))), "row": row})
    return task.model_copy(update={"routine": use})


def _cells(line: Row, names: dict[str, str]) -> dict[str, str]:
    found = {normalise_column(name): text for name, text in (*line.cells, *line.values.items())}
    return {name: str(found.get(key, "")) for key, name in names.items()}


def _words(node: Node) -> str:
    return node.value if isinstance(node.value, str) else "\n".join(map(_words, node.children))
