"""Matches an HTTP request to a declared write.

There are two passes. A loose one finds each write that some server could take the request for. A
strict one then demands that the request is exactly one of them, with the task's values. A request
that passes only the first is a `WriteMismatch`, and is blocked.
"""

import json
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from urllib.parse import unquote, unquote_plus

from deskfleet.http import UrlPattern, is_json
from deskfleet.manifest import Write
from deskfleet.manifest.typed import TWO_READINGS, TypedText
from deskfleet.util.patterns import TimedPattern
from deskfleet.writes._decision import Fields
from deskfleet.writes._lines import wrong_lines
from deskfleet.writes._request import ParsedRequest
from deskfleet.writes._typed_fields import sends, unwrap_object

_SEARCH_SECONDS = 1
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[+-][0-9]{1,3})?")
"""A number as JavaScript writes it. `007` and `1E3` are identifiers."""
_CALL_INDEX = re.compile(r"^[0-9]+\.")
_LIST_INDEX = re.compile(r"(?<![^.])[0-9]+(?![^.])")
"""A number in the dotted name of a JSON field."""
_POSITIONAL_ARGUMENT = re.compile(r"(.*\.)?(params|args|arguments)\.[0-9]+", re.DOTALL)
"""A call's arguments are a list too, but not a list of records."""
_EMPTY_VALUES = ("", "null", "[]", "{}")


class WriteMismatch(Exception):
    """A request or input is aimed at a declared write, but is not exactly that write."""

    def __init__(
        self, write: Write, problem: str, hint: str | None = None, fields: Fields = ()
    ) -> None:
        super().__init__(f"the write {write.name} was not sent, since {problem}")
        self.write = write
        self.problem = problem
        self.hint = hint
        """How to correct it. It may hold a row's values, so it stays out of the audit log."""
        self.fields = fields
        """The request's fields, if it lacks one that the write names."""


def match_request(parsed: ParsedRequest, writes: Sequence[Write]) -> Write | None:
    """The write that a request is, or None if no server could take it for one.

    Raises WriteMismatch for anything in between.
    """
    matches, mismatches = [], []
    for write in writes:
        pattern = UrlPattern.parse(write.match.url) if write.match.url else None
        if pattern and pattern.may_match(parsed.request) and _may_match(write, parsed):
            try:
                _require_identity(write, pattern, parsed)
                matches.append(write)
            except WriteMismatch as mismatch:
                mismatches.append(mismatch)
    if len(matches) > 1:
        raise WriteMismatch(matches[0], f"the request also matches the write {matches[1].name}")
    if matches:
        _require_contents(matches[0], parsed)
        return matches[0]
    if mismatches:
        raise mismatches[0]
    return None


def _may_match(write: Write, parsed: ParsedRequest) -> bool:
    """The loose pass over the method, `match.fields` and `match.body`."""
    match = write.match
    methods = parsed.method_overrides | {parsed.method, parsed.request.method.upper()}
    if "HEAD" in methods:  # servers run the handler of GET for it
        methods |= {"GET"}
    if methods <= {"GET", "HEAD"} and parsed.is_mutation:
        methods |= {"POST"}
    if parsed.parse_error:  # a method override could be anywhere in the body
        return match.method in methods or "POST" in methods
    has_unread_files = parsed.request.spool is not None
    return (
        match.method in methods
        and all(_may_have_field(parsed, name, value) for name, value in match.fields.items())
        and (match.body is None or has_unread_files or _body_may_match(match.body, parsed))
    )


def _may_have_field(parsed: ParsedRequest, name: str, value: str) -> bool:
    """Ignores case, and looks in every call of a batch, whichever one the name points to."""
    given = parsed.values(name)
    given += [each for call in parsed.calls for each in call.values(_CALL_INDEX.sub("", name))]
    return value.strip().casefold() in (each.strip().casefold() for each in given)


def _body_may_match(pattern: str, parsed: ParsedRequest) -> bool:
    """Searches the body as sent and as decoded, so that no escape hides a word."""
    body = parsed.request.body.decode(errors="replace")
    pairs = "&".join(f"{name}={value}" for name, value in parsed.fields)
    timed = TimedPattern(pattern, _SEARCH_SECONDS)
    texts = body, unquote_plus(body), pairs, *(value for _, value in parsed.fields)
    try:
        return any(map(timed.search, texts))
    except TimeoutError:
        return True


def _require_identity(write: Write, pattern: UrlPattern, parsed: ParsedRequest) -> None:
    """The strict pass over the address, the method, `match.fields` and the key."""
    if parsed.parse_error:
        problem = "its fields cannot be read with certainty"
        raise WriteMismatch(write, problem, f"{parsed.parse_error}.")
    if parsed.request.spool and write.match.body and not _body_may_match(write.match.body, parsed):
        raise WriteMismatch(write, "its files are too large to search for the write's `match.body`")
    if not pattern.matches(parsed.request):
        raise WriteMismatch(write, "its address is not spelt as the write's `match.url` spells it")
    method, overrides = write.match.method, parsed.method_overrides
    is_direct = parsed.method == method and overrides <= {method}
    is_overridden_post = parsed.method == "POST" and overrides == {method}
    if not (is_direct or is_overridden_post):
        raise WriteMismatch(write, f"its method, or an override of it, is not {method}")
    for name, value in write.match.fields.items():
        _require_field(write, parsed, name, value, "field")
    in_path = {unquote(segment) for segment in pattern.path.split("/") if "*" not in segment}
    for name, value in write.key.items():
        is_wrapped = isinstance(value, TypedText) and parsed.nested_values(name)
        if parsed.values(name) or is_wrapped or value not in in_path:
            _reject_other_call(write, parsed, name)
            _require_field(write, parsed, name, value, "key field")


