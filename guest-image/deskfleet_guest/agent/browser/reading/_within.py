"""Narrows a locator's matches to those in the record, section or dialog that its texts name."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from operator import attrgetter

from deskfleet_guest.agent.browser.reading._anchors import (
    MAX_LONE_RECORD_LENGTH,
    Anchor,
    find_anchors,
    find_cells,
)
from deskfleet_guest.agent.browser.reading._item import (
    CELL_ROLES,
    TABLE_ROLES,
    SnapshotItem,
    side_by_side,
)
from deskfleet_guest.agent.browser.reading._lines import TextLine, TextLines
from deskfleet_guest.agent.browser.reading._record_text import (
    Fit,
    fold,
    follows_another_code,
    is_like,
)
from deskfleet_guest.agent.browser.reading._records import Record

NAMED_CONTAINERS = TABLE_ROLES | {"tabpanel", "group", "form", "radiogroup", "list", "toolbar"}
_MAX_LOOSE_ANCHORS = 100

WithinText = str | Sequence[str]
"""A text, or a column's header and the whole text of a cell under it."""


def text_of(text: WithinText) -> str:
    return text if isinstance(text, str) else text[1]


def _key(text: WithinText) -> str:
    """No page's text has a line break once it is folded."""
    return fold(text) if isinstance(text, str) else "\n".join(map(fold, text))


