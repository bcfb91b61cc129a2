"""Finds the lines of a page that name a record, section or dialog, given a text of `within`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from deskfleet_guest.agent.browser.reading._columns import is_in_column
from deskfleet_guest.agent.browser.reading._item import (
    SnapshotItem,
    collapse_spaces,
    has_words,
    strip_invisible,
)
from deskfleet_guest.agent.browser.reading._lines import TextLine, TextLines
from deskfleet_guest.agent.browser.reading._record_text import (
    Fit,
    fit_of,
    fold,
    follows_another_code,
    is_like,
    split_around,
)
from deskfleet_guest.agent.browser.reading._records import SUMMARY_DIVIDER, Record

MAX_LONE_RECORD_LENGTH = 300
"""Characters of an element that is taken to be about one record, though it is in no list."""
_ID_HEADER = re.compile(r"\b(?:id|key|number|ref|reference)\b", re.IGNORECASE)
_QUANTITY_HEADER = re.compile(r"\b(?:qty|quantity|count|units|stock|total|amount|price)\b", re.I)
_NAME_HEADER = re.compile(r"name\b|\b(?:user|employee|person|contact|member|company)\b", re.I)
_RELATION_LABEL = re.compile(
    r"\b(?:manager|supervisor|owner|assignee|approver|author|creator|parent|deputy|lead|by|to|of)\b"
)
_QUOTES = tuple("\"'“”„‘’«»")
_MAX_PEERS, _MIN_GAP = 8, 3


@dataclass(frozen=True)
class Anchor:
    """A line that names what is sought."""

    line: TextLine
    wanted: str
    fit: Fit

    @property
    def record(self) -> Record | None:
        return self.line.parts[0].record

    @property
    def is_a_question(self) -> bool:
        """Whether it is a page's request to confirm, whose answers may lie far below it."""
        return "?" in self.line.text and self.fit is Fit.PART

    @property
    def order(self) -> int:
        """How many of its record's lines come before it."""
        lines = self.record.texts if self.record else []
        return sum(line.start < self.line.start for line in lines)


def find_anchors(lines: TextLines, wanted: str, *, alone: bool) -> list[Anchor]:
    """`alone` is whether no other text helps to choose the record.

    A partial fit is dropped if a record of the same list has the whole text, and as early in it.
    """
    anchors = list(_all_anchors(lines, wanted, alone)) or _summarised(lines, wanted)
    earliest: dict[int, int] = {}
    for anchor in anchors:
        if anchor.fit is Fit.WHOLE and anchor.record:
            group = id(anchor.record.group)
            earliest[group] = min(anchor.order, earliest.get(group, anchor.order))
    return [
        anchor
        for anchor in anchors
        if anchor.fit is Fit.WHOLE
        or not anchor.record
        or anchor.order < earliest.get(id(anchor.record.group), anchor.order + 1)
    ]


def find_cells(lines: TextLines, header: str, wanted: str) -> list[Anchor]:
    """The cells under this header that have exactly this text."""
    return [
        Anchor(line, wanted, Fit.WHOLE)
        for line in lines.all
        if line.parts[0].record
        and _whole_text(line) == wanted
        and is_in_column(line.parts[0], header)
    ]


def _summarised(lines: TextLines, wanted: str) -> list[Anchor]:
    """The records whose summary begins with these whole texts, as a reading gives them."""
    if SUMMARY_DIVIDER not in wanted:
        return []
    records = dict.fromkeys(record for line in lines.all if (record := line.parts[0].record))
    return [
        Anchor(record.title, wanted, Fit.WHOLE)
        for record in records
        if record.title
        and (fold(record.summary) + SUMMARY_DIVIDER).startswith(wanted + SUMMARY_DIVIDER)
    ]


def _whole_text(line: TextLine) -> str:
    """Its folded text, with any part that an ellipsis hides."""
    uncut = line.parts[0].props.get("uncut") if len(line.parts) == 1 else None
    return fold(strip_invisible(uncut) if uncut else line.text)


def _all_anchors(lines: TextLines, wanted: str, alone: bool) -> Iterator[Anchor]:
    for line in lines.all:
        text = _whole_text(line)
        if wanted not in text or (alone and (_is_a_figure(line) or _is_a_relation(line, wanted))):
            continue
        record = line.parts[0].record
        fit = _fit_in(record, line, text, wanted) if record else _fit_outside(line, text, wanted)
        if fit:
            yield Anchor(line, wanted, fit)


def _fit_in(record: Record, line: TextLine, text: str, wanted: str) -> Fit:
    earlier = [fold(each.text) for each in record.texts if each.start < line.start]
    if follows_another_code(" ".join([*earlier, text]), wanted):
        return Fit.NONE
    if text != wanted and _has_own_key(record, line, wanted):
        return Fit.NONE
    peers = [peer for peer in record.group[: _MAX_PEERS + 1] if peer is not record and peer.texts]
    others = [
        [fold(each.text) for each in peer.texts if each.parts[0].headers == line.parts[0].headers]
        for peer in peers
    ]
    fit = fit_of(text, wanted, is_title=line is record.title, others=others)
    return fit or Fit(_is_an_element_of(line, wanted, peers))


