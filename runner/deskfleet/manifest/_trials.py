"""`repeat` and `matrix`: one task, tried several times and with several models."""

from dataclasses import dataclass, replace

from pydantic import TypeAdapter, ValidationError

from deskfleet.manifest._section import Label
from deskfleet.manifest._task import Task
from deskfleet.manifest._yaml import Node

_MOST_REPEATS = 10_000
_LABEL: TypeAdapter[str] = TypeAdapter(Label)


@dataclass(frozen=True)
class Variant:
    """An entry under `tasks:`, with one model of its matrix."""

    entry: Node
    marks: tuple[str, ...]
    """One for each trial: what is added to its id, and to the scope of its writes."""
    model: str | None = None
    """Its name within the matrix."""

    def trials(self, task: Task) -> list[Task]:
        try:
            return [_marked(task, mark) if mark else task for mark in self.marks]
        except ValidationError:
            raise self.entry.find(("id",)).problem(
                f"with {self.marks[-1]!r} added, the id or a scope is too long or unprintable",
                "Shorten it, or mend the model's name.",
            ) from None


def variants(entry: Node) -> list[Variant]:
    entries = dict(entry.entries())
    rounds = _rounds(entries.pop("repeat", None))
    if (matrix := entries.pop("matrix", None)) is None:
        return [Variant(replace(entry, value=entries), rounds)]
    return [
        Variant(
            replace(entry, value=entries | {"model": model}),
            tuple(f"@{name}{each}" for each in rounds),
            name,
        )
        for name, model in _models(matrix)
    ]


def _rounds(repeat: Node | None) -> tuple[str, ...]:
    if repeat is None or repeat.value == "1":
        return ("",)
    text = repeat.value if isinstance(repeat.value, str) else ""
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= _MOST_REPEATS):
        raise repeat.problem(f"must be from 1 to {_MOST_REPEATS:,}", "Write it like `repeat: 5`.")
    return tuple(f"#{n}" for n in range(1, int(text) + 1))


def _models(matrix: Node) -> list[tuple[str, Node]]:
    """Each with a name of its own: those that share one are told apart by their place."""
    cure = "Write it like `matrix: {model: [{provider: openai, name: NAME}, ...]}`."
    for key, node in matrix.entries().items():
        if key != "model":
            raise node.problem("only `model` can vary", cure)
    listed = matrix.find(("model",))
    if not isinstance(listed.value, list) or not listed.value:
        raise listed.problem("must list models", cure)
    names = [_name(model) for model in listed.value]
    return [
        (name if names.count(name) == 1 else f"{name}.{n}", model)
        for n, (name, model) in enumerate(zip(names, listed.value, strict=True), 1)
    ]


def _name(model: Node) -> str:
    keys = model.entries()
    node = keys.get("name") or keys.get("provider")
    return node.value if node and isinstance(node.value, str) else ""


def _marked(task: Task, mark: str) -> Task:
    writes = tuple(
        write.model_copy(update={"scope": _LABEL.validate_python(write.scope + mark)})
        for write in task.writes
    )
    marked = _LABEL.validate_python(task.id + mark)
    return task.model_copy(update={"id": marked, "writes": writes, "repeatable": True})
