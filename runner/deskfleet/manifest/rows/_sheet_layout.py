"""Honours or refuses what a sheet's layout says: hidden, merged, struck-out and invisible cells."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from datetime import datetime
from decimal import Decimal
from functools import cache
from itertools import zip_longest
from pathlib import Path

from deskfleet import workbook
from deskfleet.manifest.parse.errors import Location, ManifestError
from deskfleet.manifest.rows._header import find_header
from deskfleet.manifest.rows._table import (
    RESULT_PREFIX,
    RESULTS_SHEET,
    AmbiguousCell,
    Cell,
    Line,
    StoredCell,
    column_positions,
    text_of,
)
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.workbook import Area, Sheet, cell_name

_STATUS = f"{RESULT_PREFIX}status"
_MAX_HEADER_ROWS = 3
_MAX_VISITS = 3_000_000
_DOUBTS = {
    "struck": (
        "is struck out",
        "Delete what is not meant, or remove the strikethrough.",
    ),
    "struck_by_rule": (
        "may be struck out by conditional formatting",
        "Delete the rows that are not meant, and remove the rule.",
    ),
    "formatted_by_rule": (
        "may be shown in another number format by conditional formatting",
        "Give the cell its format directly, and remove the rule.",
    ),
    "invisible": (
        "holds a value that its colour or format hides",
        "Clear the cell, or make it visible.",
    ),
    "raised": (
        "has a raised or lowered digit, which would become part of the number",
        "Remove it, or type it another way.",
    ),
    "long": (
        "is a number of more than 15 digits, and a spreadsheet keeps only 15",
        "Format the column as text, and type or import it again.",
    ),
    "hidden": (
        "is in a hidden column",
        "Show the column, so that what is entered is seen, or delete it.",
    ),
    "no_result": (
        "is a formula with no saved result",
        "Open the file in a spreadsheet program, recalculate it and save it.",
    ),
}


def sheet_lines(path: Path, sheet: Sheet) -> Iterator[Line]:
    for row, cells in sheet.rows:
        yield Line(Location(path, row + 1), list(map(_cell, cells)))


def _cell(cell: workbook.Cell) -> Cell:
    if isinstance(cell, str):
        return cell
    text, kind, stored, code = cell
    match kind:
        case "number":
            return StoredCell(text, Decimal(stored), code or None)
        case "date":
            return StoredCell(text, datetime.fromisoformat(stored), code or None)
        case "error":
            return AmbiguousCell(f"holds the error {text}", "Mend the formula.", text)
        case "format":
            cause = f"holds {text} in the format `{code}`, so its text is not certain"
            return AmbiguousCell(cause, "Give it another format, or save the sheet as CSV.", text)
    return AmbiguousCell(*_DOUBTS[kind], text)


class SheetLayout:
    """A sheet's table. Rows and columns count from 0 here, as in `deskfleet.workbook`."""

    def __init__(
        self, path: Path, sheet: Sheet, columns: Set[str], hidden_rows: str | None
    ) -> None:
        self._path, self._sheet, self._columns = path, sheet, columns
        self._hidden_rows = hidden_rows
        convert = cache(_cell)  # equal cells share their memory
        self._rows = {row: list(map(convert, cells)) for row, cells in sheet.rows}
        self._hidden = set(sheet.hidden_rows)
        self._hidden_columns = set(sheet.hidden_columns)
        cells = len(self._rows) * max(map(len, self._rows.values()), default=0)
        self._visits_left = min(10 * cells + 10_000, _MAX_VISITS)

    def table(self) -> tuple[Line, list[Line]] | None:
        """The header and the other lines, or None if the sheet is empty."""
        skipped = self._hidden if self._hidden_rows == "skip" else set()
        lines = (self._line(row) for row in self._rows if row not in skipped)
        if not (found := find_header(lines, self._columns)):
            return None
        top = (found.line.location.line or 1) - 1
        bottom, names = self._join_header_rows(top)
        header = Line(Location(self._path, bottom + 1), names)
        used = {at: name for name, at in column_positions(header, self._columns).items()}
        for column in sorted(self._hidden_columns.intersection(used)):
            cause = f"the column of {cell_name(bottom, column)} is hidden"
            raise self._error(
                bottom, cause, "Show it, so that what is entered is seen.", used[column]
            )
        below = [row for row, cells in self._rows.items() if row > bottom and self._shows(cells)]
        if not self._hidden_rows:
            self._refuse_hidden_rows([top, *self._not_done(below, names)])
        self._apply_marks(below, used)
        kept = [row for row in below if row not in skipped]
        self._refuse_totals(set(kept))
        self._apply_merges(bottom, names, kept, used)
        if self._sheet.name != RESULTS_SHEET:
            self._mark_hidden_columns(kept)
        gaps = self._rows_after_gaps(bottom, kept)
        table = [self._line(row) for row in self._rows if row < top and row not in skipped]
        left_out: list[Line] = []
        for row in below:
            if row in skipped:
                left_out.append(self._line(row))
            else:
                table.append(self._line(row, row in gaps, tuple(left_out)))
                left_out.clear()
        return header, table

    def _line(self, row: int, follows_gap: bool = False, skipped: Sequence[Line] = ()) -> Line:
        return Line(Location(self._path, row + 1), self._rows[row], follows_gap, skipped)

    def _not_done(self, rows: list[int], names: list[Cell]) -> list[int]:
        """Leaves out those that a results file marks as done, which a filter may well hide."""
        if _STATUS not in names:
            return rows
        column = names.index(_STATUS)
        return [row for row in rows if self._at(row, column) not in SUCCESS_STATUSES]

    def _shows(self, cells: list[Cell]) -> bool:
        """Whether a row is more than helper formulas in hidden columns."""
        hidden = self._hidden_columns
        return not hidden or any(cell and n not in hidden for n, cell in enumerate(cells))

    def _rows_after_gaps(self, bottom: int, kept: list[int]) -> set[int]:
        ends = {area.bottom for area in self._sheet.merged} | self._hidden | {bottom, *kept}
        return {row for row in kept if row - 1 not in ends}

    def _refuse_hidden_rows(self, rows: list[int]) -> None:
        if hidden := [row for row in rows if row in self._hidden]:
            others = f", as are {len(hidden) - 1:,} more" if hidden[2:] else ", as is one more"
            cause = f"this row is hidden or filtered out{others if hidden[1:] else ''}"
            cure = "Show every row, or set `hidden_rows` under `for_each` to `skip` or `include`."
            raise self._error(hidden[0], cause, cure)

    def _refuse_totals(self, rows: Set[int]) -> None:
        for mark, area in self._sheet.marks:
            if mark == "total" and area.top in rows:
                cause = f"this is a total, not a row: {cell_name(*area[:2])} adds up its column"
                cure = "Remove this line or, if it is a row, put the value in the formula's place."
                raise self._error(area.top, cause, cure)

    def _mark_hidden_columns(self, rows: list[int]) -> None:
        """Keeps their cells out of `${rows}`, which gives every column."""
        for cells in (self._rows[row] for row in rows) if self._hidden_columns else ():
            for column, cell in enumerate(cells):
                if cell and column in self._hidden_columns:
                    cells[column] = AmbiguousCell(*_DOUBTS["hidden"], text_of(cell))

    def _join_header_rows(self, row: int) -> tuple[int, list[Cell]]:
        """The header's last row, and its names. Merged cells may tie several rows into one header.

        A column has its lowest heading. If two share that, each has all of its headings.
        """
        tall = [
            area
            for area in self._sheet.merged
            if area.top <= row <= area.bottom < area.top + _MAX_HEADER_ROWS
            and self._at(area.top, area.left)
            and self._has_neighbour(area)
        ]
        top, bottom = min([row, *(a.top for a in tall)]), max([row, *(a.bottom for a in tall)])
        names = [text_of(cell) for cell in self._rows[row] if cell]
        if top == bottom and len(set(names)) < len(names):
            top -= any(
                area.bottom == row - 1 and area.right > area.left for area in self._sheet.merged
            )
        if top == bottom:
            return row, self._rows[row]
        levels = {n: [text_of(c) for c in self._rows.get(n, ())] for n in range(top, bottom + 1)}
        width = max(map(len, levels.values()))
        for area in self._sheet.merged:
            if top <= area.top < bottom and area.left < len(level := levels[area.top]):
                end = min(area.right + 1, width)
                self._count_work(end - area.left)
                level[area.left : end] = [level[area.left]] * (end - area.left)
        stacks = [list(filter(None, stack)) or [""] for stack in zip_longest(*levels.values())]
        lowest = Counter(stack[-1] for stack in stacks)
        return bottom, [" ".join(s) if lowest[s[-1]] > 1 else s[-1] for s in stacks]

    def _has_neighbour(self, area: Area) -> bool:
        """False for a note that stands apart, beside the table."""
        rows = range(area.top, area.bottom + 1)
        return any(self._at(row, n) for row in rows for n in (area.left - 1, area.right + 1))

    def _apply_marks(self, rows: list[int], used: dict[int, str]) -> None:
        """Makes marked cells ambiguous. A struck-out first cell stands for its whole row."""
        for mark, area in self._sheet.marks:
            if mark == "total":
                continue
            for row in rows[bisect_left(rows, area.top) : bisect_left(rows, area.bottom + 1)]:
                cells = self._rows[row]
                columns = list(range(max(area.left, 0), min(area.right + 1, len(cells))))
                self._count_work(len(columns) + 1)
                if mark in ("struck", "struck_by_rule") and columns and not any(cells[: area.left]):
                    columns += [column for column in used if column < len(cells)]
                for column in columns:
                    if cell := cells[column]:
                        cells[column] = AmbiguousCell(*_DOUBTS[mark], text_of(cell))

    def _apply_merges(
        self, bottom: int, names: list[Cell], rows: list[int], used: dict[int, str]
    ) -> None:
        """Gives a merged cell's value to each of its rows. It cannot belong to two columns."""
        inherited: Counter[int] = Counter()
        for area in self._sheet.merged:
            value = self._at(area.top, area.left)
            if area.bottom == bottom and area.left in used:
                self._refuse_split_column(area, names, rows, used[area.left])
            if area.top <= bottom or not value:
                continue
            inside = rows[bisect_left(rows, area.top) : bisect_left(rows, area.bottom + 1)]
            named = [n for n in range(area.left, min(area.right + 1, len(names))) if names[n]]
            self._count_work((len(inside) + 1) * (min(area.right, len(names)) - area.left + 1))
            if inside and set(named).intersection(used) and named != [area.left]:
                cause = f"the cells {_area_name(area)} are merged across columns"
                raise self._error(
                    area.top, cause, "Unmerge them, or remove the line if it is no row."
                )
            for row in inside:
                cells = self._rows[row]
                cells += [""] * (area.left + 1 - len(cells))
                end = min(area.right + 1, len(cells))
                cells[area.left : end] = [value] + [""] * (end - area.left - 1)
                inherited[row] += row > area.top and area.left in used
        for row, count in inherited.items():
            if used and count == len(used):
                cause = "every cell that the task uses is merged with the row above"
                raise self._error(row, cause, "Unmerge them, or make one row of the two.")

    def _refuse_split_column(
        self, area: Area, names: list[Cell], rows: list[int], key: str
    ) -> None:
        """Refuses a heading that is merged over several columns, if more than one holds values."""
        for row in rows if area.right > area.left else ():
            self._count_work(1)
            cells = self._rows[row][area.left + 1 : area.right + 1]
            if any(cells) and not any(names[area.left + 1 : area.right + 1]):
                cause = f"the heading {_area_name(area)} stands over several columns"
                raise self._error(area.top, cause, "Give each a heading of its own.", key)

    def _count_work(self, cells: int) -> None:
        """Bounds the work, since a file's areas may overlap any number of times."""
        self._visits_left -= max(cells, 0)
        if self._visits_left < 0:
            cause = "has too many merged, struck-out or invisible cells"
            raise ManifestError(Location(self._path), cause, "Save the sheet as CSV.")

    def _at(self, row: int, column: int) -> Cell:
        cells = self._rows.get(row, ())
        return cells[column] if 0 <= column < len(cells) else ""

    def _error(self, row: int, cause: str, cure: str, key: str = "") -> ManifestError:
        return ManifestError(Location(self._path, row + 1), cause, cure, key=key)


def _area_name(area: Area) -> str:
    return f"{cell_name(area.top, area.left)}:{cell_name(area.bottom, area.right)}"
