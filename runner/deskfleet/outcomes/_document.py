"""A response's body, read as a person would see it."""

import re
from dataclasses import dataclass
from email.message import Message
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

from deskfleet.outcomes._words import plain

_LOGIN = (
    "input[type=password i], input[autocomplete~=current-password i], input[name=SAMLRequest], "
    'meta[http-equiv=refresh i][content*="url" i]'
)
_UNSEEN = {"head", "script", "style", "template", "noscript", "textarea", "datalist"}
_INLINE = {"a", "abbr", "b", "bdi", "code", "em", "font", "i", "mark", "small", "span", "strong"}
_HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_MARKUP = re.compile(r"\s*<(!doctype html|!--|html|head|body|form)", re.IGNORECASE)
_META_CHARSET = re.compile(rb"<meta[^>]+charset=[\"']?([\w-]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Document:
    source: str
    is_html: bool = False

    @classmethod
    def read(cls, body: bytes, content_type: str | None) -> "Document":
        header = Message()
        header["Content-Type"] = content_type or ""
        declared = _META_CHARSET.search(body[:2048])
        charset = header.get_content_charset(declared[1].decode() if declared else "utf-8")
        try:
            source = body.decode(charset, errors="replace")
        except (LookupError, ValueError):
            source = body.decode(errors="replace")
        source = source.removeprefix("\ufeff")
        return cls(source, "html" in header.get_content_subtype() or bool(_MARKUP.match(source)))

    @cached_property
    def text(self) -> str:
        """Without what fields hold, since a search box repeats what was searched for."""
        root = self._tree.root if self.is_html else None
        return self.source if root is None else _text(root)

    @property
    def asks_to_log_in(self) -> bool:
        return self.is_html and self._tree.css_first(_LOGIN) is not None

    def select(self, selector: str) -> list[str]:
        """The text of each element that matches and is not hidden. That of a field is its value."""
        return [
            (node.attributes.get("value") or "") if node.tag == "input" else _text(node)
            for node in self._tree.css(selector)
            if not _within_hidden(node)
        ]

    @cached_property
    def _tree(self) -> LexborHTMLParser:
        return LexborHTMLParser(self.source)


def _text(element: LexborNode) -> str:
    """Without recursion, since a page may nest as deep as it likes."""
    pieces: list[str] = []
    pending: list[LexborNode | str] = [*_children_last_first(element)]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node.is_text_node:
            pieces.append(node.text_content or "")
        elif node.is_element_node and _is_read(node):
            gap = "" if node.tag in _INLINE else " "
            pending += [gap, *_children_last_first(node), gap]
    return plain("".join(pieces))


def _children_last_first(node: LexborNode) -> list[LexborNode]:
    return list(node.iter(include_text=True))[::-1]


def _is_read(node: LexborNode) -> bool:
    if node.tag == "option":
        return "selected" in node.attributes
    return node.tag not in _UNSEEN and not _hidden(node)


def _hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    return "hidden" in attributes or bool(_HIDING.search(attributes.get("style") or ""))


def _within_hidden(node: LexborNode | None) -> bool:
    while node is not None and node.is_element_node:
        if _hidden(node):
            return True
        node = node.parent
    return False