class Within:
    """The parts of a page that all of some texts name. With `uncovered`, none under a modal."""

    def __init__(self, lines: TextLines, texts: Sequence[WithinText], *, uncovered: bool) -> None:
        self._lines = lines
        self._nested = len(set(map(_key, texts))) > 1
        self._anchors: dict[str, list[Anchor]] = {}
        self.too_many = False
        """Whether a text is in so many places outside any record that some were not tried."""
        for text in texts:
            if isinstance(text, str):
                found = find_anchors(lines, fold(text), alone=not self._nested)
            else:
                found = find_cells(lines, text[0], fold(text[1]))
            found = [a for a in found if not (uncovered and a.line.parts[0].covered == "modal")]
            loose = [anchor for anchor in found if not anchor.record]
            self.too_many |= len(loose) > _MAX_LOOSE_ANCHORS
            self._anchors[_key(text)] = [a for a in found if a.record] + loose[:_MAX_LOOSE_ANCHORS]

    def is_shown(self, text: WithinText) -> bool:
        """Whether the text names anything at all."""
        return bool(self._anchors[_key(text)])

    def mentions(self, text: str) -> list[str]:
        """The records or lines that have the text in them, whether or not it names them."""
        lines = (
            line
            for line in self._lines.all
            if line.kind != "value" and fold(text) in fold(line.text)
        )
        found = (r.summary if (r := line.parts[0].record) else line.text for line in lines)
        return list(dict.fromkeys(found))

    def records(self) -> list[Record]:
        """The innermost records that the texts name."""
        named = dict.fromkeys(a.record for each in self._anchors.values() for a in each if a.record)
        found = [record for record in named if self._fits_all(record)]
        outer = {record.outer for record in found}
        return [record for record in found if record not in outer]

    def holders(self) -> list[SnapshotItem]:
        """The elements of the records that the texts name, or else of the dialogs and sections."""
        if records := self.records():
            return [record.parts[0] for record in records]
        found = []
        for anchor in list(self._anchors.values())[-1]:
            around = (anchor.line.holder, *anchor.line.holder.ancestors())
            larger = (item for item in around if any(i.is_control for i in item.walk()))
            found += [item for item in (anchor.line.dialog or next(larger, None),) if item]
        return self.narrow(sorted(set(found), key=attrgetter("start")), but_last=True)

    def rivals(self, item: SnapshotItem) -> list[Record]:
        """The item's record and the others of its list, if the texts fit more than one of them."""
        named = self.records()
        for own in (record for record in _records_of(item) if record in named):
            if len(found := [record for record in named if record.group is own.group]) > 1:
                return found
        return []

    def narrow(self, items: list[SnapshotItem], *, but_last: bool = False) -> list[SnapshotItem]:
        """Those that lie in something named by each of the texts. Give them in document order."""
        kept = set(items)
        for wanted, anchors in list(self._anchors.items())[: -1 if but_last else None]:
            inside = {item for anchor in anchors for item in self._held_by(anchor, items)}
            inside |= {item for item in items if _is_in_container_named(item, wanted)}
            kept &= inside
        return [item for item in items if item in kept]

    def _fits_all(self, record: Record) -> bool:
        part = record.parts[0]
        return all(
            any(record.holds(anchor.line.parts[0]) for anchor in anchors)
            or any(self._held_by(anchor, [part]) for anchor in anchors)
            or _is_in_container_named(part, wanted)
            for wanted, anchors in self._anchors.items()
        )

    def _held_by(self, anchor: Anchor, items: Sequence[SnapshotItem]) -> list[SnapshotItem]:
        """The items in the record, section or dialog that this line names."""
        line, record = anchor.line, anchor.record
        if record and line.heading and line is not record.title:
            found = self._in_section(anchor, [item for item in items if record.holds(item)])
            if found:
                return found
        dialog = line.dialog
        if record and not (dialog and record.holds(dialog) and dialog not in record.parts):
            if (found := self._in_record(line, record, items)) or record.is_explicit:
                return found
            is_sibling = (each.group is record.group for i in items for each in _records_of(i))
            if not line.heading or record.outer or any(is_sibling):
                return []
            items = [item for item in items if not item.record]  # it was a section's title bar
        elif not (self._nested or (line.heading and anchor.fit is Fit.WHOLE)):
            items = [i for i in items if i.record is record or _is_a_labelled_field(i)]
        if not dialog:
            return self._in_section(anchor, items)
        if not line.heading and self._is_about_another(dialog, anchor):
            return []
        kind = _kind(line, dialog)
        lines = self._lines.between(dialog.start, dialog.end)
        alike = [each for each in lines if each is not line and _kind(each, dialog) == kind]
        inside = [
            item
            for item in items
            if dialog.holds(item)
            and not any(side_by_side(item.rect, each.rect) for each in alike if not each.labels)
        ]
        if line is self._first_line(dialog):
            return inside
        return self._in_section(anchor, inside) or inside * (not line.heading)

    def _in_record(
        self, line: TextLine, record: Record, items: Sequence[SnapshotItem]
    ) -> list[SnapshotItem]:
        """The record's own items. A list of mere facts stands for the card or dialog around it."""
        rows = [record, *_spanned_rows(line, record)]
        inside = [item for row in rows for item in _part_in(row, items)]
        if own := [i for i in inside if self._nested or not _is_in_a_branch(i, rows)]:
            return own
        if inside or any(each.group is record.group for i in items for each in _records_of(i)):
            return []
        if record.is_explicit and any(peer.controls for peer in record.group):
            return []
        if record.outer:
            return self._in_record(line, record.outer, items)
        dialog = line.dialog
        return [item for item in items if dialog and dialog.holds(item) and not item.record]

    def _in_section(self, anchor: Anchor, items: Sequence[SnapshotItem]) -> list[SnapshotItem]:
        """The items under a title, or beside a text, in the smallest element that has any."""
        line = anchor.line
        for outer in (line.holder, *line.holder.ancestors()):
            if not line.heading and self._is_about_another(outer, anchor):
                return []
            leads = anchor.is_a_question or self._first_line(outer) is line
            is_page = outer.tag in ("body", "html", "")
            is_loose = is_page or (not leads and len(outer.text) > MAX_LONE_RECORD_LENGTH)
            end = min(self._section_end(line, outer), self._next_record(anchor, outer))
            found = [
                item
                for item in items
                if outer.holds(item)
                and item.start < end
                and (
                    side_by_side(item.rect, line.rect)
                    or (item.end > line.start and (bool(line.heading) or not is_loose))
                )
            ]
            has_controls = any(i.is_control and not i.holds(line.holder) for i in outer.walk())
            if found or is_page or end < outer.end or (has_controls and not leads):
                return found
        return []

    def _is_about_another(self, outer: SnapshotItem, anchor: Anchor) -> bool:
        """Whether the element begins with another record's code, in a line of a different kind."""
        kind = _kind(anchor.line, outer)
        earlier = self._lines.between(outer.start, anchor.line.start)
        texts = [line.text for line in earlier if _kind(line, outer) != kind]
        return follows_another_code(fold(" ".join([*texts, anchor.line.text])), anchor.wanted)

    def _next_record(self, anchor: Anchor, outer: SnapshotItem) -> int:
        """Where a longer name or another code begins, as a result does under a filter's chip."""
        if not (anchor.line.heading or anchor.is_a_question):
            for line in self._lines.between(anchor.line.start + 1, outer.end):
                text = fold(line.text)
                is_longer = anchor.wanted in text and text != anchor.wanted
                is_another = line.heading and is_like(text, anchor.wanted)
                if line.kind == "text" and not line.labels and (is_longer or is_another):
                    return line.start
        return outer.end

    def _first_line(self, item: SnapshotItem) -> TextLine | None:
        _, after = self._lines.around(item.start, 20)
        return next((line for line in after if line.kind == "text"), None)

    def _section_end(self, title: TextLine, outer: SnapshotItem) -> int:
        """Where the next title of the same kind begins, or else where the element ends."""
        later = self._lines.between(title.start + 1, outer.end)
        if heading := title.heading:
            for line in later:
                if (
                    line.heading
                    and line.heading is not heading
                    and _outranks(line.heading, heading)
                ):
                    return line.heading.start
            return outer.end
        kind = _kind(title, outer)
        controls = [item for item in outer.walk() if item.is_control and item.start > title.start]
        for line in later:
            if side_by_side(line.rect, title.rect) or line.kind != "text":
                continue
            if _kind(line, outer) == kind and any(
                item.start < line.start or side_by_side(item.rect, line.rect) for item in controls
            ):
                beside = (i.start for i in controls if side_by_side(i.rect, line.rect))
                return min(line.start, next(beside, line.start))
        return outer.end


