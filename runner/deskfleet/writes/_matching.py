"""Which declared write a request is. What might be one must be exactly one, or it is stopped."""

import time
from collections.abc import Sequence
from urllib.parse import unquote, unquote_plus

import regex

from deskfleet.forms import UrlPattern
from deskfleet.manifest import Write
from deskfleet.writes._reading import Reading

_SEARCH_SECONDS = 1


class Misfit(Exception):
    """The request is aimed at a declared write, but is not the one that the task may make."""

    def __init__(self, write: Write, problem: str, hint: str | None = None) -> None:
        super().__init__(f"the write {write.name} was not sent, since {problem}")
        self.write = write
        self.hint = hint
        """For the model alone, as it holds values."""


def write_of(reading: Reading, writes: Sequence[Write]) -> Write | None:
    """None if no server could take the request for any of them. Raises Misfit."""
    fitting, misfits = [], []
    for write in writes:
        pattern = UrlPattern.parse(write.match.url) if write.match.url else None
        if pattern and pattern.may_match(reading.request) and _may_be(write, reading):
            try:
                _identify(write, pattern, reading)
                fitting.append(write)
            except Misfit as misfit:
                misfits.append(misfit)
    if len(fitting) > 1:
        raise Misfit(fitting[0], f"the request also matches the write {fitting[1].name}")
    if fitting:
        for name, value in fitting[0].require.items():
            _expect(fitting[0], reading, name, value, "required field")
        return fitting[0]
    if misfits:
        raise misfits[0]
    return None


def _may_be(write: Write, reading: Reading) -> bool:
    match = write.match
    methods = reading.overrides | {reading.method, reading.request.method.upper()}
    if "HEAD" in methods:  # servers run the handler of GET for it
        methods |= {"GET"}
    if reading.unreadable:  # an override could be anywhere in it
        return match.method in methods or "POST" in methods
    return (
        match.method in methods
        and all(_loosely_has(reading, name, value) for name, value in match.fields.items())
        and (match.body is None or _body_may_match(match.body, reading))
    )


def _loosely_has(reading: Reading, name: str, value: str) -> bool:
    return value.strip().casefold() in (each.strip().casefold() for each in reading.values(name))


def _body_may_match(pattern: str, reading: Reading) -> bool:
    """As sent and as decoded, so that no escape hides a word. Running out of time is a match."""
    body = reading.request.body.decode(errors="replace")
    pairs = "&".join(f"{name}={value}" for name, value in reading.fields)
    deadline = time.thread_time() + _SEARCH_SECONDS
    for text in (body, unquote_plus(body), pairs, *(value for _, value in reading.fields)):
        left = deadline - time.thread_time()
        try:
            if left <= 0 or regex.search(pattern, text, timeout=left, concurrent=False):
                return True
        except TimeoutError:
            return True
    return False


def _identify(write: Write, pattern: UrlPattern, reading: Reading) -> None:
    if reading.unreadable:
        raise Misfit(write, "its fields cannot be read with certainty", f"{reading.unreadable}.")
    if not pattern.matches(reading.request):
        raise Misfit(write, "its address is not spelt as the write's `match.url` spells it")
    method, overrides = write.match.method, reading.overrides
    plain = reading.method == method and overrides <= {method}
    if not (plain or (reading.method == "POST" and overrides == {method})):
        raise Misfit(write, f"its method, or an override of it, is not {method}")
    for name, value in write.match.fields.items():
        _expect(write, reading, name, value, "field")
    in_path = {unquote(segment) for segment in pattern.path.split("/") if "*" not in segment}
    for name, value in write.key.items():
        if reading.values(name) or value not in in_path:
            _expect(write, reading, name, value, "key field")


def _expect(write: Write, reading: Reading, name: str, value: str, what: str) -> None:
    """Servers differ on which of a field's repeats counts, so all must agree."""
    given = {_lines(each) for each in reading.values(name)}
    if name not in dict(reading.fields):
        problem = "is missing"
    elif len(given) > 1:
        problem = "is given more than once, with different values"
    elif given != {_lines(value)}:
        problem = "does not have this task's value"
    else:
        return
    raise Misfit(write, f"its {what} {name} {problem}", f"{name} must be exactly {value!r}.")


def _lines(text: str) -> str:
    """A browser sends each line break as CR LF."""
    return text.replace("\r\n", "\n")
