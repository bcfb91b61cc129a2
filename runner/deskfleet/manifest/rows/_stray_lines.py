"""Tells a table's rows from the notes, totals and further headers that people write around them.

A line that seems to be one of those is refused and never left out, since it may be a row after all.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from decimal import Decimal
from itertools import compress
from typing import NamedTuple

_NEIGHBOURS = 10
"""How many rows a line is compared with."""
_MAX_LABEL = 80
_TOTAL_WORDS = (
    r"(grand ?|sub[ -]?)?totals?|sum|(gesamt|zwischen)?summe|gesamt(ergebnis)?|(sous-)?totale?"
    r"|total général|totaal|summa|suma|razem|celkem|итого|всего|合计|合計|総計|小計"
)
_TOTAL = re.compile(rf"(?i)({_TOTAL_WORDS}) *(:|\(.*\):?)?")
_WITH_TOTAL = re.compile(rf"(?i)\b({_TOTAL_WORDS})\b")
_ENDS_WITH_TOTAL = re.compile(rf"(?i)\b({_TOTAL_WORDS}):?$")
_NOTE = re.compile(
    r"(?i)(\*+ *\w|(notes?|n\.?b\.?|source|remarks?) *:|page \d+ of|end of (report|list)"
    r"|(prepared|printed|generated|exported|created|approved|updated) (by|on|at)\b"
    r"|\(?\d+ (rows?|records?)\b)"
)
_NUMBER = re.compile(r"\W{0,3}\d[\d.,' \xa0\u202f]{0,40}\W{0,3}")
_DIGIT = re.compile(r"\d")
_REMOVE = "Remove this line."

Texts = Sequence[str]


class StrayLine(NamedTuple):
    """A line below the header that is no row."""

    position: int
    cause: str
    cure: str


def row_above_header(
    header: Texts, above: Mapping[int, Texts], rows: Sequence[Texts]
) -> int | None:
    """How far above the header a line is that has the shape of a row, as after a careless sort.

    `above` has the lines by that distance.
    """
    shapes = [_shape(row) for row in rows[:_NEIGHBOURS]]
    fewest = min(sum(map(bool, header)), 2)
    alike = {
        distance: filled
        for distance, line in above.items()
        if len(filled := [cell for cell in line if cell]) >= fewest and _shape(line) in shapes
    }
    for distance, filled in alike.items():
        if any(map(_DIGIT.search, filled)):
            if distance == 1 or len(filled) > 2:
                return distance
        elif distance == 2 and 1 in alike and len(filled) > 1:  # one alone may group the headings
            return distance
    return None


def _shape(line: Texts) -> dict[int, tuple[bool, bool]]:
    """For each filled cell, whether it has a digit, and whether it has one among words."""
    digits = {n: bool(_DIGIT.search(cell)) for n, cell in enumerate(line) if cell}
    return {n: (has_digit, has_digit and " " in line[n]) for n, has_digit in digits.items()}


def stray_lines(
    header: Texts, rows: Sequence[Texts], gaps: Set[int], used: Collection[int]
) -> Iterator[StrayLine]:
    """The lines that are no rows. Only the first is sure, since it may start another table.

    `gaps` are the positions of lines below an empty one, and `used` those of the task's columns.
    """
    named = [n for n, name in enumerate(header) if name]
    if len(gaps) > max(len(rows) // 2, 2):  # every row is set apart
        gaps = set()
    if not rows or not named:
        return
    if _is_second_header(rows[0], rows[1:_NEIGHBOURS]):
        yield StrayLine(0, "this looks like a second line of the header", "Join the two lines.")
    fewest = len(named)
    spacers = [n for n in range(named[0], named[-1]) if not header[n]] if used else []
    left = max((n for n in spacers if n < min(used)), default=0)
    right = min((n for n in spacers if n > max(used)), default=None)
    for position, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        if filled[0] == header[named[0]] and filled == [name for name in header if name]:
            yield StrayLine(position, "the header is repeated here", _REMOVE)
        if _names_columns(header, used, row, is_wider=len(filled) > len(named)):
            cause = "this line names the task's columns, as does the header above it"
            yield StrayLine(position, cause, "Keep one header, and the rows under it.")
        if _is_total(rows, position, filled, len(named)):
            yield StrayLine(position, "this looks like a total, not a row", _REMOVE)
        if spacers and not any(row[left:right]):
            cause = "this line belongs to a table beside the task's"
            yield StrayLine(position, cause, "Move that table to another sheet.")
        if position in gaps and position:
            above = rows[max(position - _NEIGHBOURS, 0) : position]
            if _is_note(row, filled, above) or _is_other_table(row, filled, above, header, fewest):
                cause = "this looks like a note or another table, not a row"
                cure = "Remove it or, if it is a row, the empty line above it."
                yield StrayLine(position, cause, cure)
        elif len(filled) == 1:
            others = rows[max(position - _NEIGHBOURS, 0) : position] or rows[1:_NEIGHBOURS]
            may_be_note = fewest > 1 or position == len(rows) - 1
            if may_be_note and (_is_note(row, filled, others) or _is_section_title(row, others)):
                cure = "Remove it or, if it is a row, fill in another of its cells."
                yield StrayLine(position, "this looks like a note or a title, not a row", cure)
        fewest = min(fewest, len(filled))
    yield from _notes_beside(set(named), rows)


def _names_columns(header: Texts, used: Collection[int], row: Texts, *, is_wider: bool) -> bool:
    """Whether a line is a second table's header, or the true one below a block of details."""
    if is_wider and used:
        return {header[n].casefold() for n in used} <= {cell.casefold() for cell in row}
    return len(used) > 1 and all(_at(row, n).casefold() == header[n].casefold() for n in used)