def _part_in(record: Record, items: Sequence[SnapshotItem]) -> Sequence[SnapshotItem]:
    """Those in the record, of items that are in document order."""
    edges = record.parts[0].start, record.parts[-1].end
    first, last = (bisect_left(items, edge, key=attrgetter("start")) for edge in edges)
    return items[first:last]


def _kind(line: TextLine, outer: SnapshotItem) -> object:
    """What the lines of a list have in common, even one that was not seen to be a list."""
    return line.path_from(outer), line.holder.prop("classes")


def _records_of(item: SnapshotItem) -> Iterable[Record]:
    return item.record.and_outer() if item.record else ()


def _is_in_container_named(item: SnapshotItem, wanted: str) -> bool:
    """Whether the page links a label with this text to something around it, as a tab's panel."""
    return any(a.role in NAMED_CONTAINERS and fold(a.name) == wanted for a in item.ancestors())


def _is_a_labelled_field(item: SnapshotItem) -> bool:
    """Whether it is in a form that is laid out as a table, whose rows are no records."""
    return item.role != "checkbox" and bool(item.label) and not item.headers


def _is_in_a_branch(item: SnapshotItem, rows: Sequence[Record]) -> bool:
    """Whether it belongs to a child of the record in a tree, and not to the record itself."""
    inner = item.record
    return bool(inner and inner not in rows and inner.parts[0].tag == rows[0].parts[0].tag != "div")


def _spanned_rows(line: TextLine, record: Record) -> list[Record]:
    """The other rows beside the line's cell: those that it spans, or a grid's pinned columns."""
    cell = line.parts[0].closest(CELL_ROLES)
    if not (cell and record.holds(cell) and (box := cell.rect)):
        return []
    own = record.parts[0].rect
    if cell.tag in ("td", "th") and own and box.bottom <= own.bottom + 1:
        return []
    return [
        row
        for row in record.group
        if row is not record
        and (rect := row.parts[0].rect)
        and box.top < (rect.top + rect.bottom) / 2 < box.bottom
    ]


def _outranks(heading: SnapshotItem, other: SnapshotItem) -> bool:
    """Whether a heading ends the other's section."""
    if all(re.fullmatch("h[1-6]", item.tag) for item in (heading, other)):
        return heading.tag <= other.tag
    return heading.tag == other.tag
