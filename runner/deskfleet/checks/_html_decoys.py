"""Finds the decoys in a page: elements that may hold the expected text, but are not the record."""

import re
from collections.abc import Callable, Iterable, Iterator

from selectolax.lexbor import LexborNode

from deskfleet.checks._document import ANY_CONTROL, Document, visible_text
from deskfleet.checks._expectation import NO, Expectation
from deskfleet.checks._html_tables import TableLayouts, ancestors, cells_of, is_header_row, rows_of
from deskfleet.checks._records import normalize_label
from deskfleet.checks._text import contains_word, normalize

_STRUCK_OUT = (
    "s, del, strike, [style*=line-through], .line-through, .text-decoration-line-through, "
    ":is(tr, li):is(.deleted, .is-deleted, .row-deleted, .removed, .trashed, .unsaved, "
    "[data-deleted=true])"
)
_NAMES_STRUCK_OUT = re.compile(
    r"(?<![\w-])(s|del|strike)\b|line-through|deleted|removed|trashed|unsaved"
)
_STRIKING_STYLE = re.compile("line-through")
_HIDDEN = (
    # A class such as `d-md-block` or `md:flex` shows it again, and a closed tab holds real data.
    ":is(.hidden, .hide, .ng-hide, .invisible, .d-none, .is-hidden, .empty-form, [popover], "
    "dialog:not([open]), .modal:not(.show, .in, .is-active), [role=tooltip], .tooltip, "
    ":is(tr, [role=dialog])[aria-hidden=true], "
    '[style*="visibility:collapse"], [style*="visibility: collapse"])'
    ':not([class*=":"], [class*=d-sm-], [class*=d-md-], [class*=d-lg-], [class*=d-xl-])'
    ":not(html, body, :has(table, dl, input, select))"
)
_NAMES_HIDDEN = re.compile("hid|d-none|dialog|modal|tooltip")
_HIDING_STYLE = re.compile(r"display\s*:\s*none")
_ERRORS = (
    ".error-message, .errorlist, .errornote, .alert-danger, .alert-error, .flash-error, p.error"
)
_TOASTS = ".toast, .snackbar, .messagelist, .flash, .messages > :is(.error, .success, .warning)"
_BANNERS = ".alert, [role=alert], [role=status]"
"""On a record's own page, one of these may state the record's status."""
_NAVIGATION = (
    "nav, [role=navigation], .pagination, body > footer, [role=contentinfo], [role=menu], "
    ".dropdown-menu, .suggestions, .legend, .help-text, .helptext, .form-text"
)
_OTHER_LIST = re.compile(
    r"recent(ly viewed| searches)|(recently )?deleted( \w+)?|trash|recycle bin|rejected rows"
    r"|preview(:.*)?|history",
    re.IGNORECASE,
)
_NOT_FOUND = (
    "(?:(?:was |is )?not found|does not exist(?: yet)?|could not be found|(?:has been|was) deleted)"
)
_ERROR_TITLE = r"(?:40[34]\W*)?(?:(?:page )?not found|access denied|forbidden)"
_BUTTONS = "button, a.btn, [role=button]"
_COMMAND = re.compile(r"(Mark( as)?|(Set|Change|Move) to) \S+$")
_UNSELECTED = (
    "[role=option]:not([aria-selected=true]), li[aria-current=step] ~ li, .steps > .active ~ *"
)
_CHECKABLE = "input:is([type=radio i], [type=checkbox i])"
_MARKS = "img, svg, i, [checked]"
_NOT_TEXT = ("hidden", "checkbox", "radio")
_LIST_ITEMS = "tr, li, article, [role=row], [role=listitem], .card, .item, .result"


def find_html_decoys(expectation: Expectation, page: Document) -> dict[str, list[LexborNode]]:
    """The page's decoys, by a description of their kind."""
    decoys = {}
    for kind, find in _FINDERS.items():
        # A check that is about no record may well be about a menu or a message.
        applies = expectation.keys or find is _placeholder_rows
        if applies and (nodes := list(find(expectation, page))):
            decoys[kind] = nodes
    return decoys