def _is_total(rows: Sequence[Texts], position: int, filled: Texts, width: int) -> bool:
    """Whether a line is labelled as a total and has little else, or is last and adds the rest."""
    label, is_short = filled[0][:_MAX_LABEL], len(filled) < width
    is_last = position == len(rows) - 1
    if not (is_short or is_last):
        return False
    has_only_numbers = len(filled) > 1 and all(map(_NUMBER.fullmatch, filled[1:]))
    if _TOTAL.fullmatch(label) and (is_short or (position > 1 and has_only_numbers)):
        return True
    if not position or not (is_last or (has_only_numbers and _ENDS_WITH_TOTAL.search(label))):
        return False
    row, near = rows[position], rows[max(position - _NEIGHBOURS, 0) : position]
    always = [n for n in range(len(near[0])) if all(_at(other, n) for other in near)]
    blank = [n for n in always if not _at(row, n)]
    if blank and _ENDS_WITH_TOTAL.search(label):
        return True
    is_sparse = blank and (blank[0] == always[0] or 2 * len(blank) >= len(always))
    if not is_last or position < 2 or not (is_sparse or _WITH_TOTAL.search(label)):
        return False
    numbers = [n for n, cell in enumerate(row) if _amount(cell, ".")]
    return any(_adds_up(rows, column) for column in numbers[-5:])


def _adds_up(rows: Sequence[Texts], column: int) -> bool:
    """Whether the last row's number is the sum of the others, whichever the decimal mark is."""
    return any(
        sum(_amount(_at(row, column), mark) for row in rows[:-1]) == _amount(rows[-1][column], mark)
        for mark in ".,"
    )


def _amount(text: str, mark: str) -> Decimal:
    if not _NUMBER.fullmatch(text):
        return Decimal(0)
    whole, _, part = (re.sub(r"\D", "", piece) for piece in text.partition(mark))
    return Decimal(f"{'-' if '-' in text or '(' in text else ''}0{whole}.{part}")


def _is_note(row: Texts, filled: Texts, others: Sequence[Texts]) -> bool:
    """Whether the row begins with words in a column that otherwise holds none like them."""
    text = filled[0]
    if " " not in text and not text.endswith(":"):
        return False
    column = [cell for other in others if (cell := _at(other, row.index(text)))]
    if not others or any(_NOTE.match(cell) or cell.endswith(":") for cell in column):
        return False
    if _NOTE.match(text) or text.endswith(":"):
        return True
    holds_codes = all(_DIGIT.search(cell) and " " not in cell for cell in column)
    is_prose = text.count(" ") >= (2 if _DIGIT.search(text) else 1)
    return len(filled) == 1 and bool(column) and holds_codes and is_prose


def _is_section_title(row: Texts, others: Sequence[Texts]) -> bool:
    """Whether a line of one cell has only words, among rows that mostly fill three or more."""
    full = sum(sum(map(bool, other)) > 2 for other in others)
    return 2 * full > len(others) and not any(map(_DIGIT.search, row))


def _is_other_table(
    row: Texts, filled: Texts, above: Sequence[Texts], header: Texts, fewest: int
) -> bool:
    """Whether a line below an empty one is much shorter than the rows, or looks like a header."""
    if 2 * len(filled) <= fewest:
        return True
    if any(map(_DIGIT.search, filled)):
        return False
    names = {name.casefold() for name in header}
    return any(cell.casefold() in names for cell in filled) or any(
        cell and all(_DIGIT.search(_at(other, n)) for other in above) for n, cell in enumerate(row)
    )


def _is_second_header(first: Texts, below: Sequence[Texts]) -> bool:
    """Whether the first line has only words, such as units, above columns of numbers."""
    if not below or any(map(_DIGIT.search, first)):
        return False
    words = [
        cell
        for n, cell in enumerate(first)
        if cell and all(_NUMBER.fullmatch(_at(row, n)) for row in below)
    ]
    lacks_first_cell = not first[0] and all(row[0] for row in below)
    is_bracketed = any(word[0] in "([" for word in words)
    return bool(words) and (lacks_first_cell or is_bracketed or (len(words) > 1 < len(below)))


def _notes_beside(named: Set[int], rows: Sequence[Texts]) -> Iterator[StrayLine]:
    """Cells under no heading, unless most rows have one there, as with an index."""
    width = max(map(len, rows), default=0)
    unnamed = set(range(width)).difference(named)
    is_named = [column in named for column in range(width)]
    found: dict[int, list[int]] = {}
    for position, row in enumerate(rows) if unnamed else ():
        for column, cell in enumerate(row):
            if cell and column in unnamed:
                found.setdefault(column, []).append(position)
    lone = {n for n, row in enumerate(rows) if not any(compress(row, is_named))} if found else ()
    for column, positions in found.items():
        alone = (n for n in positions if n in lone)
        stray = positions[0] if 2 * len(positions) <= len(rows) else next(alone, None)
        if stray is not None:
            cause = f"`{rows[stray][column][:40]}` stands in column {column + 1}, under no heading"
            yield StrayLine(stray, cause, "Remove it, or give its column a heading.")


def _at(row: Texts, column: int) -> str:
    return row[column] if column < len(row) else ""
