"""Finds the text for a `capture` in the record that a check matched on an HTML page.

It looks in the matched element, then in that element's row, and last, only on the record's own
page, in the rest of the page outside its lists. It never looks into another record.
"""

import string
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from selectolax.lexbor import LexborNode

from deskfleet.checks._document import CONTROL_TAGS, DECOY_MARK, INLINE_TAGS, Document, visible_text
from deskfleet.checks._expectation import Expectation
from deskfleet.checks._html_records import cells_in, control_value, html_records
from deskfleet.checks._html_tables import CELL_TAGS, TableLayouts, ancestors
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._records import TextRecord, normalize_label
from deskfleet.checks._text import contains_word
from deskfleet.manifest.spec.capture import Capture
from deskfleet.util.only_value import NoValue

_LIST_ITEMS = "li, article, [role=row], [role=listitem], .card, .item, .result"
_DECOY_BUTTONS = f":is(a, button, [role=button])[hidden={DECOY_MARK}]:is(.btn, :not(a))"
"""A button's words prove nothing, but its address is the record's."""


@dataclass(frozen=True)
class _Scope:
    """An element to look in."""

    node: LexborNode
    without_lists: bool = False


def whole_page(page: Document, query: RecordQuery) -> TextRecord:
    if not (records := html_records(page, "body", query)):
        raise NoValue("the page shows nothing")
    return records[0]


def html_texts(
    capture: Capture, record: TextRecord, page: Document, expectation: Expectation
) -> list[str]:
    """The texts in the narrowest scope that has any. Raises NoValue if none has."""
    search = _Search(page, expectation)
    scopes = list(search.scopes(record))
    if not (capture.field or capture.needs_html):
        rows = [scope for scope in scopes if not scope.without_lists] or scopes
        if search.holds_other_records(rows[-1].node):
            raise NoValue("the check's `selector` takes in several records; make it match one")
        return [search.text(rows[-1].node)]
    for scope in scopes:
        if texts := search.texts(capture, scope):
            return texts
    if capture.field and not capture.attribute:
        known = dict.fromkeys(label for s in scopes for label, _, _ in search.fields(s))
        labels = ", ".join(known) or "none"
        raise NoValue(f"the record has no field `{capture.field}`; its fields are: {labels}")
    wanted = filter(None, (capture.field or capture.selector, capture.attribute))
    raise NoValue(f"the record has no {' with '.join(f'`{each}`' for each in wanted)}")