def removed_elements(expectation: Expectation, page: Document) -> list[LexborNode]:
    """What the page has struck out, or hides by a common class."""
    return [*_struck_out(expectation, page), *_hidden_by_convention(expectation, page)]


def _not_found_page(expectation: Expectation, page: Document) -> Iterable[LexborNode]:
    """The whole of a page that says "Order OPS-3 was not found", or the like."""
    if not expectation.query.is_record_page:
        return []
    keys = "|".join(map(re.escape, expectation.keys))
    subject = rf"(?<!\S)\W?(?:{keys})[\"'”»]?|^This (?:page|record|order|item)"
    sentence = re.compile(rf"(?:{subject}) {_NOT_FOUND}(?:$|[.!])|^No such \w+:? (?:{keys})\W?$")
    said = [text for text in page.select("h1, h2, h3, p") if sentence.search(text)]
    said += [text for text in page.select("h1") if re.fullmatch(_ERROR_TITLE, text, re.IGNORECASE)]
    others = set(expectation.values) - set(expectation.keys)
    is_expected = any(contains_word(text, value) for text in said for value in others)
    return page.elements("body") if said and not is_expected else []


def _other_records_page(expectation: Expectation, page: Document) -> Iterable[LexborNode]:
    """The whole of a record's page whose title has another key, and not this one."""
    titles = " ".join(page.select("h1")) if expectation.query.is_record_page else ""
    is_other = any(map(expectation.is_other_key, titles.split()))
    # A title may show the site's own number for the record, and a field the key.
    fields = " ".join(page.select("td, dd, input"))
    shows_key = expectation.shows_key(f"{titles} {fields}")
    return page.elements("body") if is_other and not shows_key else []


def _struck_out(expectation: Expectation, page: Document) -> Iterable[LexborNode]:
    if _NAMES_STRUCK_OUT.search(expectation.selector or ""):
        return []
    return [*page.elements(_STRUCK_OUT), *page.styled(_STRIKING_STYLE)]


def _deleted_rows(expectation: Expectation, page: Document) -> Iterator[LexborNode]:
    """The rows that have this key, and a cell that says that they are deleted."""
    layouts = TableLayouts()
    for row in filter(
        lambda row: expectation.shows_key(row.text(separator=" ")), page.elements("tr")
    ):
        cells = ((layouts.header_of(cell) or "", visible_text(cell)) for cell in cells_of(row))
        if any(expectation.marks_deleted(normalize_label(label), text) for label, text in cells):
            yield row


def _other_lists(expectation: Expectation, page: Document) -> Iterator[LexborNode]:
    """What comes under a title such as "Recently viewed" or "Deleted items"."""
    for title in [] if _selects_by_name(expectation) else page.elements("h2, h3, h4, caption"):
        if _OTHER_LIST.fullmatch(visible_text(title)):
            content = title.parent if title.tag == "caption" else _next_element(title)
            if content is not None and content.tag in ("table", "ul", "ol"):
                yield content


def _empty_fields(expectation: Expectation, page: Document) -> Iterator[LexborNode]:
    """The label in "Paid: No", where `paid` is expected."""
    wanted = expectation.check.contains or ""
    labels = page.elements("dt, th") if wanted not in expectation.keys else []
    for label in (each for each in labels if contains_word(visible_text(each), wanted)):
        value = _next_element(label)
        is_text = value is not None and value.tag in ("dd", "td") and not value.css_first(_MARKS)
        if value is not None and is_text and NO.fullmatch(_all_text(value)):
            yield label


def _hidden_by_convention(expectation: Expectation, page: Document) -> Iterable[LexborNode]:
    if _NAMES_HIDDEN.search(expectation.selector or ""):
        return []
    rows = [node for node in page.styled(_HIDING_STYLE) if node.tag in ("tr", "li")]
    return [*page.elements(_HIDDEN), *rows]


def _messages(expectation: Expectation, page: Document) -> Iterable[LexborNode]:
    if _selects_by_name(expectation) or getattr(expectation.check, "status", 200) >= 300:
        return []
    return page.elements(f"{_ERRORS}, {_TOASTS}" + f", {_BANNERS}" * expectation.is_list)


