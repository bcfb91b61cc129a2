"""Writes manifests and routines as YAML with comments. A site's or a file's text stays text."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import yaml

REFERENCE = re.compile(r"((?<!\$)\$\{[^{}]+\})")
"""A `${...}` in a text that is to be written. Splitting at it keeps it."""

_WIDTH = 100
_PLAIN = re.compile(r"[A-Za-z_][\w./-]*(?: [\w./-]+)*|/[\w./*-]*", re.ASCII)


@dataclass(frozen=True)
class Noted:
    """A value with comments, which stand above its key."""

    value: object
    comments: Sequence[str]


def literal(text: str) -> str:
    """The text as a manifest must spell it, so that no part of it is taken for a column."""
    return text.replace("${", "$${")


def to_yaml(document: Mapping[str, object], heading: Sequence[str] = ()) -> str:
    return "\n".join([*_comments(heading, ""), *_block(document, "")]) + "\n"


def _block(value: object, indent: str) -> Iterator[str]:
    """The lines of a map or a list that has items."""
    if isinstance(value, Mapping):
        entries = [(f"{_scalar(key)}:", item) for key, item in value.items()]
    else:
        assert isinstance(value, list)
        entries = [("-", item) for item in value]
    for head, given in entries:
        item = given.value if isinstance(given, Noted) else given
        yield from _comments(given.comments if isinstance(given, Noted) else (), indent)
        line = f"{indent}{head} {flow(item)}"
        is_scalar = not (item and isinstance(item, Mapping | list))
        if is_scalar or (len(line) <= _WIDTH and not _has_comments(item)):
            yield line
            continue
        first, *rest = _block(item, f"{indent}  ")
        if head == "-" and not first.lstrip().startswith("#"):
            yield from (f"{indent}- {first.lstrip()}", *rest)
        else:
            yield from (f"{indent}{head}", first, *rest)


def flow(value: object) -> str:
    """A value on one line."""
    match value:
        case Noted():
            return flow(value.value)
        case Mapping():
            return f"{{{', '.join(f'{_scalar(k)}: {flow(v)}' for k, v in value.items())}}}"
        case list():
            return f"[{', '.join(map(flow, value))}]"
    return _scalar(value)


def _scalar(value: object) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    if _PLAIN.fullmatch(value) and yaml.safe_load(value) == value:
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in quoted)


def _has_comments(value: object) -> bool:
    if isinstance(value, Noted):
        return bool(value.comments) or _has_comments(value.value)
    items = value.values() if isinstance(value, Mapping) else value
    return isinstance(value, Mapping | list) and any(map(_has_comments, items))  # type: ignore[call-overload]


def _comments(comments: Sequence[str], indent: str) -> Iterator[str]:
    texts = ("".join(c if c.isprintable() else " " for c in each) for each in comments)
    width = _WIDTH - len(indent) - 2
    lines = (textwrap.wrap(text, width, break_on_hyphens=False) or [""] for text in texts)
    return (f"{indent}# {line}".rstrip() for line in chain.from_iterable(lines))
