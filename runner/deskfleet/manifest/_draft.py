"""A task as it was written: parsed once, then filled in for each row."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from deskfleet.manifest._escapes import MEND
from deskfleet.manifest._hints import choose_from
from deskfleet.manifest._problems import Problem
from deskfleet.manifest._rows import Row
from deskfleet.manifest._section import Mistake
from deskfleet.manifest._template import Template
from deskfleet.manifest._values import Reader, reader_for
from deskfleet.manifest._yaml import Keys, Node

_BYTES_PER_VALUE = 100
_HOST_ENDS_IN_A_COLUMN = re.compile(r"(?:[^/]*//)?[^/]*\$\{[^}]*\}[^./]*(?:/|$)")

_Fill = Callable[[Row], object]


@dataclass(frozen=True)
class Use:
    """One `${column}`."""

    column: str
    node: Node
    keys: Keys
    """From the task to the text."""


@dataclass
class Draft:
    """The value of one of a task's keys."""

    key: str
    node: Node
    secrets: Collection[str] = ()
    """The names that the task declares."""
    uses: list[Use] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    weight: int = 0
    """About how many bytes one copy takes, without the row's values."""

    def __post_init__(self) -> None:
        self.fill = self._compile(self.node, (self.key,))

    def _compile(self, node: Node, keys: Keys, before: Sequence[str] = ()) -> _Fill:
        self.weight += _BYTES_PER_VALUE
        if isinstance(node.value, str):
            return self._text(node.value, node, keys, before)
        if isinstance(node.value, list):
            items: list[_Fill] = []
            texts: list[str] = []
            for n, item in enumerate(node.value):
                items.append(self._compile(item, (*keys, n), texts))
                texts.append(item.value if isinstance(item.value, str) else "")
            return lambda row: [item(row) for item in items]
        if keys[-1] == "http" and _row_aims_a_secret(node.value):
            cause = "a row cannot choose the host that a secret is sent to"
            self.problems.append(node.problem(cause, "Write the host's name in the manifest."))
        entries = [
            (self._text(key, Node(key, child.place, child.keys), keys[:1]), fill)
            for key, child in node.value.items()
            for fill in [self._compile(child, (*keys, key))]
        ]

        def fill_map(row: Row) -> object:
            filled = {key(row): value(row) for key, value in entries}
            if len(filled) < len(entries):
                raise node.problem("two keys come out the same", "Keep one.", row.place)
            return filled

        return fill_map

    def _text(self, text: str, node: Node, keys: Keys, before: Sequence[str] = ()) -> _Fill:
        self.weight += len(text)
        try:
            template = Template.parse(text)
            self._know(template.secrets)
            read = reader_for(keys, node, template, before)
        except Mistake as mistake:
            self.problems.append(node.problem(str(mistake), mistake.cure))
            return lambda row: text
        if not template.columns:
            value = read(template, {})
            return lambda row: value
        self.uses += [Use(column, node, keys) for column in template.columns]
        return lambda row: _read(read, template, node, row)

    def _know(self, secrets: Sequence[str]) -> None:
        for name in secrets:
            if name not in self.secrets:
                cure = f"Declare it, like `secrets: {{{name}: {{env: VARIABLE, ...}}}}`."
                raise Mistake(
                    f"`${{secrets.{name}}}` is not among the task's `secrets`",
                    choose_from(name, self.secrets) if self.secrets else cure,
                )


def _row_aims_a_secret(check: dict[str, Node]) -> bool:
    """A check runs on the host, where no allow list holds it."""
    if "url" not in check or not isinstance(url := check["url"].value, str):
        return False
    carries = any(map(_holds_a_secret, check.values()))
    return carries and bool(_HOST_ENDS_IN_A_COLUMN.match(url.partition("?")[0]))


def _holds_a_secret(node: Node) -> bool:
    if isinstance(node.value, str):
        return "secrets." in node.value
    return any(map(_holds_a_secret, node.children))


def _read(read: Reader, template: Template, node: Node, row: Row) -> object:
    try:
        if template.forges_a_secret(row.values):
            raise Mistake("a row cannot bring a secret's placeholder", MEND)
        return read(template, row.values)
    except Mistake as mistake:
        raise node.problem(str(mistake), mistake.cure, row.place) from None
