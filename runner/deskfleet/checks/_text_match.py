"""Finds a check's record in a page or in plain text, compares its values and counts its copies.

A mention is not the record. An identifier must be the whole of a cell, so `OPS-41` is not found in
"Waiting for OPS-41", and it must be in the column that is named like the key, if there is one.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from deskfleet.checks._document import Document
from deskfleet.checks._html_records import grid_inputs, html_records, text_blocks
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._records import TextRecord, text_records
from deskfleet.checks._results import PRESENT, Conclusion, Lookup, check_count
from deskfleet.checks._site_errors import only_in_error, page_errors
from deskfleet.checks._text import (
    contains_word,
    decimal_of,
    displays_number,
    format_hint,
    normalize,
    shows,
)
from deskfleet.manifest import Count

_PARTIAL_CURE = "if a part of a cell is meant, add `partial: true`"
_REFERENCE = re.compile(r"(?=.*[0-9])(?=.*[^\W\d])\S+")
"""One word with both letters and digits, such as `OPS-41`."""


@dataclass(frozen=True)
class ExpectedText:
    """What a check expects of a record that is not read as JSON. These are the manifest's keys."""

    text: str | None = None
    contains: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    count: Count = None
    partial: bool = False


def match_selector(
    expected: ExpectedText, page: Document, selector: str, query: RecordQuery
) -> Lookup:
    """Evaluates a check whose records are the elements that a CSS selector picks."""
    records = html_records(page, selector, query)
    return _RecordSearch(expected, page, query).match(records, f"nothing matches {selector!r}")


def match_contains(expected: ExpectedText, page: Document, query: RecordQuery) -> Lookup:
    """Evaluates `contains` alone. A record's page may show it anywhere, a list only in its row."""
    assert expected.contains is not None
    value, search = expected.contains, _RecordSearch(expected, page, query)
    missing = f"the answer does not contain {value!r}"
    is_in_path = any(contains_word(segment, value) for segment in query.path)
    if query.is_record_page and (is_in_path or not query.is_identifier(value)):
        if query.is_identifier(value) and (error := only_in_error(page, value)):
            return Lookup(Conclusion.NOT_SHOWN, f'{value!r} is only in an error: "{error}"')
        if contains_word(page.text, value):
            return check_count(1, expected.count, repr(value))
        shows_key = all(contains_word(page.text, part) for part in query.key.values())
        return Lookup(Conclusion.MISMATCHED if shows_key else Conclusion.NOT_SHOWN, missing)
    if not page.is_html:
        return search.match(text_records(page.source, query), missing)
    rows = [row for row in html_records(page, "tr, li", query) if not row.is_layout]
    if any(contains_word(row.text, value) or query.find_look_alike([row.text]) for row in rows):
        return search.match(rows, missing)
    if not contains_word(page.text, value):
        return search.explain_no_match([], missing)
    return search.match_outside_rows(value)


