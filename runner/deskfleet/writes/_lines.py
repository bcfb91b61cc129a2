"""Finds a line in a request that its write does not have, or one that the request lacks."""

from deskfleet.manifest import Write
from deskfleet.util.patterns import TimedPattern
from deskfleet.writes._request import ParsedRequest
from deskfleet.writes._typed_fields import sends

_SEARCH_SECONDS = 1
_EMPTY_VALUES = ("", "null", "[]", "{}")


def wrong_lines(write: Write, parsed: ParsedRequest) -> tuple[str, str] | None:
    """The problem with `repeated` or `line_fields`, and a hint, which may quote the row.

    A form's spare lines are accepted as long as they are blank.
    """
    for name, wanted in write.repeated.items():
        given = [value.replace("\r\n", "\n") for value in parsed.values(name)]
        is_right = all(sends(parsed, *pair) for pair in zip(given, wanted, strict=False))
        if not is_right or len(given) < len(wanted) or any(given[len(wanted) :]):
            hint = f"{name} must be sent once for each line, as exactly {list(wanted)!r}."
            return f"its field {name} does not have this task's lines", hint
    listed = {*write.key, *write.require}
    others = [n for n, value in parsed.fields if n not in listed and value not in _EMPTY_VALUES]
    for pattern in write.line_fields:
        # Servers differ on case, and on what follows a name.
        timed = TimedPattern(rf"(?i)\A\s*(?:{pattern})(?:\[\])?\s*\Z", _SEARCH_SECONDS)
        try:
            extra = next(filter(timed.search, others), None)
        except TimeoutError:
            return "its fields take too long to compare with `line_fields`", "Simplify the pattern."
        if extra is not None:
            problem = f'its field "{extra}" belongs to a line that this task does not have'
            return problem, "Remove that line, or leave its fields empty."
    return None
