"""Lists the locators that name one element of a snapshot. It is the inverse of `_locator`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser.reading._anchors import MAX_LONE_RECORD_LENGTH
from deskfleet_guest.agent.browser.reading._columns import without_sort_marks
from deskfleet_guest.agent.browser.reading._item import SnapshotItem, collapse_spaces, has_words
from deskfleet_guest.agent.browser.reading._lines import TextLine
from deskfleet_guest.agent.browser.reading._locator import ElementQuery, LocatorMatches
from deskfleet_guest.agent.browser.reading._matching import candidates
from deskfleet_guest.agent.browser.reading._snapshot import PageSnapshot
from deskfleet_guest.agent.browser.reading._within import NAMED_CONTAINERS, WithinText
from deskfleet_guest.protocol import MAX_LOCATORS, MAX_RECORD_TEXT, MAX_RECORD_TEXTS

_MAX_TITLES, _MAX_PAIRED = 4, 8


class ElementNamer:
    """Tries each way to name an element, and keeps those that find it and no other.

    On a page so large that the deadline passes, the less plain ones are not tried.
    """

    def __init__(
        self, snapshot: PageSnapshot, item: SnapshotItem, deadline: Deadline, *, is_field: bool
    ) -> None:
        self._snapshot = snapshot
        self._items = candidates(snapshot.root)
        self._item = item
        self._deadline = deadline
        self._is_field = is_field
        self._forms = _forms(item, is_field=is_field)

    def locators(self) -> list[ElementQuery]:
        """The plainest first. Those that only a fill would resolve follow those for a click too."""
        item = self._item
        named = [form for form in self._forms if (form.name or form.label) and not form.column]
        if not (named or item.record):
            named = [ElementQuery(role=item.role)]
        found = list(filter(self._finds_it, named))
        counted = list(self._counted(even_if_alone=bool(item.record) or not found))
        narrowed = islice(self._narrowed(), MAX_LOCATORS - len(found) - len(counted))
        found += sorted(narrowed, key=lambda each: (len(each.within), self._rank(each)))
        if self._is_field:
            found.sort(key=lambda each: not self._is_it(self._matches(each, field=False).chosen))
        return found + counted

    def _rank(self, locator: ElementQuery) -> int:
        return self._forms.index(replace(locator, within=()))

    def _narrowed(self) -> Iterator[ElementQuery]:
        """Those with `within`. Lest there be too many, a form with a name and one without lead."""
        lines = self._record_lines()
        texts = list(dict.fromkeys(text for line in lines for text in _texts_of(line)))
        titles = [title for title in self._titles() if title not in texts]
        nameless = [form for form in self._forms if not (form.name or form.label)]
        leading = list(dict.fromkeys([self._forms[0], nameless[0]]))
        paired = [*dict.fromkeys(_cell(line) or line.text for line in lines)][:_MAX_PAIRED]
        pairs = [*combinations(paired, 2), *((t, text) for t in titles[:1] for text in paired)]
        enough: set[tuple[ElementQuery, WithinText]] = set()
        for forms in (leading, [form for form in self._forms if form not in leading]):
            for form in forms:
                for text in (*texts, *titles):
                    if self._finds_it(locator := replace(form, within=(text,))):
                        enough.add((form, text))
                        yield locator
            for form in forms:
                needed = (p for p in pairs if not any((form, text) in enough for text in p))
                yield from filter(self._finds_it, (replace(form, within=p) for p in needed))

    def _counted(self, *, even_if_alone: bool) -> Iterator[ElementQuery]:
        """A field's locators with `nth`."""
        for form in self._forms if self._is_field else ():
            if not form.role or [form.name, form.label, form.column].count(None) != 2:
                continue
            found = self._matches(replace(form, nth=1), field=True).found
            nth = next((at for at, each in enumerate(found, 1) if self._is_it(each)), None)
            locator = replace(form, nth=nth)
            if nth and (even_if_alone or len(found) > 1) and self._finds_it(locator):
                yield locator

    def _record_lines(self) -> list[TextLine]:
        """The texts of the records around it, from the inside out, without a field's own."""
        item = self._item
        records = item.record.and_outer() if item.record else ()
        lines = dict.fromkeys(line for record in records for line in record.texts)
        own = (line for line in lines if not (self._is_field and item.holds(line.parts[0])))
        return list(islice(filter(_is_short, own), MAX_RECORD_TEXTS))

    def _titles(self) -> list[str]:
        """What may name its dialog, tab or section, or a card that is alone in its list."""
        item, lines = self._item, self._snapshot.lines
        around = list(item.ancestors())
        titles = [outer.name for outer in around if outer.role in NAMED_CONTAINERS]
        if dialog := next((outer for outer in around if outer.is_dialog), None):
            titles += [line.text for line in lines.between(dialog.start, item.start)[:1]]
        earlier = reversed(lines.between(dialog.start if dialog else 0, item.start))
        titles += islice((line.text for line in earlier if line.heading), _MAX_TITLES)
        for outer in () if item.record else around:
            if len(outer.text) > MAX_LONE_RECORD_LENGTH:
                break
            inside = lines.between(outer.start, outer.end)
            if beside := list(_plain_texts(inside, item)):
                titles += beside[:_MAX_TITLES]
                break
        return [t for t in dict.fromkeys(titles) if has_words(t) and len(t) <= MAX_RECORD_TEXT]

    def _finds_it(self, locator: ElementQuery) -> bool:
        if not self._deadline.remaining:
            return False
        return self._is_it(self._matches(locator, field=self._is_field).chosen)

    def _matches(self, locator: ElementQuery, *, field: bool) -> LocatorMatches:
        return LocatorMatches(self._snapshot, replace(locator, field=field), self._items)

    def _is_it(self, item: SnapshotItem | None) -> bool:
        return item is not None and item.address == self._item.address


