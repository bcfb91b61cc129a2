"""Compares the lines that a page shows of a record with a check's `lines`."""

from deskfleet.checks._document import Document
from deskfleet.checks._html_records import html_records
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._records import TextRecord
from deskfleet.checks._text_match import field_difference
from deskfleet.manifest.spec.lines import HtmlLines


def lines_difference(lines: HtmlLines, page: Document, query: RecordQuery) -> str | None:
    """Describes a missing, wrong or extra line. Each shown line stands for one expected line."""
    records = html_records(page, lines.selector, query)
    shown = [r for r in records if not r.is_layout and any(cell.value for cell in r.cells)]
    size = f"the page shows {len(shown)} line{'s' * (len(shown) != 1)}, not {len(lines.fields)}"
    if len(shown) != len(lines.fields):
        return size
    for number, fields in enumerate(lines.fields, 1):
        found = next((n for n, each in enumerate(shown) if not _differences(each, fields)), None)
        if found is None:
            closest = min((_differences(each, fields) for each in shown), key=len)
            return f"line {number} is not shown; in the most similar one, {closest[0]}"
        del shown[found]
    return None


def _differences(record: TextRecord, fields: dict[str, str]) -> list[str]:
    found = (field_difference(record, *field, as_text=False) for field in fields.items())
    return list(filter(None, found))
