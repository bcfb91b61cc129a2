"""A second look at an answer that passes a check, in case it passes only thanks to a decoy.

A decoy holds the expected text but is not the record's data: a struck-out row, a button, a toast,
another record. They are taken out of the answer, and the check must still pass.

The result is never "absent" or "mismatched", only "cannot tell". So a wrong guess about a page
cannot free a write, or confirm a deletion. It is marked `only_decoy`, which keeps a record that is
there after all from being entered twice.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate, chain

from pydantic import JsonValue

from deskfleet.checks._document import Document
from deskfleet.checks._expectation import Expectation
from deskfleet.checks._html_decoys import find_html_decoys
from deskfleet.checks._json_compare import parse_json
from deskfleet.checks._json_decoys import without_json_decoys
from deskfleet.checks._results import PRESENT, Conclusion, Lookup
from deskfleet.checks._text import spellings_in

_AMOUNT = re.compile(r"[$€£]?[0-9][0-9.,]*")
_GROUP_SEPARATOR = "[\u00a0\u202f\u2009'\u2019]"
_NEGATION = (
    r"(?i:(?:\b(?:not|never|no longer|partly|partially|half|awaiting)|n['’]t)(?: yet| been| fully)*"
    r"|\b(?:to|will|should|must) be)\s+"
)


def rule_out_decoys(
    expectation: Expectation, page: Document, match: Callable[[Document], Lookup]
) -> Lookup:
    """PRESENT if `match`, which passes on the page, also passes without the page's decoys."""

    def passes(cleaned: Document) -> bool:
        return match(cleaned).conclusion in (Conclusion.PRESENT, Conclusion.DUPLICATED)

    try:
        decoy = _needed_decoy(expectation, page, passes)
    except RecursionError:
        return Lookup(Conclusion.UNAVAILABLE, "the answer is nested too deeply", only_decoy=True)
    if decoy is None:
        return (
            _match_for_capture(expectation, page, match) if expectation.check.capture else PRESENT
        )
    detail = f"the answer matches only in {decoy} (if that is meant, name it in the check)"
    return Lookup(Conclusion.NOT_SHOWN, detail, only_decoy=True)


def _match_for_capture(
    expectation: Expectation, page: Document, match: Callable[[Document], Lookup]
) -> Lookup:
    """PRESENT, with the records that match once the decoys are gone."""
    if (document := _json_of(page)) is not None:
        page = [page, *(cleaned for _, cleaned in without_json_decoys(expectation, document))][-1]
    elif page.is_html and (decoys := find_html_decoys(expectation, page)):
        page = page.without(chain(*decoys.values()))
    lookup = match(page)
    return replace(lookup, page=page) if lookup.is_present else PRESENT


def _needed_decoy(
    expectation: Expectation, page: Document, passes: Callable[[Document], bool]
) -> str | None:
    """The kind of decoy without which the check no longer passes, if there is one."""
    if (document := _json_of(page)) is not None:
        pruned = without_json_decoys(expectation, document)
        return next((decoy for decoy, cleaned in pruned if not passes(cleaned)), None)
    if page.is_html and (decoys := find_html_decoys(expectation, page)):
        cleaned = page.without(chain(*decoys.values()))
        if not passes(cleaned):  # only then is it worth matching once for each kind
            growing = zip(decoys, accumulate(decoys.values()), strict=True)
            return next(decoy for decoy, nodes in growing if not passes(page.without(nodes)))
        page = cleaned
    masked = _mask_altered_value(expectation, page)
    return None if masked == page or passes(masked) else "a longer number or a negation"


def _mask_altered_value(expectation: Expectation, page: Document) -> Document:
    """The page without `contains` wherever it has another meaning."""
    if not (value := expectation.check.contains):
        return page
    spellings = sorted(spellings_in(page.text, value), key=len, reverse=True)
    pattern = re.compile("|".join(map(_altered_value_pattern, spellings)))
    spelt = re.compile("|".join(map(re.escape, spellings)))

    def mask(text: str) -> str:
        return pattern.sub(lambda found: spelt.sub("…", found[0]), text)

    if not page.is_html:
        return Document(mask(page.source))
    if not any(pattern.search(text) for _, text in page.text_runs()):
        return page
    return page.edit_texts(lambda _, text: text if text in expectation.keys else mask(text))


def _altered_value_pattern(value: str) -> str:
    """Matches the value where its surroundings change its meaning: `-$20`, or `not paid`."""
    escaped = re.escape(value)
    if not _AMOUNT.fullmatch(value):
        return rf"{_NEGATION}{escaped}|{escaped}(?:[:?] (?i:no|false)\b| ?(?:→|->))"
    return "|".join(
        [
            rf"\d{_GROUP_SEPARATOR}(?=\d{{3}}\b){escaped}",  # 1'200
            rf"{escaped}{_GROUP_SEPARATOR}\d{{3}}\b",  # 200'000
            rf"(?<!\w)(?:[-\u2212\u2013][$€£]?|\.){escaped}",  # -$20, .20
            rf"^\s*(?:\([$€£]?{escaped}\)|{escaped}-)\s*$",  # negatives: (20.00), 20.00-
            rf"\d[/:]{escaped}|{escaped}[/:]\d",  # a date or a time
            rf"{escaped}\u2013\d|\d\u2013{escaped}|[<>≤≥] ?{escaped}",  # a range or a bound
        ]
    )


def _json_of(page: Document) -> JsonValue:
    """The object or list that the answer is, or None."""
    try:
        document = None if page.is_html else parse_json(page.source)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict | list) else None
