"""Finding a second record, or an extra line, in a JSON request. The fields' paths show it."""

import re
from collections.abc import Iterator, Sequence

from deskfleet.manifest import Write

_INDEX = re.compile(r"(?<![^.])[0-9]+(?![^.])")
_ARGUMENT = re.compile(r"(.*\.)?(params|args|arguments)\.[0-9]+", re.DOTALL)
"""A call's positional arguments are a list too, but of unlike things."""
_EMPTY = ("", "null", "[]", "{}")


def extra_record(write: Write, fields: Sequence[tuple[str, str]]) -> str | None:
    """The name of a field of a record or line that neither `key` nor `require` lists."""
    guarded = write.require | write.key
    listed = guarded | write.match.fields
    by_shape = {_shape(name): value for name, value in guarded.items()}
    lists = {name for key in write.key for name, _ in _records_around(key)}
    records = {record for name in listed for record in _records_around(name)}
    for name, value in fields:
        if name in listed or value in _EMPTY:
            continue
        if any(each[0] in lists and each not in records for each in _records_around(name)):
            return name
        if (first := by_shape.get(_shape(name))) is not None and _repeats(name, value, first):
            return name
    return None


def _records_around(name: str) -> Iterator[tuple[str, str]]:
    """Each object on this path that is an item of a list, as the list's path and its index."""
    for index in _INDEX.finditer(name):
        is_object = index.end() < len(name) and not _INDEX.match(name, index.end() + 1)
        if is_object and not _ARGUMENT.fullmatch(name, 0, index.end()):
            yield name[: index.start()], index[0]


def _shape(name: str) -> str:
    return _INDEX.sub("*", name)


def _repeats(name: str, value: str, first: str) -> bool:
    """A named field in another item is a repeat. A bare item is one only in a list of ids."""
    if not _shape(name).endswith("*"):
        return True
    alike = re.sub("[0-9a-f]+", "0", value) == re.sub("[0-9a-f]+", "0", first)
    return alike and not _ARGUMENT.fullmatch(name)
