"""`each_row`, the loop over a task's lines. It is unrolled before anything is filled in.

As an item of a list it repeats items, and as a key of a map it repeats entries.
"""

import re
from dataclasses import replace

from deskfleet.manifest.parse.yaml import Node

LOOP = "each_row"
KEY_END = "\0"
"""In an unrolled key that has a column, it is followed by the line's index, to keep keys apart."""

_REFERENCE = re.compile(r"\$\$\{|\$\{([^{}\n]+)\}")
_COUNT = "rows.count"
_FIRST = {"row.index": 0, "row.number": 1}
_KEY_CURE = (
    "Number it, like `line-${row.index}-qty`. A field that a form sends once for each line, "
    "under one name, goes in the write's `repeated`."
)


def has_loop(node: Node) -> bool:
    """Whether it loops over the lines or counts them."""
    if isinstance(node.value, str):
        return _COUNT in _references(node.value)
    return (isinstance(node.value, dict) and LOOP in node.value) or any(
        map(has_loop, node.children)
    )


def unroll(entry: Node, count: int) -> Node:
    """The entry for a task of `count` lines. Keys with no loop are the same objects as before."""
    entries = entry.entries()
    if LOOP in entries:
        raise entries[LOOP].error("has nothing to repeat here", "Put it in a list, or `require`.")
    unrolled = {k: _unroll(n, count, None) if has_loop(n) else n for k, n in entries.items()}
    return replace(entry, value=unrolled)


def _unroll(node: Node, count: int, index: int | None) -> Node:
    if isinstance(node.value, str):
        return replace(node, value=_numbered(node.value, count, index), loop_index=index)
    if isinstance(node.value, list):
        items = [each for item in node.value for each in _items(item, count, index)]
        return replace(node, value=items, loop_index=index)
    entries: dict[str, Node] = {}
    repeats: list[tuple[str, Node, int | None]]
    for key, child in node.value.items():
        if key == LOOP:
            body = _body(child, index).entries()
            repeats = [(name, each, n) for n in range(count) for name, each in body.items()]
            for name, each in body.items():
                if _references(name) <= {_COUNT}:
                    raise each.error("is the same key for every line", _KEY_CURE)
        else:
            repeats = [(key, child, index)]
        for name, each, n in repeats:
            numbered = _numbered(name, count, n)
            if n is not None and _references(numbered):
                numbered += f"{KEY_END}{n}"
            if numbered in entries:
                raise each.error("two keys come out the same", "Keep one.")
            entries[numbered] = _unroll(each, count, n)
    if node.keys[-2:-1] == ("writes",):
        entries |= _line_fields(node)
    return replace(node, value=entries, loop_index=index)


def _items(item: Node, count: int, index: int | None) -> list[Node]:
    if not isinstance(item.value, dict) or item.value.keys() != {LOOP}:
        return [_unroll(item, count, index)]
    body = _body(item.value[LOOP], index)
    parts = body.value if isinstance(body.value, list) else [body]
    return [each for n in range(count) for part in parts for each in _items(part, count, n)]


def _body(loop: Node, index: int | None) -> Node:
    if index is not None:
        raise loop.error("is inside another loop", "A task has one list of lines. Keep one loop.")
    if not loop.value:
        raise loop.error("is empty", "Say what is repeated for each line, or remove it.")
    return loop


def _line_fields(write: Node) -> dict[str, Node]:
    """A write's `line_fields`, with a pattern for each key of a loop in its `require`."""
    require = write.entries().get("require")
    if require is None or not isinstance(require.value, dict) or LOOP not in require.value:
        return {}
    loop = require.value[LOOP]
    own = write.entries().get("line_fields", replace(loop, value=[]))
    if not isinstance(own.value, list):
        return {}
    patterns = [replace(loop, value=_name_pattern(key)) for key in loop.entries()]
    return {"line_fields": replace(own, value=own.value + patterns)}


def _name_pattern(key: str) -> str:
    parts = _REFERENCE.split(key)
    marks = [
        r"\$\{" if name is None else "[0-9]+" if name.strip() in _FIRST else ".+"
        for name in parts[1::2]
    ]
    return "".join(re.escape(t) + mark for t, mark in zip(parts[::2], [*marks, ""], strict=True))


def _references(text: str) -> set[str]:
    return {found[1].strip() for found in _REFERENCE.finditer(text) if found[1]}


def _numbered(text: str, count: int, index: int | None) -> str:
    """The text with the count of lines and this line's index put in."""

    def number(found: re.Match[str]) -> str:
        name = (found[1] or "").strip()
        if name in _FIRST and index is not None:
            return str(index + _FIRST[name])
        return str(count) if name == _COUNT else found[0]

    return _REFERENCE.sub(number, text)
