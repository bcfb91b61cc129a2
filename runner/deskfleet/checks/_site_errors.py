"""Reads a site's errors from a response: a rejection, a login page, or an error message."""

import re
from collections.abc import Callable, Iterator

from pydantic import JsonValue

from deskfleet.checks._document import Document
from deskfleet.checks._json_compare import first_difference, parse_json, text_of
from deskfleet.checks._text import contains_word, one_line
from deskfleet.manifest import RejectionSpec
from deskfleet_network.proxy import Response

_ERROR_ELEMENTS = (
    ".error-message, .errorlist li, .errornote, .alert-danger, .alert-error, .flash-error, "
    ".field-error, .form-error, .field-validation-error, .validation-summary-errors, "
    ".is-invalid ~ .invalid-feedback, #error_explanation, .errors, .error:not(input, select), "
    "#error, [role=alert]:not([class*=success], [class*=info])"
)
_ERROR_KEYS = ("error", "errors", "errormessages", "invalid-params", "violations", "fault")
_MESSAGE_KEYS = ("message", "msg", "detail", "error_description", "reason", "title")
_RPC_KEYS = {"id", "jsonrpc", "result", "error", "data", "errors", "extensions"}
_SIGNED_OUT_WORDS = re.compile(
    r"session (has |is )?(expired|timed out|ended|invalid)|(invalid|expired) session"
    r"|(log|sign) ?[io]n again|not (logged|signed) [io]n|not authenticated",
    re.IGNORECASE,
)
_MAX_PLAIN_TEXT = 1000
"""A longer body is a page or a file, and not a message."""
_MAX_MESSAGES = 50


def is_rejection(rejected: RejectionSpec | None, response: Response) -> bool:
    """Whether a response matches a write's `rejected`.

    This helps to free a write, so all that is given must hold, and something must be given.
    """
    if rejected is None or response.maybe_from_proxy:
        return False
    page = Document.from_response(response)
    conditions = []
    if rejected.selector is not None:
        conditions.append(bool(page.select(rejected.selector)))
    if rejected.contains is not None:
        conditions.append(contains_word(page.text, rejected.contains))
    if rejected.json_ is not None:
        conditions.append(_matches_json(rejected.json_, page.source))
    if response.through_proxy and not conditions:
        return False  # the status alone does not say who wrote the answer
    if rejected.status:
        conditions.append(response.status in rejected.status)
    return bool(conditions) and all(conditions)


def _matches_json(expected: JsonValue, source: str) -> bool:
    """An answer may list more errors than the expected ones."""
    try:
        return first_difference(expected, parse_json(source), more_items=True) is None
    except (ValueError, RecursionError):
        return False


def is_login_page(response: Response) -> bool:
    """Whether the body is a login page, whatever the status."""
    return Document.from_response(response).is_login_page


def reports_error(response: Response) -> bool:
    """Whether the body is JSON that reports an error, whatever the status."""
    try:
        return bool(_values_under(parse_json(response.body), _ERROR_KEYS))
    except (ValueError, RecursionError):
        return False


def shows_error(response: Response) -> bool:
    """Whether the body has an error, or says that the session is over, whatever the status."""
    page = Document.from_response(response)
    if _SIGNED_OUT_WORDS.search(page.text):
        return True
    if page.is_html:
        return bool(page_errors(page))
    try:
        return reports_error(response) or rpc_error(parse_json(page.source)) is not None
    except (ValueError, RecursionError):
        return False


def site_error_message(
    response: Response, rejected: RejectionSpec | None = None, scrub: Callable[[str], str] = str
) -> str | None:
    """The site's own error message as one line, with `scrub` applied before it is shortened."""
    page = Document.from_response(response)
    selected = page.select(rejected.selector) if rejected and rejected.selector else []
    messages = selected if any(selected) else _find_messages(page, failed=response.status >= 400)
    return one_line(scrub(_join_distinct(messages))) or None


