"""Compares the lines that a page shows of a record with a check's `lines`."""

from collections.abc import Iterator
from dataclasses import replace

from deskfleet.checks._document import Document
from deskfleet.checks._expectation import Expectation
from deskfleet.checks._html_decoys import removed_elements
from deskfleet.checks._html_records import html_records
from deskfleet.checks._records import TextRecord
from deskfleet.checks._results import Conclusion, Lookup
from deskfleet.checks._text_match import field_difference
from deskfleet.manifest.spec.lines import HtmlLines


def lines_problem(lines: HtmlLines, page: Document, of_record: Expectation) -> Lookup | None:
    """None if the page shows exactly these lines, and none is struck out or marked as deleted."""
    own = {"selector": lines.selector, "fields": lines.fields[0]}
    expectation = replace(of_record, check=of_record.check.model_copy(update=own))
    shown = _shown_lines(lines, page, expectation)
    if difference := _difference(lines, shown):
        return Lookup(Conclusion.MISMATCHED, difference)
    if removed := removed_elements(expectation, page):
        shown = _shown_lines(lines, page.without(removed), expectation)
    if _difference(lines, [each for each in shown if not _is_deleted(each, expectation)]):
        cause = "a line matches only in struck-out, deleted or hidden content"
        detail = f"{cause} (if that is meant, name it in `lines`)"
        return Lookup(Conclusion.NOT_SHOWN, detail, only_decoy=True)
    return None


def _shown_lines(lines: HtmlLines, page: Document, expectation: Expectation) -> list[TextRecord]:
    records = html_records(page, lines.selector, expectation.query)
    return [r for r in records if not r.is_layout and any(cell.value for cell in r.cells)]


def _is_deleted(line: TextRecord, expectation: Expectation) -> bool:
    cells = ((label, cell.value) for cell in line.cells for label in cell.labels)
    return any(expectation.marks_deleted(*cell) for cell in cells)


def _difference(lines: HtmlLines, shown: list[TextRecord]) -> str | None:
    """Describes a missing, wrong or extra line. Each shown line stands for one expected line."""
    shown = list(shown)
    size = f"the page shows {len(shown)} line{'s' * (len(shown) != 1)}, not {len(lines.fields)}"
    if len(shown) != len(lines.fields):
        return size
    for number, fields in enumerate(lines.fields, 1):
        found = next(
            (n for n, each in enumerate(shown) if not any(_differences(each, fields))), None
        )
        if found is None:
            closest = min((list(_differences(each, fields)) for each in shown), key=len)
            return f"line {number} is not shown; in the most similar one, {closest[0]}"
        del shown[found]
    return None


def _differences(record: TextRecord, fields: dict[str, str]) -> Iterator[str]:
    found = (field_difference(record, *field, as_text=False) for field in fields.items())
    return filter(None, found)