def _navigation(expectation: Expectation, page: Document) -> Iterable[LexborNode]:
    if _selects_by_name(expectation) or re.search("nav|footer", expectation.selector or ""):
        return []
    # A breadcrumb may be the only place where a record's page shows its key.
    found = page.elements(_NAVIGATION)
    if expectation.is_list and "aside" not in (expectation.selector or ""):
        found += page.elements("aside")
    return [n for n in found if expectation.is_list or not expectation.shows_key(visible_text(n))]


def _choices(expectation: Expectation, page: Document) -> Iterator[LexborNode]:
    """What a user could do or choose: "Mark as paid", or an unchecked radio button and its label.

    A button that shows only an expected value may be a menu that shows the current one.
    """
    for button in [] if _selects_by_name(expectation) else page.elements(_BUTTONS):
        text = visible_text(button)
        if text not in expectation.values and not expectation.shows_key(text):
            yield button
    if not _selects_by_name(expectation):
        yield from (link for link in page.elements("a") if _COMMAND.match(visible_text(link)))
        yield from page.elements(_UNSELECTED)
    if "checked" not in (expectation.selector or ""):
        radios = page.elements(f"{_CHECKABLE}:not([checked])")
        ids = {radio.attributes.get("id") for radio in radios}
        labels = [n for n in page.elements("label[for]") if n.attributes["for"] in ids]
        labels += page.elements(f"label:has({_CHECKABLE}):not(:has([checked]))")
        for node in (*radios, *labels):
            text = normalize(node.attributes.get("value") or visible_text(node))
            is_expected_field = normalize_label(text) in expectation.labels
            if (
                text in expectation.values
                and text not in expectation.keys
                and not is_expected_field
            ):
                yield node


def _unsaved_fields(expectation: Expectation, page: Document) -> Iterator[LexborNode]:
    """The fields of a rejected form or a search form, and a hidden editor beside a cell's text."""
    forms = f"form:has({_ERRORS})"
    if expectation.is_list:
        forms += ", form[method=get i], [role=search]"
    layouts = TableLayouts()
    for field in (field for form in page.elements(forms) for field in form.css(ANY_CONTROL)):
        # A list's filter form may wrap its table, whose fields under headers are the records'.
        if field.parent is None or layouts.header_of(field.parent) is None:
            yield field
    hiders = "td :is([hidden], [style*=none], [style*=hidden])"
    for node in [] if _selects_by_name(expectation) else page.hidden_elements(hiders):
        cell = next(each for each in ancestors(node) if each.tag == "td")
        yield from node.css("input") if visible_text(cell) else []


def _summary_rows(expectation: Expectation, page: Document) -> Iterator[LexborNode]:
    """A table's column headers and its totals, unless the check names them."""
    if expectation.selector is None and not expectation.labels and expectation.is_list:
        yield from filter(is_header_row, page.elements("tr"))
    if re.search(r"\b(tr|table)$", expectation.selector or ""):
        named = expectation.labels | set(map(normalize_label, expectation.values))
        for row in [] if "tfoot" in (expectation.selector or "") else page.elements("tfoot > tr"):
            first = next(filter(None, map(visible_text, cells_of(row))), "")
            if first in expectation.keys or normalize_label(first) not in named:
                yield row


def _placeholder_rows(expectation: Expectation, page: Document) -> Iterable[LexborNode]:
    """A row such as "No results", for a check that wants any row at all."""
    if expectation.values or not re.search(r"\btr$", expectation.selector or ""):
        return []
    rows = page.elements('tr:has(> [colspan]:not([colspan="1"]):only-child)')
    return [row for row in rows if not expectation.shows_key(visible_text(row))]


def _highlights(expectation: Expectation, page: Document) -> Iterator[LexborNode]:
    """A search's highlight of the key within a longer one: `<mark>OPS-3</mark>0`."""
    for node in page.elements("mark, .highlight"):
        text = visible_text(node)
        if text in expectation.keys and not contains_word(visible_text(node.parent or node), text):
            yield node


