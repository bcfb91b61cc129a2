"""YAML as a tree of text that remembers its lines.

No value is given a type here, because YAML's guesses turn `007` into 7 and `NO` into false. The
tree is built from the parser's events, so that each limit applies before memory is spent.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.errors import Location, ManifestError
from deskfleet.manifest.parse.files import decode, read_bytes
from deskfleet.manifest.spec.base import FieldError, KeyPath
from deskfleet.manifest.spec.paths import absolute_path, existing_path

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAGS = (None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map")))


@dataclass(frozen=True, slots=True)
class Node:
    """One YAML value with its location. Scalars are always text."""

    value: "str | list[Node] | dict[str, Node]"
    location: Location
    """In a map, where its key stands."""
    keys: KeyPath = ()
    """The path to it from the top of the file."""
    plain: bool = False
    """Text that was written without quotes."""
    size: int = 1
    height: int = 0
    loop_index: int | None = None
    """In an unrolled loop, the index of the line that this copy is for."""

    @property
    def children(self) -> "list[Node]":
        if isinstance(self.value, dict):
            return list(self.value.values())
        return self.value if isinstance(self.value, list) else []

    def entries(self) -> "dict[str, Node]":
        """This node as a map. An empty value counts as an empty map. Raises ManifestError."""
        if isinstance(self.value, dict):
            return self.value
        if self.plain and not self.value:
            return {}
        raise self.error("must be a map", "Write lines like `key: value`.")

    def find(self, keys: KeyPath) -> "Node":
        """The deepest node on this path. Steps that a short form leaves out are skipped."""
        node = self
        for key in keys:
            if isinstance(node.value, dict) and isinstance(key, str):
                node = node.value.get(key, node)
            elif isinstance(node.value, list) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
        return node

    @property
    def key(self) -> str:
        """Its `keys` as an error shows them, like `tasks[0].id`."""
        steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys)
        return "".join(steps).removeprefix(".")

    def error(self, cause: str, cure: str, row: Location | None = None) -> ManifestError:
        """An error that points at this node."""
        return ManifestError(self.location, cause, cure, self.key, row, loop_index=self.loop_index)


def resolve_path(node: Node) -> Path:
    """The existing, absolute path that a node names, relative to the node's own file."""
    if not isinstance(node.value, str) or not node.value.strip():
        raise node.error("must be a path", "Write it relative to the manifest.")
    try:
        return existing_path(absolute_path(Path(node.value), node.location.file.parent))
    except FieldError as error:
        raise node.error(str(error), error.cure) from None


def read_yaml(
    path: Path, start: str = "Start with `version: 1` and `tasks:`.", text: str | None = None
) -> Node:
    """Parses a file, or `text` in its place. `start` is the cure to show if it is empty."""
    data = read_bytes(path, bounds.MAX_MANIFEST_BYTES) if text is None else text.encode()
    text = decode(path, data)
    try:
        return _TreeBuilder(path, text).document(start)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.YAMLError:
        lines = enumerate(text.split("\n"), 1)
        line = next((n for n, line in lines if yaml.reader.Reader.NON_PRINTABLE.search(line)), None)
        raise ManifestError(
            Location(path, line), "holds a control character", "Remove it."
        ) from None


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> ManifestError:
    number = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.split("\n")[number : number + 1])
    cause = f"this is not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != number:
        cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    near = list(enumerate(text.split("\n")[: number + 1], 1))[-3:]
    if line.lstrip(" ").startswith("\t"):
        cure = "Indent with spaces, not tabs."
    elif line.startswith("```"):
        cure = "Remove the lines of backticks, which came with the text when it was copied."
    elif spaced := [n for n, each in near if re.search(r"(^ *-?|:)\xa0", each)]:
        cure = f"Line {spaced[0]} has a no-break space, as copied text may. Type a plain one."
    elif "${" in line and "flow" in (error.context or ""):
        cure = 'Inside [...] or {...}, put quotes around a value that holds "${...}".'
    else:
        cure = "Check the indentation, and quote a value that holds `: ` or starts with `*`."
    return ManifestError(Location(path, number + 1), cause, cure)


class _TreeBuilder:
    """Builds nodes from the parser's events, checking the size limits as it goes."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._events = yaml.parse(text, _PARSER)
        self._anchors: dict[str | None, Node] = {}
        self._values = 0

    def document(self, start: str) -> Node:
        next(self._events)
        if isinstance(next(self._events), yaml.StreamEndEvent):
            raise ManifestError(Location(self._path), "is empty", start)
        root = self._node(next(self._events), ())
        next(self._events)
        if not isinstance(event := next(self._events), yaml.StreamEndEvent):
            raise ManifestError(
                self._location(event), "a second document starts here", "Remove the `---`."
            )
        return root

    def _location(self, event: yaml.Event) -> Location:
        return Location(self._path, event.start_mark.line + 1 if event.start_mark else None)

    def _node(self, event: yaml.Event, keys: KeyPath) -> Node:
        node = Node("", self._location(event), keys)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise node.error(
                    f"no anchor `&{event.anchor}` is complete above this line",
                    "Put quotes around a value that starts with `*`.",
                )
            return self._check_limits(self._anchors[event.anchor], node)
        self._check_limits(node, node)
        if (tag := getattr(event, "tag", None)) not in _TAGS:
            raise node.error(f"the tag `{tag}` is not supported", "Remove it, or add quotes.")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, node.location, keys, plain=not event.style and tag is None)
        else:
            before = self._values
            read = self._map if isinstance(event, yaml.MappingStartEvent) else self._list
            node = replace(node, value=read(keys))
            height = 1 + max((child.height for child in node.children), default=0)
            node = replace(node, size=1 + self._values - before, height=height)
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = node
        return node

    def _check_limits(self, node: Node, at: Node) -> Node:
        self._values += node.size
        if self._values > bounds.MAX_VALUES:
            cause = f"the manifest holds more than {bounds.MAX_VALUES:,} values, counting aliases"
            raise ManifestError(at.location, cause, "Use `for_each` with a row file.")
        if len(at.keys) + node.height > bounds.MAX_DEPTH:
            raise ManifestError(
                at.location, f"is nested more than {bounds.MAX_DEPTH} deep", "Flatten it."
            )
        return node

    def _list(self, keys: KeyPath) -> list[Node]:
        items: list[Node] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, (*keys, len(items))))
        return items

    def _map(self, keys: KeyPath) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._node(event, (*keys, "?"))
            if not isinstance(key.value, str):
                raise ManifestError(
                    key.location, "a key must be text", "Put quotes around the braces."
                )
            here = (*keys, key.value)
            node = replace(self._node(next(self._events), here), location=key.location, keys=here)
            if first := entries.get(key.value):
                cause = f"duplicate key; it is already given on line {first.location.line}"
                raise node.error(cause, "Keep one of the two.")
            entries[key.value] = node
        return _merged_keys(entries.pop("<<")) | entries if "<<" in entries else entries


def _merged_keys(node: Node) -> dict[str, Node]:
    """What YAML's `<<` brings into a map. Of several sources, the first wins."""
    entries: dict[str, Node] = {}
    for source in reversed(node.value) if isinstance(node.value, list) else [node]:
        if not isinstance(source.value, dict):
            raise node.error("takes maps only", "Write it like `<<: *common`.")
        entries |= source.value
    return entries