class _RecordSearch:
    """One search for the expected record among the records of an answer."""

    def __init__(self, expected: ExpectedText, page: Document, query: RecordQuery) -> None:
        self._expected, self._page, self._query = expected, page, query
        labels = query.identifying_fields({k: (k, v) for k, v in expected.fields.items()})
        self._identifying_fields = {label: expected.fields[label] for label in labels}
        self._cell_text = expected.text
        """What must be the whole of a cell."""
        if expected.text is None and expected.contains and self._may_identify(expected.contains):
            self._cell_text = expected.contains
        self._identifiers = [*self._identifying_fields.values(), *filter(None, [self._cell_text])]

    def match(self, records: list[TextRecord], detail_if_empty: str) -> Lookup:
        """One record must show everything, or one row's key and another's amount would pass."""
        if by_key := self._match_by_key(records):
            return by_key
        if self._identifiers:
            if matching := _distinct([each for each in records if self._is_identified(each)]):
                return self._compare_values(matching, records, _describe(self._identifiers))
        elif matching := _distinct([each for each in records if not self._differences(each)]):
            if self._expected.count is None and not self._expected.fields:
                return PRESENT.with_records(matching)
            counted = check_count(self._count(matching), self._expected.count, "these values")
            return counted.with_records(matching)
        return self.explain_no_match(records, detail_if_empty)

    def match_outside_rows(self, value: str) -> Lookup:
        """For a `contains` that the page shows in no row or list item, but perhaps in a card."""
        expected, page = self._expected, self._page
        if not self._may_identify(value):
            return check_count(1, expected.count, repr(value))
        blocks = [block for block in text_blocks(page, self._query) if contains_word(block, value)]
        if not expected.partial and not any(shows(block, value) for block in blocks):
            return _only_mentioned(value, min(blocks, key=len, default=page.text))
        if mention := self._find_mention(html_records(page, "body", self._query)):
            return mention
        # Two cards have the same tags around their keys, and one record's heading and field do not.
        copies = Counter(tags for tags, text in page.text_runs() if shows(normalize(text), value))
        return check_count(max(copies.values(), default=1), expected.count, repr(value))

    def explain_no_match(self, records: list[TextRecord], detail_if_empty: str) -> Lookup:
        """No record is as expected. It may be mentioned, have other values, or not be there."""
        expected, query = self._expected, self._query
        if mention := self._find_mention(records):
            return mention
        search_values = self._identifiers or ([expected.contains] if expected.contains else [])
        detail = f"no listed record has {_describe(search_values)}" if records else detail_if_empty
        if self._would_show(search_values, records):
            if doubt := self._why_absence_is_unproved(search_values, records):
                return Lookup(Conclusion.NOT_SHOWN, f"{detail}, but {doubt}")
            lists_others = any(len({cell.value for cell in r.row_cells}) > 1 for r in records)
            return Lookup(Conclusion.UNLISTED, detail, lists_others=lists_others)
        if not records:
            return Lookup(Conclusion.NOT_SHOWN, detail)
        closest = min(records, key=self._distance)
        is_the_record = len(records) == 1
        if query.is_record_page:
            is_the_record |= not closest.is_row or any(map(closest.values_under, expected.fields))
        elif any(map(query.is_identifier, self._identifiers)):
            return Lookup(Conclusion.NOT_SHOWN, detail)
        conclusion = Conclusion.MISMATCHED if is_the_record else Conclusion.NOT_SHOWN
        return Lookup(conclusion, self._differences(closest)[0])

    def _match_by_key(self, records: list[TextRecord]) -> Lookup | None:
        """For a check that expects no identifier. The key picks the record, if any shows it."""
        query, key = self._query, self._query.key_values
        expects_identifier = any(
            query.is_identifier(each) or any(contains_word(each, value) for value in key)
            for each in (*self._identifiers, *filter(None, [self._expected.contains]))
        )
        if not key or expects_identifier:
            return None
        if matching := _distinct([r for r in records if all(self._row_has(r, v) for v in key)]):
            return self._compare_values(matching, records, _describe(key))
        texts = [cell.value for record in records if record.is_row for cell in record.row_cells]
        if similar := query.find_look_alike(sorted(texts, key=len)):
            cure = "expect the key, or add `partial: true` for a part of a cell"
            detail = f'no record has {_describe(key)} ({cure}), only "{similar}"'
            return Lookup(Conclusion.NOT_SHOWN, detail)
        for record in records:
            if other_key := query.conflicting_key(record.values_under):
                detail = f"no record has {_describe(key)}, and the first has {other_key}"
                return Lookup(Conclusion.NOT_SHOWN, detail)
        return None

    def _compare_values(
        self, matching: list[TextRecord], records: list[TextRecord], description: str
    ) -> Lookup:
        """Checks the number and the values of the matching records.

        Where several cells of one row were selected, the one that fits best counts for the row.
        """
        count, found = self._expected.count, self._count(matching)
        if not (counted := check_count(found, count, description)).is_present:
            return counted
        by_row: dict[int, list[list[str]]] = {record.row_id: [] for record in matching}
        for record in records:
            if record.row_id in by_row:
                by_row[record.row_id].append(self._differences(record))
        differences = [min(of_one_row, key=len) for of_one_row in by_row.values()]
        all_must_be_right = found == count
        if not any(differences) or not (all(differences) or all_must_be_right):
            return PRESENT.with_records(r for r in matching if not all(by_row[r.row_id]))
        return Lookup(Conclusion.MISMATCHED, next(filter(None, differences))[0])

    def _find_mention(self, records: list[TextRecord]) -> Lookup | None:
        """The result if the identifier is only within longer text, or in another column."""
        text = self._cell_text
        mentioning = [record for record in records if text and contains_word(record.text, text)]
        if not text or not mentioning or any(self._has_cell(each, text) for each in mentioning):
            return None
        cells = [c.value for each in mentioning for c in each.cells if contains_word(c.value, text)]
        if not any(shows(cell, text) for cell in cells):
            return _only_mentioned(text, min(cells, key=len, default=mentioning[0].text))
        cure = "if that one is meant, name it in `fields` or `json`"
        detail = f"{text!r} is in another column than the key's ({cure})"
        return Lookup(Conclusion.NOT_SHOWN, detail)

    def _would_show(self, search_values: list[str], records: list[TextRecord]) -> bool:
        """Whether the answer would show these values if the record were there, right or wrong."""
        query = self._query
        if query.is_record_page or not query.would_list(search_values):
            return False
        if any(map(query.is_identifier, search_values)):
            return True
        if query.key and not any(
            contains_word(s, v) for s in search_values for v in query.key.values()
        ):
            return False
        return decimal_of(search_values[0]) is None and all(record.is_row for record in records)

    def _why_absence_is_unproved(
        self, search_values: list[str], records: list[TextRecord]
    ) -> str | None:
        """Why the record may exist, though it is not among the records."""
        page, query = self._page, self._query
        if page.is_html and not page.text:
            return "the page is blank"
        if page.is_html and page.has_next_page:
            return "the list has more pages"
        if page.is_html and (errors := page_errors(page)):
            return f'the page says "{errors[0]}"'
        if not any(
            map(query.is_identifier, search_values)
        ):  # then any of its words may be the identifier
            search_values = [word for value in search_values for word in value.split()]
        texts = [text for r in records for text in (*(cell.value for cell in r.cells), r.text)]
        if not records or not all(map(query.searches_for, search_values)):
            texts.append(page.text)
        elif page.is_html:  # not the whole text, since a heading may repeat what was searched for
            rows = html_records(page, "tr, li", query)
            texts += [cell.value for row in rows if not row.is_layout for cell in row.cells]
            texts += [block for block in text_blocks(page, query) if block in search_values]
        texts += grid_inputs(page) if page.is_html else []
        mention = query.find_mention(search_values, texts)
        return mention and f'the answer shows "{mention}"'

    def _may_identify(self, value: str) -> bool:
        """Without a key, anything that looks like a reference is taken for an identifier."""
        query = self._query
        return query.is_identifier(value) or (not query.key and bool(_REFERENCE.fullmatch(value)))

    def _count(self, records: list[TextRecord]) -> int:
        """A record's own page may show its identifier twice, as in a heading and a field."""
        if self._query.is_record_page and self._expected.count is None:
            return max(sum(record.is_row for record in records), 1)
        return len(records)

    def _is_identified(self, record: TextRecord) -> bool:
        if self._cell_text is not None and not self._has_cell(record, self._cell_text):
            return False
        fields = self._identifying_fields.items()
        return not any(field_difference(record, *field, as_text=True) for field in fields)

    def _row_has(self, record: TextRecord, value: str) -> bool:
        return self._has_cell(replace(record, cells=record.row_cells), value)

    def _has_cell(self, record: TextRecord, value: str) -> bool:
        """Whether it is a whole cell: in the column that is named like the key, if there is one."""
        if self._expected.partial:
            return any(contains_word(cell.value, value) for cell in record.cells)
        label = self._query.key_label(value)
        if label and value not in self._identifying_fields.values():
            key_column = record.values_under(label)
            if key_column and not any(shows(each, value) for each in key_column):
                return False
        return any(shows(cell.value, value) for cell in record.cells)

    def _distance(self, record: TextRecord) -> tuple[bool, int, int]:
        """Sorts the record that is most like the expected one first."""
        has_all_labels = all(record.values_under(label) for label in self._expected.fields)
        return not has_all_labels, len(self._differences(record)), -len(record.cells)

    def _differences(self, record: TextRecord) -> list[str]:
        """Describes each way in which the record is not as expected."""
        contains, differences = self._expected.contains, []
        if self._cell_text is not None and not self._has_cell(record, self._cell_text):
            shown = record.text or " ".join(cell.value for cell in record.cells)
            differences.append(f'the record does not show {self._cell_text!r}, but "{shown}"')
        for label, value in self._expected.fields.items():
            is_identifier = label in self._identifying_fields
            if difference := field_difference(record, label, value, as_text=is_identifier):
                differences.append(difference)
        if contains is not None and not contains_word(record.text, contains):
            differences.append(f'the record does not show {contains!r}, but "{record.text}"')
        return differences


def field_difference(record: TextRecord, label: str, value: str, *, as_text: bool) -> str | None:
    values = record.values_under(label)
    if not values:
        known = dict.fromkeys(name for cell in record.row_cells for name in cell.labels)
        return f"the record has no field {label!r}; its fields are: {', '.join(known) or 'none'}"
    if len(values) > 1:
        return f"{label} has {len(values)} values here: give a `selector` for one record"
    shown, expected = values[0], normalize(value)
    if shows(shown, expected) or (not as_text and displays_number(shown, expected)):
        return None
    return f'{label} is "{shown}", not "{value}"{format_hint(shown, value)}'


def _only_mentioned(value: str, text: str) -> Lookup:
    return Lookup(Conclusion.NOT_SHOWN, f'{value!r} is only mentioned ({_PARTIAL_CURE}): "{text}"')


def _describe(values: list[str]) -> str:
    return ", ".join(map(repr, values))


def _distinct(records: list[TextRecord]) -> list[TextRecord]:
    """One record for each row, and none that is nested in another."""
    by_row = {record.row_id: record for record in records}
    return [r for r in by_row.values() if by_row.keys().isdisjoint(r.ancestor_ids - {r.row_id})]
