"""Splits the selected elements of a page into records, and each record into labelled cells.

A label is a column header, a `th`, `dt` or `label` beside the value, or text that ends in a colon.
A form field gives its value, a `select` its chosen option, and a checkbox `true` or `false`.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

from selectolax.lexbor import LexborNode

from deskfleet.checks._document import (
    ANY_CONTROL,
    CONTROL_TAGS,
    INLINE_TAGS,
    Document,
    is_visible,
    visible_text,
)
from deskfleet.checks._html_tables import (
    CELL_TAGS,
    TableLayouts,
    ancestors,
    cells_of,
    is_header_row,
    rows_of,
)
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._records import RecordCell, TextRecord, normalize_label
from deskfleet.checks._text import normalize

_LABEL_TAGS = ("th", "dt", "label")
_CHECKABLE_TYPES = ("checkbox", "radio")
_TYPES_WITHOUT_DATA = ("hidden", "password", "search", "submit", "button", "reset", "image", "file")


def html_records(page: Document, selector: str, query: RecordQuery) -> list[TextRecord]:
    """A record for each selected element but a header row. A table with headers gives its rows."""
    return _RecordReader(page, selector, is_echo=query.searches_for).records()


def page_records(page: Document, selector: str) -> list[TextRecord]:
    """The records that a check with this selector would read, whatever it searched for."""
    return html_records(page, selector, RecordQuery())


def text_blocks(page: Document, query: RecordQuery) -> list[str]:
    """The whole text of each cell, paragraph, heading and field of a page."""
    return [cell.value for body in html_records(page, "body", query) for cell in body.cells]


def cells_in(page: Document, node: LexborNode, query: RecordQuery) -> list[RecordCell]:
    """The cells of any one element."""
    return list(_RecordReader(page, ":not(*)", is_echo=query.searches_for).cells(node))


def grid_inputs(page: Document) -> list[str]:
    """The values of the fields in tables with column headers. One may be a filter, or a record."""
    tables = TableLayouts()
    cells = page.elements("td:has(> input, > * > input)")
    under_headers = (cell for cell in cells if tables.header_of(cell) is not None)
    return [control_value(field) for cell in under_headers for field in cell.css("input")]


class _RecordReader:
    """Reads the elements that one selector picks."""

    def __init__(self, page: Document, selector: str, is_echo: Callable[[str], bool]) -> None:
        """`is_echo` tells whether a field's value only repeats what was searched for."""
        self._is_echo = is_echo
        self._tables = TableLayouts()
        labels = page.elements("label[for]")
        self._labels_by_id = {label.attributes.get("for"): visible_text(label) for label in labels}
        nodes = (row for node in page.elements(selector) for row in self._rows_or_itself(node))
        self._selected = {node.mem_id: node for node in nodes}
        self._ancestor_ids = {
            key: frozenset(each.mem_id for each in ancestors(node))
            for key, node in self._selected.items()
        }
        self._containers = set[int]().union(*self._ancestor_ids.values())
        """The elements that hold a selected one."""

    def records(self) -> list[TextRecord]:
        return [self._record(node) for node in self._selected.values() if not is_header_row(node)]

    def _rows_or_itself(self, node: LexborNode) -> list[LexborNode]:
        table = node.parent if node.tag == "tbody" else node
        if table is None or table.tag != "table" or not self._tables.has_headers(table):
            return [node]
        return [row for row in rows_of(node) if is_visible(row)]

    def _record(self, node: LexborNode) -> TextRecord:
        if node.tag in CONTROL_TAGS:
            text = control_value(node)
            cells: tuple[RecordCell, ...] = (RecordCell(text, self._labels_of(node)),)
        elif sentence := _enclosing_sentence(node):
            text, cells = sentence, (RecordCell(sentence),)
        else:
            text, cells = visible_text(node), tuple(self.cells(node))
        row = node.parent if node.tag in CELL_TAGS else None
        siblings = [cell for each in cells_of(row) for cell in self.cells(each)] if row else []
        return TextRecord(
            text,
            cells,
            tuple(siblings),
            is_row=(row or node).tag in ("tr", "li") or node.attributes.get("role") == "row",
            is_layout=node.mem_id in self._containers,
            row_id=(row or node).mem_id,
            ancestor_ids=frozenset(self._selected.keys() & self._ancestor_ids[node.mem_id]),
            node=node,
        )

    def cells(self, record: LexborNode) -> Iterator[RecordCell]:
        """Other selected elements inside it, such as a nested table's rows, are not its cells."""
        pending = [record]
        while pending:
            node = pending.pop()
            if node.tag in CONTROL_TAGS:
                yield from self._control_cell(node, self._labels_of(node))
            elif node.tag in (*CELL_TAGS, "dd") and not node.css_first("table, dl"):
                yield from self._table_cell(node)
            else:
                inline, parts = _split_children(node)
                if (node is record or _is_one_line(parts)) and node.mem_id not in self._containers:
                    yield RecordCell(visible_text(node), self._labels_of(node), node)
                if not _has_own_words(node):
                    parts += _inline_fields(inline)
                pending += [part for part in reversed(parts) if part.mem_id not in self._selected]

    def _table_cell(self, node: LexborNode) -> Iterator[RecordCell]:
        """A cell with one form field has that field's value, and not its hints and help links."""
        text, labels = visible_text(node), self._labels_of(node)
        fields = [cell for each in node.css(ANY_CONTROL) for cell in self._control_cell(each)]
        if len(fields) == 1 and labels:
            yield RecordCell(fields[0].value, labels, node)
            labels = ()
        yield RecordCell(text, labels, node)

    def _control_cell(self, node: LexborNode, labels: tuple[str, ...] = ()) -> Iterator[RecordCell]:
        """A form field's value, unless it is a search box that repeats what was searched for."""
        kind = (node.attributes.get("type") or "").lower()
        if kind in _CHECKABLE_TYPES:
            value = "true" if "checked" in node.attributes else "false"
        else:
            value = control_value(node)
        if kind not in _TYPES_WITHOUT_DATA and not self._is_echo(value):
            yield RecordCell(value, labels, node)

    def _labels_of(self, node: LexborNode) -> tuple[str, ...]:
        attributes = node.attributes
        labels = [attributes.get("data-label"), attributes.get("aria-label")]
        if attributes.get("id"):
            labels.append(self._labels_by_id.get(attributes["id"]))
        header = self._tables.header_of(node) if node.tag in CELL_TAGS else None
        labels.append(_preceding_label(node) if header is None else header)
        return tuple(normalize_label(label) for label in labels if label)


