"""A response's body, with its HTML read as the text that a person would see.

Scripts, the head, unselected options and elements hidden by `hidden` or an inline style are left
out. Style sheets are not applied, and scripts are not run.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from email.message import Message
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

from deskfleet.checks._text import normalize
from deskfleet_network.proxy import Response

INLINE_TAGS = {
    *("a", "abbr", "b", "bdi", "code", "em", "font", "i", "mark", "small", "span", "strong"),
    *("u", "wbr"),
}
CONTROL_TAGS = ("input", "select", "textarea")
ANY_CONTROL = ", ".join(CONTROL_TAGS)
DECOY_MARK = "decoy"
"""The value of `hidden` on an element that `Document.without` has hidden."""

_LOGIN_MARKERS = (
    "input[type=password i], input[autocomplete~=current-password i], input[name=SAMLRequest], "
    'meta[http-equiv=refresh i][content*="url" i]'
)
_UNREAD_TAGS = {"head", "script", "style", "template", "noscript", "textarea", "datalist"}
_FIELDS = "title, textarea, input[value]"
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_CLASS_RULE = re.compile(r"(?:^|\})\s*([a-z]*\.[A-Za-z][\w-]*(?: td)?)\s*\{([^{}]*)(?=\})")
_PAGE_NUMBER = re.compile(r"[?&/](p|page)[=/]")
_NEXT_LINK = re.compile(r"(next( page)?|older|load more)\W*|[›»>]+", re.IGNORECASE)
_HTML_START = re.compile(r"\s*<(!doctype html|!--|html|head|body|form)", re.IGNORECASE)
_MAX_ANCESTORS = 20
_META_CHARSET = re.compile(rb"<meta[^>]+charset=[\"']?([\w-]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Document:
    """A decoded body, which is parsed only if it is HTML."""

    source: str
    is_html: bool = False

    @classmethod
    def read(cls, body: bytes, content_type: str | None) -> "Document":
        """Decodes a body in the charset of its header or its `meta` tag, or else in UTF-8."""
        header = Message()
        header["Content-Type"] = content_type or ""
        declared = _META_CHARSET.search(body[:2048])
        charset = header.get_content_charset(declared[1].decode() if declared else "utf-8")
        try:
            source = body.decode(charset, errors="replace")
        except (LookupError, ValueError):
            source = body.decode(errors="replace")
        source = source.removeprefix("\ufeff")
        return cls(
            source, "html" in header.get_content_subtype() or bool(_HTML_START.match(source))
        )

    @classmethod
    def from_response(cls, response: Response) -> "Document":
        return cls.read(response.body, response.header("Content-Type"))

    @cached_property
    def text(self) -> str:
        """The visible text. It leaves out fields' values, since a search box repeats the query."""
        root = self._tree.root if self.is_html else None
        return self.source if root is None else visible_text(root)

    @property
    def is_login_page(self) -> bool:
        """Whether it has a password field, a SAML form or a refresh to another address."""
        return self.is_html and self._tree.css_first(_LOGIN_MARKERS) is not None

    @property
    def has_next_page(self) -> bool:
        """Whether a link leads on to more of a list."""
        return any(map(_is_next_page_link, self.elements("a[href]:not(.disabled, .disabled > a)")))

    def elements(self, selector: str) -> list[LexborNode]:
        """Each element that matches a CSS selector and is not hidden, once."""
        nodes = {node.mem_id: node for node in self._tree.css(selector)}
        return [node for node in nodes.values() if not _is_within_hidden(node)]

    def hidden_elements(self, selector: str) -> list[LexborNode]:
        """Each element that matches a CSS selector and is itself hidden."""
        return list(filter(_is_hidden, self._tree.css(selector)))

    def styled(self, declaration: re.Pattern[str]) -> list[LexborNode]:
        """The elements to which a plain class rule of the page's own gives this declaration."""
        sheets = (each.text() for each in self._tree.css("style:not([media])"))
        # A rule inside `@media` may not apply, and other rules may override those before them.
        rules = (
            rule for text in sheets for rule in _CLASS_RULE.findall(text.partition("@media")[0])
        )
        selectors = [selector for selector, body in rules if declaration.search(body)]
        return self.elements(", ".join(selectors)) if selectors else []

    def select(self, selector: str) -> list[str]:
        """The text of each element that matches. That of an `input` is its value."""
        return [
            (node.attributes.get("value") or "") if node.tag == "input" else visible_text(node)
            for node in self.elements(selector)
        ]

    def text_runs(self) -> list[tuple[tuple[str, ...], str]]:
        """Each run of visible text, after the tags around it, innermost first."""
        return [(tags, node.text_content or "") for tags, node in _text_nodes(self._tree)]

    def field_texts(self) -> list[tuple[str, str]]:
        """The title and each form field's text, which `text_runs` leaves out, after its name."""
        return [(_field_name(node), _field_text(node)) for node in self._tree.css(_FIELDS)]

    def without(self, nodes: Iterable[LexborNode]) -> "Document":
        """A copy in which these elements are hidden, so that a table keeps its columns.

        Form fields in them are removed, since a hidden one still counts as its cell's value.
        """
        ids = {node.mem_id for node in nodes}
        tree = LexborHTMLParser(self.source)
        pairs = zip(self._tree.css("*"), tree.css("*"), strict=True)
        copies = [copy for node, copy in pairs if node.mem_id in ids]
        inside = (each for copy in copies for each in copy.traverse())
        controls = {each.mem_id: each for each in inside if each.tag in CONTROL_TAGS}
        for copy in copies:
            copy.attrs["hidden"] = DECOY_MARK
        for control in controls.values():
            control.decompose(recursive=False)
        return Document(tree.html or "", is_html=True)

    def edit_texts(self, edit: Callable[[str, str], str]) -> "Document":
        """A copy in which each run of text and each field's is replaced by `edit(tag, text)`."""
        tree = LexborHTMLParser(self.source)
        for tags, node in list(_text_nodes(tree)):
            if (text := edit(tags[0], node.text_content or "")) != node.text_content:
                node.replace_with(text)
        for node in tree.css(_FIELDS):
            if (text := edit(_field_name(node), _field_text(node))) != _field_text(node):
                if node.tag == "input":
                    node.attrs["value"] = text
                elif node.child is not None:
                    node.child.replace_with(text)
        return Document(tree.html or "", is_html=True)

    @cached_property
    def _tree(self) -> LexborHTMLParser:
        return LexborHTMLParser(self.source)


