"""A routine file: its keys, and how it is read and checked against its task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, TypeVar, cast
from urllib.parse import urljoin

from pydantic import Field, ValidationError, field_validator

from deskfleet.actions import Action
from deskfleet.manifest import ScriptTurn, Task
from deskfleet.manifest.parse.errors import ErrorCollector, ManifestError
from deskfleet.manifest.parse.images import as_data
from deskfleet.manifest.parse.loops import LOOP
from deskfleet.manifest.parse.template import Template
from deskfleet.manifest.parse.validation import translate_errors
from deskfleet.manifest.parse.value_template import ValueTemplate
from deskfleet.manifest.parse.yaml import Node, read_yaml
from deskfleet.manifest.rows import Row
from deskfleet.manifest.spec.base import FieldError, Section, Text, suggest
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.spec.routine import RoutineRow
from deskfleet.routines._values import COUNT, COUNTERS, LineValues

FORMAT_VERSION = "1"
BETWEEN = "between"

_START = "Start with `version: 1` and `steps:`, or delete the file and run `deskfleet learn`."
_S = TypeVar("_S", bound=Section)


class Header(Section):
    """The keys of a routine, but for its steps."""

    version: str
    prompt: str | None = None
    """The digest of the prompt that it was learnt for."""
    columns: dict[Text, ColumnType] = Field(default_factory=dict)
    untried: tuple[Text, ...] = ()
    agree: tuple[Annotated[tuple[Text, ...], Field(min_length=2)], ...] = ()
    may_be_empty: tuple[Text, ...] = ()
    require: dict[Text, dict[Text, str | tuple[str, ...]]] = Field(default_factory=dict)


class StepOptions(Section):
    """The keys of a step, but for those of its action."""

    page: Text | None = None
    """It holds for the steps that follow too."""
    dialog: str | None = None
    optional: bool = False
    when: Text | None = None
    ask: Text | None = None

    @field_validator("page")
    @classmethod
    def _has_no_host(cls, page: str) -> str:
        if not page.startswith("/"):
            raise FieldError("must start with `/`", "Leave out the host, like `/orders/*`.")
        return page


@dataclass(frozen=True)
class Step:
    """One step, before a row is filled in."""

    number: int
    options: StepOptions
    template: ValueTemplate | None
    """That of its action. None for an `ask`."""

    @property
    def references(self) -> list[str]:
        return [use.reference for use in self.template.uses] if self.template else []

    def action(self, values: dict[str, str], start_url: str) -> Action:
        """Raises ManifestError or ValidationError."""
        assert self.template
        filled = self.template.fill(Row(self.template.node.location, values))
        (data,) = cast(dict[str, list[dict[str, object]]], filled)["turns"]
        if isinstance(url := data.get("url"), str) and url.startswith("/"):
            data["url"] = urljoin(start_url, url)
        return ScriptTurn.model_validate(data).actions[0]


@dataclass(frozen=True)
class Loop:
    """Steps that are played for each line, and those between one line and the next."""

    each_row: tuple[Step, ...]
    between: tuple[Step, ...]


@dataclass(frozen=True)
class Routine:
    """A routine that has been read."""

    root: Node
    header: Header
    items: tuple[Step | Loop, ...]

    @property
    def steps(self) -> list[Step]:
        nested = ((i,) if isinstance(i, Step) else i.each_row + i.between for i in self.items)
        return [step for steps in nested for step in steps]

    @property
    def content(self) -> object:
        """What is left of it without comments and layout."""
        return as_data(self.root)


@lru_cache(maxsize=64)
def read_routine(path: Path, text: str) -> Routine:
    """Parses a routine's text. The InputError lists every error found, by its line in `path`."""
    errors = ErrorCollector()
    try:
        routine = _Reader(errors).routine(read_yaml(path, _START, text))
    except ManifestError as error:
        errors.add(error)
    errors.raise_if_any()
    return routine


def check_fits(routine: Routine, task: Task, row: RoutineRow) -> None:
    """Raises InputError if the routine names a column, secret or write that the task lacks."""
    errors, values = ErrorCollector(), LineValues(row, routine.header.columns)
    for node, template in _templates(routine.root):
        for name in set(template.secrets) - task.secrets.keys():
            errors.add(node.error(f"the task has no secret `{name}`", "Declare it in `secrets`."))
        for reference in set(template.columns) - set(COUNTERS):
            try:
                if values.column_of(reference) is None:
                    similar = suggest(reference, row.lines[0]) if row.lines[0] else ""
                    cure = f"Put it in the prompt, so that a model can take over. {similar}"
                    raise FieldError(f"the task's prompt has no column `{reference}`", cure.strip())
            except FieldError as error:
                errors.add(node.error(str(error), error.cure))
    writes = [write.name for write in task.writes if write.match.url]
    for name in routine.header.require:
        if "${" not in name and name not in writes:
            node = routine.root.find(("require", name))
            cure = suggest(name, writes) if writes else "Remove it."
            errors.add(node.error("is no write of the task that matches a request", cure))
    errors.raise_if_any()


