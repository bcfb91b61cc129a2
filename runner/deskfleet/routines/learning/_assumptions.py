"""What the teaching rows leave open, so that a row which would show it goes to the model."""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from deskfleet.routines._values import COUNT, INDEX, NUMBER
from deskfleet.routines.learning._origins import Origins, reading_of

_VALUES_TO_IGNORE = 3
"""A column that no step uses is ignored once this many of its values have made no difference."""


class Assumptions(NamedTuple):
    """A routine's `untried` and `agree`, and the columns that it makes no use of."""

    untried: list[str]
    agree: list[list[str]]
    ignored: list[str]


def assumptions(
    in_steps: Set[str], required: Set[str], lines: Sequence[Origins], *, of_one_run: bool
) -> Assumptions:
    """Those of a routine with these references in its steps, and in its `require`."""
    values = lines[0].values

    def count(reference: str) -> int:
        return len({line.values[reference].casefold() for line in lines})

    def is_ignorable(column: str) -> bool:
        has_empty = not all(line.values[column] for line in lines)
        return count(column) - has_empty >= _VALUES_TO_IGNORE

    entered = {*in_steps, *values.row.in_address} - {NUMBER, INDEX}
    constant = {each for each in entered if count(each) < 2 and not of_one_run}
    agree = _alike((in_steps | required) - constant - {COUNT}, lines)
    alike = [each for group in agree if in_steps & set(group) for each in group]
    used = set(map(values.column_of, (*entered, *alike)))
    unused = [column for column in values.row.lines[0] if column not in used]
    ignored = list(filter(is_ignorable, unused))
    return Assumptions(sorted(constant | (set(unused) - set(ignored))), agree, ignored)


def _alike(references: Iterable[str], lines: Sequence[Origins]) -> list[list[str]]:
    """The groups of references that gave the same text in every line, yet mean different things."""
    texts = [{each.reference: each.text for each in line.spellings} for line in lines]
    readings = {s.reference: reading_of(s) for line in lines for s in line.spellings if s.text}
    groups = []
    for reference in sorted(readings.keys() & references):
        alike = {readings[reference]: reference}
        for other, reading in readings.items():
            if all(each.get(other) == each.get(reference) for each in texts):
                alike.setdefault(reading, other)
        if len(alike) > 1 and (group := sorted(alike.values())) not in groups:
            groups.append(group)
    return groups
