"""What the teaching rows leave open, so that a row which would show it goes to the model."""

from collections.abc import Iterable, Sequence, Set

from deskfleet.routines._values import COUNT, INDEX, NUMBER
from deskfleet.routines.learning._origins import Origins, reading_of

_VALUES_TO_IGNORE = 3
"""A column that no step uses is ignored once this many of its values have made no difference."""


def assumptions(
    in_steps: Set[str], required: Set[str], lines: Sequence[Origins], *, of_one_run: bool
) -> dict[str, object]:
    """A routine's `untried` and `agree`, given the references in its steps and in its `require`."""
    values = lines[0].values

    def count(reference: str) -> int:
        return len({line.values[reference] for line in lines})

    constant = {each for each in in_steps - {NUMBER, INDEX} if count(each) < 2 and not of_one_run}
    agree = _alike((in_steps | required) - constant - {COUNT}, lines)
    alike = [each for group in agree if in_steps & set(group) for each in group]
    used = {*map(values.column_of, (*in_steps, *alike)), *values.row.in_address}
    unused = {c for c in values.row.lines[0] if c not in used and count(c) < _VALUES_TO_IGNORE}
    return {"untried": sorted(constant | unused), "agree": agree}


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
