"""Finds the records that a page shows: table rows, list items, and repeated `div`s or cards.

These group the outline and give `within` its meaning. What keeps a reference on its record is in
`elements/_identity.py`, and errs on the side of seeing a row in anything.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice
from typing import NamedTuple

from deskfleet_guest.agent.browser.reading._columns import cells_of, headers_above, is_header_row
from deskfleet_guest.agent.browser.reading._item import (
    FIELD_ROLES,
    TABLE_ROLES,
    SnapshotItem,
    side_by_side,
    truncate,
)
from deskfleet_guest.agent.browser.reading._lines import TextLine, TextLines

SUMMARY_DIVIDER = " | "
_RECORD_ROLES = {"row", "listitem", "article"}
_REPEATED_ROLES = {"", "generic", "group", "form", "link", "option", "treeitem"}
_MAX_KINDS, _SUMMARY_LINES = 20, 12


@dataclass(eq=False)
class Record:
    """One row, list item or card."""

    parts: Sequence[SnapshotItem]
    """Its element, or its cells in a CSS grid that has no element for a row."""
    lines: list[TextLine]
    group: Sequence["Record"] = ()
    """The records of its list, of which it is one."""
    outer: "Record | None" = field(default=None, repr=False)

    @property
    def is_explicit(self) -> bool:
        """Whether its tag or role says that it is a record."""
        return self.parts[0].role in _RECORD_ROLES

    @cached_property
    def controls(self) -> list[SnapshotItem]:
        return [item for part in self.parts for item in part.walk() if item.is_control]

    @cached_property
    def texts(self) -> list[TextLine]:
        """Its lines, without its buttons unless it has nothing else."""
        return [line for line in self.lines if line.kind != "button"] or self.lines

    @cached_property
    def title(self) -> TextLine | None:
        """Its first line with a letter, which a position in the list or a date has not."""
        worded = (line for line in self.texts if any(map(str.isalpha, line.text)))
        return next(worded, self.texts[0] if self.texts else None)

    @property
    def summary(self) -> str:
        """Its first texts. What was typed is left out, since it may be a secret."""
        shown = (line for line in self.texts if line.kind != "value" or _is_a_stored_value(line))
        return SUMMARY_DIVIDER.join(line.text for line in islice(shown, _SUMMARY_LINES))

    def short_summary(self, max_length: int) -> str:
        """As many whole texts of its summary as fit, so that `within` can take them back."""
        whole, _, _ = (self.summary + SUMMARY_DIVIDER)[: max_length + 3].rpartition(SUMMARY_DIVIDER)
        return whole or truncate(self.summary, max_length)

    def holds(self, item: SnapshotItem) -> bool:
        return self.parts[0].start <= item.start < self.parts[-1].end

    def and_outer(self) -> Iterator["Record"]:
        record: Record | None = self
        while record:
            yield record
            record = record.outer


class Place(NamedTuple):
    """Where a person would say that an element is, in the terms of a locator."""

    label: str
    within: tuple[str, ...]
    """The title of each record around it, from the outside in."""
    column: str


def place_of(item: SnapshotItem) -> Place:
    records = list(item.record.and_outer()) if item.record else []
    titles = tuple(record.title.text for record in reversed(records) if record.title)
    return Place(item.label, titles, " ".join(item.headers))


def assign_records(root: SnapshotItem, lines: TextLines) -> None:
    """Set the `record` of every item that is part of one."""
    rows: defaultdict[SnapshotItem | None, list[Record]] = defaultdict(list)
    for parent in root.walk():
        for child in parent.children:
            child.record = parent.record
        for group in _groups_in(parent, lines):
            if group[0].parts[0].role == "row":
                table = rows[parent.closest(TABLE_ROLES) or parent]
                table += group
                siblings = table
            else:
                siblings = group
                _assign_plain_headers(group, lines)
            for record in group:
                record.group, record.outer = siblings, parent.record
                for part in record.parts:
                    part.record = record


def _groups_in(parent: SnapshotItem, lines: TextLines) -> Iterator[list[Record]]:
    """The lists of records among an element's children."""

    def record(*parts: SnapshotItem) -> Record:
        return Record(parts, lines.between(parts[0].start, parts[-1].end))

    children = [child for child in parent.children if child.address]
    if rows := [record(c) for c in children if c.role == "row" and _is_data_row(c)]:
        yield rows
    if articles := [record(child) for child in children if child.role == "article"]:
        yield articles
    items = [record(child) for child in children if child.role == "listitem"]
    if any(map(_says_more_than_a_control, items)):
        yield items
    if len(children) < 2 or parent.role == "row":
        return
    if any(child.props.get("gridLine") for child in children):
        by_line = groupby(children, lambda child: child.props.get("gridLine"))
        kinds = [[record(*cells) for line, cells in by_line if line]]
    else:
        kinds = _alike([record(c) for c in children if c.role in _REPEATED_ROLES and c.children])
    for group in kinds:
        group = [each for each in group if each.lines and not _is_form_field(each)]
        acts = any(each.controls and _says_more_than_a_control(each) for each in group)
        if acts and _repeats(group) and not _are_cells(group):
            yield group