def rpc_error(document: JsonValue) -> str | None:
    """The message of an error that JSON-RPC or GraphQL sends with status 200."""
    if isinstance(document, list):
        replies = (reply for reply in document if _values_under(reply, ("jsonrpc",)))
        return next(filter(None, map(rpc_error, replies)), None)
    errors = _values_under(document, ("error", "errors"))
    if not errors or not isinstance(document, dict) or document.keys() - _RPC_KEYS:
        return None
    return _join_distinct(list(_messages_in(errors))) or text_of(errors[0])


def page_errors(page: Document) -> list[str]:
    """The text of the elements that common frameworks use for error messages."""
    return [message for message in page.select(_ERROR_ELEMENTS) if message]


def error_selectors(page: Document) -> list[str]:
    """Those of the frameworks' selectors for error messages that find one on this page."""
    return [each for each in re.split(r", (?![^(]*\))", _ERROR_ELEMENTS) if any(page.select(each))]


def only_in_error(page: Document, value: str) -> str | None:
    """The error message that holds the value, if the answer shows it nowhere else."""
    try:
        errors = page_errors(page) if page.is_html else _json_errors(page)
    except (ValueError, RecursionError):
        return None
    rest = page.text
    for error in errors:
        rest = rest.replace(error, " ", 1)
    if contains_word(rest, value):
        return None
    return next((error for error in errors if contains_word(error, value)), None)


def _json_errors(page: Document) -> list[str]:
    return list(_messages_in(_values_under(parse_json(page.source), _ERROR_KEYS)))


def _find_messages(page: Document, *, failed: bool) -> list[str]:
    """The error messages in a body. `failed` says that its status is 400 or more."""
    if page.is_html:
        is_only_a_message = failed and len(page.text) <= _MAX_PLAIN_TEXT // 4
        return page_errors(page) or ([page.text] if is_only_a_message else [])
    try:
        document = parse_json(page.source)
        if errors := _values_under(document, _ERROR_KEYS):
            descriptions = _values_under(document, ("message", "error_description"))
            return [message for part in errors + descriptions for message in _messages_in(part)]
        is_message = failed or _values_under(document, ("message", "msg", "detail"))
        return list(_messages_in(document)) if is_message else []
    except (ValueError, RecursionError):
        readable = len(page.source) <= _MAX_PLAIN_TEXT and "\ufffd" not in page.source
        return [page.source] if readable else []


def _messages_in(value: JsonValue) -> Iterator[str]:
    """The texts in the JSON of an error, in the shapes that common APIs use."""
    match value:
        case str():
            yield value
        case ["UserWarning", [_, str() as message, description, *_]]:  # Tryton
            yield " ".join([message, *_messages_in(description)])
        case [str(), [str() as message, description, *_]]:  # Tryton's other errors
            yield " ".join([message, *_messages_in(description)])
        case list():
            for item in value:
                yield from _messages_in(item)
        case {"data": {"message": str() as message}}:  # JSON-RPC: the outer one is generic
            yield message
        case dict() if messages := _values_under(value, _MESSAGE_KEYS):
            field = value.get("field")
            for message in _messages_in(messages[0]):
                yield f"{field}: {message}" if isinstance(field, str) else message
        case {"value": str() as message, "lang": _}:  # OData
            yield message
        case dict():
            for field, inner in value.items():
                yield from (f"{field}: {message}" for message in _messages_in(inner))


def _values_under(document: JsonValue, keys: tuple[str, ...]) -> list[JsonValue]:
    """An object's non-empty values for these keys, in the keys' order and ignoring case."""
    entries = {k.lower(): v for k, v in document.items()} if isinstance(document, dict) else {}
    return [entries[key] for key in keys if entries.get(key)]


def _join_distinct(messages: list[str]) -> str:
    """Joins messages, each once, though nested elements repeat them."""
    distinct = list(dict.fromkeys(filter(None, map(str.strip, messages))))[:_MAX_MESSAGES]
    return "; ".join(
        m for m in distinct if not any(m != other and m in other for other in distinct)
    )