def _forms(item: SnapshotItem, *, is_field: bool) -> list[ElementQuery]:
    """What may be said of the element itself, the plainest first."""
    role, name = item.role, item.name
    label = item.label.strip(" :*") or "Password" * (item.prop("type") == "password")
    label = label if len(label) <= MAX_RECORD_TEXT else ""
    column = _column(item)
    by_label = [ElementQuery(role, label=label)] * bool(label)
    by_name = [ElementQuery(role, name)] * bool(name)
    forms = by_label + by_name if is_field else by_name + by_label
    forms += [ElementQuery(label=label)] * bool(label)
    if column:
        forms += [ElementQuery(role, name, column=column)] * bool(name)
        forms += [ElementQuery(role, column=column), ElementQuery(column=column)]
    forms.append(ElementQuery(role))
    return forms + [ElementQuery()] * bool(item.record and item.record.parts[0].start == item.start)


def _column(item: SnapshotItem) -> str:
    column = " ".join(map(without_sort_marks, item.headers))
    return column if len(column) <= MAX_RECORD_TEXT else ""


def _cell(line: TextLine) -> tuple[str, str] | None:
    return (column, line.text) if (column := _column(line.parts[0])) else None


def _texts_of(line: TextLine) -> Iterator[WithinText]:
    """The line, the line under its header, and its first element, as a name beside a badge is."""
    yield line.text
    if cell := _cell(line):
        if len(headers := line.parts[0].headers) > 1:  # a lower one may be a group's, and vary
            yield without_sort_marks(headers[0]), line.text
        yield cell
    if len(line.parts) > 1 and has_words(first := collapse_spaces(line.parts[0].text)):
        yield first


def _is_short(line: TextLine) -> bool:
    return len(line.text) <= MAX_RECORD_TEXT


def _plain_texts(lines: Sequence[TextLine], item: SnapshotItem) -> Iterable[str]:
    """Those that are no label, value or button, and no part of the item."""
    plain = (line for line in lines if line.kind == "text" and not line.labels)
    return (line.text for line in plain if not item.holds(line.parts[0]))