def _templates(node: Node) -> Iterator[tuple[Node, Template]]:
    """Each text of a routine, as a template. Raises ManifestError."""
    texts = [node.value] if isinstance(node.value, str) else []
    names_a_column = node.keys[:1] in (("untried",), ("agree",), ("may_be_empty",))
    if names_a_column or node.keys[-1:] == ("when",):
        if any("${" in text for text in texts):
            raise node.error("must be a column's name", "Write it without `${` and `}`.")
        texts = [f"${{{text}}}" for text in texts]
    try:
        keys = list(node.value) if isinstance(node.value, dict) else []
        yield from ((node, Template.parse(text)) for text in texts + keys)
    except FieldError as error:
        raise node.error(str(error), error.cure) from None
    for child in node.children:
        yield from _templates(child)


class _Reader:
    """Reads one routine, and records the errors in its steps."""

    def __init__(self, errors: ErrorCollector) -> None:
        self._errors = errors
        self._page: str | None = None
        self._count = 0

    def routine(self, root: Node) -> Routine:
        entries = dict(root.entries())
        if "version" not in entries:
            raise root.error("`version` is missing", _START)
        if entries["version"].value != FORMAT_VERSION:
            cure = "Upgrade deskfleet, or delete the file and run `deskfleet learn`."
            raise entries["version"].error(f"only version {FORMAT_VERSION} is known", cure)
        templates = list(_templates(root))
        steps = entries.pop("steps", root)
        header = self._section(Header, replace(root, value=entries), also=["steps"])
        for node, template in templates:
            is_in_loop = {LOOP, BETWEEN, "require", "agree"}.intersection(node.keys)
            if not is_in_loop and set(template.columns) & (set(COUNTERS) - {COUNT}):
                raise node.error("numbers a line outside `each_row`", "Move it into the loop.")
        items = tuple(self._items(steps, may_loop=True))
        if not self._count:
            raise steps.error("has no step", _START)
        return Routine(root, header, items)

    def _items(self, node: Node, *, may_loop: bool = False) -> Iterator[Step | Loop]:
        if not isinstance(node.value, list):
            raise node.error("there is no list of steps", "Start each step with `- `.")
        for item in node.value:
            try:
                if LOOP not in item.entries():
                    yield from self._step(item)
                elif may_loop:
                    yield self._loop(item)
                else:
                    raise item.error("is inside another loop", "Keep one loop.")
            except ManifestError as error:
                self._errors.add(error)

    def _loop(self, node: Node) -> Loop:
        entries = node.entries()
        for key in entries.keys() - {LOOP, BETWEEN}:
            raise entries[key].error("unknown key", suggest(key, [BETWEEN]))
        parts = [self._items(entries[key]) if key in entries else () for key in (LOOP, BETWEEN)]
        return Loop(*(tuple(s for s in part if isinstance(s, Step)) for part in parts))

    def _step(self, node: Node) -> Iterator[Step]:
        """Yields nothing for an item that only gives a `page`."""
        entries = node.entries()
        has_action = "action" in entries
        own = {k: n for k, n in entries.items() if k in StepOptions.model_fields or not has_action}
        options = self._section(StepOptions, replace(node, value=own), also=["action", LOOP])
        self._page = options.page or self._page
        if own.keys() == entries.keys() == {"page"}:
            return
        if has_action == bool(options.ask):
            raise node.error("must have either `action` or `ask`", "Give it one of the two.")
        self._count += 1
        step = Step(self._count, options.model_copy(update={"page": self._page}), None)
        if has_action:
            action = replace(node, value={k: n for k, n in entries.items() if k not in own})
            turns = replace(node, value={"turns": replace(node, value=[action])})
            secrets = [name for _, each in _templates(action) for name in each.secrets]
            step = replace(step, template=ValueTemplate("model", turns, secrets))
            self._try_out(step, action)
        yield step

    def _try_out(self, step: Step, node: Node) -> None:
        try:
            step.action(dict.fromkeys(step.references, "1"), "https://site.example")
        except ValidationError as error:
            turn = replace(node, value={"actions": replace(node, value=[node])})
            self._errors.add(*translate_errors(error, ScriptTurn, turn))

    def _section(self, model: type[_S], node: Node, also: Sequence[str]) -> _S:
        try:
            return model.model_validate(as_data(node))
        except ValidationError as error:
            *others, last = translate_errors(error, model, node, also=also)
            self._errors.add(*others)
            raise last from None
