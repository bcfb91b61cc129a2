"""What the teaching rows leave open, so that a row which would show it goes to the model."""

from collections.abc import Collection, Sequence

from deskfleet.routines._values import COUNT, INDEX, NUMBER
from deskfleet.routines.learning._origins import Origins, reading_of

_VALUES_TO_IGNORE = 3
"""A column that no step uses is ignored once this many of its values have made no difference."""


def untried(used: Collection[str], lines: Sequence[Origins], *, of_used: bool = True) -> list[str]:
    """The references that have had too few values for their part in the steps to be known."""
    values = lines[0].values
    in_use = {values.column_of(each) for each in used} | set(values.row.in_address)
    unused = [column for column in values.row.lines[0] if column not in in_use]

    def count(reference: str) -> int:
        return len({line.values[reference] for line in lines})

    constant = [each for each in used if each not in (NUMBER, INDEX) and count(each) < 2]
    few = [column for column in unused if count(column) < _VALUES_TO_IGNORE]
    return sorted([*(constant if of_used else ()), *few])


def alike_references(used: Collection[str], lines: Sequence[Origins]) -> list[list[str]]:
    """The groups of references that gave the same text in every line, yet mean different things."""
    by_line = [{each.reference: each for each in line.spellings} for line in lines]
    groups = []
    for reference in sorted(set(used) - {COUNT}):
        if not (
            own := next(
                (s[reference] for s in by_line if s.get(reference) and s[reference].text), None
            )
        ):
            continue
        alike = {reading_of(own): reference}
        for other in next(s for s in by_line if s.get(reference) is own).values():
            pairs = ((s.get(other.reference), s.get(reference)) for s in by_line)
            if all(a and b and a.text == b.text for a, b in pairs):
                alike.setdefault(reading_of(other), other.reference)
        if len(alike) > 1 and (group := sorted(alike.values())) not in groups:
            groups.append(group)
    return groups