def _has_own_key(record: Record, line: TextLine, wanted: str) -> bool:
    """Whether another line is the record's key, so that a code in this one is only a mention."""
    others = [each for each in record.texts if each is not line]
    if any(is_like(fold(each.text), wanted) for each in others):
        return True
    in_key_column = any(map(_is_under_an_id, others)) and not _is_under_an_id(line)
    return in_key_column and any(map(str.isdigit, wanted))


def _is_under_an_id(line: TextLine) -> bool:
    return any(map(_ID_HEADER.search, line.parts[0].headers))


def _fit_outside(line: TextLine, text: str, wanted: str) -> Fit:
    """The fit of a line that is in no record. What was typed in a search box names nothing."""
    is_caption = line.kind == "button" or line.holder.closest({"tab", "menuitem", "option"})
    if line.kind == "value" or (is_caption and not line.heading):
        return Fit.NONE
    fit = fit_of(text, wanted, is_title=True, others=())
    return fit or Fit(_is_an_element_of(line, wanted, ()) or _is_asked_about(line, text, wanted))


def _is_a_figure(line: TextLine) -> bool:
    """Whether it is a quantity, or a number in a row that has another as its id."""
    if not (record := line.parts[0].record) or not line.text.isdigit() or _is_under_an_id(line):
        return False
    first = record.texts[0]
    return (
        any(map(_QUANTITY_HEADER.search, line.parts[0].headers))
        or any(each.text.isdigit() and _is_under_an_id(each) for each in record.lines)
        or (first is not line and first.text.isdigit() and len(first.text) == len(line.text))
    )


def _is_a_relation(line: TextLine, wanted: str) -> bool:
    """Whether it is the Manager, Parent or the like of a record that has a name of its own."""
    if not (record := line.parts[0].record):
        return False
    earlier = [each for each in record.texts if each.start < line.start]
    label = _whole_text(line).partition(wanted)[0] or " ".join(line.parts[0].headers)
    if not label and earlier:
        label = earlier.pop().text
    if not _RELATION_LABEL.search(fold(label)):
        return False
    own = [
        each
        for each in earlier
        if not _RELATION_LABEL.search(fold(" ".join(each.parts[0].headers)))
    ]
    return any(
        any(map(_NAME_HEADER.search, each.parts[0].headers)) or _is_name_like(each.text, wanted)
        for each in own
    )


def _is_name_like(text: str, wanted: str) -> bool:
    """Whether both could be people's names, or both are mail addresses."""
    if "@" in wanted:
        return "@" in text
    is_a_name = text.istitle() and 1 < len(text.split()) < 5
    return is_a_name and not any(map(str.isdigit, text + wanted))


def _is_asked_about(line: TextLine, text: str, wanted: str) -> bool:
    """Whether a question quotes it, or a short dialog has it as a whole name in a sentence."""
    if not (around := split_around(text, wanted)):
        return False
    is_quoted = around[0].endswith(_QUOTES) and around[1].startswith(_QUOTES)
    if not line.dialog:
        return is_quoted and "?" in around[1]
    if len(collapse_spaces(line.dialog.text)) > MAX_LONE_RECORD_LENGTH:
        return False
    if is_quoted or re.search(r"[\d@]", wanted):
        return not re.match(r" [-–—(\[/]", around[1])  # as in `OPS-3 (copy)`
    found = re.search(
        rf"(?:(\S+) )?(?<!\w)({re.escape(wanted)})(?:([.?!]+)(?!\S)| (\S+))", line.text, re.I
    )
    if not found or found[2][0].islower():
        return False
    previous, _, mark, following = found.groups("")
    is_verb = found.start() == 0 and "?" in line.text
    return (not previous or previous.islower() or is_verb) and bool(mark or following.islower())


def _is_an_element_of(line: TextLine, wanted: str, peers: Sequence[Record]) -> bool:
    """Whether it is one element of a line, such as a name beside its badge.

    A link in a sentence is not, nor is the part of a longer text that a search has highlighted.
    """
    at = next((at for at, part in enumerate(line.parts) if fold(part.text) == wanted), None)
    if at is None or line.parts[at].parent is line.holder:
        return False
    beside = line.parts[max(0, at - 1) : at + 2]
    if not (split_around(fold(line.text), wanted) or all(map(_are_apart, pairwise(beside)))):
        return False
    if any(re.match(r"\s", each.text) and each.text.strip()[0].isupper() for each in beside):
        return False
    if at == 0:
        return True
    if any(each.parent is line.holder and has_words(each.text) for each in beside):
        return False
    tags = _tags(line)[: at + 1]
    return not peers or any(_tags(each)[: at + 1] == tags for p in peers for each in p.texts)


def _are_apart(pair: tuple[SnapshotItem, SnapshotItem]) -> bool:
    one, other = (item.rect for item in pair)
    return bool(one and other and max(other.left - one.right, one.left - other.right) >= _MIN_GAP)


def _tags(line: TextLine) -> list[str]:
    return [part.parent.tag for part in line.parts if part.parent]
