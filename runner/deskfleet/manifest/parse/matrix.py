"""`repeat` and `matrix`: trials of one task, several times and with several models."""

from dataclasses import dataclass, replace

from pydantic import TypeAdapter, ValidationError

from deskfleet.manifest.parse.errors import Location
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.spec.base import Label
from deskfleet.manifest.spec.task import Task

_MAX_REPEATS = 10_000
_LABEL: TypeAdapter[str] = TypeAdapter(Label)


@dataclass(frozen=True)
class Variant:
    """An entry under `tasks:`, with one model of its matrix."""

    entry: Node
    suffixes: tuple[str, ...]
    """One for each trial, added to its id and to the scope of its writes."""
    model: str | None = None
    """Its name within the matrix."""

    def trials(self, task: Task, row: Location | None = None) -> list[Task]:
        """A copy of the task for each suffix."""
        try:
            return [_with_suffix(task, suffix) if suffix else task for suffix in self.suffixes]
        except ValidationError:
            raise self.entry.find(("id",)).error(
                f"with {self.suffixes[-1]!r} added, the id or a scope is too long or unprintable",
                "Shorten it, or mend the model's name.",
                row,
            ) from None


def variants(entry: Node) -> list[Variant]:
    """The entry once for each model of its matrix."""
    entries = dict(entry.entries())
    repeats = _repeat_suffixes(entries.pop("repeat", None))
    if (matrix := entries.pop("matrix", None)) is None:
        return [Variant(replace(entry, value=entries), repeats)]
    return [
        Variant(
            replace(entry, value=entries | {"model": model}),
            tuple(f"@{name}{each}" for each in repeats),
            name,
        )
        for name, model in _models(matrix)
    ]


def _repeat_suffixes(repeat: Node | None) -> tuple[str, ...]:
    if repeat is None or repeat.value == "1":
        return ("",)
    text = repeat.value if isinstance(repeat.value, str) else ""
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= _MAX_REPEATS):
        raise repeat.error(f"must be from 1 to {_MAX_REPEATS:,}", "Write it like `repeat: 5`.")
    return tuple(f"#{n}" for n in range(1, int(text) + 1))


def _models(matrix: Node) -> list[tuple[str, Node]]:
    """The matrix's models with unique names. Those that share one get their position added."""
    cure = "Write it like `matrix: {model: [{provider: openai, name: NAME}, ...]}`."
    for key, node in matrix.entries().items():
        if key != "model":
            raise node.error("only `model` can vary", cure)
    listed = matrix.find(("model",))
    if not isinstance(listed.value, list) or not listed.value:
        raise listed.error("must list models", cure)
    names = [_name(model) for model in listed.value]
    return [
        (name if names.count(name) == 1 else f"{name}.{n}", model)
        for n, (name, model) in enumerate(zip(names, listed.value, strict=True), 1)
    ]


def _name(model: Node) -> str:
    keys = model.entries()
    node = keys.get("name") or keys.get("provider")
    return node.value if node and isinstance(node.value, str) else ""


def _with_suffix(task: Task, suffix: str) -> Task:
    writes = tuple(
        write.model_copy(update={"scope": _LABEL.validate_python(write.scope + suffix)})
        for write in task.writes
    )
    task_id = _LABEL.validate_python(task.id + suffix)
    return task.model_copy(update={"id": task_id, "writes": writes, "repeatable": True})