def _preceding_label(node: LexborNode) -> str | None:
    """The text of the element before this one, if that is a label and this one is not."""
    previous = node.prev
    while previous is not None and not previous.is_element_node:
        previous = previous.prev
    if previous is None or node.tag in _LABEL_TAGS:
        return None
    text = visible_text(previous)
    return text if previous.tag in _LABEL_TAGS or text.endswith(":") else None


def _split_children(node: LexborNode) -> tuple[list[LexborNode], list[LexborNode]]:
    """The visible children that are inline and have text, and the other visible children."""
    inline: list[LexborNode] = []
    others: list[LexborNode] = []
    for child in node.iter():
        if child.tag == "textarea" or (child.is_element_node and is_visible(child)):
            (inline if child.tag in INLINE_TAGS and visible_text(child) else others).append(child)
    return inline, others


def _is_one_line(children: list[LexborNode]) -> bool:
    return all(each.tag in (*INLINE_TAGS, *CONTROL_TAGS) or not each.child for each in children)


def _enclosing_sentence(node: LexborNode) -> str | None:
    """The text of a table cell or list item in which this element is only some of the words."""
    parent = node.parent
    if node.tag not in INLINE_TAGS or parent is None or parent.tag not in (*CELL_TAGS, "li"):
        return None
    return visible_text(parent) if _has_own_words(parent) else None


def _inline_fields(inline: list[LexborNode]) -> list[LexborNode]:
    """Those of a line's inline elements that are values of their own.

    All are if each has a class. Otherwise only the first is, and any after a colon. So the link in
    `<span>Waiting for</span> <a>OPS-41</a>` is not.
    """
    if all(node.attributes.get("class") and node.tag != "a" for node in inline[1:]):
        return inline
    labelled = [node for label, node in pairwise(inline) if visible_text(label).endswith(":")]
    return inline[:1] + labelled


def control_value(control: LexborNode) -> str:
    if control.tag == "input":
        return normalize(control.attributes.get("value") or "")
    return visible_text(control)


def _has_own_words(node: LexborNode) -> bool:
    """Whether it has letters or digits that are in none of its child elements."""
    texts = (child.text_content for child in node.iter(include_text=True) if child.is_text_node)
    return any(character.isalnum() for text in texts for character in text or "")