def _is_a_stored_value(line: TextLine) -> bool:
    field = line.parts[0]
    return bool(field.address and field.headers and not field.props.get("entered"))


def _is_data_row(row: SnapshotItem) -> bool:
    """Whether it is neither a header, nor a row that only lays out a page."""
    if is_header_row(row):
        return False
    if any(cell.headers for cell in cells_of(row)):
        return True
    inside = Counter(item.role for item in row.walk())
    fields = sum(inside[role] for role in FIELD_ROLES)
    return not (inside["table"] or (inside["form"] and fields > 1))


def _says_more_than_a_control(record: Record) -> bool:
    """Unlike an entry of a menu, it has two controls, or words beside its control."""
    controls = [item for item in record.controls if item not in record.parts]
    if not controls and record.controls:
        return len(record.lines) > 1
    loose = (part for line in record.lines for part in line.parts if not line.labels)
    return len(controls) > 1 or any(not any(c.holds(part) for c in controls) for part in loose)


def _is_form_field(record: Record) -> bool:
    """Whether it is a field with its label, and perhaps a hint or a button of its own."""
    if record.lines[0].kind == "value" and record.lines[0].parts[0].labels:
        return True
    first = next((line for line in record.lines if line.kind == "text"), None)
    if not first or not first.labels or not record.holds(first.labels):
        return False
    labelled = {line.labels for line in record.lines}
    only_fields = all(item.takes_value and item in labelled for item in record.controls)
    is_toggle = first.labels.takes_value and first.labels.role not in FIELD_ROLES
    return only_fields or (bool(first.label_element) and not is_toggle)


def _alike(records: Sequence[Record]) -> list[list[Record]]:
    kinds: list[list[Record]] = []
    for record in (each for each in records if each.lines):
        if kind := next((k for k in kinds[-_MAX_KINDS:] if _are_alike(k[-1], record)), None):
            kind.append(record)
        else:
            kinds.append([record])
    return kinds


def _are_alike(one: Record, other: Record) -> bool:
    """Whether they have one tag, much the same classes, and begin in the same way."""
    (a, *_), (b, *_), first, second = one.parts, other.parts, one.texts[0], other.texts[0]
    ours, theirs = (set(item.prop("classes").split()) for item in (a, b))
    if a.tag != b.tag or 2 * len(ours & theirs) < min(len(ours), len(theirs)):
        return False
    if (first.kind == "button") != (second.kind == "button"):
        return False
    if first.path_from(a) == second.path_from(b):
        return True
    stacked = not side_by_side(a.rect, b.rect)
    return bool(ours & theirs) and stacked and bool(first.heading) == bool(second.heading)


def _repeats(group: Sequence[Record]) -> bool:
    """Whether two have the same kind of control, or three that are no paragraphs begin alike."""
    if all(each.texts[0].kind == "button" for each in group):
        return repeats_a_control(group)  # or else they are toolbars
    roles = Counter(role for each in group for role in {item.role for item in each.controls})
    starts = Counter(
        each.texts[0].path_from(each.parts[0]) for each in group if each.parts[0].tag != "p"
    )
    return max(roles.values(), default=0) > 1 or max(starts.values(), default=0) > 2


def _are_cells(group: Sequence[Record]) -> bool:
    """Whether they are the cells of one row, and not cards that stand next to each other."""
    first = group[0].parts[0].rect
    if not all(side_by_side(first, each.parts[0].rect) for each in group):
        return False
    return not repeats_a_control(group) and not all(len(each.texts) > 1 for each in group)


def repeats_a_control(group: Sequence[Record]) -> bool:
    names = Counter(name for each in group for name in {item.name for item in each.controls})
    return any(name and count > 1 for name, count in names.items())


def _assign_plain_headers(group: Sequence[Record], lines: TextLines) -> None:
    """Give `div` rows their columns, if a row of three or more bare texts stands at their head."""
    first = group[0]
    before, _ = lines.around(first.parts[0].start, 20)
    for head in (first.lines * (not first.controls), before):
        head = [line for line in head if side_by_side(line.rect, head[0].rect)]
        if len(head) > 2 and all(each.kind == "text" and not each.label_element for each in head):
            headers = [line.holder for line in head]
            for item in (i for each in group for part in each.parts for i in part.walk()):
                item.headers = item.headers or headers_above(item, headers)[:1]
            for line in (*head, *(line for each in group for line in each.lines)):
                if line.labels and not (line.label_element or line.labels.labels):
                    line.labels.label, line.labels = "", None  # its column names it instead
            return