def _reject_other_call(write: Write, parsed: ParsedRequest, key: str) -> None:
    """Explains why a write that is matched by its address alone blocks other calls to it."""
    if write.match.fields or write.match.body or unwrap_object(parsed, key).values(key):
        return
    if name := parsed.calls[0].call_name:
        call = json.dumps(name, ensure_ascii=False)
        raise WriteMismatch(
            write,
            f"its key field {key} is missing. The operator must correct the write's `key` or, if "
            f"{call} is another call, narrow the write's `match` with `fields` or `body`",
            fields=parsed.fields,
        )


def _require_contents(write: Write, parsed: ParsedRequest) -> None:
    """Checks the fields in `require`, and that a JSON body holds no other record."""
    require_fields(write, parsed)
    if is_json(parsed.request) and (extra := _field_of_extra_record(write, parsed.fields)):
        raise WriteMismatch(
            write,
            f'its field "{extra}" belongs to a record or line that the write does not list',
            "Remove that record or line. If it is meant to be sent, the operator must list that "
            "field in the write's `require`.",
        )


def require_fields(write: Write, parsed: ParsedRequest) -> None:
    """Checks `require`, `repeated` and `line_fields`. Raises WriteMismatch."""
    in_json = is_json(parsed.request)
    for name, value in write.require.items():
        _require_field(write, parsed, name, value, "required field", numbers_by_value=in_json)
    if wrong := wrong_lines(write, parsed):
        raise WriteMismatch(write, *wrong)


def _require_field(
    write: Write,
    parsed: ParsedRequest,
    name: str,
    value: str,
    role: str,
    *,
    numbers_by_value: bool = False,
) -> None:
    """Every repeat of the field must have the value, since servers differ on which one counts."""
    if isinstance(value, TypedText) and parsed.nested_values(name):
        parsed = unwrap_object(parsed, name)

    def comparable(text: str) -> Decimal | str | None:
        if isinstance(value, TypedText):
            return None if text is value or sends(parsed, text, value) else text
        if numbers_by_value and _DECIMAL.fullmatch(text) and not TWO_READINGS.fullmatch(value):
            return Decimal(text)
        return text.replace("\r\n", "\n")  # a browser sends each line break as CR LF

    given = set(map(comparable, parsed.values(name)))
    hint = f"{name} must be exactly {value!r}."
    if name not in dict(parsed.fields):
        raise WriteMismatch(write, f"its {role} {name} is missing", hint, parsed.fields)
    if len(given) > 1:
        problem = "is given more than once, with different values"
    elif given != {comparable(value)}:
        problem = "does not have this task's value"
    else:
        return
    raise WriteMismatch(write, f"its {role} {name} {problem}", hint)


def _field_of_extra_record(write: Write, fields: Fields) -> str | None:
    """A field of a second record, or of an order line, that neither `key` nor `require` lists.

    The dotted names show it: `params.0.1.reference` beside the key `params.0.0.reference`.
    """
    guarded = write.require | write.key
    guarded |= {  # a typed value may be sent as an object
        f"{name}.__class__": "" for name, value in guarded.items() if isinstance(value, TypedText)
    }
    declared = guarded | write.match.fields
    guarded_by_shape = {_shape(name): value for name, value in guarded.items()}
    key_lists = {path for key in write.key for path, _ in _enclosing_records(key)}
    declared_records = {record for name in declared for record in _enclosing_records(name)}
    for name, value in fields:
        if name in declared or value in _EMPTY_VALUES:
            continue
        if any(path in key_lists for path, _ in set(_enclosing_records(name)) - declared_records):
            return name
        guarded_value = guarded_by_shape.get(_shape(name))
        if guarded_value is not None and _repeats_guarded_field(name, value, guarded_value):
            return name
    return None


def _enclosing_records(name: str) -> Iterator[tuple[str, str]]:
    """Each object on a field's path that is an item of a list, as the list's path and an index."""
    for index in _LIST_INDEX.finditer(name):
        is_object = index.end() < len(name) and not _LIST_INDEX.match(name, index.end() + 1)
        if is_object and not _POSITIONAL_ARGUMENT.fullmatch(name, 0, index.end()):
            yield name[: index.start()], index[0]


def _shape(name: str) -> str:
    """A field's dotted name, with `*` for each list index."""
    return _LIST_INDEX.sub("*", name)


def _repeats_guarded_field(name: str, value: str, guarded_value: str) -> bool:
    """A named field in another list item is a repeat. A bare item is one only in a list of ids."""
    if not _shape(name).endswith("*"):
        return True
    is_like_id = re.sub("[0-9a-f]+", "0", value) == re.sub("[0-9a-f]+", "0", guarded_value)
    return is_like_id and not _POSITIONAL_ARGUMENT.fullmatch(name)