def _other_records(expectation: Expectation, page: Document) -> Iterator[LexborNode]:
    """Rows and cards that are surely another record's, and rows such as "Blocked by | OPS-3".

    A record's parts have keys of their own, so on its page a selector is taken at its word.
    """
    is_whole_record_page = expectation.query.is_record_page and expectation.selector is None
    only_counts_rows = not (expectation.values or expectation.query.key)
    if only_counts_rows or not (expectation.is_list or is_whole_record_page):
        return
    layouts, decided = TableLayouts(), set[int]()
    for table in filter(layouts.has_headers, page.elements("table")):
        for row in _other_rows(expectation, table, layouts):
            decided.add(row.mem_id)
            yield row
    for item in page.elements(_LIST_ITEMS):
        if item.mem_id in decided:
            continue
        first = next(filter(str.strip, item.text(separator="\0").split("\0")), "")
        if expectation.is_other_key(first) and not expectation.shows_key(_all_text(item)):
            yield item
        elif len(cells := cells_of(item)) == 2 and visible_text(cells[1]) in expectation.keys:
            label = visible_text(cells[0])
            if len(label.split()) <= 2 and expectation.is_relation(normalize_label(label)):
                yield cells[1]


def _other_rows(
    expectation: Expectation, table: LexborNode, layouts: TableLayouts
) -> Iterator[LexborNode]:
    """The rows that have another key, and the rows beside the one that has this key."""
    rows = [row for row in rows_of(table) if not is_header_row(row)]
    spanning = (cell for row in rows for cell in cells_of(row) if "rowspan" in cell.attributes)
    other_key_spans = any(expectation.is_other_key(visible_text(cell)) for cell in spanning)
    record_widths, keyless_rows = set(), []
    for row in rows:
        cells = [(normalize_label(layouts.header_of(c) or ""), _all_text(c)) for c in cells_of(row)]
        own = [text for label, text in cells if not expectation.is_relation(label)]
        mentions_key = any(expectation.shows_key(text) for _, text in cells)
        has_other_part = any(expectation.is_other_key_part(*cell) for cell in cells)
        if expectation.is_list and (has_other_part or expectation.has_key_only_as_amount(cells)):
            yield row
        elif any(text in expectation.keys for text in own):
            record_widths.add(len(cells))
        elif any(map(expectation.shows_key, own)):
            continue
        elif any(map(expectation.is_other_key, own)) or (other_key_spans and mentions_key):
            yield row
        elif cells and not mentions_key:
            keyless_rows.append((row, [text for _, text in cells]))
    for row, texts in keyless_rows if expectation.is_list else []:
        # A row of another width, or with an empty first cell, may continue the record's row.
        if len(texts) in record_widths and texts[0] and texts[0] not in expectation.values:
            yield row


def _selects_by_name(expectation: Expectation) -> bool:
    """Whether the selector has a class, an id or an attribute, and so says what it is after."""
    return bool(re.search(r"[.#\[]", expectation.selector or ""))


def _next_element(node: LexborNode) -> LexborNode | None:
    following = node.next
    while following is not None and not following.is_element_node:
        following = following.next
    return following


def _all_text(node: LexborNode) -> str:
    """An element's visible text, with the values of its text fields."""
    inputs = (each.attributes for each in node.traverse() if each.tag == "input")
    values = [each.get("value") or "" for each in inputs if each.get("type") not in _NOT_TEXT]
    return normalize(" ".join([visible_text(node), *values])) if values else visible_text(node)


_FINDERS: dict[str, Callable[[Expectation, Document], Iterable[LexborNode]]] = {
    "a page that says that there is no such record": _not_found_page,
    "struck-out or deleted content": _struck_out,
    "a row that is marked as deleted": _deleted_rows,
    "a list of recent, former or unsaved records": _other_lists,
    "the name of an empty field": _empty_fields,
    "a hidden element": _hidden_by_convention,
    "a form field that holds no saved value": _unsaved_fields,
    "a message": _messages,
    "the page's navigation": _navigation,
    "a button or a choice that is not selected": _choices,
    "a table's headers or totals": _summary_rows,
    "a row that holds no record": _placeholder_rows,
    "a highlighted part of a longer value": _highlights,
    "another record": _other_records,
    "another record's page": _other_records_page,
}
