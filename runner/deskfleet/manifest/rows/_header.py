"""Finds the line that names the task's columns, and the rows under that header."""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import islice
from typing import NamedTuple

from deskfleet.manifest.parse.errors import MAX_PROBLEMS, ManifestError
from deskfleet.manifest.rows._stray_lines import row_above_header, stray_lines
from deskfleet.manifest.rows._table import (
    RESULT_PREFIX,
    AmbiguousCell,
    Line,
    Row,
    column_positions,
    make_row,
    normalise_column,
    raise_faults,
    text_of,
)

LINES_ABOVE_HEADER = 50


class HeaderCandidate(NamedTuple):
    """A line that may be the header. The fields sort by how likely that is."""

    matches: int
    is_split: bool
    height: int
    width: int
    line: Line


def find_header(lines: Iterable[Line], columns: Set[str]) -> HeaderCandidate | None:
    wanted = set(map(normalise_column, columns))
    candidates: list[HeaderCandidate] = []
    for line in islice((line for line in lines if any(line.cells)), LINES_ABOVE_HEADER):
        names = [normalise_column(cell) for cell in line.cells if cell and isinstance(cell, str)]
        matches = len(wanted.intersection(names))
        is_split = len(names) > 1 and matches < max(len(wanted), 1)
        could_be_header = matches and len(names) > 1 and not any(map(str.isdigit, names))
        if could_be_header and candidates and candidates[-1].width == 1:
            candidates.pop()  # a title, which may be a column's name too
        candidates.append(
            HeaderCandidate(matches, is_split, -(line.location.line or 0), len(names), line)
        )
    return max(candidates, key=lambda header: header[:-1], default=None)


def rows_under(header: Line, lines: Iterable[Line], columns: Set[str]) -> Iterator[Row]:
    """The rows below a header. A line there that is no row is refused, and so is a row above it."""
    at = column_positions(header, columns)
    added = {n for n, cell in enumerate(header.cells) if text_of(cell).startswith(RESULT_PREFIX)}
    filled = [(line, texts) for line in lines if any(texts := _own_texts(line, added))]
    top = header.location.line or 0
    above = {top - n: texts for line, texts in filled if (n := line.location.line or 0) < top}
    table = [line for line, _ in filled if line.location > header.location]
    rows = [texts for line, texts in filled if line.location > header.location]
    names = _own_texts(header, added)
    if distance := row_above_header(names, above, rows):
        raise ManifestError(
            header.location._replace(line=top - distance),
            f"this looks like a row, but the header is below it, on line {top}",
            "Move the header above every row or, if this line is no row, remove it.",
        )
    gaps = {position for position, line in enumerate(table) if line.follows_gap}
    for stray in stray_lines(names, rows, gaps, set(at.values())):
        line = table[stray.position]
        if not any(cell for n, cell in enumerate(line.cells) if n in added):  # or it has been run
            raise ManifestError(line.location, stray.cause, stray.cure)
    raise_faults(list(islice(_ambiguous_cells(table, at), MAX_PROBLEMS + 1)))
    return (make_row(header, line, at) for line in table)


def _ambiguous_cells(table: Sequence[Line], at: dict[str, int]) -> Iterator[ManifestError]:
    """An error for each such cell that the task uses. A line has each cause once."""
    in_order = sorted(at, key=at.__getitem__)
    for location, cells, *_ in table:
        causes = set()
        for column in in_order:
            cell = cells[at[column]] if at[column] < len(cells) else ""
            if isinstance(cell, AmbiguousCell) and cell.cause not in causes:
                causes.add(cell.cause)
                yield ManifestError(location, cell.cause, cell.cure, column)


def _own_texts(line: Line, added: Set[int]) -> list[str]:
    """A line's cells as text, without those that a results file added."""
    texts = [cell if isinstance(cell, str) else cell.text or "?" for cell in line.cells]
    return ["" if n in added else text for n, text in enumerate(texts)] if added else texts
