"""Finds the row's record on a page, and describes it as a check's `selector` and `fields`."""

import re
from collections.abc import Iterator, Sequence

from pydantic import JsonValue
from selectolax.lexbor import LexborNode

from deskfleet.checks import Document, TextRecord, page_records
from deskfleet.draft._cells import Cells, Found
from deskfleet.draft._json_record import Expected
from deskfleet.draft._words import are_alike
from deskfleet.draft._write import DraftedWrite
from deskfleet.manifest.writing import literal

_STABLE_NAME = re.compile(r"[A-Za-z][A-Za-z_-]*")
"""An id or a class with a digit in it is likely to be one record's, or a build's."""
_ITEMS = "li, article, [role=row], [role=listitem], div[class]"
_ID_LABEL = re.compile(r"#|\w*(id|no\.?|nr\.?|number)")
_ID_IN_ADDRESS = (r"^(?:\w+://[^/]*)?+[^?#]*?(\d+)[^\d?#]*(?:[?#]|$)", r"(?i)[?&]\w*id=(\d+)")
"""The last number of its path, or else a parameter. Any other may repeat the search."""
_NOTHING = re.compile(r"\b(no|0|none|nothing|not found|empty|keine?|aucune?)\b", re.IGNORECASE)
_MAX_MESSAGE = 80
_MAX_SELECTORS = 4


def html_expectations(page: Document, cells: Cells, write: DraftedWrite) -> Iterator[Expected]:
    """The record as a row of a table, as an item of a list, and as the whole page."""
    sample = cells.sample
    for selector in [*_selectors(page, cells), "body"]:
        records = (each for each in page_records(page, selector) if _key_in(each, cells))
        if not (record := next(records, None)):
            continue
        fields = _labelled(record, cells, write)
        expected = Expected({}, list(fields.values()), is_listed=selector != "body")
        if expected.is_listed:
            expected.keys["selector"] = selector
        if not {*sample.key} & {each.column for each in expected.used}:
            key = _key_in(record, cells)
            assert key
            expected.keys["text" if expected.is_listed else "contains"] = key.reference
            expected.used.append(key)
        if fields:
            expected.keys["fields"] = {literal(k): each.reference for k, each in fields.items()}
        if sample.group_by and not expected.is_listed:
            _add_lines(expected, page, cells)
        if capture := _capture(record, fields, cells, is_listed=expected.is_listed):
            expected.keys["capture"] = {"site_id": capture}
        yield expected


def ways_to_say_absent(found: Document, empty: Document, selector: str) -> Iterator[JsonValue]:
    """Values for `absent`, from what only the answer without the record shows."""
    container = selector.removesuffix(" tr")
    without_rows = f"{container}:not(:has(td))"
    if container != selector and empty.elements(without_rows) and not found.elements(without_rows):
        yield {"selector": without_rows}
    for _, run in empty.text_runs():
        # The rest of a message may repeat what was searched for.
        text = " ".join(re.split(r"""["“'‘:(]| for | matching """, run)[0].split()).rstrip(".!")
        if (
            _NOTHING.search(text)
            and " " in text
            and len(text) <= _MAX_MESSAGE
            and text not in found.text
        ):
            yield {"contains": literal(text)}


def _selectors(page: Document, cells: Cells) -> list[str]:
    """For the elements around the key that could be one of many, the innermost first."""
    keys = [cells.sample.row[column] for column in cells.sample.key]

    def around_key(selector: str) -> list[LexborNode]:
        nodes = page.elements(selector)
        return [n for n in nodes if any(k in " ".join(n.text().split()) for k in keys)][::-1]

    tables = [f"{_name(t)} tr" for t in around_key("table") if t.css_first("th + th, thead")]
    items = [
        _name(node)
        if _name(node) != node.tag or not node.parent
        else f"{_name(node.parent)} > {node.tag}"
        for node in around_key(_ITEMS)
    ]
    return list(dict.fromkeys([*tables, *items]))[:_MAX_SELECTORS]


def _name(node: LexborNode) -> str:
    """A selector for an element and its like."""
    classes = (node.attributes.get("class") or "").split()
    stable = [c for c in classes if _STABLE_NAME.fullmatch(c) and c not in ("odd", "even")]
    if node.tag in ("table", "ul", "ol") and _STABLE_NAME.fullmatch(node.id or ""):
        return f"#{node.id}"
    return f"{node.tag}.{stable[0]}" if stable else str(node.tag)


def _key_in(record: TextRecord, cells: Cells) -> Found | None:
    row, key = cells.sample.row, cells.sample.key
    found = (cells.match(column, [(row, cell.value)]) for cell in record.cells for column in key)
    return next(filter(None, found), None)


def _labelled(record: TextRecord, cells: Cells, write: DraftedWrite) -> dict[str, Found]:
    """By label, the record's values that come from the row. Each column is used once."""
    fields: dict[str, Found] = {}
    free = [column for column in cells.sample.own_columns if not cells.has_gaps(column)]
    labelled = [(cell.labels[0], cell.value) for cell in record.cells if cell.labels and cell.value]
    for label, text in sorted(
        labelled, key=lambda each: not any(are_alike(each[0], c) for c in free)
    ):
        names = [label, *(c for c in free if any(are_alike(label, n) for n in write.names_of(c)))]
        if len(record.values_under(label)) == 1 and (found := cells.column_of(text, names, free)):
            fields[label] = found
            free.remove(found.column)
    return fields


def _add_lines(expected: Expected, page: Document, cells: Cells) -> None:
    """Adds `lines` for the table that has one row for each of the task's lines."""
    for selector in dict.fromkeys(f"{_name(table)} tbody tr" for table in page.elements("table")):
        rows = [each for each in page_records(page, selector) if any(c.value for c in each.cells)]
        if len(rows) == len(cells.sample.lines) and (fields := _line_fields(rows, cells)):
            loop: JsonValue = {literal(label): each.reference for label, each in fields.items()}
            expected.keys["lines"] = {"selector": selector, "fields": [{"each_row": loop}]}
            expected.used += fields.values()
            return


def _line_fields(rows: Sequence[TextRecord], cells: Cells) -> dict[str, Found]:
    fields: dict[str, Found] = {}
    labels = [label for cell in rows[0].cells for label in cell.labels[:1]]
    for column in cells.sample.line_columns:
        for label in sorted(labels, key=lambda each: not are_alike(each, column)):
            texts = ("".join(row.values_under(label)[:1]) for row in rows)
            found = cells.match(column, list(zip(cells.sample.lines, texts, strict=True)))
            if (
                found
                and label not in fields
                and (are_alike(label, column) or not cells.is_common(found))
            ):
                fields[label] = found
                break
    return fields


def _capture(
    record: TextRecord, fields: dict[str, Found], cells: Cells, *, is_listed: bool
) -> JsonValue:
    """Where the site's own id is: under a label such as `ID`, or in the record's link."""
    for cell in record.cells:
        for label in cell.labels:
            if _ID_LABEL.fullmatch(label) and label not in fields and re.search(r"\d", cell.value):
                return {"field": literal(label)}
    links = record.node.css("a[href]") if record.node and is_listed else []
    addresses = [link.attributes.get("href") or "" for link in links]
    in_key = re.findall(r"\d+", " ".join(cells.sample.row[column] for column in cells.sample.key))
    for pattern in _ID_IN_ADDRESS:
        found = (match[1] for each in addresses if (match := re.search(pattern, each)))
        if next(found, None) not in (None, *in_key):
            return {"selector": "a[href]", "attribute": "href", "pattern": pattern}
    return None
