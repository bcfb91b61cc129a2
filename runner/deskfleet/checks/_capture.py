"""`capture`: takes values from the record that a check matched.

It runs only once the check has passed, on the answer without its echoes and decoys, and never
changes what the check concluded. What is missing or ambiguous gives a problem, and no value.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from pydantic import JsonValue

from deskfleet.checks._document import Document
from deskfleet.checks._expectation import Expectation
from deskfleet.checks._html_capture import html_texts, whole_page
from deskfleet.checks._json_compare import parse_json, text_of, unwrap_scalar
from deskfleet.checks._json_envelope import ECHO_KEYS
from deskfleet.checks._records import JsonRecord, TextRecord, normalize_label
from deskfleet.checks._results import Lookup
from deskfleet.checks._text import one_line
from deskfleet.manifest import CommandCheck
from deskfleet.manifest.spec.capture import Capture
from deskfleet.util.captured import MAX_CAPTURED, CapturedValue, Values
from deskfleet.util.only_value import NoValue, only_value

_ENVELOPES = ("result", "data")
_OUTERMOST = "$."
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
_NO_RECORD = "the check does not say which part of the answer is the record; give it {}"

_Record = JsonRecord | TextRecord
_Scrub = Callable[[str], str]


def capture_values(expectation: Expectation, lookup: Lookup, scrub: _Scrub) -> Values:
    """The values of a check that has passed. Texts are scrubbed before a pattern can cut them."""
    values: Values = {}
    for name, capture in expectation.check.capture.items():
        try:
            value, problem = _capture(capture, expectation, lookup, scrub), None
        except NoValue as error:
            value, problem = None, one_line(scrub(str(error)))
        except RecursionError:
            value, problem = None, "the answer is nested too deeply"
        values[name] = CapturedValue(value=value, source="record", problem=problem)
    return values


def without_cookies(text: str, header: str) -> str:
    """Removes the session of a task that signs in by itself, which a link may repeat."""
    for value in re.findall(r'="?([^;"]{16,})', header):
        text = text.replace(value, "[session]")
    return text


def _capture(capture: Capture, expectation: Expectation, lookup: Lookup, scrub: _Scrub) -> str:
    if (page := lookup.page) is None:
        raise NoValue("the answer could not be read whole, or shows several records")
    place = capture.json_ or capture.field or capture.selector or capture.attribute
    subject = f"`{place}`" if place else "the record"
    texts = [
        _scrubbed(text, place or "", scrub)
        for record in lookup.records or _whole_answer(expectation, page)
        for text in _texts(capture, record, page, expectation)
    ]
    value = only_value(texts, capture.pattern, subject)
    if not value.strip():
        raise NoValue(f"{subject} is empty")
    if len(value) > MAX_CAPTURED:
        raise NoValue(f"{subject} is longer than {MAX_CAPTURED:,} characters")
    if _UNPRINTABLE.search(value):
        raise NoValue(f"{subject} holds a control character")
    return value


def _scrubbed(text: str, label: str, scrub: _Scrub) -> str:
    """A short secret, such as a PIN, is known only by the label beside it."""
    clean = scrub(text)
    if clean == text and not scrub(f"{label}: {text}").endswith(text):
        raise NoValue(f"`{label}` holds a secret")
    return clean


def _whole_answer(expectation: Expectation, page: Document) -> list[_Record]:
    """For a check that picked no record. The answer is one only if it was asked for by its key."""
    check, query = expectation.check, expectation.query
    is_command = isinstance(check, CommandCheck)
    if not (is_command or query.is_record_page or query.has_key_in_path):
        raise NoValue(_NO_RECORD.format("`selector` and `text`" if page.is_html else "`json`"))
    if page.is_html:
        return [whole_page(page, query)]
    try:
        answer = parse_json(page.source)
    except ValueError:
        answer = None
    if isinstance(answer, dict):
        return [JsonRecord(answer)]
    if isinstance(answer, list):
        raise NoValue(_NO_RECORD.format("`json`"))
    return [TextRecord(page.source.strip(), ())]


def _texts(
    capture: Capture, record: _Record, page: Document, expectation: Expectation
) -> list[str]:
    """Every text that could be meant in one record. There is at least one."""
    if isinstance(record, TextRecord) and record.node is not None:
        if capture.json_:
            raise NoValue("the answer is HTML, not JSON; use `field` or `selector`")
        return html_texts(capture, record, page, expectation)
    if capture.needs_html:
        raise NoValue("the answer is not HTML; use `json` or `pattern`")
    if isinstance(record, TextRecord):
        if record.data is not None:
            return _json_texts(capture, JsonRecord(record.data), expectation)
        if capture.json_ or capture.field:
            raise NoValue("the record is plain text, not JSON; use `pattern`")
        return [record.text]
    return _json_texts(capture, record, expectation)


def _json_texts(capture: Capture, record: JsonRecord, expectation: Expectation) -> list[str]:
    objects, at = list(_objects(record, expectation)), partial(_at, expectation)
    if (path := capture.json_ or capture.field) is None:
        return [text_of(objects[0])]
    if capture.field:
        label = normalize_label(path)
        members = (each.items() for each in objects if isinstance(each, dict))
        found = [v for each in members for name, v in each if normalize_label(name) == label]
    elif path.startswith(_OUTERMOST):
        found = at(record.value, path.removeprefix(_OUTERMOST))
    else:
        starts = [record.value] if path.partition(".")[0] in _ENVELOPES else []
        found = [value for each in (*starts, *objects) for value in at(each, path)]
    if not found:
        names = ", ".join(objects[-1]) if isinstance(objects[-1], dict) else ""
        raise NoValue(f"the record has no `{path}`; its fields are: {names or 'none'}")
    found = list(map(unwrap_scalar, found))
    if any(isinstance(value, dict | list) for value in found):
        raise NoValue(f"`{path}` is a list or an object; give the path of one value in it")
    texts = ["" if value is None else text_of(value) for value in found]
    if len(set(texts)) > 1 and capture.json_:
        cure = f"give its whole path, from `{_OUTERMOST}`"
        raise NoValue(f"`{path}` is ambiguous: the record and what wraps it both have one; {cure}")
    return texts


def _objects(record: JsonRecord, expectation: Expectation) -> Iterator[JsonValue]:
    """The objects that may be the record, from the outside in, as in `{order: {...}}`.

    An envelope is not among them: its `id` may only repeat the request's.
    """
    value, expected = record.value, record.expected
    if isinstance(value, dict):
        own = {text_of(each) for name, each in value.items() if name not in ECHO_KEYS}
        names = (n for n in _ENVELOPES if not isinstance(expected, dict) or n in expected)
        name = next((each for each in names if isinstance(value.get(each), dict)), None)
        if name and own.isdisjoint(expectation.keys):
            value, expected = value[name], expected[name] if isinstance(expected, dict) else None
    yield value
    while isinstance(expected, dict) and len(expected) == 1 and isinstance(value, dict):
        [(name, expected)] = expected.items()
        if isinstance(value := value.get(name), dict):
            yield value


def _at(expectation: Expectation, value: JsonValue, path: str) -> list[JsonValue]:
    """The value at a dotted path, in a list of one or none. A name may itself hold dots.

    In a list that has the record among others, an index may not lead to one of those.
    """
    if isinstance(value, list):
        own = [n for n, item in enumerate(value) if _has_key(item, expectation)]
        value = {str(index): value[index] for index in own or range(len(value))}
    if not isinstance(value, dict):
        return []
    if path in value:
        return [value[path]]
    starts = (name for name in value if path.startswith(f"{name}."))
    return [v for name in starts for v in _at(expectation, value[name], path[len(name) + 1 :])]


def _has_key(item: JsonValue, expectation: Expectation) -> bool:
    return isinstance(item, dict) and any(text_of(v) in expectation.keys for v in item.values())
