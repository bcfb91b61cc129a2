"""The value of one task key as a template: compiled once, then filled in for each row."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from deskfleet.manifest.parse.converters import Converter, converter_for
from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.parse.escapes import ROW_CURE, required_text
from deskfleet.manifest.parse.loops import KEY_END
from deskfleet.manifest.parse.template import Template
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import Row
from deskfleet.manifest.spec.base import FieldError, KeyPath, suggest

_BYTES_PER_VALUE = 100
_HOST_ENDS_IN_A_COLUMN = re.compile(r"(?:[^/]*//)?[^/]*\$\{[^}]*\}[^./]*(?:/|$)")

_Fill = Callable[[Row, Sequence[Row]], object]


@dataclass(frozen=True)
class ColumnUse:
    """One occurrence of `${column}`."""

    column: str
    node: Node
    keys: KeyPath
    """From the task to the text, or to the map if it is `in_key`."""
    prefix: str = ""
    """The text ahead of that text's first column."""
    in_key: bool = False
    reference: str = ""
    """As it is written, with any format."""


@dataclass
class ValueTemplate:
    """The value of one task key, from which each row's copy is made."""

    key: str
    node: Node
    secrets: Collection[str] = ()
    """The names that the task declares."""
    chooses_sources: bool = False
    """Whether a value may name any variable or file for a secret, as the manifest itself may."""
    column_of: Callable[[str], str] = str
    """From a reference such as `due:DD.MM.YYYY` to its column."""
    uses: list[ColumnUse] = field(default_factory=list)
    errors: list[ManifestError] = field(default_factory=list)
    size: int = 0
    """About how many bytes one copy takes, without the row's values."""

    def __post_init__(self) -> None:
        self._fill = self._compile(self.node, (self.key,))

    def fill(self, row: Row, lines: Sequence[Row] = ()) -> object:
        """What an unrolled loop holds is filled in from `lines`, and all else from `row`."""
        return self._fill(row, lines)

    def _compile(self, node: Node, keys: KeyPath, before: Sequence[str] = ()) -> _Fill:
        self.size += _BYTES_PER_VALUE
        if isinstance(node.value, str):
            return self._compile_text(node.value, node, keys, before)
        if isinstance(node.value, list):
            items: list[_Fill] = []
            texts: list[str] = []
            for n, item in enumerate(node.value):
                items.append(self._compile(item, (*keys, n), texts))
                texts.append(item.value if isinstance(item.value, str) else "")
            return lambda row, lines: [item(row, lines) for item in items]
        if keys[-1] == "http" and _row_chooses_secret_host(node.value):
            cause = "a row cannot choose the host that a secret is sent to"
            self.errors.append(node.error(cause, "Write the host's name in the manifest."))
        entries = [
            (
                self._compile_text(key, replace(child, value=key, plain=False), keys, in_key=True),
                fill,
            )
            for unrolled, child in node.value.items()
            for key in [
                unrolled.partition(KEY_END)[0] if child.loop_index is not None else unrolled
            ]
            for fill in [self._compile(child, (*keys, key))]
        ]

        def fill_map(row: Row, lines: Sequence[Row]) -> object:
            filled = {key(row, lines): value(row, lines) for key, value in entries}
            if len(filled) < len(entries):
                raise node.error("two keys come out the same", "Keep one.", row.location)
            return filled

        return fill_map

    def _compile_text(
        self,
        text: str,
        node: Node,
        keys: KeyPath,
        before: Sequence[str] = (),
        *,
        in_key: bool = False,
    ) -> _Fill:
        self.size += len(text)
        path, keys = keys, keys[:1] if in_key else keys
        try:
            template = Template.parse(text)
            columns = [(self.column_of(each), each) for each in template.columns]
            self._check_declared(template.secrets)
            is_source = keys[0] == "secrets" and keys[-1] in ("env", "file") and template.columns
            if self.chooses_sources and is_source and not template.secrets:
                convert: Converter = required_text
            else:
                convert = converter_for(keys, node, template, before)
        except FieldError as error:
            self.errors.append(node.error(str(error), error.cure))
            return lambda row, lines: text
        if not template.columns:
            value = convert(template, {})
            return lambda row, lines: value
        self.uses += [
            ColumnUse(name, node, path, template.texts[0], in_key, written)
            for name, written in columns
        ]
        n = node.loop_index
        return lambda row, lines: _convert(convert, template, node, row if n is None else lines[n])

    def _check_declared(self, secrets: Sequence[str]) -> None:
        for name in secrets:
            if name not in self.secrets:
                cure = f"Declare it, like `secrets: {{{name}: {{env: VARIABLE, ...}}}}`."
                raise FieldError(
                    f"`${{secrets.{name}}}` is not among the task's `secrets`",
                    suggest(name, self.secrets) if self.secrets else cure,
                )


def _row_chooses_secret_host(check: dict[str, Node]) -> bool:
    """Whether a row picks the host of a check that sends a secret. No allow-list guards checks."""
    if "url" not in check or not isinstance(url := check["url"].value, str):
        return False
    carries = any(map(_holds_a_secret, check.values()))
    return carries and bool(_HOST_ENDS_IN_A_COLUMN.match(url.partition("?")[0]))


def _holds_a_secret(node: Node) -> bool:
    if isinstance(node.value, str):
        return "secrets." in node.value
    return any(map(_holds_a_secret, node.children))


def _convert(convert: Converter, template: Template, node: Node, row: Row) -> object:
    try:
        if template.forges_a_secret(row.values):
            raise FieldError("a row cannot bring a secret's placeholder", ROW_CURE)
        return convert(template, row.values)
    except FieldError as error:
        raise node.error(str(error), error.cure, row.location) from None