def visible_text(element: LexborNode) -> str:
    """The text that a person sees in an element. It does not recurse, as a page may nest deeply."""
    pieces: list[str] = []
    pending: list[LexborNode | str] = [*_children_last_first(element)]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif node.is_text_node:
            pieces.append(node.text_content or "")
        elif node.is_element_node and is_visible(node):
            gap = "" if node.tag in INLINE_TAGS else " "
            pending += [gap, *_children_last_first(node), gap]
    return normalize("".join(pieces))


def _text_nodes(tree: LexborHTMLParser) -> Iterator[tuple[tuple[str, ...], LexborNode]]:
    pending: list[tuple[tuple[str, ...], LexborNode]] = [((), tree.root)] if tree.root else []
    while pending:
        tags, node = pending.pop()
        if node.is_text_node:
            yield tags, node
        elif node.is_element_node and is_visible(node):
            inner = (node.tag or "", *tags[:_MAX_ANCESTORS])
            pending += [(inner, child) for child in _children_last_first(node)]


def _field_name(node: LexborNode) -> str:
    return f"{node.tag}[{node.attributes.get('name')}]"


def _field_text(node: LexborNode) -> str:
    return (node.attributes.get("value") or "") if node.tag == "input" else node.text()


def _is_next_page_link(link: LexborNode) -> bool:
    attributes, text = link.attributes, visible_text(link)
    marked = "next" in f"{attributes.get('rel')} {attributes.get('class')}".lower().split()
    numbered = text == "2" and _PAGE_NUMBER.search(attributes.get("href") or "")
    return marked or bool(numbered or _NEXT_LINK.fullmatch(text))


def _children_last_first(node: LexborNode) -> list[LexborNode]:
    return list(node.iter(include_text=True))[::-1]


def is_visible(node: LexborNode) -> bool:
    """Whether this element itself is shown, whatever its ancestors are."""
    if node.tag == "option":
        return "selected" in node.attributes
    return node.tag not in _UNREAD_TAGS and not _is_hidden(node)


def _is_hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    return "hidden" in attributes or bool(_HIDING_STYLE.search(attributes.get("style") or ""))


def _is_within_hidden(node: LexborNode | None) -> bool:
    """Whether the element or one of its ancestors is hidden."""
    while node is not None and node.is_element_node:
        if _is_hidden(node):
            return True
        node = node.parent
    return False