class _Search:
    """Searches one page."""

    def __init__(self, page: Document, expectation: Expectation) -> None:
        self._page, self._expectation, query = page, expectation, expectation.query
        self._tables = TableLayouts()
        self._items = {node.mem_id for node in page.elements(_LIST_ITEMS)}
        self._is_own_page = query.is_record_page and any(
            contains_word(query.path[-1], key) for key in expectation.keys
        )

    def scopes(self, record: TextRecord) -> Iterator[_Scope]:
        node = record.node
        assert node is not None
        is_whole_page = self._is_own_page and node.tag == "body"
        yield _Scope(node, without_lists=is_whole_page)
        if not self._is_list_item(node):
            row = next(filter(self._is_row, ancestors(node)), None)
            if row is not None and (node.tag in CELL_TAGS or self._holds_only(row, node)):
                yield _Scope(row)
        if self._is_own_page and not is_whole_page:
            yield from (_Scope(body, without_lists=True) for body in self._page.elements("body"))

    def texts(self, capture: Capture, scope: _Scope) -> list[str]:
        if capture.field:
            wanted = normalize_label(capture.field)
            cells = [(text, node) for label, text, node in self.fields(scope) if label == wanted]
            if not capture.attribute:
                return [text for text, _ in cells]
            nodes = [node for _, node in cells]
        elif capture.selector:
            found = self._elements(capture.selector, buttons=bool(capture.attribute))
            nodes = [node for node in found if self._belongs(node, scope)]
        else:
            nodes = [] if scope.without_lists else [scope.node]
        if not capture.attribute:
            return list(map(self.text, nodes))
        return [text for node in nodes for text in self._attributes(node, capture.attribute)]

    def fields(self, scope: _Scope) -> Iterator[tuple[str, str, LexborNode]]:
        """Each label in the scope, with its value and its element."""
        for cell in cells_in(self._page, scope.node, self._expectation.query):
            if cell.node is not None and self._belongs(cell.node, scope):
                yield from ((label, cell.value, cell.node) for label in cell.labels)

    def text(self, node: LexborNode) -> str:
        return control_value(node) if node.tag in CONTROL_TAGS else visible_text(node)

    def holds_other_records(self, node: LexborNode) -> bool:
        if not self._has_other_key(visible_text(node).split()):
            return False
        inside = (each for each in node.traverse() if each.mem_id != node.mem_id)
        return any(self._is_other_record(each) for each in inside if each.is_element_node)

    def _attributes(self, node: LexborNode, name: str) -> list[str]:
        """The element's own attribute, or else those of the elements in it."""
        name, nodes = name.lower(), [node]
        if name not in node.attributes:
            inside = self._elements("*", buttons=True)
            nodes = [e for e in inside if name in e.attributes and self._belongs(e, _Scope(node))]
        return [each.attributes[name] or "" for each in nodes]

    def _elements(self, selector: str, *, buttons: bool) -> list[LexborNode]:
        nodes = self._page.elements(selector)
        if buttons and (hidden := self._page.hidden_elements(_DECOY_BUTTONS)):
            shown = {node.mem_id for node in self._page.elements("*")}
            ids = {node.mem_id for node in hidden if node.parent and node.parent.mem_id in shown}
            nodes += [n for n in self._page.hidden_elements(selector) if n.mem_id in ids]
        return nodes

    def _belongs(self, node: LexborNode, scope: _Scope) -> bool:
        """Whether it is in the scope, and in no other record there."""
        path = [node, *ancestors(node)]
        between = list(takewhile(lambda each: each.mem_id != scope.node.mem_id, path))
        if len(between) == len(path):
            return False
        if any(self._is_other_record(each, node) for each in between):
            return False
        items = list(filter(self._is_list_item, between))
        if scope.without_lists:
            return not any(item.tag in ("tr", "li") or self._has_twin(item) for item in items)
        if any(_is_alike(item, scope.node) for item in items):
            return False
        return self._is_own_page or not any(map(self._is_neighbour, items))

    def _is_other_record(self, item: LexborNode, wanted: LexborNode | None = None) -> bool:
        """Whether it is one of several like elements, and has another key in place of ours.

        So a list is known even if it is made of plain `div`s. The text that is `wanted` may itself
        look like a key.
        """
        if item.tag in CELL_TAGS or item.tag in INLINE_TAGS or item.parent is None:
            return False
        text = visible_text(item)
        rest = Counter(text.split()) - Counter(visible_text(wanted).split() if wanted else ())
        if self._expectation.shows_key(text) or not self._has_other_key(rest):
            return False
        return any(e.mem_id != item.mem_id and _kind(e) == _kind(item) for e in item.parent.iter())

    def _has_other_key(self, words: Iterable[str]) -> bool:
        """A key of digits alone is told from other numbers only by its length."""
        expectation = self._expectation
        lengths = {len(key) for key in expectation.keys if key.isdigit()}
        return any(
            expectation.is_other_key(word)
            or (word.isdigit() and len(word) in lengths and word not in expectation.values)
            for word in (each.strip(string.punctuation) for each in words)
        )

    def _is_neighbour(self, item: LexborNode) -> bool:
        """Whether it lacks the key, and another item of its list shows it."""
        shows_key = self._expectation.shows_key
        return not shows_key(visible_text(item)) and any(
            shows_key(visible_text(other)) for other in self._siblings(item)
        )

    def _has_twin(self, item: LexborNode) -> bool:
        return any(other.mem_id != item.mem_id for other in self._siblings(item))

    def _siblings(self, item: LexborNode) -> list[LexborNode]:
        return (
            [n for n in item.parent.iter() if n.mem_id in self._items or n.tag == "tr"]
            if item.parent
            else []
        )

    def _is_list_item(self, node: LexborNode) -> bool:
        """A row counts only under column headers. Without them, it may be one field."""
        if node.tag != "tr":
            return node.mem_id in self._items
        table = next((each for each in ancestors(node) if each.tag == "table"), None)
        return table is not None and self._tables.has_headers(table)

    def _is_row(self, node: LexborNode) -> bool:
        return node.tag == "tr" or node.mem_id in self._items

    def _holds_only(self, row: LexborNode, node: LexborNode) -> bool:
        """Whether the row is the element's own, and not a layout around several records."""
        if row.tag == "tr" and self._is_list_item(row):
            return True
        selected = self._page.elements(self._expectation.selector or "body")
        return not any(
            each.mem_id != node.mem_id and any(a.mem_id == row.mem_id for a in ancestors(each))
            for each in selected
        )


def _kind(node: LexborNode) -> tuple[str | None, list[str]]:
    """Its tag and its first class. Later ones tend to give a state, such as `odd`."""
    return node.tag, (node.attributes.get("class") or "").split()[:1] if node.tag == "div" else []


def _is_alike(one: LexborNode, other: LexborNode) -> bool:
    """Whether they are items of one kind, as a sub-task's row is within its parent's."""
    classes = [set((each.attributes.get("class") or "").split()) for each in (one, other)]
    return one.tag == other.tag and (one.tag != "div" or bool(classes[0] & classes[1]))
